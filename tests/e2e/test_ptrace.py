"""The ptrace sampler stops its target, and the target must not be able to tell."""

import os
from pathlib import Path

import pytest

from harness import JITLENS, compile_program, jitlens
from harness.live import let_run, started, status_of, wait_until

RECORD = ["record", "--sampler", "ptrace"]


@pytest.fixture(scope="module")
def behaviours(tmp_path_factory):
    return compile_program("behaviours.c", tmp_path_factory.mktemp("programs"))


def output_of(behaviours, folder, *arguments):
    result = jitlens(*RECORD, "-F", 4000, "--", behaviours, *arguments, cwd=folder)
    return result.stdout.splitlines()


def test_a_stop_that_races_with_epoll_wait_is_not_seen(behaviours, tmp_path):
    assert output_of(behaviours, tmp_path, "polls", 500) == ["0 failed, 0 cut short"]


def test_a_timeout_keeps_its_length_through_ignored_signals(behaviours, tmp_path):
    result, milliseconds = output_of(behaviours, tmp_path, "ignores", 400)[0].split()
    assert result == "0"
    assert 400 <= float(milliseconds) < 3000  # started afresh at each signal, it would take 4400


def test_signals_and_job_control_are_unchanged(behaviours, tmp_path):
    assert output_of(behaviours, tmp_path, "signals", 500) == [
        "500 came", "interrupted", "stopped", "exited with 7"]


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


def test_it_is_refused_for_many_processes(tmp_path):
    result = jitlens(*RECORD, "--cgroup", tmp_path, cwd=tmp_path, status=None)
    assert result.returncode != 0 and "ptrace" in result.stderr
