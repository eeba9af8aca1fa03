"""A runtime is one folder and one line in a table: tests/toy_runtime adds an interpreter so."""

import platform
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest

from harness import BUILD, JITLENS, ROOT, compile_program, folded, run
from harness.live import WHOLE_STACK_SAMPLERS, let_run, needs_root, recording, started

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")

WITH_TOY = BUILD / "tests" / "jitlens_with_toy"
GAP = "[gap: script frames]"
NATIVE = {"main", "toy_eval", "call_back", "trampoline", "work", "look_up"}
MIXED = """\
def start
    call outer
    work
end

def outer
    {crossing} middle
end

def middle
    call inner
end

def inner
    call leaf
end

def leaf
    spin
    work
end
"""


def mixed_stacks(crossing="call_back"):
    """The stacks in which MIXED spends its time, and those that it only passes through."""
    outer = f"main toy_eval start:2 outer:7 {crossing} toy_eval"
    hot = {"main toy_eval look_up", "main toy_eval start:2 look_up", "main toy_eval start:3 work",
           f"{outer} look_up", f"{outer} middle:11 look_up", f"{outer} middle:11 inner:15 look_up",
           f"{outer} middle:11 inner:15 leaf:19", f"{outer} middle:11 inner:15 leaf:20 work"}
    lines = {"start": (1, 4), "outer": (6, 8), "middle": (10, 12), "inner": (14, 16),
             "leaf": (18, 21)}
    passed = set()
    for frames in map(str.split, hot):
        for depth, frame in enumerate(frames):
            name = frame.split(":")[0]
            ends = [f"{name}:{line}" for line in lines.get(name, ())]
            passed |= {" ".join([*frames[:depth], last]) for last in (frame, *ends)}
    return hot, passed


@pytest.fixture(scope="module")
def interpreter(tmp_path_factory):
    return compile_program(ROOT / "tests/toy_runtime/interpreter.c", tmp_path_factory.mktemp("toy"))


def write_script(folder, text=MIXED, crossing="native"):
    script = folder / "script.toy"
    script.write_text(text.format(crossing=crossing))
    return script


def record_script(program, script, sampler, *arguments, rate=1999, options=(), recorder=WITH_TOY):
    profile = script.with_suffix(".jitlens")
    result = run(recorder, "record", "-o", profile, "--sampler", sampler, "-F", rate, *options,
                 "--", program, script, 250, *arguments)
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink(missing_ok=True)
    return profile


def samples_in_eval(profile):
    """
    The ending and the stack of each, in order of time. A stack has the script's frames with their
    lines, the gaps, and the native functions that the script's instructions stand for.
    """
    stacks = defaultdict(list)
    with closing(sqlite3.connect(profile)) as database:
        for stack, name, file, line in database.execute(
                "SELECT stack_id, function, file, line FROM stack_frames"
                " JOIN calls USING (location_id) ORDER BY depth DESC, level"):
            if file == str(profile.with_suffix(".toy")):
                stacks[stack].append(f"{name}:{line}")
            elif name in NATIVE or name.startswith("[gap"):
                stacks[stack].append(name)
        rows = database.execute("SELECT ending, stack_id FROM named_samples ORDER BY time_ns")
        samples = [(ending, " ".join(stacks[stack])) for ending, stack in rows
                   if "toy_eval" in stacks[stack]]
    assert len(samples) >= 100
    return samples


def samples_with_script_frames(profile, sampler):
    """bpf has a process's plan only once the recorder has heard of that process."""
    samples = samples_in_eval(profile)
    while sampler == "bpf" and samples and samples[0][0] == "gap":
        assert GAP in samples.pop(0)[1]
    assert len(samples) >= 100
    return samples


