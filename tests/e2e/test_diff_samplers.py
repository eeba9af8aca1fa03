"""diff compares only what the samplers of both profiles could see."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import jitlens, report
from harness.profiles import Code, Profile

READ = Code("sys_read", "kernel")
KERNEL_ROW = "[not sampled: in the kernel]"


def as_version_1(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "DROP VIEW calls; DROP VIEW named_samples; PRAGMA user_version = 1;"
            "ALTER TABLE recording DROP lacks_kernel; ALTER TABLE locations DROP is_approximate")
    return path


def recorded(folder, how, compute=400, kernel=500):
    """One program as each sampler sees it: `read` takes 100 ms itself, and more in the kernel."""
    sampler = {"root": "bpf", "ptrace": "ptrace", "hidden": "perf.data",
               "import": "perf.data"}.get(how.removeprefix("old "), "perf")
    made = Profile(sampler=sampler, lacks_kernel=how in ("user", "import"))
    made.add(["main", "compute"], compute).add(["main", "read"], 100)
    if how in ("root", "old root"):
        made.add(["main", "read", READ], kernel)
    elif how == "hidden":
        made.add(["main", "read", Code("[kernel 0x10]", "kernel", is_unnamed=True)], kernel)
    elif how == "ptrace":
        made.add(["main", "read"], kernel)
    elif how == "user":
        made.not_sampled("in the kernel", kernel)
    path = made.save(folder / f"{how}-{compute}-{kernel}")
    return as_version_1(path) if how.startswith("old") else path


def changes(*words):
    """The whole's percentage, and the functions whose self or total changed beyond doubt."""
    [event] = json.loads(jitlens("diff", *words, "--json").stdout)["events"]
    return event["whole"]["percent"], {
        row["name"]: row["self"]["percent"] for row in event["functions"]
        if not (row["self"]["noise"] and row["total"]["noise"])}


UNLIKE = [("root", "user"), ("root", "ptrace"), ("root", "old user"), ("user", "old user"),
          ("old root", "old user"), ("old root", "user"), ("root", "import"), ("root", "hidden"),
          ("hidden", "user")]


@pytest.mark.parametrize("pair", UNLIKE)
def test_one_program_does_not_change_with_its_sampler(tmp_path, pair):
    paths = [recorded(tmp_path, how) for how in pair]
    assert changes(*paths) == changes(*reversed(paths)) == (0, {})
    assert changes(*paths, "--function", "read") == (0, {})
    assert "kernel" in jitlens("diff", *paths, "--fail-over", 0).stdout.splitlines()[3]


@pytest.mark.parametrize("pair", UNLIKE)
def test_a_real_change_still_shows(tmp_path, pair):
    paths = recorded(tmp_path, pair[0]), recorded(tmp_path, pair[1], compute=800)
    assert "compute grew" in jitlens("diff", *paths, "--fail-over", 30, status=3).stderr


def test_more_time_in_the_kernel_shows_where_both_have_it(tmp_path):
    root = recorded(tmp_path, "root")
    assert changes(root, recorded(tmp_path, "user", kernel=900)) == (40, {KERNEL_ROW: 40})
    assert changes(root, recorded(tmp_path, "ptrace", kernel=900)) == (40, {"read": 40, "main": 0})
    assert changes(root, recorded(tmp_path, "root", kernel=900))[1]["sys_read"] == 40


@pytest.mark.parametrize("how", ["user", "old user", "import"])
def test_ptrace_is_not_compared_with_a_profile_that_lacks_the_kernel(tmp_path, how):
    result = jitlens("diff", recorded(tmp_path, "ptrace"), recorded(tmp_path, how), status=1)
    assert "cannot compare" in result.stderr and "--sampler" in result.stderr and not result.stdout


def test_a_version_1_profile_lacks_the_kernel_if_it_holds_none(tmp_path):
    assert [report(recorded(tmp_path, how))["lacks_kernel"]
            for how in ("old user", "old root")] == [True, False]


def test_time_that_one_side_could_not_place_is_no_change(tmp_path):
    whole = Profile(sampler="bpf").add(["main", "job"], 600).add(["main", "idle"], 400)
    short = Profile().add(["main", "job"], 100).add(["main", "idle"], 400)
    short.not_sampled("ended threads", 500)
    cut = Profile().add(["job"], 600, ending="stack copy ran out").add(["main", "idle"], 400)
    whole, short, cut = (made.save(tmp_path / f"{n}") for n, made in enumerate([whole, short, cut]))
    for pair in (short, whole), (whole, short), (cut, whole), (whole, cut):
        assert changes(*pair) == (0, {})
        assert " unclear " in jitlens("diff", *pair, "--fail-over", 0).stdout
        jitlens("diff", *pair, "--fail-over", 0, "--function", "job")
    slower = Profile(sampler="bpf").add(["main", "job"], 1000).add(["main", "idle"], 400)
    assert "job" in changes(short, slower.save(tmp_path / "slower"))[1]


CLOCKS = {"library": [Code("clock_gettime", module="/lib/libc.so.6")],
          "static": [Code("clock_gettime"), Code("entry_SYSCALL_64", "kernel")]}


def polling(folder, sampler, clock, burn, in_clock, other=200):
    made = Profile(sampler=sampler).add(["main", "burn"], burn).add(["main", "other"], other)
    made.add(["main", "now", *CLOCKS[clock][:1 if sampler == "ptrace" else 2]], in_clock)
    return made.save(folder / f"{sampler}-{burn}-{in_clock}")


@pytest.mark.parametrize("sampler, clock", [("bpf", "library"), ("bpf", "static"),
                                            ("ptrace", "library")])
def test_time_that_drifts_to_a_system_call_is_no_change(tmp_path, sampler, clock):
    true = polling(tmp_path, sampler, clock, 990, 10)
    drifted = polling(tmp_path, "ptrace", clock, 700, 300)
    assert changes(true, drifted) == changes(drifted, true) == (0, {})
    assert "drift" in jitlens("diff", true, drifted, "--fail-over", 0).stdout
    assert "other" in changes(true, polling(tmp_path, "ptrace", clock, 701, 300, other=900))[1]


def test_what_cannot_be_drift_is_still_a_change(tmp_path):
    def changed(first, second, burn, in_clock):
        return set(changes(polling(tmp_path, first, "library", 990, 10),
                           polling(tmp_path, second, "library", burn, in_clock))[1])
    assert changed("bpf", "bpf", 700, 300) == {"burn", "now", "clock_gettime"}
    assert changed("ptrace", "bpf", 700, 300) == {"burn", "now", "clock_gettime"}
    assert "clock_gettime" in changed("ptrace", "ptrace", 990, 300)


def test_waits_are_compared_without_kernel_frames_if_one_side_has_none(tmp_path):
    paths = [Profile(sampler=sampler).add(["main", "read", *more], 500, event="waiting")
             .save(tmp_path / sampler) for sampler, more in (("bpf", [READ]), ("perf", []))]
    assert changes(*paths) == (0, {})


@pytest.mark.parametrize("count, is_noise", [(1, False), (10, True)])
def test_a_stop_that_counts_for_many_samples_is_as_uncertain_as_one(tmp_path, count, is_noise):
    paths = []
    for compute in (400, 600):
        made = Profile(sampler="ptrace").add(["main", "compute"], compute, repeats=count)
        paths.append(made.save(tmp_path / str(compute)))
    assert changes(*paths) == (50, {} if is_noise else {"compute": 50, "main": 0})
    assert ("rest on 40 stacks" in jitlens("report", paths[0]).stdout) == is_noise
