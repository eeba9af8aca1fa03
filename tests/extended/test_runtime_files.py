"""The files that record's switches cause are removed, and those that a user asked for stay."""

import shlex
import shutil
from pathlib import Path

import pytest

from harness import JITLENS, jitlens, run
from harness.live import needs_root, started, wait_until

ERL = ["erl", "+S", "1", "-noshell"]


def app(seconds):
    """Says its pid, and works for so long."""
    return ["-eval", 'io:format("~s~n", [os:getpid()]), '
            "spawn(fun Work() -> lists:seq(1, 9999), Work() end), "
            f"timer:sleep({int(seconds * 1000)}), halt()."]


def files_of(pid):
    return [path for path in (Path(f"/tmp/jit-{pid}.dump"), Path(f"/tmp/perf-{pid}.map"))
            if path.exists()]


def left_behind(pid):
    """The JIT files of a process, which are then removed."""
    files = files_of(pid)
    for path in files:
        path.unlink()
    return [path.suffix for path in files]


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"', "sh"]])
@pytest.mark.parametrize("own", [[], ["+JPperf", "true"]])
def test_only_the_files_that_were_asked_for_stay(tmp_path, launcher, own):
    result = jitlens("record", "--", *launcher, *ERL, *own, *app(0.2), cwd=tmp_path)
    assert left_behind(int(result.stdout)) == ([".dump", ".map"] if own else [])
    assert len([line for line in result.stderr.splitlines() if "set-up" in line]) == 1


def test_a_script_that_asks_for_them_counts_as_the_user(tmp_path):
    (tmp_path / "start").write_text(shlex.join([*ERL, "+JPperf", "map", *app(0.2)]) + "\n")
    result = jitlens("record", "--", "sh", "start", cwd=tmp_path)
    assert ".map" in left_behind(int(result.stdout))


@needs_root
def test_a_dump_that_cannot_be_mapped_is_removed_too(tmp_path):
    command = shutil.copy(JITLENS, tmp_path)
    script = 'mount -t tmpfs -o noexec none /tmp && "$@" >/dev/null && ls -A /tmp'
    result = run("unshare", "--mount", "sh", "-c", script, "sh", f"./{Path(command).name}",
                 "record", "-o", "/tmp/p", "--", *ERL, *app(0.2), cwd=tmp_path)
    assert result.stdout == "p\n"


def test_a_child_that_outlives_the_recording(tmp_path):
    jitlens("record", "sh", "-c", f"{shlex.join(ERL + app(1))} >pid 2>log & sleep 0.3;"
            " until [ -s pid ]; do sleep .02; done", cwd=tmp_path)
    assert left_behind(int((tmp_path / "pid").read_text())) == []
    assert (tmp_path / "log").read_text() == ""


def test_a_killed_recorder_leaves_none(tmp_path):
    with started(JITLENS, "record", "--", *ERL, *app(3), cwd=tmp_path) as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: "lists:seq" in jitlens("export", "-f", "folded", cwd=tmp_path,
                                                  status=None).stdout)
        assert len(files_of(pid)) == 2
        recorder.kill()
        wait_until(lambda: not files_of(pid))
