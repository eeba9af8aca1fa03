"""Recording a JIT that writes its own map and dump."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import assert_share, compile_program, folded, jitlens, report, run, share, total
from harness.live import SAMPLERS, needs_root
from harness.perf_data import import_file


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return compile_program("plain_jit.c", tmp_path_factory.mktemp("jit"))


class Recorded:
    def __init__(self, folder, *command, options=(), status=0):
        self.profile = folder / "p.jitlens"
        result = jitlens("record", "-o", self.profile, *options, "--", *command, cwd=folder,
                         status=status)
        self.pid, self.messages = int(result.stdout.split()[0]), result.stderr
        self.map = Path(f"/tmp/perf-{self.pid}.map")
        self.has_left_map = self.map.exists()
        self.stacks = folded(self.profile)
        if self.pid > 10:  # a container's pids mean other files here
            self.map.unlink(missing_ok=True)


def in_run(stack):
    """In the generated code that run() calls, whatever name that got."""
    user = [frame for frame in stack.frames if not frame.endswith("_[k]")]
    return "run" in user[:-1] and not stack.holds("run", "milliseconds_on")


def assert_named(stacks, *path):
    assert_share(stacks, lambda s: s.is_whole and s.holds("_start", *path), 0.99, in_run)


def wrongly_named_share(stacks):
    def is_wrong(stack):
        bits = [frame == "one" for frame in stack.frames if frame in ("zero", "one")]
        return f"function_{sum(bit << at for at, bit in enumerate(bits))}" not in stack.frames

    return share(stacks, is_wrong, in_run, fewest=1000)


@pytest.mark.parametrize("options", ["dump", "buffered map", "dump ticks"])
def test_400_functions_at_7_addresses(jit, tmp_path, options):
    recorded = Recorded(tmp_path, jit, "reuse", *options.split())
    assert wrongly_named_share(recorded.stacks) <= 0.001
    assert report(recorded.profile)["doubtful"] == 0


@pytest.mark.parametrize("files", ["dump", "map"])
def test_code_that_is_wiped_just_after_it_ran(jit, tmp_path, files):
    recorded = Recorded(tmp_path, jit, "wipe", "padded", files)
    assert_share(recorded.stacks, lambda s: s.is_whole and s.holds("_start", "run", "brief"), 0.8,
                 lambda s: s.holds("brief"))
    # Sizes could be learned here, but only because all these functions have the same frame.
    assert report(recorded.profile)["frames_by_method"]["learned_size"] < 50


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("files", ["none", "map", "dump", "buffered"])
def test_a_caller_that_is_replaced_by_one_with_another_frame(jit, tmp_path, files, sampler):
    recorded = Recorded(tmp_path, jit, "reshape", files,
                        options=["--sampler", sampler, "-F", 7999])
    stacks = [stack for stack in recorded.stacks
              if any(re.fullmatch(r"\[jit .*|\w+_rbp", frame) for frame in stack.frames)]

    def is_exact(stack):
        return stack.holds("_start", "keeps_record", "enter") and stack.frames.count("enter") == 1

    assert_share(stacks, lambda s: is_exact(s) or not s.is_whole, 1)
    assert_share(stacks, is_exact, 0.9, lambda s: s.holds("after_reshaping"), fewest=20)
    if files == "map":
        assert report(recorded.profile)["frames_by_method"]["learned_size"] < total(stacks) / 4


def perf_record(folder, *arguments):
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 999, "--call-graph", "dwarf,4096",
        "-o", folder / "perf.data", *arguments, cwd=folder)
    return import_file(folder, folder / "perf.data")


def test_400_functions_at_7_addresses_imported(jit, tmp_path):
    imported = perf_record(tmp_path, "-k", "mono", jit, "reuse", "dump")
    assert wrongly_named_share(imported.stacks) <= 0.001


def test_perf_data_on_another_clock(jit, tmp_path):
    imported = perf_record(tmp_path, jit, "overwrite", "dump")
    assert "another clock" in imported.warnings[0]
    for name in ("first", "second"):
        assert 0.42 < share(imported.stacks, lambda s: s.holds(name), in_run) < 0.55


@pytest.mark.parametrize("output, most_doubt", [("map", 0.3), ("dump", 0)])
def test_overwritten_code_has_the_right_name_or_a_doubt(jit, tmp_path, output, most_doubt):
    recorded = Recorded(tmp_path, jit, "overwrite", output)
    assert abs(share(recorded.stacks, lambda s: s.holds("after_overwriting"), in_run) - 0.5) < 0.05
    with closing(sqlite3.connect(recorded.profile)) as database:
        rows = database.execute(
            "SELECT function, is_doubtful FROM named_samples JOIN samples USING (id)"
            " WHERE function IN ('first', 'second') ORDER BY samples.time_ns").fetchall()
    # The stack tells how many samples came before the overwriting.
    earlier = total(recorded.stacks, lambda s: s.frames[-1] in ("first", "second")
                    and not s.holds("after_overwriting"))
    assert {name for name, doubt in rows[:earlier] if not doubt} == {"first"}
    assert {name for name, doubt in rows[earlier:] if not doubt} == {"second"}
    assert sum(doubt for _, doubt in rows) <= most_doubt * len(rows)


@pytest.mark.parametrize("memory", ["memfd", "zero", "file", "data"])
@pytest.mark.parametrize("output", ["map", "dump"])
def test_names_apply_whatever_backs_the_code(jit, tmp_path, memory, output):
    assert_named(Recorded(tmp_path, jit, "once", memory, output).stacks, "main", "run", "first")


def test_names_outlive_a_later_mprotect(jit, tmp_path):
    assert_named(Recorded(tmp_path, jit, "protect", "dump").stacks, "main", "run", "first")


def test_the_dumps_own_unwind_data_is_used(jit, tmp_path):
    recorded = Recorded(tmp_path, jit, "once", "dump", "bare")
    assert_named(recorded.stacks, "main", "run", "first")
    assert report(recorded.profile)["frames_by_method"]["jit_tables"] > 50


@pytest.mark.parametrize("output", ["dump", "buffered"])
def test_a_forked_child_has_its_parents_code_as_it_was(jit, tmp_path, output):
    assert_named(Recorded(tmp_path, jit, "fork", output).stacks, "in_child", "run", "first")


@pytest.mark.parametrize("output", ["buffered", "late"])
def test_names_that_come_at_exit_reach_samples_already_saved(jit, tmp_path, output):
    assert_named(Recorded(tmp_path, jit, "long", output).stacks, "main", "run", "first")


@pytest.mark.parametrize("scenario, status", [("kill", 137), ("crash", 139)])
def test_a_lost_dump_is_made_up_for_by_the_map(jit, tmp_path, scenario, status):
    recorded = Recorded(tmp_path, jit, scenario, "buffered", "map", status=status)
    assert_named(recorded.stacks, "main", "run", "first")


def test_files_that_we_did_not_cause_stay(jit, tmp_path):
    recorded = Recorded(tmp_path, jit, "once", "map", "dump")
    assert recorded.has_left_map
    assert (tmp_path / f"jit-{recorded.pid}.dump").exists()


def test_the_profile_outlives_the_binary_and_the_dump(jit, tmp_path):
    copy = shutil.copy(jit, tmp_path / "copy")
    recorded = Recorded(tmp_path, copy, "once", "dump")
    os.remove(copy)
    os.remove(tmp_path / f"jit-{recorded.pid}.dump")
    assert_named(folded(recorded.profile), "main", "run", "first")
    with closing(sqlite3.connect(recorded.profile)) as database:
        assert database.execute("SELECT hex(bytes) FROM markers JOIN codes ON codes.id = code_id"
                                ).fetchall() == [("554889E548FFCF75FB5DC3",)]
        assert database.execute("SELECT 1 FROM calls WHERE function = 'run' AND line > 0"
                                " AND file LIKE '%plain_jit.c'").fetchone()


def test_unnamed_code_is_bracketed_and_the_user_is_told_why(jit, tmp_path):
    recorded = Recorded(tmp_path, jit, "once")
    assert_share(recorded.stacks, lambda s: any(f.startswith("[jit 0x") for f in s.frames), 1,
                 in_run)
    assert report(recorded.profile)["unnamed"] >= total(recorded.stacks, in_run)
    assert re.search(r"unnamed generated code; turn on its JIT's perf map", recorded.messages)


@pytest.mark.parametrize("own_map", [[], ["map"]])
def test_a_map_left_by_an_earlier_process_is_not_used(jit, tmp_path, own_map):
    plant = ('m=/tmp/perf-$$.map; for a in $(seq 32512 32767); do'
             ' printf "%x00000000 ffffffff planted\\n" $a; done > $m;'
             ' touch -d "1 hour ago" $m; exec "$@"')
    recorded = Recorded(tmp_path, "sh", "-c", plant, "sh", jit, "once", *own_map)
    assert total(recorded.stacks, lambda s: s.holds("planted")) == 0
    if own_map:
        assert_named(recorded.stacks, "run", "first")
    else:
        assert "older than its process" in recorded.messages


def contained(script, *command):
    """Runs a script, and then a command, with their own pids and their own /tmp."""
    return ["unshare", "--pid", "--mount", "--fork", "--mount-proc", "sh", "-c",
            f'exec 3< "$1" && shift && mount -t tmpfs none /tmp && cd /tmp && {script} '
            '&& exec /proc/self/fd/3 "$@"', "sh", *command]


@needs_root
@pytest.mark.parametrize("output", ["map", "dump", "buffered", "late"])
def test_a_container_is_named_also_after_it_exits(jit, tmp_path, output):
    recorded = Recorded(tmp_path, *contained("true", jit, "long", output))
    assert recorded.pid == 1
    assert_share(recorded.stacks, lambda s: s.holds("first"), 0.95, fewest=500,
                 among=lambda s: not s.holds("clock_gettime"))


@needs_root
def test_a_process_that_drops_its_privileges_is_still_trusted(jit, tmp_path):
    assert_named(Recorded(tmp_path, jit, "once", "map", "nobody").stacks, "run", "first")


@needs_root
@pytest.mark.parametrize("trap, complaint", [
    ("mkfifo perf-1.map", "not a regular file"),
    ("ln -s /dev/zero perf-1.map", "not a regular file"),
    ("ln -s real perf-1.map", "not a regular file"),
    ("cp real perf-1.map && chown 12345 perf-1.map", "belongs to another user"),
    ("ln real perf-1.map", "has other hard links"),
])
def test_a_map_that_is_not_the_targets_own_plain_file_is_refused(jit, tmp_path, trap, complaint):
    plant = ('for a in $(seq 32512 32767); do printf "%x00000000 ffffffff planted\\n" $a; done'
             f" > real && {trap}")
    recorded = Recorded(tmp_path, *contained(plant, jit, "long"))
    assert total(recorded.stacks, lambda s: s.holds("planted")) == 0
    assert complaint in recorded.messages
