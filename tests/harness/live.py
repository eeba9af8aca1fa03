"""For tests of live recording: users, cgroups, and processes to attach to."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import JITLENS, run

IS_ROOT = os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="BPF, cgroups and namespaces need root")
BPF = pytest.param("bpf", marks=needs_root)
SAMPLERS = [BPF, "perf", "ptrace"]
WHOLE_STACK_SAMPLERS = [BPF, "ptrace"]
EVERY_STOP = ["-F", 999]  # by default, a traced thread has too few stops to show a thousandth


@contextlib.contextmanager
def ordinary_user():
    """Gives a folder with a copy of jitlens, and the words that run a command unprivileged."""
    with tempfile.TemporaryDirectory(prefix="jitlens-user-") as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(JITLENS, folder)
        # What a user may lock is shared among their recordings, so each test is another user.
        user = 70000 + os.getpid() % 100000
        drop = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        yield folder, drop if IS_ROOT else []


@contextlib.contextmanager
def own_cgroup():
    """Gives a new cgroup's folder, and the words that run a command in it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [words[1] for words in mounts if words[2] == "cgroup2"]
    if not roots:
        pytest.skip("no cgroup2 file system is mounted")
    folder = Path(tempfile.mkdtemp(prefix="jitlens-test-", dir=roots[0]))
    try:
        yield folder, ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', str(folder)]
    finally:
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes for its three streams, killed if it is still there at the end."""
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen(list(map(str, command)), text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def preloading(library):
    """An environment for the recorder, which may be a sanitized one."""
    return {**os.environ, "LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def cpu_milliseconds(pid):
    """What a running process has used so far, with its threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2) * 1000


def let_run(pid, milliseconds):
    goal = cpu_milliseconds(pid) + milliseconds
    wait_until(lambda: cpu_milliseconds(pid) >= goal)


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{field}:"))


def catches(pid, signal_number):
    return int(status_of(pid, "SigCgt"), 16) >> signal_number - 1 & 1


@contextlib.contextmanager
def recording(profile, *options, command=JITLENS):
    """Records from before the block begins until it ends. Gives the recorder."""
    with started(command, "record", "-o", profile, *options) as recorder:
        wait_until(lambda: recorder.poll() is not None or catches(recorder.pid, signal.SIGTERM))
        yield recorder
        recorder.terminate()
        messages = recorder.communicate(timeout=120)[1]
        assert recorder.returncode == 0, messages


def record_whole_run(folder, as_user, command, is_attached, options):
    """In ordinary_user's folder, records a command that prints "ready" once it has started."""
    profile = folder / "profile.jitlens"
    record = [*as_user, folder / "jitlens", "record", "-o", profile, *(options or EVERY_STOP)]
    if is_attached:
        with started(*as_user, *command, cwd=folder) as target:
            assert target.stdout.readline() == "ready\n"
            let_run(target.pid, 50)
            run(*record, "-p", target.pid)
            assert target.wait() == 0
    else:
        run(*record, "--", *command, cwd=folder)
    return profile
