"""Without BPF, the default sampler traces the processes whose frames perf cannot supply."""

import errno
import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from harness import PROGRAMS, compile_program, folded, report, run, total
from harness.live import (catches, cpu_milliseconds, let_run, needs_root, ordinary_user, started,
                          status_of, wait_until)

ROLES = ["/usr/bin/python3", "-S", "traced_roles.py"]


@pytest.fixture(name="user")
def user_with_programs():
    with ordinary_user() as (folder, as_user):
        shutil.copy(PROGRAMS / "traced_roles.py", folder)
        yield folder, as_user


@contextmanager
def attached(folder, as_user, pid, *options):
    with started(*as_user, "./jitlens", "record", "-p", pid, *options, cwd=folder) as recorder:
        wait_until(lambda: recorder.poll() is not None or catches(recorder.pid, signal.SIGTERM))
        yield recorder
        recorder.terminate()
        recorder.messages = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0, recorder.messages


def sampled(folder, thread):
    return total(folded(folder / "profile.jitlens"), lambda s: s.is_sampled and s.thread == thread)


def tracer_of(pid):
    return int(status_of(pid, "TracerPid"))


def test_only_python_is_traced_and_no_time_counts_twice(user):
    folder, as_user = user
    compile_program("time_shares.c", folder)
    script = f"{' '.join(ROLES)} family; grep TracerPid /proc/$$/status; ./time_shares kernel 100"
    output = run(*as_user, "./jitlens", "record", "sh", "-c", script, cwd=folder).stdout
    *roles, shell, native = map(str.split, output.splitlines())
    assert {name: tracer != "0" for name, _, tracer in roles} == {
        "worker": True, "helper": True, "child": False, "leader": True}
    assert shell[1] == "0"
    stacks = folded(folder / "profile.jitlens")
    for name, used, _ in roles[:2]:
        assert total(stacks, lambda s: s.thread == name) == pytest.approx(int(used), rel=0.1)
        assert sampled(folder, name) > 0.7 * int(used)
    assert total(stacks, lambda s: s.holds("in_plain_view")) == pytest.approx(int(native[0]),
                                                                              rel=0.3)
    assert report(folder / "profile.jitlens")["sampler"] == "perf+ptrace"


@pytest.mark.parametrize("command", [["--sampler", "perf", *ROLES, "family"], ["true"]])
def test_nothing_is_traced_without_need_or_against_the_option(user, command):
    folder, as_user = user
    result = run(*as_user, "./jitlens", "record", *command, cwd=folder)
    assert all(line.endswith(" 0") for line in result.stdout.splitlines())
    assert report(folder / "profile.jitlens")["sampler"] == "perf"


@pytest.mark.parametrize("program", [
    [*ROLES, "exec", "/bin/true"],
    ["/bin/grep", "TracerPid:.0", "/proc/self/status"],
])
def test_tracing_after_an_exec_depends_on_the_new_program(user, program):
    """Each Python runs until it is traced, and grep fails if it is."""
    folder, as_user = user
    run(*as_user, "./jitlens", "record", *ROLES, "exec", *program, cwd=folder, timeout=60)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_python_runs_on_without_the_recorder(user, number):
    folder, as_user = user
    with started(*as_user, *ROLES, "forever", cwd=folder) as target:
        target.stdout.readline()
        with started(*as_user, "./jitlens", "record", "-p", target.pid, cwd=folder) as recorder:
            assert "sampled by ptrace" in recorder.stderr.readline()
            recorder.send_signal(number)
            let_run(target.pid, 100)
        wait_until(lambda: not tracer_of(target.pid))


@pytest.mark.parametrize("has_perf", [True, False])
def test_attaching(user, has_perf):
    folder, as_user = user
    forbid = [] if has_perf else [compile_program("without_perf_events.c", folder), errno.EACCES]
    with started(*as_user, *ROLES, "forever", cwd=folder) as target:
        target.stdout.readline()
        with attached(folder, [*as_user, *forbid], target.pid):
            wait_until(lambda: tracer_of(target.pid))
            let_run(target.pid, 200)
        assert not tracer_of(target.pid)
    assert sampled(folder, "leader") > 140
    sampler = report(folder / "profile.jitlens")["sampler"]
    assert sampler == ("perf+ptrace" if has_perf else "ptrace")


def test_perf_goes_on_where_tracing_is_refused(user):
    folder, as_user = user
    with started(*as_user, *ROLES, "forever", cwd=folder) as target:
        target.stdout.readline()
        with attached(folder, as_user, target.pid, "--sampler", "ptrace", "-F", 1, "-o", "other"):
            with attached(folder, as_user, target.pid) as recorder:
                assert "is tracing it already" in recorder.stderr.readline()
                let_run(target.pid, 200)
    assert sampled(folder, "leader") > 140


def test_perf_takes_over_from_a_killed_tracer(user):
    folder, as_user = user
    with started(*as_user, *ROLES, "forever", cwd=folder) as target:
        target.stdout.readline()
        launched = cpu_milliseconds(target.pid)
        with attached(folder, as_user, target.pid) as recorder:
            assert "sampled by ptrace" in recorder.stderr.readline()
            os.kill(tracer_of(target.pid), signal.SIGKILL)
            assert "the tracer process was killed" in recorder.stderr.readline()
            let_run(target.pid, 300)
        assert 210 < sampled(folder, "leader") < 1.05 * (cpu_milliseconds(target.pid) - launched)


@needs_root
@pytest.mark.parametrize("sampler", ["auto", "ptrace"])
@pytest.mark.parametrize("is_script", [False, True])
def test_a_set_uid_program_keeps_its_privilege(user, sampler, is_script):
    folder, as_user = user
    shutil.copy("/bin/dash", folder / "shell")
    os.chown(folder / "shell", 65534, 65534)
    (folder / "shell").chmod(0o4755)
    (folder / "script").write_text(f'#!{folder}/shell -p\necho "$(id -u) $1 $WORD"; exit 7\n')
    (folder / "script").chmod(0o755)
    program = ["./script"] if is_script else ["./shell", "-p", "script"]
    result = run(*as_user, "./jitlens", "record", "--sampler", sampler, *ROLES, "exec", *program,
                 "one", cwd=folder, env={**os.environ, "WORD": "two"}, status=7)
    assert result.stdout.splitlines()[-1] == "65534 one two"


def test_a_process_with_leak_sanitizer_is_left_alone(user):
    folder, as_user = user
    library = run("gcc", "-print-file-name=liblsan.so").stdout.strip()
    result = run(*as_user, "./jitlens", "record", "env", f"LD_PRELOAD={library}",
                 "LSAN_OPTIONS=exitcode=0", *ROLES, "family", cwd=folder)
    assert result.stdout.splitlines()[-1].endswith(" 0")
    assert "has LeakSanitizer is not traced" in result.stderr
