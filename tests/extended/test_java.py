"""HotSpot, started with no profiling flag."""

import os
import re
import signal
import sqlite3
import struct
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from harness import (PROGRAMS, assert_share, folded, has_user_stack, jitlens, record, report, run,
                     total, workload)
from harness.known_calls import assert_right, record_known
from harness.known_java import KnownJava
from harness.live import SAMPLERS, let_run, ordinary_user, recording, started
from harness.runtimes import NO_JAVA_INLINING, build_java_shapes, is_java_name, javac_command, jdk

# JDKS="26 27" runs the tests of every version on those, which only Debian unstable has.
VERSIONS = [int(word) for word in os.environ.get("JDKS", "8 11 17 21 25").split()]
RECENT_VERSIONS = [version for version in VERSIONS if version >= 21]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return build_java_shapes(tmp_path_factory.mktemp("shapes"))


def is_java(frame):
    return frame.startswith(("com.", "java.", "jdk.", "sun."))


def assert_path(stacks, *path, least=0.99, fewest=100):
    """Samples in the path's last function are whole, and have just these frames from main on."""
    wanted = ";".join(f"Shapes.{name}" for name in ("main", "outer", "middle", *path))
    assert_share(stacks, lambda s: s.is_whole and wanted in ";".join(s.frames), least,
                 among=lambda s: f"Shapes.{path[-1]}" in s.frames, fewest=fewest)
    assert_share(stacks, lambda s: s.is_whole and all(map(is_java_name, s.frames)), 0.98,
                 among=lambda s: has_user_stack(s) and
                 not s.holds("create_vm"))  # which outruns perf's copy


