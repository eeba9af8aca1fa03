"""Stacks that are unwound on several threads are those that one thread finds."""

import platform
import sqlite3
from contextlib import closing

import pytest

from harness import BUILD, PROGRAMS, ROOT, assert_share, compile_program, folded, record, run
from harness.known_python import KnownProgram
from harness.live import BPF, needs_root
from harness.runtimes import jdk

# At this rate even one CPU gives runs that are long enough for the workers.
OPTIONS = ["--workers", 3, "-F", 5000]


def hash_word(word):
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15 % 2**64
    word = (word ^ word >> 29) * 0xbf58476d1ce4e5b9 % 2**64
    return word ^ word >> 32


def paths_of_busy_threads():
    """Every run of calls that a stack can begin with."""
    paths = set()
    for path in map(hash_word, range(2000)):
        calls = ()
        for _ in range(21 + path % 41):
            calls += (f"step_{path % 16}",)
            paths.add(calls)
            path = hash_word(path)
    return paths


@pytest.mark.parametrize("sampler", [BPF, "perf"])
def test_native_threads_get_their_known_stacks(tmp_path, sampler):
    program = compile_program("busy_threads.c", tmp_path, f"-I{ROOT}/src")
    stacks = folded(record(tmp_path, program, 8, 600, options=[*OPTIONS, "--sampler", sampler]))
    paths = paths_of_busy_threads()

    def steps(stack):
        return tuple(frame for frame in stack.frames if frame.startswith("step_"))
    assert_share(stacks, lambda s: s.holds("serve") and steps(s) in paths, 1,
                 among=lambda s: s.is_whole and steps(s), fewest=500)
    # perf copies nothing while a thread faults on a new page of its stack.
    assert_share(stacks, lambda s: s.is_whole, 0.99, among=steps)


def test_a_replay_gives_the_same_stacks_on_any_number_of_workers(tmp_path):
    program = compile_program("busy_threads.c", tmp_path, f"-I{ROOT}/src")
    record(tmp_path, program, 8, 300, options=["--save-replay", "run.replay", "-F", 2000])
    assert float(run(BUILD / "bench/replay_workers", tmp_path / "run.replay", 4).stdout) > 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="HotSpot is read on x86-64")
def test_workers_share_a_jvm_and_its_code_shows_once(tmp_path):
    tools = jdk(17) / "bin"
    run(tools / "javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, PROGRAMS / "java/Basics.java")
    profile = record(tmp_path, tools / "java", "-Xbatch", "-cp", tmp_path, "Basics", 600,
                     options=OPTIONS)
    assert_share(folded(profile),
                 lambda s: s.is_whole and s.holds("Basics.main", "Basics.middle", "Basics.leaf"),
                 0.99, among=lambda s: "Basics.leaf" in s.frames, fewest=500)
    with closing(sqlite3.connect(profile)) as database:
        [(rows, addresses)] = database.execute(
            "SELECT count(*), count(DISTINCT address || ' ' || size || spelling) FROM codes"
            " WHERE spelling LIKE '%[C%]' OR spelling LIKE '%[interpreted]'")
    assert rows == addresses > 0


@needs_root
def test_each_python_process_stays_with_one_worker(tmp_path):
    program = KnownProgram(tmp_path)
    command = f"/usr/bin/python3 {program.path} 0.5"
    verdict = program.judge(
        record(tmp_path, "sh", "-c", f"{command} & {command} & {command}; wait", options=OPTIONS),
        True)
    assert verdict.right >= max(500, 0.97 * verdict.total), str(verdict)
    assert verdict.wrong <= 0.003 * verdict.total, str(verdict)
