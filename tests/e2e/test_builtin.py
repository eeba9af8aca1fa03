"""The built-in profiler in whole programs. tests/library has the cases that need only libc."""

import json
import os
import subprocess

import pytest
from harness import BUILD, assert_share, firefox, parse_folded, run, total
from harness.library import DEMO, TOY, demo_line, environment, in_own_mounts, sanitizer_flags

HOST = BUILD / "tests" / "profiled_host"


def profiling(path, **more):
    return environment(path.parent, "", JITLENS_PROFILE=str(path), **more)


def stacks_in(path):
    return [stack for stack in parse_folded(path.read_text()) if stack.thread != "jitlens"]


def test_the_variable_gives_a_firefox_profile_with_tiers_lines_and_inlining(tmp_path):
    path = tmp_path / "profile.json"
    run(TOY, "-s", "0.4", DEMO, env=profiling(path))
    profile = json.loads(path.read_text())
    assert_share(firefox.stacks(profile), lambda stack: stack.is_whole and stack.holds(
        "main", "run", "step"), 0.99, among=lambda stack: stack.holds("stir"))

    shared, categories = profile["shared"], profile["meta"]["categories"]
    table, names = shared["frameTable"], shared["funcTable"]["name"]
    frames = {(shared["stringArray"][names[function]], categories[category]["name"], depth, line)
              for function, category, depth, line in zip(
                  table["func"], table["category"], table["inlineDepth"], table["line"])}
    assert {("step", "Baseline", 0, demo_line("call stir")),
            ("step", "Optimised", 0, demo_line("call stir"))} <= frames
    assert {frame[1:3] for frame in frames if frame[0] == "stir"} == {
        ("Baseline", 0), ("Optimised", 1)}
    assert "Compile" in shared["stringArray"]


def test_a_library_that_takes_anothers_place_has_its_own_names(tmp_path):
    for name in ("alpha", "omega"):
        (tmp_path / "library.c").write_text(
            f"static void {name}(void) {{ for (volatile int i = 0; i < 3000000; i++); }}"
            f"void enter(void) {{ {name}(); }}")
        run("gcc", "-shared", "-fPIC", "-fomit-frame-pointer", tmp_path / "library.c", "-o",
            tmp_path / f"{name}.so")
    path = tmp_path / "profile.folded"
    run(HOST, "load", tmp_path / "alpha.so", tmp_path / "omega.so", env=profiling(path))
    stacks = stacks_in(path)
    for name in ("alpha", "omega"):
        count = total(stacks, lambda stack: stack.is_whole and stack.holds("main", "enter", name))
        assert 10 < count < 190, stacks  # each runs for 150 ms and the rest of a last call
    assert total(stacks) >= 296


def test_threads_are_found_without_proc(tmp_path):
    if sanitizer_flags():
        pytest.skip("the sanitizers need /proc")
    path = tmp_path / "profile.folded"
    result = in_own_mounts('mount -t tmpfs none /proc; "$1" threads', HOST, env=profiling(path))
    stacks = parse_folded(path.read_text())
    assert 495 <= total(stacks) < 580
    # The signals that find threads, 50 for each CPU second, may reach the sleeper. No others do.
    assert int(result.stdout) <= total(stacks) / 20
    for name in ("first", "second"):
        assert_share(stacks, lambda stack: stack.is_whole and stack.holds("work"), 0.99,
                     among=lambda stack: stack.thread == name, fewest=10)


def test_a_signal_during_exec_does_no_harm(tmp_path):
    run(HOST, "exec", "20", env=profiling(tmp_path / "p.folded", JITLENS_PROFILE_RATE="20000",
                                          JITLENS_PROFILE_CLOCK="wall"))


def test_the_process_ends_with_the_hosts_last_thread(tmp_path):
    run(HOST, "leave", env=profiling(tmp_path / "p.folded"), timeout=60)
    stacks = stacks_in(tmp_path / "p.folded")
    assert total(stacks) >= 247 and total(stacks, lambda stack: "count_up" in stack.frames) > 0


def test_a_closed_pipe_is_an_error_and_the_host_goes_on(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    host = subprocess.Popen([HOST, "threads"], env=profiling(tmp_path / "pipe"), text=True,
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    os.close(os.open(tmp_path / "pipe", os.O_RDONLY))
    assert "Broken pipe" in host.communicate(timeout=60)[1] and host.returncode == 0


def test_samples_by_hand_stay_apart_from_a_clocks(tmp_path):
    run(HOST, "by-hand", tmp_path / "profile.json", env=environment(tmp_path, ""))
    profile = json.loads((tmp_path / "profile.json").read_text())
    stacks = firefox.stacks(profile)
    fuel = [stack for stack in stacks if stack.thread == "profiled_host [fuel]"]
    assert total(fuel) == 3000 and all(stack.frames == ["start", "<fib>"] for stack in fuel)
    assert 98 <= total(stacks, lambda stack: stack.thread == "profiled_host [cpu-clock]") < 140
    (markers,) = [thread["markers"] for thread in profile["threads"] if thread["markers"]["length"]]
    assert [profile["shared"]["stringArray"][name] for name in markers["name"]] == ["host call"]
    assert markers["endTime"][0] - markers["startTime"][0] >= 99
