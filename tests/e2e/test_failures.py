"""A run that fails, or a recorder that is killed, loses no good file and leaves no other."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import JITLENS, compile_program, jitlens, report, run
from harness.live import needs_root, started, status_of, wait_until

PROFILE = "profile.jitlens"
BURN = "i=0; while [ $i -lt {} ]; do i=$((i+1)); done; "


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return compile_program("native_shapes.c", tmp_path_factory.mktemp("shapes"))


def record(folder, name, status=0, rounds=20000):
    jitlens("record", "--no-runtime-setup", "sh", "-c", f"{BURN.format(rounds)} exit {status}",
            name, cwd=folder, status=status)


def runs_kept(folder):
    """The last word of each file's command, by the file's ending."""
    return {path.name.removeprefix(PROFILE): report(path)["command"].split()[-1]
            for path in folder.iterdir()}


def child_named(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next((int(child) for child in children if status_of(child, "Name") == name), None)


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return status_of(pid, "State") == "Z"
    return True


def kill_and_await_cleaner(recorder):
    cleaner = child_named(recorder.pid, "jl-cleaner")
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    wait_until(lambda: has_ended(cleaner))


@contextlib.contextmanager
def saved_recording(folder, *command):
    """Gives a recorder that has replaced the profile."""
    before = (folder / PROFILE).stat().st_ino
    with started(JITLENS, "record", *command, cwd=folder, start_new_session=True) as recorder:
        wait_until(lambda: (folder / PROFILE).stat().st_ino != before)
        yield recorder


def test_no_run_of_failures_loses_the_last_good_profile_or_the_longest_bad_one(tmp_path):
    record(tmp_path, "good")
    record(tmp_path, "long", status=1, rounds=200000)
    for name in ("typo1", "typo2", "typo3"):
        record(tmp_path, name, status=1)
    assert runs_kept(tmp_path) == {"": "typo3", ".old": "good", ".failed": "long"}
    record(tmp_path, "better")
    record(tmp_path, "typo4", status=1)
    assert runs_kept(tmp_path) == {"": "typo4", ".old": "better"}


def test_a_success_keeps_nothing_and_touches_no_other_file(tmp_path):
    (tmp_path / f"{PROFILE}.old").write_text("mine")
    record(tmp_path, "first")
    record(tmp_path, "second")
    assert sorted(os.listdir(tmp_path)) == [PROFILE, f"{PROFILE}.old"]
    assert (tmp_path / f"{PROFILE}.old").read_text() == "mine"


def test_runs_with_no_samples_displace_no_good_profile(tmp_path, tmp_path_factory):
    empty = tmp_path_factory.mktemp("empty") / "perf.data"
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-c", 10**10, "-o", empty, "true")
    record(tmp_path, "good")
    jitlens("import", empty, cwd=tmp_path)
    with started("cat") as idle:
        wait_until(lambda: status_of(idle.pid, "State") == "S")
        jitlens("record", "-d", 0.05, "-p", idle.pid, cwd=tmp_path)
    assert runs_kept(tmp_path) == {"": str(idle.pid), ".old": "good"}


@pytest.mark.parametrize("with_cleaner", [False, True])
def test_killed_recorders_lose_no_good_profile_and_pile_nothing_up(shapes, tmp_path, with_cleaner):
    record(tmp_path, "good")
    for _ in range(2):
        with saved_recording(tmp_path, "--no-runtime-setup", shapes, "forever") as recorder:
            if with_cleaner:
                os.kill(child_named(recorder.pid, "jl-cleaner"), signal.SIGKILL)
            kill_and_await_cleaner(recorder)
    record(tmp_path, "typo", status=1)
    assert runs_kept(tmp_path) == {"": "typo", ".old": "good", ".failed": "forever"}


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_a_killed_recorder_leaves_only_the_files_that_were_asked_for(tmp_path, is_asked_for):
    script = "console.log(process.pid, process.env.JITLENS_DIR); for (;;);"
    (tmp_path / PROFILE).write_text("precious")
    own = ["--perf-basic-prof"] if is_asked_for else []
    with saved_recording(tmp_path, "node", *own, "-e", script) as recorder:
        pid, folder = recorder.stdout.readline().split()
        # The recorder has seen the process by the time that it saves samples of its script.
        wait_until(lambda: "[eval]" in jitlens("export", "-f", "folded", cwd=tmp_path,
                                               status=None).stdout)
        perf_map = Path(f"/tmp/perf-{pid}.map")
        assert perf_map.exists() == is_asked_for and Path(folder).exists()
        kill_and_await_cleaner(recorder)
    assert not Path(folder).exists()
    assert perf_map.exists() == is_asked_for
    perf_map.unlink(missing_ok=True)
    if not is_asked_for:
        left = {name for name in os.listdir(tmp_path) if name != f"{PROFILE}-journal"}
        assert left == {PROFILE, f"{PROFILE}.old"}


@pytest.mark.parametrize("sampler, name", [("perf", "jl-cleaner"), ("ptrace", "jl-tracer")])
def test_companions_hold_nothing_of_the_users_and_end_with_the_recorder(tmp_path, sampler, name):
    script = "read children < /proc/$$/task/$$/children; echo \"[$children]\"; read line"
    with open(tmp_path / "held", "w") as held, started(
            JITLENS, "record", "--sampler", sampler, "sh", "-c", script, cwd=tmp_path,
            pass_fds=[held.fileno()]) as recorder:
        assert recorder.stdout.readline() == "[]\n"
        pid = child_named(recorder.pid, name)

        def holds():
            return [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]

        wait_until(lambda: all(path.startswith(("/dev/null", "/proc/", "socket:", "anon_inode:"))
                               for path in holds()))
        assert (os.getsid(pid), os.readlink(f"/proc/{pid}/cwd")) == (pid, "/")
        recorder.communicate("\n")
    assert not Path(f"/proc/{pid}").exists()


def test_an_export_that_is_killed_leaves_the_old_file_and_no_draft(tmp_path):
    record(tmp_path, "good")
    (tmp_path / "page.html").write_text("precious")
    run("prlimit", "--fsize=1000", "--core=0", JITLENS, "export", "-f", "html", "-o", "page.html",
        cwd=tmp_path, status=-signal.SIGXFSZ)
    wait_until(lambda: sorted(os.listdir(tmp_path)) == ["page.html", PROFILE])
    assert (tmp_path / "page.html").read_text() == "precious"


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_pipe_for_messages_changes_nothing_for_the_command(tmp_path, disposition):
    def prepare():
        signal.signal(signal.SIGPIPE, disposition)
        signal.signal(signal.SIGXFSZ, disposition)

    reader, writer = os.pipe()
    os.close(reader)
    command = ["grep", "^Sig[BI]", "/proc/self/status"]
    alone, recorded = (
        subprocess.run(words, stdout=subprocess.PIPE, stderr=writer, cwd=tmp_path, check=True,
                       preexec_fn=prepare).stdout
        for words in (command, [JITLENS, "record", *command]))
    os.close(writer)
    assert recorded == alone
    assert report(tmp_path / PROFILE)["finished"]


@needs_root
def test_on_a_full_disk_it_does_not_claim_to_have_written_the_profile(shapes, tmp_path):
    (tmp_path / "small").mkdir()
    command = f"until [ -e {PROFILE} ]; do sleep .02; done; cat /dev/zero >filler; {shapes}"
    script = 'mount -t tmpfs -o size=1m none small && cd small && "$@"'
    messages = run("unshare", "--mount", "sh", "-c", script, "sh", JITLENS, "record", "sh", "-c",
                   command, cwd=tmp_path, status=1).stderr
    assert f"cannot write {PROFILE}: No space" in messages
    assert "wrote" not in messages and "is incomplete" in messages.splitlines()[-1]