@pytest.fixture(scope="module", params=["java", "java21", "java25"])
def java_workload(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return folder, workload(request.param, folder)


@pytest.mark.parametrize("variant", ["plain", "jni", "inlined"])
def test_workload(java_workload, variant):
    folder, command = java_workload
    command = {"plain": command, "jni": [*command, "jni"],
               "inlined": [word for word in command if "CompileCommand" not in word]}[variant]
    stacks = folded(record(folder, *command))
    assert_share(stacks,
                 lambda s: s.is_whole and s.holds("JavaMain", "W.main", "outer", "middle", "leaf"),
                 0.99, among=lambda s: s.holds("leaf") or (has_user_stack(s) and not s.is_whole),
                 fewest=500)
    assert total(stacks, lambda s: s.holds("leaf")) > 0.95 * total(stacks,
                                                                   lambda s: s.holds("W.main"))


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("version", VERSIONS)
def test_prologues_epilogues_and_dispatch(tmp_path, shapes, version, sampler):
    command = shapes(version, "calls", 400, *NO_JAVA_INLINING)
    stacks = folded(record(tmp_path, *command, options=["--sampler", sampler]))
    assert_path(stacks, "calls")
    assert_share(stacks, lambda s: s.holds("Shapes.calls", "tiny"), 1,
                 among=lambda s: s.holds("tiny"), fewest=10)


@pytest.mark.parametrize("version", VERSIONS)
def test_interpreted_frames_and_their_tier(tmp_path, shapes, version):
    profile = record(tmp_path, *shapes(version, "calls", 400, "-Xint"))
    assert_path(folded(profile), "calls")
    [calls] = [row for row in report(profile)["events"][0]["functions"]
               if row["name"] == "Shapes.calls"]
    assert calls["total_by_tier"] == {"interpreted": calls["total"]}


@pytest.mark.parametrize("version", VERSIONS)
def test_jni_in_both_directions(tmp_path, shapes, version):
    stacks = folded(record(tmp_path, *shapes(version, "jni", 400, *NO_JAVA_INLINING)))
    assert_path(stacks, "down")
    assert_share(stacks, lambda s: s.holds("Shapes.down", "Java_Shapes_down", "call_stub",
                                           "Shapes.up", "leaf"),
                 0.99, among=lambda s: s.holds("Shapes.leaf"))


@pytest.mark.parametrize("version", RECENT_VERSIONS)
def test_foreign_functions_in_both_directions(tmp_path, version):
    run(jdk(version) / "bin/javac", "--enable-preview", "--release", version, "-d", tmp_path,
        PROGRAMS / "java/Upcalls.java")
    profile = record(tmp_path, jdk(version) / "bin/java", "--enable-preview", "-cp", tmp_path,
                     "Upcalls", 1000)
    assert_share(folded(profile),
                 lambda s: s.is_whole and s.holds("Upcalls.main", "qsort_r", "Upcalls.compare"),
                 0.98, among=lambda s: s.holds("Upcalls.compare"), fewest=100)


@pytest.mark.parametrize("version", VERSIONS)
def test_stubs_exceptions_and_calls_into_the_jvm(tmp_path, shapes, version):
    assert_path(folded(record(tmp_path, *shapes(version, "runtime", 400, *NO_JAVA_INLINING))),
                "runtime")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_caller_that_waits_to_be_deoptimised(tmp_path, shapes, version):
    profile = record(tmp_path, *shapes(version, "deoptimise", 400, "-Xbatch", *NO_JAVA_INLINING))
    assert_share(folded(profile, "--split-tiers"),
                 lambda s: s.is_whole and
                 s.holds("middle", "deoptimise", "victim [optimised]", "leaf"),
                 0.99, among=lambda s: s.holds("afterDeoptimising", "leaf"))


def test_lines_tiers_and_the_jvms_own_threads(tmp_path, shapes):
    profile = record(tmp_path, *shapes(21, "leaf", 600, "-XX:+UseG1GC", *NO_JAVA_INLINING))
    assert re.search(r"Shapes\.main +\(interpreted", jitlens("report", profile).stdout)
    apart = folded(profile, "--split-tiers")
    assert total(apart,
                 lambda s: s.holds("Shapes.main [interpreted]", "Shapes.leaf [optimised]")) > 50
    listing = jitlens("annotate", profile, "--function", "Shapes.leaf", "--source-dir",
                      PROGRAMS / "java").stdout
    assert float(re.search(r"([\d.]+)%.*// the hot line", listing)[1]) > 90
    assert_share(apart, lambda s: s.is_whole and s.holds("Thread::call_run"), 0.9, fewest=5,
                 among=lambda s: "Compiler" in s.thread and has_user_stack(s))


@pytest.mark.parametrize("version", VERSIONS)
def test_inlining_is_marked_unless_the_jvm_describes_all_code(tmp_path, shapes, version):
    def measure(*flags):
        profile = record(tmp_path, *shapes(version, "counted", 400, "-Xbatch", "-XX:+UseSerialGC",
                                           "-XX:CompileCommand=dontinline,Shapes::counted", *flags))
        found = report(profile, "--function", "Shapes.counted")
        rows = {row["name"]: row for row in found["events"][0]["functions"]}
        assert found["samples"] > 200
        return (found["approximate"] / found["samples"],
                rows.get("Shapes.divide", {"self": 0})["self"] / found["samples"])

    unlocked = "-XX:+UnlockDiagnosticVMOptions"
    assert measure()[0] > 0.9
    assert measure(unlocked, "-XX:-DebugNonSafepoints")[0] > 0.9
    approximate, in_divide = measure(unlocked, "-XX:+DebugNonSafepoints")
    assert approximate < 0.02 and in_divide > (0.6 if version == 8 else 0.8)
    assert measure("-Xint")[0] == 0


@pytest.mark.parametrize("version", [11, 25])
def test_a_loop_is_not_given_to_a_trap_that_merely_lies_after_it(tmp_path, shapes, version):
    """middle switches on a string, and the traps of that inlined code follow the return."""
    stacks = folded(record(tmp_path, *shapes(version, "counted", 500, "-XX:+UseSerialGC")))
    assert_share(stacks, lambda s: not s.holds("java.lang.String"), 0.9, fewest=200,
                 among=lambda s: s.holds("Shapes.outer"))


def test_callers_are_exact(tmp_path, shapes):
    """With low thresholds, the JDK's own methods could keep C2 busy for the whole run."""
    profile = record(tmp_path, *shapes(21, "leaf", 400, "-XX:CompileThresholdScaling=0.01",
                                       "-Xbatch", "-XX:CompileCommand=compileonly,Shapes::*",
                                       "-XX:CompileCommand=dontinline,Shapes::leaf"))
    with closing(sqlite3.connect(profile)) as database:
        callers = dict(database.execute(
            "SELECT c.is_approximate, count(*) FROM named_samples s JOIN stack_frames f"
            " USING (stack_id) JOIN calls c ON c.location_id = f.location_id"
            " WHERE s.function = 'Shapes.leaf' AND depth > 0 AND c.tier = 'optimised' GROUP BY 1"))
    assert callers[0] > 100 and 1 not in callers


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_every_stack_of_a_known_program(version):
    with ordinary_user() as (folder, _):
        known = KnownJava(folder)
        command = known.command(jdk(version) / "bin/java", 1)
        assert_right(record_known(known, command, options=["-F", 2500]))


@pytest.mark.parametrize("version, flags", [
    (VERSIONS[0], ["-XX:-UseCompressedOops"]),
    *((version, []) for version in VERSIONS[1:-1]),
    (VERSIONS[-1], ["-XX:+UseCompactObjectHeaders", "-XX:+UseSerialGC"]),
    (VERSIONS[-1], ["-XX:+UseZGC", "-Xmx2g"])])
def test_threads_have_their_whole_names(tmp_path, shapes, version, flags):
    java, *options, _, _, _ = shapes(version, None, None, "-Xmx32m", *flags)
    # This sampler reads while the thread stands still, so it cannot be too late for a short one.
    stacks = folded(record(tmp_path, java, *options, "Names", 150, options=["--sampler", "ptrace"]))
    names = {"first": "http-nio-8080-exec-1", "second": "http-nio-8080-exec-2",
             "wide": "a worker with a wide name: é世😀", "heir": "the heir to another's stack"}
    for method, name in names.items():
        assert_share(stacks, lambda s: s.thread == name, 1, lambda s: s.holds(f"Names.{method}"),
                     fewest=20)
    assert "the name after the change" in {s.thread for s in stacks if s.holds("Names.after")}
    assert not any("no thread's name" in stack.thread for stack in stacks)


def count_swapped(stacks):
    return total(stacks, lambda s: s.holds("runEven", "Odd.applyAsInt") or
                 s.holds("runOdd", "Even.applyAsInt"))


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_code_that_is_freed_and_reused(tmp_path, shapes, version):
    profile = record(tmp_path, *shapes(version, "reuse", 800, *NO_JAVA_INLINING))
    stacks = folded(profile)
    for name in ("Even", "Odd"):
        assert total(stacks, lambda s: s.holds(f"run{name}", f"{name}.applyAsInt")) > 30
    assert count_swapped(stacks) <= report(profile)["doubtful"]


@pytest.mark.parametrize("mode", ["reuse", "generated"])
def test_a_name_that_is_read_too_late_is_doubted(tmp_path, shapes, mode):
    """A stack with unnamed generated code is named once more at the end, and keeps the doubt."""
    profile = tmp_path / "profile.jitlens"
    with started(*shapes(21, mode, 100000, *NO_JAVA_INLINING)) as java:
        assert java.stdout.readline() == "ready\n"
        with recording(profile, "-p", java.pid) as recorder:
            let_run(java.pid, 500)
            recorder.send_signal(signal.SIGSTOP)
            let_run(java.pid, 500)
            recorder.send_signal(signal.SIGCONT)
    assert max(count_swapped(folded(profile)), 1) <= report(
        profile, "--function", "applyAsInt")["doubtful"]


@pytest.mark.parametrize("version", RECENT_VERSIONS)
def test_10000_virtual_threads(tmp_path, shapes, version):
    stacks = folded(record(tmp_path, *shapes(version, "virtual", 10000)))
    assert_share(stacks, lambda s: not s.frames[0].startswith("[incomplete:"), 0.98, fewest=500,
                 among=has_user_stack)
    assert_share(stacks, lambda s: all(map(is_java_name, s.frames)), 0.99)
    gap = "[gap: frames in the Java heap]"
    assert total(stacks, lambda s: gap in s.frames) > 50
    assert_share(stacks,
                 lambda s: s.holds("ForkJoinWorkerThread.run", "enterSpecial", gap, "yielding") or
                 s.holds("ForkJoinWorkerThread.run", "enterSpecial", "outer", "middle", "yielding"),
                 0.98, among=lambda s: s.holds("yielding"), fewest=300)


def test_an_unknown_version_gets_a_message_and_no_names(tmp_path, shapes):
    library = (jdk(25) / "lib/server/libjvm.so").resolve()
    offset = re.search(r"^(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE",
                       run("nm", library).stdout, re.M)[1]
    profile = tmp_path / "profile.jitlens"
    with started(*shapes(25, "leaf", 100000)) as java:
        assert java.stdout.readline() == "ready\n"
        mappings = Path(f"/proc/{java.pid}/maps").read_text()
        base = re.search(r"^(\w+)-.*/libjvm\.so", mappings, re.M)[1]
        with open(f"/proc/{java.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(int(base, 16) + int(offset, 16))
            memory.write(struct.pack("i", 99))
        with recording(profile, "-p", java.pid):
            let_run(java.pid, 400)
    assert "it is JDK 99, and only 8 and 11 to 27 are known" in jitlens("report", profile).stdout
    stacks = folded(profile)
    assert total(stacks, lambda s: s.holds("[jit")) > 100 and not any(s.holds("Shapes")
                                                                      for s in stacks)


def flight_recorder_stacks(version, path):
    """Those of the main thread, innermost first."""
    text = run(jdk(version) / "bin/jfr", "print", "--events", "jdk.ExecutionSample",
               "--stack-depth", 2048, path).stdout
    return [re.findall(r"^    ([\w.$<>]+)\(", event, re.M)
            for event in text.split("jdk.ExecutionSample {") if 'sampledThread = "main"' in event]


def shares(stacks, pick):
    counts = Counter(name for stack in stacks for name in pick(stack))
    return Counter({name: count / len(stacks) for name, count in counts.items()})


def test_javac_beside_flight_recorder(tmp_path):
    javac, *arguments = javac_command(25, tmp_path)
    flight = ["-J-XX:StartFlightRecording:filename=flight.jfr,settings=none,"
              "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=2ms",
              "-J-XX:FlightRecorderOptions:stackdepth=2048"]
    stacks = folded(record(tmp_path, javac, *flight, *arguments))
    assert_share(stacks, lambda s: s.is_whole, 0.98, fewest=3000, among=has_user_stack)
    named = sum(s.count * sum(map(is_java, s.frames)) for s in stacks)
    unnamed = sum(s.count for s in stacks for frame in s.frames if not is_java_name(frame))
    assert named > 0.99 * (named + unnamed)

    # Flight Recorder sees only threads that are running Java code, and hides lambdas' classes.
    ours = [[frame.removesuffix(" [approximate]")
             for frame in reversed(s.frames) if is_java(frame) and "Lambda" not in frame]
            for s in stacks if s.holds("javac.Main.main") and is_java(s.frames[-1])
            for _ in range(s.count)]
    theirs = [stack for stack in flight_recorder_stacks(25, tmp_path / "flight.jfr")
              if "com.sun.tools.javac.Main.main" in stack]
    assert len(theirs) > 300
    for pick, tolerance in ((set, 0.1), (lambda stack: stack[:1], 0.04)):
        by_us, by_them = shares(ours, pick), shares(theirs, pick)
        for name, _ in by_us.most_common(30) + by_them.most_common(30):
            assert by_us[name] == pytest.approx(by_them[name], abs=tolerance), name