def assert_exact(profile, sampler, crossing="call_back"):
    hot, passed = mixed_stacks(crossing)
    endings, stacks = map(set, zip(*samples_with_script_frames(profile, sampler)))
    assert endings == {"root"}
    assert hot <= stacks <= passed


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_launched(tmp_path, interpreter, sampler):
    script = write_script(tmp_path)
    profile = record_script(interpreter, script, sampler)
    assert_exact(profile, sampler)
    with closing(sqlite3.connect(profile)) as database:
        functions = database.execute(
            "SELECT DISTINCT function, tier, functions.line FROM calls"
            " JOIN functions ON functions.id = function_id WHERE file = ?", [str(script)])
        assert set(functions) == {(name, "interpreted", line) for name, line in [
            ("start", 1), ("outer", 6), ("middle", 10), ("inner", 14), ("leaf", 18)]}


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_attached(tmp_path, interpreter, sampler):
    script = write_script(tmp_path)
    profile = script.with_suffix(".jitlens")
    with started(interpreter, script, 600_000) as process:
        pid = int(process.stdout.readline())
        with recording(profile, "-p", pid, "--sampler", sampler, "-F", 1999, command=WITH_TOY):
            let_run(pid, 300)
    assert_exact(profile, sampler)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_in_a_child_that_is_forked_at_once(tmp_path, interpreter, sampler):
    assert_exact(record_script(interpreter, write_script(tmp_path), sampler, "fork"), sampler)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_beside_a_second_runtime(tmp_path, interpreter, sampler):
    """By this name it is also taken for Node, whose reader is then asked about frames too."""
    program = shutil.copy(interpreter, tmp_path / "node")
    profile = record_script(program, write_script(tmp_path, crossing="generated"), sampler)
    assert_exact(profile, sampler, "trampoline")


def test_perf_follows_no_plan_and_marks_every_gap(tmp_path, interpreter):
    profile = record_script(interpreter, write_script(tmp_path), "perf")
    endings, stacks = map(set, zip(*samples_in_eval(profile)))
    outer = f"main toy_eval {GAP}"
    inner = f"{outer} call_back toy_eval {GAP}"
    assert endings == {"gap"}
    assert {inner, f"{inner} work"} <= stacks <= {
        f"{outer} call_back",
        *(stack + leaf for stack in (outer, inner) for leaf in ("", " work", " look_up"))}


def test_a_walk_that_the_runtime_ends_goes_no_further(tmp_path, interpreter):
    script = write_script(tmp_path, "def start\n call leaf\nend\ndef leaf\n damage\nend\n")
    samples = samples_in_eval(record_script(interpreter, script, "ptrace"))
    assert {sample for sample in samples if sample[1].endswith("work")} == {
        ("check failed", "toy_eval work")}


@needs_root
def test_a_plan_copies_frames_that_fill_several_pages(tmp_path, interpreter):
    script = write_script(tmp_path, "def start\n recurse 300\n work\nend\n")
    samples = samples_with_script_frames(record_script(interpreter, script, "bpf"), "bpf")
    working = {sample for sample in samples if sample[1].endswith("work")}
    assert working <= {("root", f"main toy_eval {'start:2 ' * depth}start:3 work")
                       for depth in range(300)}
    assert max(stack.count("start") for _, stack in working) > 256


def test_more_script_frames_than_a_trace_holds(tmp_path, interpreter):
    script = write_script(tmp_path, "def start\n recurse 60000\nend\n")
    stacks = folded(record_script(interpreter, script, "ptrace", rate=99))
    cut = [stack.frames for stack in stacks if "start" in stack.frames and not stack.is_whole]
    assert {frames[0] for frames in cut} == {"[incomplete: too deep]"}
    assert max(frames.count("start") for frames in cut) > 16000
    assert all(stack.holds("main", "toy_eval", "start")
               for stack in stacks if "start" in stack.frames and stack.is_whole)


def test_a_replay_gives_the_same_stacks(tmp_path, interpreter):
    replay, again = tmp_path / "run.replay", tmp_path / "again.jitlens"
    profile = record_script(interpreter, write_script(tmp_path), "ptrace",
                            options=["--save-replay", replay])
    run(WITH_TOY, "import", replay, "-o", again)
    assert any(stack.holds("start", "call_back", "leaf") for stack in folded(again))
    assert folded(again) == folded(profile)


def test_the_shipped_command_does_not_know_it(tmp_path, interpreter):
    profile = record_script(interpreter, write_script(tmp_path), "perf", recorder=JITLENS)
    assert not any(":" in stack for _, stack in samples_in_eval(profile))
