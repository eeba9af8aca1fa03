"""Erlang, whose processes have stacks of their own."""

from pathlib import Path

import pytest

from harness import PROGRAMS, assert_share, folded, jitlens, record, report, run, tool, workload
from harness.known_erlang import known_program, script_frames
from harness.live import SAMPLERS, WHOLE_STACK_SAMPLERS, let_run, recording, started
from harness.made_js import judge

CALLERS = ["shapes:'-main/1-fun-1-'/3", "shapes:outer/3", "shapes:middle/2"]


def test_workload(tmp_path):
    stacks = folded(record(tmp_path, *workload("erlang", tmp_path)), "--split-tiers")
    assert_share(stacks,
                 lambda s: s.is_whole and s.holds("w:outer/2", "w:middle/2", "w:leaf/2 [baseline]"),
                 0.99, among=lambda s: s.holds("leaf"), fewest=500)


def record_shapes(folder, mode, sampler, *flags):
    run("erlc", PROGRAMS / "shapes.erl", cwd=folder)
    command = ["erl", *flags, "-noshell", "-s", "shapes", "main", mode]
    return folded(record(folder, *command, options=["--sampler", sampler]))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_tail_calls(tmp_path, sampler):
    tails = (["shapes:near/2"], ["shapes:far/2"], ["shapes:far/2", "shapes:tiny/1"])
    assert_share(record_shapes(tmp_path, "tail_calls", sampler),
                 lambda s: [f for f in s.frames if not f.endswith("_[k]")] in [CALLERS + tail
                                                                               for tail in tails],
                 0.99, among=lambda s: s.holds("near") or s.holds("far") or s.holds("tiny"),
                 fewest=200)


def remove_jit_files(profile):
    """Those that the test itself asked for, which jitlens leaves."""
    threads = report(profile)["events"][0]["threads"]
    for pid in {thread["pid"] for thread in threads if "scheduler" in thread["name"]}:
        Path(f"/tmp/perf-{pid}.map").unlink()
        Path(f"/tmp/jit-{pid}.dump").unlink(missing_ok=True)


def test_an_import(tmp_path):
    run("erlc", PROGRAMS / "shapes.erl", cwd=tmp_path)
    run("perf", "record", "-k", "mono", "-F", 999, "--no-buildid", "--call-graph", "dwarf",
        "-o", "perf.data", "--", "erl", "+JPperf", "true", "-noshell", "-s", "shapes", "main",
        "tail_calls", cwd=tmp_path)
    jitlens("import", "perf.data", cwd=tmp_path)
    remove_jit_files(tmp_path / "profile.jitlens")
    assert_share(folded(tmp_path / "profile.jitlens"), lambda s: s.frames[:3] == CALLERS, 0.99,
                 among=lambda s: s.holds("far"), fewest=100)


def test_without_frame_pointers(tmp_path):
    stacks = record_shapes(tmp_path, "tail_calls", "auto", "+JPperf", "map")
    remove_jit_files(tmp_path / "profile.jitlens")
    assert_share(stacks, lambda s: s.frames[:3] == CALLERS, 0.99, among=lambda s: s.holds("far"),
                 fewest=100)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_builtins_on_the_schedulers_stack(tmp_path, sampler):
    # The bpf sampler first has to learn where each process's stack is.
    assert_share(record_shapes(tmp_path, "builtins", sampler),
                 lambda s: s.frames[:4] == [*CALLERS, "shapes:builtins/2"],
                 0.99 if sampler == "ptrace" else 0.75,
                 among=lambda s: s.holds("phash2_1"), fewest=50)


@pytest.mark.parametrize("release", ["system", "erlang29"])
@pytest.mark.parametrize("is_attached", [False, True], ids=["launched", "attached"])
def test_known_stacks_and_lines(tmp_path, release, is_attached):
    binaries = "/usr/bin" if release == "system" else tool(release) / "bin"
    functions, command = known_program(binaries, tmp_path)
    if is_attached:
        profile = tmp_path / "p"
        with started(*command, 60000) as target:
            assert target.stdout.readline() == "ready\n"
            with recording(profile, "-p", target.pid):
                let_run(target.pid, 1000)
    else:
        profile = record(tmp_path, *command, 1000)
    verdicts, faults = judge(profile, functions, script_frames=script_frames)
    # The bpf sampler first has to learn where each process's stack is.
    assert verdicts["right"] >= max(200, 0.75 * verdicts.total()), faults.most_common(8)
    assert verdicts["wrong"] <= 2 + verdicts.total() / 100, faults.most_common(8)


def test_a_module_that_is_replaced_keeps_its_samples(tmp_path):
    run("erlc", PROGRAMS / "reloads.erl", cwd=tmp_path)
    assert_share(folded(record(tmp_path, "erl", "-noshell", "-s", "reloads", "main")),
                 lambda s: any(s.holds(f"reloads:{name}/1", f"loaded:{name}/1") for name in "abc"),
                 0.98, fewest=100,
                 among=lambda s: s.is_whole and s.frames[-1].startswith("loaded:"))
