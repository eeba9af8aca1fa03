"""The distribution's CPython, which is stripped. Its frames are read from memory."""

import os
from pathlib import Path

import pytest

from harness import assert_share, compile_program, folded, jitlens, record, run, total
from harness import python_checks as checks
from harness.known_python import record_and_judge
from harness.live import (SAMPLERS, WHOLE_STACK_SAMPLERS, let_run, needs_root, own_cgroup,
                          recording, started)
from harness.python_checks import CASES, in_spin, run_case

PYTHON = "/usr/bin/python3"
each_sampler = pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)


def test_nothing_is_added_to_its_run(tmp_path):
    script = "import os, sys; print([name for name in os.environ if 'PYTHON' in name], " \
             "sys._xoptions, sys.argv[1:], input(), os.listdir()); sys.exit(7)"
    (tmp_path / "here").mkdir()
    command = [PYTHON, "-c", script, "an argument"]
    how = {"input": "input", "status": 7, "cwd": tmp_path / "here"}
    assert (jitlens("record", "-o", tmp_path / "profile.jitlens", "--", *command, **how).stdout
            == run(*command, **how).stdout)


@pytest.mark.parametrize("is_attached", [False, True])
@each_sampler
def test_known_stacks(sampler, is_attached):
    checks.check_known_stacks(PYTHON, is_attached=is_attached, options=["--sampler", sampler])


@each_sampler
@pytest.mark.parametrize("check", ["lines", "remade_code", "thread_names", "greenlets"])
def test_each_kind_of_frame(tmp_path, check, sampler):
    getattr(checks, f"check_{check}")(tmp_path, PYTHON, sampler)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_waits(tmp_path, sampler):
    checks.check_waits(tmp_path, PYTHON, sampler)


@each_sampler
@pytest.mark.parametrize("case, callers", [("tasks", ["run_forever", "outer", "inner"]),
                                           ("workers", ["workers"]),
                                           ("deep", ["ping", "pong"] * 450)])
def test_callers(tmp_path, case, callers, sampler):
    stacks = folded(run_case(tmp_path, PYTHON, case, "--sampler", sampler))
    assert_share(stacks, lambda s: s.is_whole and s.holds("_start", "<module>", *callers, "spin"),
                 0.98, lambda s: in_spin(s) or s.holds("PyNumber_Power"), fewest=150)


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_an_embedded_interpreter(tmp_path, linking):
    folder, version = run(PYTHON, "-c", "import sysconfig; print(*sysconfig.get_config_vars("
                          "'LIBPL', 'LDVERSION'))").stdout.split()
    flags = [f"-L{folder}", f"-lpython{version}"] if linking == "shared" else [
        "-no-pie", "-rdynamic", f"{folder}/libpython{version}.a", "-lm", "-l:libz.so.1",
        "-l:libexpat.so.1"]
    host = compile_program("python_host.c", tmp_path, *flags)
    profile = record(tmp_path, host, "-B", CASES, "spin", env={**os.environ, "PYTHONHOME": "/usr"})
    assert total(folded(profile),
                 lambda s: s.is_whole and s.holds("run_embedded", "<module>", "spin")) > 150


@needs_root
def test_a_container_in_a_cgroup(tmp_path):
    """Its interpreter has a path that is only in its own mounts."""
    (tmp_path / "bin").mkdir()
    inside = 'mount -t tmpfs none "$0" && cp "$1" "$0/app" && exec "$0/app" -B "$2" forever'
    profile = tmp_path / "profile.jitlens"
    with own_cgroup() as (cgroup, enter):
        with started(*enter, "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                     inside, tmp_path / "bin", Path(PYTHON).resolve(), CASES) as target:
            assert target.stdout.readline() == "ready\n"
            pid = max(map(int, (cgroup / "cgroup.procs").read_text().split()),
                      key=lambda pid: pid != target.pid)
            with recording(profile, "--cgroup", cgroup):
                let_run(pid, 500)
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("forever", "spin"), 0.9)


@each_sampler
def test_a_replay_gives_the_same_frames(tmp_path, sampler):
    replay = tmp_path / "replay"
    live = run_case(tmp_path, PYTHON, "tasks", "--sampler", sampler, "--save-replay", replay)
    jitlens("import", replay, "-o", tmp_path / "again.jitlens")

    def script_frames(profile):
        return sorted(([frame for frame in stack.frames if not frame.endswith("_[k]")], stack.count)
                      for stack in folded(profile) if in_spin(stack))
    assert script_frames(live) == script_frames(tmp_path / "again.jitlens") != []


def test_the_perf_sampler_gives_whole_native_stacks_and_advice(tmp_path):
    result = jitlens("record", "--sampler", "perf", PYTHON, "-B", CASES, "spin", cwd=tmp_path)
    assert "under the bpf and ptrace samplers" in " ".join(result.stderr.split())
    assert "-e, -a and --cgroup need bpf" in " ".join(result.stderr.split())
    stacks = folded(tmp_path / "profile.jitlens")
    assert not any(map(in_spin, stacks))
    assert_share(stacks, lambda s: s.is_whole and s.holds("_start", "Py_BytesMain"), 0.99,
                 lambda s: "_PyEval_EvalFrameDefault" in s.frames, fewest=150)


@needs_root
@pytest.mark.parametrize("is_attached", [False, True])
def test_an_ordinary_users_samples_from_before_tracing_begins_are_marked(is_attached):
    verdict = record_and_judge(PYTHON, 0.5, is_attached, is_root=False)
    assert verdict.right > 200, str(verdict)
    assert not any(stack.count("EvalFrameDefault") > 1 for stack in verdict.examples), str(verdict)
