"""The profile file: its documented schema, and files that are foreign, damaged or hostile."""

import json
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from harness import JITLENS, ROOT, folded, jitlens, report, run
from harness.profiles import MAKE_PROFILE, random_profile

SCHEMA_PAGE = (ROOT / "docs" / "schema.md").read_text()
MODEL = random_profile(7, samples=600)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return MODEL.save(tmp_path_factory.mktemp("store") / "original.jitlens")


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copy(original, tmp_path / "copy.jitlens")


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def assert_one_line(result, path, *words):
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in (str(path), *words)), result.stderr


def names_with_mark(sample):
    is_cut = sample.ending not in ("root", "gap")
    return [f"[incomplete: {sample.ending}]"] * is_cut + sample.names


def test_the_manual_lists_every_table_view_and_column(original):
    for (name,) in query(original, "SELECT name FROM sqlite_master WHERE type <> 'index'"):
        row = re.search(rf"^\| `{name}` \|.*", SCHEMA_PAGE, re.M)
        assert row, name
        for column in query(original, f"PRAGMA table_info({name})"):
            assert f"`{column[1]}`" in row[0], (name, column[1])
    assert query(original, "PRAGMA foreign_key_check") == []


def test_the_manuals_queries_give_the_right_answers(tmp_path):
    model = random_profile(7, samples=600).add(["rare but heavy"], event="cycles", period=10**9)
    path = model.save(tmp_path / "p.jitlens")

    def weight(test):
        return sum(sample.weight for sample in model.samples if test(sample))

    by_self, by_total, warm_up, endings, first_stack = (
        query(path, sql) for sql in re.findall(r"```sql\n(.*?)```", SCHEMA_PAGE, re.S))
    assert len(by_self) == len(by_total) == 10 and by_self[0][1] == "rare but heavy"
    for event, name, own in by_self:
        assert own == weight(
            lambda s: s.event == event and (names_with_mark(s) or [None])[-1] == name)
    for event, name, whole in by_total:
        assert whole == weight(lambda s: s.event == event and name in names_with_mark(s))
    assert sum(row[-1] for row in warm_up) == weight(lambda s: True)
    assert dict(endings)["root"] == model.total(lambda s: s.ending == "root")
    assert [row[0] for row in first_stack] == names_with_mark(model.samples[0])


def test_the_views_give_every_stack_as_it_was_sampled(original):
    paths = {None: []}
    for stack, name in query(original, "SELECT stack_id, function FROM stack_frames JOIN calls"
                                       " USING (location_id) ORDER BY depth DESC, level"):
        paths.setdefault(stack, []).append(name)
    found = [paths[stack] for (stack,) in query(original, "SELECT stack_id FROM samples")]
    assert found == [names_with_mark(sample) for sample in MODEL.samples]
    callers = dict(query(original, "SELECT id, caller_id FROM stacks"))
    depths = Counter(stack for (stack,) in query(original, "SELECT stack_id FROM stack_frames"))
    for stack, depth in depths.items():
        for _ in range(depth):
            stack = callers[stack]
        assert stack is None


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), (b"", "empty"), (b"hello\n" * 99, "neither a jitlens profile"),
    (b"SQLite format 3\0", "damaged"),
])
def test_a_missing_or_foreign_file_gets_one_line(tmp_path, content, cause):
    path = tmp_path / "x.jitlens"
    if content is not None:
        path.write_bytes(content)
    assert_one_line(jitlens("report", path, status=1), path, cause)


def test_a_folder_or_a_device_is_refused(tmp_path):
    for path in (tmp_path, "/dev/zero"):
        assert_one_line(jitlens("report", path, status=1, timeout=30), path)


@pytest.mark.parametrize("script, cause", [
    ("PRAGMA application_id = 5", "not a jitlens profile"),
    ("PRAGMA user_version = 3", "schema version 3"),
    ("DROP TABLE samples", "no such table"),
    ("DROP TABLE samples; CREATE VIEW samples AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL"
     " SELECT id + 1 FROM n) SELECT id, 1 time_ns, 1 thread_id, 1 stack_id, 1 event_id, 1 count,"
     " 1 weight, 0 ending_id, 0 is_waiting, 0 is_doubtful FROM n", "damaged"),
])
def test_another_database_or_a_newer_one_is_refused_by_name(copy, script, cause):
    change(copy, script)
    assert_one_line(jitlens("report", copy, status=1, timeout=30), copy, cause)


@pytest.mark.parametrize("script", [
    "UPDATE samples SET stack_id = 9999999 WHERE id = 3",
    "UPDATE samples SET ending_id = 200, thread_id = 77 WHERE id = 3",
    "UPDATE samples SET time_ns = 'soon' WHERE id = 3",
    "UPDATE samples SET weight = -1 WHERE id = 3",
    "UPDATE stack_runs SET caller_id = first_id WHERE first_id = 1",
    "UPDATE stack_runs SET location_ids = '[1,x]' WHERE first_id = 1",
    "UPDATE codes SET bytes = x'90' WHERE id = 1",
    "UPDATE codes SET tier_id = 99 WHERE id = 1",
    "UPDATE locations SET inline_count = 9 WHERE id = 1",
    "DELETE FROM functions WHERE id = 2",
])
def test_samples_that_depend_on_a_bad_row_are_counted_as_lost(copy, script):
    change(copy, script)
    assert_one_line(jitlens("report", copy), copy, "warning", "damaged")
    counts = report(copy)
    assert 0 < counts["samples"] < MODEL.total()
    assert counts["samples"] + counts["lost"] == MODEL.total() + MODEL.lost


