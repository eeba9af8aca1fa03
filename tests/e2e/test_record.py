"""Recording native programs, and how a recording begins and ends."""

import os
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from harness import (JITLENS, assert_share, compile_program, folded, jitlens, record, report, run,
                     total)
from harness.live import catches, needs_root, started, status_of, wait_until
from harness.perf_data import import_file


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return compile_program("native_shapes.c", tmp_path_factory.mktemp("shapes"))


def assert_whole(stacks, *path, among="leaf"):
    assert_share(stacks, lambda s: s.is_whole and s.holds(*path), 1, lambda s: s.holds(among))


@pytest.mark.parametrize("shape, path", [
    ("plain", "_start main outer leaf"),
    ("signal", "_start main outer interrupted raise handler leaf"),
    ("realigned", "_start main outer realigned leaf"),
    ("rbx", "_start main outer framed_by_rbx overwrites_rbx leaf"),
    ("thread", "in_thread leaf"),
])
def test_stacks_are_whole_with_no_frame_pointers(shapes, tmp_path, shape, path):
    profile = record(tmp_path, shapes, shape, options=["--sampler", "perf"])
    assert_whole(folded(profile), *path.split())


def test_the_return_from_a_signal_handler(shapes, tmp_path):
    stacks = folded(record(tmp_path, shapes, "signals"))
    assert_share(stacks, lambda s: s.is_whole and s.holds("_start", "outer", "interrupted_often"),
                 0.96)


def test_the_vdso(shapes, tmp_path):
    stacks = folded(record(tmp_path, shapes, "vdso"))
    assert_whole(stacks, "_start", "outer", "in_vdso", "clock_gettime", among="clock_gettime")
    with closing(sqlite3.connect(tmp_path / "profile.jitlens")) as database:
        [(count,)] = database.execute("SELECT count(*) FROM named_samples JOIN calls"
                                      " USING (location_id) WHERE module = '[vdso]'")
    assert count > 30


def test_fork_and_exec(shapes, tmp_path):
    stacks = folded(record(tmp_path, shapes, "family"))
    assert_whole(stacks, "_start", "main", "outer", "leaf")
    assert total(stacks, lambda s: s.holds("in_child", "leaf")) > 100
    assert total(stacks, lambda s: s.holds("leaf") and not s.holds("in_child")) > 100


@pytest.mark.parametrize("flags", ["-fno-asynchronous-unwind-tables", "-static", "-no-pie",
                                   "-fuse-ld=lld"])
def test_other_ways_of_linking_and_debug_frame(tmp_path, flags):
    profile = record(tmp_path, compile_program("native_shapes.c", tmp_path, flags), "realigned")
    assert_whole(folded(profile), "_start", "main", "outer", "realigned", "leaf")
    methods = report(profile)["frames_by_method"]
    assert methods["tables"] > 100 * (methods["analysis"] + methods["frame_pointer"])


def test_a_stripped_binary_is_shown_by_function_not_by_address(tmp_path):
    stacks = folded(record(tmp_path, compile_program("native_shapes.c", tmp_path, "-s")))
    hottest = max(stacks, key=lambda s: s.count)
    assert hottest.is_whole and hottest.count > 0.7 * total(stacks)
    assert hottest.frames[-1].startswith("[native_shapes 0x")


def test_a_chain_that_skips_a_caller_is_marked(shapes, tmp_path):
    program = compile_program("native_shapes.c", tmp_path, "-fno-omit-frame-pointer")
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-g", "-o", tmp_path / "perf.data",
        program, "rbx")
    stacks = import_file(tmp_path, tmp_path / "perf.data").stacks
    # framed_by_rbx leaves rbp alone, so the chain goes from it straight to main.
    assert_share(stacks, lambda s: s.holds("main", "gap", "framed_by_rbx"), 0.99,
                 lambda s: s.holds("leaf"))


@pytest.mark.parametrize("number, to_group", [(signal.SIGINT, True), (signal.SIGINT, False),
                                              (signal.SIGTERM, False), (signal.SIGHUP, False)])
def test_a_signal_ends_the_command_and_leaves_a_good_profile(shapes, tmp_path, number, to_group):
    profile = tmp_path / "p.jitlens"
    with started(JITLENS, "record", "-o", profile, "--", shapes, "forever", start_new_session=True,
                 preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: catches(recorder.pid, number))
        (os.killpg if to_group else os.kill)(recorder.pid, number)
        recorder.communicate(timeout=60)
    assert recorder.returncode == 128 + number
    assert report(profile)["finished"]
    assert_whole(folded(profile), "_start", "main", "outer", "leaf")


