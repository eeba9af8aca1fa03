"""Reading a Firefox Profiler export: a check of its structure, and Mozilla's own loader."""

import json
import os
import tempfile
import time
from contextlib import contextmanager

from harness import Stack, run, tool

COLUMNS = {
    "stackTable": "frame prefix",
    "frameTable": "func address inlineDepth category subcategory nativeSymbol line column "
                  "innerWindowID originalLocation",
    "funcTable": "name isJS relevantForJS resource source lineNumber columnNumber originalLocation",
    "resourceTable": "name lib host type",
    "nativeSymbols": "libIndex address name functionSize",
    "sources": "filename id startLine startColumn sourceMapURL content",
    "sourceLocationTable": "source line column",
    "samples": "stack time weight threadCPUDelta",
    "markers": "name startTime endTime phase category data",
}
MUST_EXIST = object()
# table, column, the table that it refers to, its spelling of "none"
REFERENCES = [
    ("stackTable", "frame", "frameTable", MUST_EXIST),
    ("frameTable", "func", "funcTable", MUST_EXIST),
    ("resourceTable", "lib", "libs", MUST_EXIST),
    ("frameTable", "category", "categories", MUST_EXIST),
    ("frameTable", "nativeSymbol", "nativeSymbols", None),
    ("frameTable", "originalLocation", "sourceLocationTable", None),
    ("funcTable", "name", "stringArray", MUST_EXIST),
    ("funcTable", "resource", "resourceTable", -1),
    ("funcTable", "source", "sources", None),
    ("resourceTable", "name", "stringArray", MUST_EXIST),
    ("nativeSymbols", "libIndex", "libs", MUST_EXIST),
    ("nativeSymbols", "name", "stringArray", MUST_EXIST),
    ("sources", "filename", "stringArray", MUST_EXIST),
    ("sourceLocationTable", "source", "sources", MUST_EXIST),
    ("samples", "stack", "stackTable", None),
    ("markers", "name", "stringArray", MUST_EXIST),
    ("markers", "category", "categories", MUST_EXIST),
]


def _check_tables(tables, names):
    for name in names:
        assert set(tables[name]) - {"length", "weightType"} == set(COLUMNS[name].split())
        for column in COLUMNS[name].split():
            assert len(tables[name][column]) == tables[name]["length"], (name, column)
    for name, column, target, none in REFERENCES:
        if name in names:
            rows = tables[target]
            length = len(rows) if isinstance(rows, list) else rows["length"]
            assert all(row == none or 0 <= row < length for row in tables[name][column]), column


def check(profile):
    """Mozilla's loader accepts bad references and reversed times in silence."""
    meta, threads = profile["meta"], profile["threads"]
    tables = {**profile["shared"], "libs": profile["libs"], "categories": meta["categories"]}
    assert meta["preprocessedProfileVersion"] == 64 and meta["symbolicated"] is True
    assert any(category["color"] == "grey" for category in meta["categories"])
    _check_tables(tables, [name for name in COLUMNS if name in tables])
    assert all(caller is None or 0 <= caller < row
               for row, caller in enumerate(tables["stackTable"]["prefix"]))
    frames = tables["frameTable"]
    for function, symbol in zip(frames["func"], frames["nativeSymbol"]):
        if symbol is not None:  # the front end finds a frame's library through its function
            library = tables["resourceTable"]["lib"][tables["funcTable"]["resource"][function]]
            assert library == tables["nativeSymbols"]["libIndex"][symbol]
    assert all(-1 <= address < 2**31 for address in tables["frameTable"]["address"])
    assert len({(lib["debugName"], lib["breakpadId"]) for lib in profile["libs"]}) == len(
        profile["libs"])
    assert len({thread["tid"] for thread in threads}) == len(threads) > 0
    main_pids = [thread["pid"] for thread in threads if thread["isMainThread"]]
    assert len(set(main_pids)) == len(main_pids)
    assert all(0 <= position < len(threads) for position in meta["initialVisibleThreads"])
    for thread in threads:
        assert isinstance(thread["pid"], str)
        _check_tables({**tables, **thread}, ["samples", "markers"])
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])


def stacks(profile):
    """Checks a parsed export, and gives a Stack for each of its samples."""
    check(profile)
    shared = profile["shared"]

    def names(row):
        while row is not None:
            function = shared["frameTable"]["func"][shared["stackTable"]["frame"][row]]
            yield shared["stringArray"][shared["funcTable"]["name"][function]]
            row = shared["stackTable"]["prefix"][row]

    return [Stack(thread["name"], list(names(row))[::-1], weight) for thread in profile["threads"]
            for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"])]


@contextmanager
def loaded(path):
    """Loads a file in Mozilla's profiler-cli, and gives a function that asks it for JSON."""
    program = tool("npm") / "node_modules" / ".bin" / "profiler-cli"
    with tempfile.TemporaryDirectory(prefix="fx") as sessions:
        env = {**os.environ, "PROFILER_CLI_SESSION_DIR": sessions,
               "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def cli(*words, **options):
            return run(program, *words, "--session", "t", env=env, **options)

        def ask(*words):
            return json.loads(cli(*words, "--json").stdout)

        try:
            started = cli("load", path, status=None)
            # It gives its daemon half a second, which a busy machine may not.
            assert started.returncode == 0 or "did not become ready" in started.stderr, started
            deadline = time.monotonic() + 60
            while started.returncode:
                assert time.monotonic() < deadline, started
                started = cli("status", status=None)
            yield ask
        finally:
            run(program, "stop", "t", env=env, status=None)
