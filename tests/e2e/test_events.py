"""record -e. A uprobe is made known to the whole machine, so test_guests.py has those."""

import shutil

import pytest

from harness import assert_share, compile_program, folded, jitlens, record, report, run, total
from harness.live import BPF, needs_root, ordinary_user, own_cgroup, recording, started

COUNT = 200
TRACEPOINT = "syscalls:sys_enter_getppid"
# Each lives on for a while, since its names are read from its memory after the samples.
SCRIPTS = {
    "python": ["/usr/bin/python3", "-c", """if True:
        import time
        def take_pages(): return [bytearray(1 << 20) for _ in range(8)]
        def doze():
            for _ in range(200): time.sleep(0.0005)
        def outer(): take_pages(); doze()
        outer(); time.sleep(1)"""],
    "node": ["node", "-e", """
        function take_pages() { return Buffer.alloc(8 << 20, 1); }
        function doze() {
            const word = new Int32Array(new SharedArrayBuffer(4));
            for (let i = 0; i < 200; i++) Atomics.wait(word, 0, 0, 0.5);
        }
        function outer() { take_pages(); doze(); }
        outer(); setTimeout(() => {}, 1000);"""],
}


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return compile_program("events.c", tmp_path_factory.mktemp("programs"))


def hits(profile, event, caller):
    stacks = folded(profile, "--event", event)
    return total(stacks, lambda stack: stack.is_whole and stack.holds("_start", "main", caller))


@needs_root
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_several_events_are_each_counted_at_their_cause(events, tmp_path, sampler):
    options = ["--sampler", sampler, "-e", "page-faults,cs", "-e", TRACEPOINT, "-e", "cpu-clock"]
    options += ["-c", 1] if sampler == "perf" else []
    profile = record(tmp_path, events, COUNT, options=options)
    lost = report(profile)["lost"]
    assert COUNT - lost <= hits(profile, "page-faults", "touch_pages") < COUNT + 5
    assert hits(profile, "page-faults", "doze") < 5
    assert hits(profile, "cs", "doze") > COUNT / 2 - lost  # a sleep can be over as it begins
    assert COUNT - lost <= hits(profile, TRACEPOINT, "ask_for_parent") <= COUNT


@needs_root
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_count_thins_the_samples(events, tmp_path, sampler):
    options = ["--sampler", sampler, "-c", 10, "-e", TRACEPOINT]
    profile = record(tmp_path, "taskset", "-c", 0, events, COUNT, options=options)
    assert total(folded(profile)) == COUNT / 10
    assert f"{COUNT // 10} samples, {COUNT} events" in jitlens("report", profile).stdout


@needs_root
@pytest.mark.parametrize("kind", ["process", "cgroup"])
def test_a_tracepoint_leaves_strangers_out(events, tmp_path, kind):
    profile = tmp_path / "profile.jitlens"
    with own_cgroup() as (cgroup, enter), started(*enter, events, COUNT, "wait") as target:
        choice = ["-p", target.pid] if kind == "process" else ["--cgroup", cgroup]
        with recording(profile, "--sampler", "bpf", "-e", TRACEPOINT, *choice):
            run(events, 7)
            target.communicate("\n")
    assert total(folded(profile), lambda stack: stack.thread == "events") == COUNT


@needs_root
def test_perf_still_sees_a_tracepoint_that_is_being_sampled(events, tmp_path):
    counting = ["perf", "stat", "-x,", "-e", TRACEPOINT, events, 7]
    mounted = ["unshare", "--mount", "sh", "-c",
               'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
    result = jitlens("record", "-o", tmp_path / "p", "-e", TRACEPOINT, "--", *mounted, *counting)
    assert f"7,,{TRACEPOINT}" in result.stderr


@pytest.mark.parametrize("sampler", [BPF])
@pytest.mark.parametrize("script", SCRIPTS)
def test_faults_and_switches_have_mixed_stacks(tmp_path, sampler, script):
    profile = record(tmp_path, *SCRIPTS[script], options=["--sampler", sampler, "-e", "faults,cs"])
    for event, function, fewest in [("faults", "take_pages", 4), ("cs", "doze", 50)]:
        assert_share(folded(profile, "--event", event),
                     lambda stack: stack.is_whole and stack.holds("_start", "outer", function),
                     0.95, among=lambda stack: stack.holds(function), fewest=fewest)


def test_a_replay_keeps_the_events_apart(events, tmp_path):
    options = ["-e", "faults,minor-faults", "--save-replay", "run.replay"]
    profile = record(tmp_path, events, 20, options=options)
    jitlens("import", "run.replay", "-o", "played.jitlens", cwd=tmp_path)
    live, played = ([(event["name"], event["unit"], event["weight"])
                     for event in report(path)["events"]]
                    for path in (profile, tmp_path / "played.jitlens"))
    assert live == played and [event[0] for event in live] == ["faults", "minor-faults"]


def test_an_ordinary_user_gets_page_faults_and_is_told_what_needs_more(events):
    with ordinary_user() as (folder, as_user):
        shutil.copy(events, folder)
        recorder = [*as_user, "./jitlens", "record", "-e"]
        run(*recorder, "page-faults", "./events", 1000, cwd=folder)
        assert_share(folded(folder / "profile.jitlens"), lambda stack: stack.is_whole, 1, fewest=3,
                     among=lambda stack: stack.holds("touch_pages"))
        for event in ("context-switches", TRACEPOINT):
            assert "needs root" in run(*recorder, event, "true", cwd=folder, status=1).stderr


def test_a_hardware_counter_is_sampled_if_it_is_listed_and_else_explained(events, tmp_path):
    names = jitlens("record", "-e", "list").stdout.split()
    assert {"cpu-clock", "page-faults"} <= set(names)
    command = ["record", "-o", tmp_path / "p", "-e", "instructions:u", "-c", 100, events, COUNT]
    if "instructions" in names:
        jitlens(*command)
        assert total(folded(tmp_path / "p"), lambda s: s.is_whole and s.holds("main")) > 0
    else:
        assert "no counter for instructions" in jitlens(*command, status=1).stderr


@pytest.mark.parametrize("words, status, message", [
    (["-e", "bogus"], 2, "unknown event 'bogus'"),
    (["-e", "faults,"], 2, "unknown event ''"),
    (["-e", "faults,faults"], 2, "given twice"),
    (["-e", "faults:x"], 2, "modifiers are"),
    (["-e", "../..:x"], 2, "unknown event"),
    (["-e", ",".join(f"r{n}" for n in range(9))], 2, "at most 8"),
    (["-c", 5], 2, "--count needs -e"),
    (["-e", "faults", "--sampler", "ptrace"], 1, "no event but cpu-clock"),
    (["-e", "uprobe:EVENTS"], 2, "FILE:FUNCTION"),
    (["-e", "uprobe:EVENTS:absent"], 1, "defines no symbol absent"),
    (["-e", "uprobe:EVENTS:count"], 1, "is not a function"),
    (["-e", "uprobe:/absent:main"], 1, "No such file"),
])
def test_a_bad_event_is_explained_and_the_command_is_not_run(events, tmp_path, words, status,
                                                             message):
    words = [str(word).replace("EVENTS", str(events)) for word in words]
    result = jitlens("record", *words, "touch", "ran", cwd=tmp_path, status=status)
    assert message in result.stderr and not list(tmp_path.iterdir())
