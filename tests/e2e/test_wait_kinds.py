"""Idle threads are told from blocked ones, and waits are ranked by the program's own frame."""

import json
import os
import re
import shutil
import signal

import pytest

from harness import PROGRAMS, compile_program, folded, jitlens, report, run, total
from harness.live import ordinary_user, started, wait_until
from harness.profiles import Code, Frame, Profile

# The command, each function's kind of wait, and frames of threads that are idle.
CASES = {
    "java": (["java", "Waits"],
             {"Waits.onMonitor": "lock", "Waits.onLock": "lock", "Waits.onSocket": "io",
              "Waits.onResult": "join", "Waits.nap": "sleep"},
             ["Waits.forClients", "getTask", "ReferenceHandler", "JLI_Launch"]),
    "python": (["/usr/bin/python3", "waits.py"],
               {"on_lock": "lock", "on_socket": "io", "on_result": "join", "nap": "sleep"},
               ["for_clients", "for_events"]),
    "node": (["node", "waits.js"], {"onCell": "condition", "onChild": "join", "onInput": "io"},
             ["uv_run", "uv_cond_wait"]),
    "native": (["./waits"],
               {"on_lock": "lock", "on_rwlock": "lock", "on_pipe": "io", "on_poll": "poll",
                "on_condition": "condition", "on_thread": "join", "nap": "sleep"}, []),
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waits")
    shutil.copytree(PROGRAMS / "waits", folder, dirs_exist_ok=True)
    compile_program("waits/waits.c", folder)
    run("javac", "Waits.java", cwd=folder)
    return folder


def waiting(path, *options):
    return report(path, "--event", "waiting", *options)["events"][0]


def long_waits(path):
    """The functions and kinds of a recording that is still running."""
    result = jitlens("report", path, "--json", "--event", "waiting", status=None)
    events = [] if result.returncode else json.loads(result.stdout)["events"]
    return {(row["function"], row["kind"]) for event in events for row in event["waits"]
            if row["samples"] > 300}


@pytest.mark.parametrize("name, is_ordinary", [*((name, True) for name in CASES), ("java", False)])
def test_real_programs(programs, name, is_ordinary):
    command, expected, idle_frames = CASES[name]
    with ordinary_user() as (folder, as_user):
        for file in programs.iterdir():
            shutil.copy(file, folder)
        path = folder / "profile.jitlens"
        with started(*as_user * is_ordinary, "./jitlens", "record", "--wall", "--", *command,
                     cwd=folder, start_new_session=True) as recorder:
            try:
                wait_until(lambda: long_waits(path) >= set(expected.items()), 100)
            finally:
                os.killpg(recorder.pid, signal.SIGTERM)
                recorder.communicate()
        process = ["--process", os.path.basename(command[0])]
        event = waiting(path, *process)
        idle = folded(path, "--wait", "idle", *process)
    assert not any(stack.holds(function) for stack in idle for function in expected)
    assert all(any(stack.holds(frame) for stack in idle) for frame in idle_frames)
    assert total(idle) == pytest.approx(event["kinds"]["idle"], rel=0.01)
    assert not any(row["kind"] == "unknown" and row["function"] in expected
                   and row["samples"] > 300 for row in event["waits"])
    first = next(row for row in event["waits"]
                 if (row["function"], row["kind"]) == next(iter(expected.items())))
    assert first["threads"] == (1 if name == "node" else 3)
    assert first["line"] and "waits." in first["file"].lower()


def libc(name):
    return Code(name, module="/lib/libc.so.6")


def jvm(name):
    return Code(name, module="/jdk/lib/server/libjvm.so")


def python(name, file):
    return Frame(Code(name, "interpreted", file, 1), 0, 7)


CPYTHON = Code("[python3.11 0x5000]", module="/usr/bin/python3.11", is_unnamed=True)
COND_WAIT, SEM_WAIT = libc("pthread_cond_timedwait"), libc("sem_wait")
ACQUIRE = Code("PyThread_acquire_lock_timed", module="/usr/bin/python3.11")
APP = python("handle", "/srv/app.py")
POOL = python("_worker", "/usr/lib/python3.11/concurrent/futures/thread.py")
PACKAGE = python("get", "/usr/lib/python3.11/site-packages/requests/api.py")
FUTEX = Code("futex_wait", "kernel")


@pytest.mark.parametrize("frames, ending, kind, function", [
    (["main", libc("syscall"), FUTEX], "root", "unknown", "main"),
    (["main", libc("syscall"), Code("anon_pipe_read", "kernel")], "root", "io", "main"),
    (["main", "do_wait", "read"], "root", "unknown", "read"),
    ([], "root", "unknown", None),
    ([jvm("[libjvm.so 0x10]"), COND_WAIT], "root", "idle", None),
    ([jvm("[libjvm.so 0x10]"), COND_WAIT], "no unwind rule", "condition", None),
    ([jvm("GangWorker::run"), libc("pthread_mutex_lock")], "root", "lock", None),
    ([Code("_PyEval_EvalFrameDefault", module="/usr/bin/python3.11"), libc("nanosleep")], "root",
     "sleep", None),
    ([APP, CPYTHON, COND_WAIT], "root", "runtime", "handle"),
    ([APP, CPYTHON, Code("run", module="/v/site-packages/e.so"), COND_WAIT], "root", "condition",
     "handle"),
    ([POOL, ACQUIRE, SEM_WAIT], "root", "idle", None),
    ([python("_worker [thread.py]", POOL.code.file), ACQUIRE, SEM_WAIT], "root", "idle", None),
    ([POOL, APP, ACQUIRE, SEM_WAIT], "root", "lock", "handle"),
    ([python("Job#run", "/srv/job.rb"), python("Kernel#sleep", ""), libc("ppoll")], "root", "sleep",
     "Job#run"),
    (["runtime.mstart", "runtime.stopm", "runtime.futex"], "root", "idle", None),
    (["main.load", "os.(*File).Read", "syscall.read"], "root", "io", "main.load"),
    ([APP, PACKAGE, libc("recv")], "root", "io", "handle"),
    ([POOL, PACKAGE, libc("recv")], "root", "io", "get"),
    ([APP, python("__init__", "/srv/app.py"), libc("epoll_wait")], "root", "poll", "__init__"),
])
def test_only_what_the_frames_show_is_said(tmp_path, frames, ending, kind, function):
    event = waiting(Profile().add(frames, 9, event="waiting", ending=ending).save(tmp_path / "p"))
    assert {name: count for name, count in event["kinds"].items() if count} == {kind: 9}
    assert [row["function"] for row in event["waits"]] == [function] * (kind != "idle")


@pytest.mark.parametrize("options", [[], ["--guest"]])
def test_the_report_leads_with_what_is_not_idle(tmp_path, options):
    made = Profile().add([APP], 5).add([POOL, ACQUIRE, SEM_WAIT], 860, event="waiting")
    made.add([APP, ACQUIRE, SEM_WAIT], 105, event="waiting")
    path = made.add([APP, libc("usleep")], 35, event="waiting").save(tmp_path / "p")
    lines = jitlens("report", path, *options).stdout.split("== waiting")[1].splitlines()
    assert lines[1] == "By kind: idle 86.0%, lock 10.5%, sleep 3.5%"
    assert re.match(r" +75\.0% +105\.0 ms +1  lock +handle  app.py:7  \(PyThread_acq", lines[5])
    assert report(path, "--wait", "blocked", *options)["samples"] == 140
    assert report(path, "--wait", "idle", "--wait", "sleep", *options)["samples"] == 895
    assert "not 'stuck'" in jitlens("report", path, "--wait", "stuck", status=2).stderr