def test_a_column_that_computes_huge_text_is_not_run(copy):
    change(copy, "DROP TABLE notes; CREATE TABLE notes (id INTEGER PRIMARY KEY);"
                 "INSERT INTO notes SELECT id FROM samples;"
                 "ALTER TABLE notes ADD text AS (hex(zeroblob(20000)))")
    result = jitlens("report", copy, "--json")
    assert_one_line(result, copy, "warning", "table notes")
    assert "0" * 100 not in result.stdout and json.loads(result.stdout)["samples"] > 0


def test_a_users_own_edits_leave_a_good_profile(copy):
    change(copy, "DELETE FROM samples WHERE is_waiting; CREATE INDEX mine ON samples (stack_id);"
                 "CREATE TABLE extra (x); VACUUM")
    assert jitlens("report", copy).stderr == ""
    assert report(copy)["samples"] == MODEL.total(lambda s: s.event != "waiting")


def test_a_cut_file_gives_the_stacks_that_are_whole(original, copy):
    known = {(stack.thread, *stack.frames) for stack in folded(original)}
    data = original.read_bytes()
    outcomes = Counter()
    for length in range(50, len(data), 4099):
        copy.write_bytes(data[:length])
        result = jitlens("export", copy, "--format", "folded", status=None)
        outcomes[result.returncode] += 1
        assert_one_line(result, copy, "damaged")
        assert {tuple(line.rsplit(" ", 1)[0].split(";"))
                for line in result.stdout.splitlines()} <= known
    assert set(outcomes) == {0, 1}


def test_flipped_bytes_never_crash_or_hang(original, copy):
    chance = random.Random(1)
    for format in ["folded", "firefox", "pprof", "speedscope", "svg"] * 6:
        data = bytearray(original.read_bytes())
        for _ in range(40):
            data[chance.randrange(100, len(data))] = chance.randrange(256)
        copy.write_bytes(data)
        result = jitlens("export", copy, "--format", format, status=None, timeout=30)
        assert result.returncode in (0, 1) and len(result.stderr.splitlines()) <= 1, result.stderr


def leave_half_a_commit(path):
    run(sys.executable, "-c", "import os, sqlite3, sys; d = sqlite3.connect(sys.argv[1]);"
        "d.execute('PRAGMA cache_size = 1'); d.execute('UPDATE samples SET count = 1000000');"
        "os._exit(0)", path)
    assert path.with_name(path.name + "-journal").stat().st_size > 0


def test_half_a_commit_is_undone_without_writing_to_the_folder(original, copy):
    leave_half_a_commit(copy)
    before = {path: path.read_bytes() for path in copy.parent.iterdir()}
    assert before[copy] != original.read_bytes()
    assert report(copy) == report(original)
    assert {path: path.read_bytes() for path in copy.parent.iterdir()} == before


def test_an_old_journal_is_not_played_into_a_new_profile(copy):
    leave_half_a_commit(copy)
    new = random_profile(8, samples=20)
    assert report(new.save(copy))["samples"] == new.total()


def test_a_name_that_looks_like_a_uri_is_a_path(original, tmp_path):
    shutil.copy(original, tmp_path / "file:a?mode=memory#%41")
    jitlens("report", "file:a?mode=memory#%41", cwd=tmp_path)


def test_a_profile_never_replaces_a_folder_or_a_special_file(tmp_path):
    run("mkfifo", tmp_path / "fifo")
    for path in (tmp_path, tmp_path / "fifo", tmp_path / "missing" / "x"):
        assert_one_line(run(MAKE_PROFILE, path, input="commit\n", status=1), path)
    assert [path.name for path in tmp_path.iterdir()] == ["fifo"]


def test_a_failed_export_leaves_the_old_file(original, tmp_path):
    old = tmp_path / "old.json"
    old.write_text("precious")
    jitlens("export", tmp_path / "missing", "--format", "firefox", "-o", old, status=1)
    result = run("bash", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-", JITLENS, "export",
                 original, "--format", "firefox", "-o", old, status=1)
    assert_one_line(result, old, "too large")
    assert old.read_text() == "precious" and list(tmp_path.iterdir()) == [old]


def test_an_export_never_replaces_its_own_input(copy):
    assert_one_line(jitlens("export", copy, "--format", "svg", "-o", copy, status=1), copy)
    assert report(copy)["samples"] == MODEL.total()


def test_an_export_goes_through_links_and_into_devices(original, tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    jitlens("export", original, "--format", "folded", "-o", tmp_path / "link")
    text = jitlens("export", original, "--format", "folded", "-o", "/dev/stdout").stdout
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == text
    with open("/dev/full", "w") as full:
        result = subprocess.run([JITLENS, "export", original, "--format", "folded"], stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr
