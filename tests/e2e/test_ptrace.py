"""The ptrace sampler stops its target, and the target must not be able to tell."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (JITLENS, assert_share, compile_program, folded, jitlens, run,
                     split_debug_file, total)
from harness.live import (let_run, ordinary_user, preloading, recording, started, status_of,
                          wait_until)

RECORD = ["record", "--sampler", "ptrace"]
WRITE_TO_STDOUT = ["64" if os.uname().machine == "aarch64" else "1", "0x1"]


@pytest.fixture(scope="module")
def behaviours(tmp_path_factory):
    return compile_program("behaviours.c", tmp_path_factory.mktemp("programs"))


def output_of(behaviours, folder, *arguments):
    result = jitlens(*RECORD, "-F", 4000, "--", behaviours, *arguments, cwd=folder)
    return result.stdout.splitlines()


def test_a_stop_that_races_with_epoll_wait_is_not_seen(behaviours, tmp_path):
    assert output_of(behaviours, tmp_path, "polls", 500) == ["0 failed, 0 cut short"]


def test_a_timeout_keeps_its_length_through_ignored_signals(behaviours, tmp_path):
    """If the wait began afresh at each signal, it would never end."""
    result, milliseconds = output_of(behaviours, tmp_path, "ignores", 400)[0].split()
    assert result == "0" and float(milliseconds) >= 400


def test_signals_and_job_control_are_unchanged(behaviours, tmp_path):
    assert output_of(behaviours, tmp_path, "signals", 500) == [
        "500 came", "interrupted", "stopped", "exited with 7"]


def test_a_call_that_a_handler_has_ended_is_not_taken_up_again(tmp_path):
    assert output_of(compile_program("handler_returns.c", tmp_path), tmp_path) == ["done"]


def test_a_sleeping_thread_is_never_woken(behaviours, tmp_path):
    with started(behaviours, "service") as service:
        assert service.stdout.readline() == "ready\n"
        idle = os.listdir(f"/proc/{service.pid}/task")[1]
        wait_until(lambda: status_of(idle, "Name") == "idle-0" and status_of(idle, "State") == "S")
        switches = status_of(idle, "voluntary_ctxt_switches")
        jitlens(*RECORD, "--wall", "-d", 0.3, "-p", service.pid, cwd=tmp_path)
        assert status_of(idle, "voluntary_ctxt_switches") == switches
        assert status_of(idle, "TracerPid") == "0"


def test_the_target_runs_on_when_the_recorder_is_killed(behaviours, tmp_path):
    command = ["sh", "-c", 'echo $$; "$0" service; echo "ended with $?"', behaviours]
    with started(JITLENS, *RECORD, "--", *command, cwd=tmp_path) as recorder:
        shell = int(recorder.stdout.readline())
        assert recorder.stdout.readline() == "ready\n"
        service = int(Path(f"/proc/{shell}/task/{shell}/children").read_text())
        let_run(service, 50)
        recorder.kill()
        recorder.wait()
        let_run(service, 50)
        assert recorder.communicate()[0] == "ended with 0\n"


@pytest.fixture(scope="module")
def transfers(tmp_path_factory):
    return compile_program("transfers.c", tmp_path_factory.mktemp("transfers"))


@pytest.mark.parametrize("mode", [[4], [2, 1], ["short"]], ids=str)
def test_every_transfer_moves_as_much_as_it_does_alone(transfers, tmp_path, mode):
    assert run(transfers, *mode).stdout == ""
    assert output_of(transfers, tmp_path, *mode) == []


@pytest.fixture(scope="module")
def woken_calls(tmp_path_factory):
    return compile_program("woken_calls.c", tmp_path_factory.mktemp("woken"))


def test_a_socket_keeps_its_timeouts_through_ignored_signals(woken_calls, tmp_path):
    assert output_of(woken_calls, tmp_path, "timeouts") == []


def test_a_process_is_left_alone_while_it_is_not_dumpable(woken_calls):
    with ordinary_user() as (folder, as_user):
        program = shutil.copy(woken_calls, folder)
        assert run(*as_user, "./jitlens", *RECORD, program, "hidden", cwd=folder).stdout == ""
        stacks = folded(folder / "profile.jitlens")
    assert total(stacks, lambda s: not s.is_sampled) >= 90
    assert 50 <= total(stacks, lambda s: s.holds("main", "burn")) <= 120


def test_a_program_that_may_not_be_read_copies_all_its_data():
    with ordinary_user() as (folder, as_user):
        Path(shutil.copy(shutil.which("dd"), folder)).chmod(0o111)
        run(*as_user, "./jitlens", *RECORD, "./dd", "if=/dev/urandom", "of=copy", "bs=1M",
            "count=20", cwd=folder)
        assert (folder / "copy").stat().st_size == 20 << 20
        assert total(folded(folder / "profile.jitlens"), lambda s: not s.is_sampled)


def test_the_time_in_a_long_call_is_all_sampled(tmp_path):
    script = ("import os, time; start = time.process_time()\n"
              "for _ in range(3): os.getrandom(30 << 20)\n"
              "print((time.process_time() - start) * 999)")
    due = float(jitlens(*RECORD, sys.executable, "-c", script, cwd=tmp_path).stdout)
    stacks = folded(tmp_path / "profile.jitlens")
    in_call = total(stacks, lambda s: s.holds("syscall") or s.holds("getrandom"))
    assert in_call == pytest.approx(due, rel=0.15)


def test_sampling_goes_on_while_a_debug_file_is_read(tmp_path):
    program = compile_program("one_function.c", tmp_path, "-DNAME=work")
    split_debug_file(program, tmp_path / "work.debug")
    slow = compile_program("slow_debug_data.c", tmp_path, "-shared", "-fPIC")
    jitlens(*RECORD, program, 2000, cwd=tmp_path, env=preloading(slow))
    assert total(folded(tmp_path / "profile.jitlens"), lambda s: s.holds("workInlined")) > 1400


def test_threads_that_starve_the_recorder_do_not_end_unseen(behaviours, tmp_path):
    """With a niceness of the user's choice it has no more of the CPU than each of the threads."""
    run("nice", "-n", 1, JITLENS, *RECORD, behaviours, "threads", 100, 20, cwd=tmp_path,
        start_new_session=True)
    stacks = folded(tmp_path / "profile.jitlens")
    assert len({stack.thread for stack in stacks if stack.holds("work", "burn")}) == 100
    assert total(stacks, lambda stack: stack.holds("work", "burn")) > 1000
    assert total(stacks) > 1950


