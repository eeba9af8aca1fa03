"""A renamed thread is one thread, and each of its samples has the name that it had then."""

import gzip
import json
from collections import Counter

import pytest

from harness import firefox, folded, jitlens, report
from harness.exports import READERS
from harness.profiles import Profile, renamed_profile


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return renamed_profile().save(tmp_path_factory.mktemp("renamed") / "p.jitlens")


def by_thread(stacks):
    counts = Counter()
    for stack in stacks:
        counts[stack.thread] += stack.count
    return counts


def test_the_report_counts_it_once(path):
    assert [(row["tid"], row["name"], row["earlier_names"], row["samples"])
            for row in report(path)["events"][0]["threads"]] == [
        (100, "server", ["starter"], 25), (101, "job-render", ["job-parse"], 65),
        (101, "other", [], 10)]
    text = jitlens("report", path).stdout
    assert "in 3 threads" in text and "101  job-render  (earlier job-parse)" in text


def test_it_is_one_track_in_firefox_and_speedscope(path):
    document = json.loads(jitlens("export", path, "-f", "firefox").stdout)
    assert by_thread(firefox.stacks(document)) == {"server": 25, "job-render": 65, "other": 10}
    assert [(t["pid"], t["processName"], t["isMainThread"], t["registerTime"], t["unregisterTime"])
            for t in document["threads"]] == [
        ("100", "server", True, 0, None), ("100", "server", False, 5, 75),
        ("100", "server", False, 90, None)]
    stacks = READERS["speedscope"](jitlens("export", path, "-f", "speedscope").stdout)
    assert by_thread(stacks) == {"server 100": 25, "job-render 101": 65, "other 101": 10}


def test_samples_keep_their_names_elsewhere(path, tmp_path):
    expected = {"starter": 10, "job-parse": 25, "job-render": 40, "server": 15, "other": 10}
    assert by_thread(folded(path)) == expected
    assert by_thread(READERS["svg"](jitlens("export", path, "-f", "svg").stdout)) == expected
    assert {name: report(path, "--thread", name)["samples"] for name in expected} == expected
    assert report(path, "--process", "starter")["samples"] == 30
    jitlens("export", path, "-f", "pprof", "-o", tmp_path / "out")
    labels = gzip.decompress((tmp_path / "out").read_bytes())
    assert all(name.encode() in labels for name in expected)


def test_it_stays_one_when_a_filter_takes_out_its_middle(tmp_path):
    made = Profile()
    for n, function in enumerate(["kept", "dropped", "kept"]):
        made.add([function], 10, thread=made.thread(f"job{n}", 101, life=(10 * n, 10 * n + 10)))
    path = made.save(tmp_path / "p")
    text = jitlens("export", path, "-f", "firefox", "--function", "kept").stdout
    assert [thread["name"] for thread in json.loads(text)["threads"]] == ["job2"]


def test_the_row_of_ended_threads_is_no_thread(tmp_path):
    made = Profile().add(["work"])
    made.not_sampled("ended threads", 5, made.thread("[ended]", 0))
    assert "in 1 thread\n" in jitlens("report", made.save(tmp_path / "p")).stdout
