"""Code analysis against the truth: a shadow call stack, and the tables that compilers wrote."""

import json
import platform
import shutil
import sqlite3
import sys
from collections import defaultdict

import pytest

from harness import BUILD, ROOT, jitlens, report, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86-64 code")


def test_every_instruction_of_random_programs_with_decoys():
    printed = run(BUILD / "tests" / "single_step_x86_64", 1000, 500).stdout
    for counts in json.loads(printed).values():
        assert counts["wrong"] == 0 and counts["right"] > 400000
        assert counts["marked"] < 0.001 * counts["right"]


@pytest.mark.parametrize("bounds", ["known", "unknown"])
@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "node"])
def test_every_instruction_with_the_tables_hidden(name, bounds):
    path = shutil.which(name) or run("gcc", f"-print-file-name={name}").stdout.strip()
    percent = 1 if name == "node" else 100
    counts = json.loads(run(BUILD / "tests" / "hide_tables", path, bounds, percent, 1).stdout)
    answered = counts["right"] + counts["wrong"]
    assert answered > 0.98 * (answered + counts["refused"] + counts["uncompared"]), counts
    assert counts["wrong"] + counts["wrong_registers"] < 0.001 * answered, counts


def whole_stacks(data):
    """The addresses in each sample that reached the root."""
    profile = data.with_suffix(".jitlens")
    jitlens("import", data, "-o", profile)
    stacks = defaultdict(list)
    with sqlite3.connect(profile) as database:
        for stack, address in database.execute(
                "SELECT stack_id, address + code_offset FROM stack_frames"
                " JOIN locations ON locations.id = location_id JOIN codes ON codes.id = code_id"
                " ORDER BY stack_id, depth"):
            stacks[stack].append(address)
        return {time: stacks[stack] for time, stack in database.execute(
            "SELECT time_ns, stack_id FROM samples WHERE ending_id = 0")}


def interpreter():
    return (sys.executable, "-c", "import ast, typing\ntext = open(typing.__file__).read()\n"
            "for _ in range(12): ast.dump(ast.parse(text))")


def compiler():
    return (run("gcc", "-print-prog-name=cc1").stdout.strip(), "-quiet", "-O2", "-o", "/dev/null",
            "-imultiarch", "x86_64-linux-gnu", f"-I{ROOT}/src",
            ROOT / "src/arch/x86_64/analysis/flow.c")


@pytest.mark.parametrize("command", [interpreter, compiler])
def test_a_program_stripped_of_its_tables_gives_the_same_stacks(tmp_path, command):
    original, *arguments = command()
    program, data = shutil.copy(original, tmp_path), tmp_path / "perf.data"
    run("perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", 2999, "--call-graph",
        "dwarf,32000", "-m", "16M", "-o", data, "--", program, *arguments)
    truth = whole_stacks(data)
    run("objcopy", "--strip-all", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    found = whole_stacks(data)
    assert report(data.with_suffix(".jitlens"))["frames_by_method"]["analysis"] > 3 * len(found)
    assert [time for time in truth if found.get(time, truth[time]) != truth[time]] == []
    in_both, in_truth = len(truth.keys() & found.keys()), len(truth)
    assert in_both > 0.98 * in_truth > 400