def test_a_duration_ends_the_command_and_is_no_failure(shapes, tmp_path):
    profile = record(tmp_path, shapes, "forever", options=["-d", "0.7"])
    facts = report(profile)
    assert 0.65e9 < facts["duration_ns"] < 7e9  # load can only make it longer
    assert 0 < facts["samples"] < 1.2 * facts["duration_ns"] / facts["interval_ns"]
    assert facts["command"] == f"{shapes} forever"


def test_it_ends_with_a_short_report_and_leaves_the_commands_output_alone(shapes, tmp_path):
    result = jitlens("record", "sh", "-c", f"echo out; {shapes}", cwd=tmp_path)
    assert result.stdout == "out\n"
    assert "burn" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["profile.jitlens"]


@pytest.mark.parametrize("arguments, status", [
    (["record", "--", "/no/such/program"], 127),
    (["record", "--", "/etc/passwd"], 126),
    (["record", "-p", "2147483000"], 1),
    (["import", "/no/such/perf.data"], 1),
    (["import", "/etc/passwd"], 1),
    (["import", "profile.jitlens"], 1),
])
def test_a_failure_leaves_the_existing_profile(tmp_path, arguments, status):
    profile = tmp_path / "profile.jitlens"
    profile.write_text("precious")
    result = jitlens(*arguments, cwd=tmp_path, status=status)
    assert arguments[-1] in result.stderr.splitlines()[-1]
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("profile.jitlens", "precious")]


@pytest.mark.parametrize("output", ["profile.jitlens", "link"])
def test_a_command_that_fails_keeps_the_earlier_profile_too(tmp_path, output):
    (tmp_path / "profile.jitlens").write_text("precious")
    (tmp_path / "link").symlink_to("profile.jitlens")
    jitlens("record", "-o", output, "sh", "-c", "exit 3", cwd=tmp_path, status=3)
    assert (tmp_path / "profile.jitlens.old").read_text() == "precious"
    assert report(tmp_path / "profile.jitlens")["finished"]


@pytest.mark.parametrize("stream", [0, 1, 2])
def test_a_closed_stream_stays_closed_and_harms_no_profile(tmp_path, stream):
    jitlens("record", "sh", "-c", f"test ! -e /proc/$$/fd/{stream}", cwd=tmp_path,
            preexec_fn=lambda: os.close(stream))
    assert report(tmp_path / "profile.jitlens")["finished"]


def test_a_command_that_survives_sigquit_is_still_recorded(tmp_path):
    script = "import signal; signal.signal(3, signal.SIG_IGN); print(flush=True); input()"
    with started(JITLENS, "record", sys.executable, "-c", script, cwd=tmp_path,
                 start_new_session=True,
                 preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL)) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: int(status_of(recorder.pid, "SigIgn"), 16) >> signal.SIGQUIT - 1 & 1)
        os.killpg(recorder.pid, signal.SIGQUIT)
        recorder.communicate("\n", timeout=60)
    assert recorder.returncode == 0
    assert report(tmp_path / "profile.jitlens")["finished"]


def test_an_interrupted_import_leaves_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with started(JITLENS, "import", "pipe", cwd=tmp_path) as importer, open(tmp_path / "pipe", "w"):
        importer.terminate()
        assert importer.wait() == -signal.SIGTERM
    assert os.listdir(tmp_path) == ["pipe"]


@needs_root
def test_the_proc_of_another_pid_namespace_is_refused(tmp_path):
    result = run("unshare", "--pid", "--fork", JITLENS, "record", "echo", "ran", cwd=tmp_path,
                 status=1, env={**os.environ, "LSAN_OPTIONS": "detect_leaks=0"})  # it reads /proc
    assert result.stdout == ""
    assert "--mount-proc" in result.stderr


def test_an_unwritable_profile_is_found_before_the_command_runs(tmp_path):
    result = jitlens("record", "-o", tmp_path / "no" / "p", "--", "echo", "ran", status=1)
    assert result.stdout == ""
    assert str(tmp_path / "no") in result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("record", "give one of"), ("record -p 1 -- true", "only one"), ("record -F 0 true", "'0'"),
    ("record -F", "needs a value"), ("record -d soon true", "'soon'"), ("record -x true", "-x"),
    ("record --sampler best true", "'best'"), ("import", "usage"), ("import a b", "'b'"),
    ("record -o - true", "standard output"), ("import -o - a", "standard output"),
    ("profile", "unknown command"), ("record -p 1,", "'1,'"), ("record -p 1,-2", "commas"),
    ("record -o a -o b true", "'a' and 'b'"), ("record --cgroup a --cgroup b", "one value"),
    ("export -f svg -f folded", "one value"),
])
def test_usage_errors(tmp_path, arguments, cause):
    [line] = jitlens(*arguments.split(), cwd=tmp_path, status=2).stderr.splitlines()
    assert cause in line
