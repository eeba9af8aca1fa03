"""The files that record's switches cause are removed, and those that a user asked for stay."""

import shutil
from pathlib import Path

import pytest

from harness import JITLENS, jitlens, run
from harness.live import needs_root, started, wait_until

PHP = ["php", "-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M", "-d",
       "opcache.file_update_protection=0", "-d", "opcache.jit=tracing"]


@pytest.fixture
def app(tmp_path):
    """Says its pid, and works for as many seconds as it is told."""
    (tmp_path / "app.php").write_text("""<?php
        function work($x) { for ($i = 0; $i < 100000; $i++) $x = $x * 31 & 0xffff; return $x; }
        echo getmypid(), "\\n";
        for ($end = microtime(true) + $argv[1]; microtime(true) < $end;) work(1);""")
    return tmp_path / "app.php"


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
@pytest.mark.parametrize("own", [[], ["-d", "opcache.jit_debug=48"]])
def test_only_the_files_that_were_asked_for_stay(app, tmp_path, launcher, own):
    result = jitlens("record", "--", *launcher, *PHP, *own, app, 0.2, cwd=tmp_path)
    assert left_behind(int(result.stdout)) == ([".dump", ".map"] if own else [])
    assert len([line for line in result.stderr.splitlines() if "set-up" in line]) == 1


def test_a_script_that_asks_for_them_counts_as_the_user(app, tmp_path):
    (tmp_path / "start").write_text(f"{' '.join(PHP)} -d opcache.jit_debug=16 {app} 0.2\n")
    result = jitlens("record", "--", "sh", "start", cwd=tmp_path)
    assert ".map" in left_behind(int(result.stdout))


@needs_root
def test_a_dump_that_cannot_be_mapped_is_removed_too(app, tmp_path):
    command = shutil.copy(JITLENS, tmp_path)
    script = 'mount -t tmpfs -o noexec none /tmp && "$@" >/dev/null && ls -A /tmp'
    result = run("unshare", "--mount", "sh", "-c", script, "sh", f"./{Path(command).name}",
                 "record", "-o", "/tmp/p", "--", *PHP, "-r", "usleep(200000);", cwd=tmp_path)
    assert result.stdout == "p\n"


def test_a_child_that_outlives_the_recording(app, tmp_path):
    jitlens("record", "sh", "-c", f"{' '.join(PHP)} {app} 1 >pid 2>log & sleep 0.3;"
            " until [ -s pid ]; do sleep .02; done", cwd=tmp_path)
    assert left_behind(int((tmp_path / "pid").read_text())) == []
    assert (tmp_path / "log").read_text() == ""


def test_a_killed_recorder_leaves_none(app, tmp_path):
    with started(JITLENS, "record", "--", *PHP, app, 3, cwd=tmp_path) as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: "work" in jitlens("export", "-f", "folded", cwd=tmp_path,
                                             status=None).stdout)
        assert len(files_of(pid)) == 2
        recorder.kill()
        wait_until(lambda: not files_of(pid))