def call_of(pid):
    return Path(f"/proc/{pid}/syscall").read_text().split()


@contextlib.contextmanager
def write_under_repair(transfers, folder):
    """Gives a recorder, and its command, which is blocked in a call for the rest of a write."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([JITLENS, *RECORD, transfers, "once"], cwd=folder, **pipes) as recorder:
        try:
            pid = next(int(line) for line in recorder.stderr if line.strip().isdigit())
            wait_until(lambda: call_of(pid)[:2] == WRITE_TO_STDOUT)
            os.kill(pid, signal.SIGWINCH)
            wait_until(lambda: (call := call_of(pid))[:2] == WRITE_TO_STDOUT and
                       int(call[3], 16) < 4 << 20)
            yield recorder, pid
        finally:
            recorder.kill()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_repair_is_seen_through_even_if_the_recorder_is_killed(transfers, tmp_path, is_killed):
    with write_under_repair(transfers, tmp_path) as (recorder, _):
        if is_killed:
            recorder.kill()
            recorder.wait()
        output, messages = recorder.communicate(timeout=60)
    assert output == (bytes(range(251)) * 17000)[:4 << 20]
    assert b"wrote 4194304\n" in messages


def test_a_signal_that_is_caught_still_ends_a_write_with_the_true_count(transfers, tmp_path):
    with write_under_repair(transfers, tmp_path) as (recorder, pid):
        os.kill(pid, signal.SIGUSR1)
        count = int(next(line for line in recorder.stderr if line.startswith(b"wrote")).split()[1])
        assert 0 < count == len(recorder.communicate(timeout=60)[0]) < 4 << 20


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_the_target_runs_on_while_the_recorder_is_stopped(behaviours, tmp_path, stop):
    script = 'read line; for i in $(seq 300); do /bin/true; done; exec "$0" service'
    profile = tmp_path / "profile.jitlens"
    # SIGTSTP does nothing in a process group that has no parent in its session.
    with started("sh", "-c", script, behaviours) as target, started(
            JITLENS, *RECORD, "-o", profile, "-p", target.pid, process_group=0) as recorder:
        wait_until(profile.exists)
        os.killpg(recorder.pid, stop)
        wait_until(lambda: status_of(recorder.pid, "State") == "T")
        print(file=target.stdin, flush=True)
        let_run(target.pid, 100)
        assert target.stdout.readline() == "ready\n"
        for _ in range(5):  # now it is stopped in the middle of sampling
            os.killpg(recorder.pid, signal.SIGCONT)
            let_run(target.pid, 60)
            os.killpg(recorder.pid, stop)
            let_run(target.pid, 30)
        os.killpg(recorder.pid, signal.SIGCONT)
        target.communicate()
        assert recorder.wait(60) == 0
    assert_share(folded(profile), lambda s: s.is_whole, 0.97, lambda s: s.holds("burn"), fewest=100)


def test_several_processes_and_their_children_are_recorded_until_all_end(behaviours, tmp_path):
    profile = tmp_path / "profile.jitlens"
    with started(behaviours, "service") as first, started(behaviours, "service") as second, started(
            "sh", "-c", '"$0" service; exit', behaviours) as parent:
        for process in (first, second, parent):
            assert process.stdout.readline() == "ready\n"
        child = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
        targets = ["-p", f"{first.pid},{parent.pid}", "-p", second.pid]
        with recording(profile, *RECORD[1:], *targets) as recorder:
            for process, worker in ((first, first.pid), (parent, child), (second, second.pid)):
                let_run(worker, 100)
                assert recorder.poll() is None
                process.communicate()
            assert recorder.wait(60) == 0
    for pid in (first.pid, child, second.pid):
        assert total(folded(profile, "--process", pid), lambda s: s.holds("burn")) > 50


def test_a_shell_can_have_its_own_child_record_it(tmp_path):
    script = '"$@" -p $$ & until [ -e profile.jitlens ]; do sleep .02; done; kill $!; wait $!'
    run("sh", "-c", script, "sh", JITLENS, *RECORD, cwd=tmp_path, timeout=60)


def test_it_is_refused_for_a_cgroup(tmp_path):
    result = jitlens(*RECORD, "--cgroup", tmp_path, cwd=tmp_path, status=None)
    assert result.returncode != 0 and "ptrace" in result.stderr
