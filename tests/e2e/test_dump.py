"""jitlens dump: every thread's stack and state, with no harm to the process."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import JITLENS, Stack, compile_program, jitlens, run
from harness.live import IS_ROOT, needs_root, ordinary_user, started, status_of, wait_until
from harness.stuck import LANGUAGES, build, stuck


@pytest.fixture(scope="module")
def user():
    with ordinary_user() as (folder, as_user):
        yield [*as_user, folder / "jitlens"], as_user, build(folder)


def threads_of(pid, *options, command=(JITLENS,)):
    process, = json.loads(run(*command, "dump", "--json", "-p", pid, *options).stdout)["processes"]
    return process["threads"]


def inside(threads, *names):
    return [thread for thread in threads
            if Stack("", [frame["name"] for frame in reversed(thread["frames"])], 1).holds(*names)]


def settled(pid, command=(JITLENS,)):
    """The threads, once they have come to where they stay."""
    threads = []

    def has_settled():
        threads[:] = threads_of(pid, command=command)
        blocked = [thread for thread in inside(threads, "take_both")
                   if thread["state"] == "waiting" and thread["wait"] != "runtime"
                   and not re.search("[Bb]arrier|Phaser", str(thread["frames"]))]
        # The busy one may be waiting for the GIL, or at a safepoint.
        return len(blocked) == 2 and any(t["state"] == "running" for t in inside(threads, "spin"))

    wait_until(has_settled)
    return threads


def task_files(pid, name):
    return [(task / name).read_text(errors="replace")
            for task in Path(f"/proc/{pid}/task").iterdir()]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_deadlocked_program_shows_whole_stacks_to_root_and_to_its_user(user, language):
    users_jitlens, as_user, commands = user
    with stuck(*as_user, *commands[language]) as process:
        for command in ([JITLENS], users_jitlens):
            threads = settled(process.pid, command)
            blocked = inside(threads, "start_thread", "transfer", "take_both")
            busy = inside(threads, "start_thread", "work", "spin")
            assert (len(blocked), len(busy)) == (2, 1)
            assert all(thread["ending"] == "root" for thread in blocked + busy)
            assert all(thread["frames"] for thread in threads)
            if language != "node":
                assert {thread["name"] for thread in blocked} == {"left", "right"}
                assert {thread["wait"] for thread in blocked} == {"lock"}
            frame = next(f for f in blocked[0]["frames"] if "take_both" in f["name"])
            source = Path(__file__).parents[1] / "programs" / "stuck" / Path(frame["file"]).name
            # HotSpot's interpreter has already stepped past a monitorenter, as jstack shows too.
            line = source.read_text().splitlines()[frame["line"] - 1 - (language == "java")]
            assert re.search(r"!first|not first|1 - first", line)
            assert frame["is_guest"] == (language != "native")


def test_guest_leaves_the_scripts_frames_and_the_kind_of_wait(user):
    with stuck(*user[2]["python"], busy=1) as process:
        settled(process.pid)
        left, = (t for t in threads_of(process.pid, "--guest") if t["name"] == "left")
    assert [frame["name"] for frame in left["frames"]][:2] == ["take_both", "transfer"]
    assert all(frame["is_guest"] for frame in left["frames"]) and left["wait"] == "lock"


def test_the_text_names_a_deadlock_and_shows_equal_stacks_once(user):
    with stuck(*user[2]["native"], idle=200) as process:
        settled(process.pid)
        wait_until(lambda: sum(") S " in stat for stat in task_files(process.pid, "stat")) == 203)
        text = jitlens("dump", "-p", process.pid).stdout
    assert len(re.findall(r"^Thread \d+ ", text, re.MULTILINE)) == 204
    assert text.count(" await_work (stuck.c:") == 1
    assert re.search(r'^Deadlock\n  thread (\d+) "left" waits for thread (\d+) "right"\n'
                     r'  thread \2 "right" waits for thread \1 "left"$', text, re.MULTILINE)
    assert '"\ufffd[2J\ufffd]0;x\ufffd"' in text and "\x1b" not in text


@needs_root
def test_a_mutexs_owner_is_found_in_another_pid_namespace(user):
    with stuck("unshare", "--pid", "--fork", "--kill-child", *user[2]["native"]) as parent:
        pid, = task_files(parent.pid, "children")[0].split()
        threads = settled(pid)
    left, right = (thread for thread in threads if thread["is_deadlocked"])
    assert (left["blocked_by"], right["blocked_by"]) == (right["tid"], left["tid"])
    assert sum(thread["blocked_by"] is not None for thread in threads) == 2


def test_many_running_threads_all_have_stacks(user):
    users_jitlens, as_user, commands = user
    with stuck(*as_user, *commands["native"], idle=0, busy=12) as process:
        wait_until(lambda: task_files(process.pid, "comm").count("busy\n") == 12)
        for command in ([JITLENS], users_jitlens):
            assert len(inside(threads_of(process.pid, command=command), "work")) == 12


def test_a_stopped_process_is_read_and_stays_stopped(user):
    with stuck(*user[2]["native"]) as process:
        settled(process.pid)
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: all(") T " in stat for stat in task_files(process.pid, "stat")))
        threads = threads_of(process.pid)
        assert all(") T " in stat for stat in task_files(process.pid, "stat"))
        process.send_signal(signal.SIGCONT)
    assert {thread["state"] for thread in threads} == {"stopped"}
    assert len(inside(threads, "work", "spin")) == 1


def test_sleeping_threads_are_not_woken(user):
    users_jitlens, as_user, commands = user
    with stuck(*as_user, *commands["native"]) as process:
        sleepers = inside(settled(process.pid), "take_both")

        def turns():
            return [status_of(thread["tid"], "voluntary_ctxt_switches") for thread in sleepers]

        before = turns()
        threads_of(process.pid, command=users_jitlens)
        assert turns() == before


def test_no_call_is_disturbed_even_if_jitlens_is_killed(user):
    users_jitlens, as_user, commands = user
    restless = compile_program("stuck/restless.c", commands["native"][0].parent)
    with started(*as_user, restless) as process:
        assert process.stdout.readline() == "ready\n"

        def is_traced():
            return any("TracerPid:\t0" not in text for text in task_files(process.pid, "status"))

        for _ in range(6):
            assert all(t["frames"] for t in threads_of(process.pid, command=users_jitlens))
            wait_until(lambda: not is_traced())
            with started(*users_jitlens, "dump", "-p", process.pid) as victim:
                while victim.poll() is None and not is_traced():
                    pass
            wait_until(lambda: not is_traced())
        assert not any(re.search(r"\) [tT] ", stat) for stat in task_files(process.pid, "stat"))
        assert process.communicate()[0] == "0 disturbed\n"


def test_under_another_tracer_sleepers_still_have_stacks(user, tmp_path):
    users_jitlens, as_user, commands = user
    with stuck(*as_user, *commands["native"]) as process:
        settled(process.pid)
        with started(JITLENS, "record", "--sampler", "ptrace", "-F", 1, "-o", tmp_path / "p",
                     "-p", process.pid) as tracer:
            assert "under ptrace" in tracer.stderr.readline()
            result = run(*users_jitlens, "dump", "--json", "-p", process.pid)
    threads = json.loads(result.stdout)["processes"][0]["threads"]
    assert len(inside(threads, "transfer", "take_both")) == 2
    assert inside(threads, "spin") or "is tracing it already" in result.stderr


def test_several_processes_and_bad_requests(user):
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(started("cat")).pid for _ in range(2)]
        answer = json.loads(jitlens("dump", "--json", "-p", f"{pids[0]},{pids[1]}").stdout)
    assert [(p["pid"], p["command"]) for p in answer["processes"]] == [(p, "cat") for p in pids]
    assert "give -p PID" in jitlens("dump", status=2).stderr
    assert "there is no process" in jitlens("dump", "-p", 2**31 - 1, status=1).stderr
    stranger = os.getpid() if IS_ROOT else 1
    assert "right to trace" in run(*user[0], "dump", "-p", stranger, status=1).stderr
