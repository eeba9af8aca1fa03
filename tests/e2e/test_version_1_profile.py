"""A profile as release 1.0 wrote it. Every later release reads it, and keeps its schema."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from harness import ROOT, jitlens, parse_folded, report, total
from harness.exports import READERS
from harness.profiles import Profile

KEPT = ROOT / "tests" / "compatibility" / "version-1.jitlens"


def query(path, sql):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return database.execute(sql).fetchall()


def test_its_stacks():
    result = jitlens("export", KEPT, "-f", "folded", "--split-tiers", "--weights", "--thread-ids")
    assert result.stderr == ""
    assert sorted(result.stdout.splitlines()) == sorted(
        KEPT.with_suffix(".folded").read_text().splitlines())
    assert total(parse_folded(result.stdout)) == 60_000_000


def test_its_facts():
    found = report(KEPT)
    expected = {"samples": 60, "lost": 3, "complete": 51, "gap": 1, "incomplete": 8, "unnamed": 1,
                "doubtful": 1, "waiting": 20, "not_sampled": 0, "approximate": 0,
                "lacks_kernel": False, "finished": True, "command": "node app.js",
                "sampler": "perf", "arch": "x86_64", "start_unix_ns": 1_700_000_000 * 10**9,
                "duration_ns": 60_000_000, "interval_ns": 1_000_000,
                "notes": ["The dump of process 200 was cut."]}
    assert {name: found[name] for name in expected} == expected
    assert found["frames_by_method"]["tables"] == 75
    assert report(KEPT, "--process", "child", "--to", 0.023)["samples"] == 2


def test_its_code_lines_and_markers():
    text = jitlens("annotate", KEPT, "--function", "work", "--event", "cpu-clock").stdout
    assert re.search(r" 10 +10 +> 2  add eax, edi +; app.js:4", text)
    assert re.search(r"dec esi +; lib.js:2 in größe", text)
    threads = json.loads(jitlens("export", KEPT, "-f", "firefox").stdout)["threads"]
    assert sorted(time for thread in threads for time in thread["markers"]["startTime"]) == [5, 20]


@pytest.mark.parametrize("format", READERS)
def test_its_exports(tmp_path, format):
    jitlens("export", KEPT, "-f", format, "-o", tmp_path / "out")
    assert total(READERS[format]((tmp_path / "out").read_bytes())) == 60


def test_a_new_profile_has_all_its_tables_columns_and_numbers(tmp_path):
    new = Profile().add(["main"]).save(tmp_path / "new.jitlens")
    columns = "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c"
    for sql in (columns, "PRAGMA application_id", "SELECT id, name FROM tiers",
                "SELECT id, name FROM endings", "SELECT id, name FROM unwind_methods"):
        assert set() < set(query(KEPT, sql)) <= set(query(new, sql)), sql


def test_new_tiers_or_endings_come_with_a_new_version(tmp_path):
    """An earlier release would take the rows that use them for damage."""
    new = Profile().add(["main"]).save(tmp_path / "new.jitlens")
    terms = ("SELECT user_version, (SELECT count(*) FROM tiers), (SELECT count(*) FROM endings)"
             " FROM pragma_user_version")
    assert query(KEPT, terms) + query(new, terms) == [(1, 8, 10), (2, 8, 13)]


@pytest.mark.parametrize("words", ["report", "export -f html", "view --no-open", "diff KEPT",
                                   "annotate --function work"])
def test_every_command_refuses_a_newer_version_by_name(tmp_path, words):
    data = bytearray(KEPT.read_bytes())
    data[60:64] = (999).to_bytes(4, "big")
    (tmp_path / "newer").write_bytes(data)
    command, *options = [KEPT if word == "KEPT" else word for word in words.split()]
    result = jitlens(command, tmp_path / "newer", *options, status=1, timeout=30)
    assert re.fullmatch(r"jitlens: \S+newer has schema version 999, .* use a newer jitlens\n",
                        result.stderr)
