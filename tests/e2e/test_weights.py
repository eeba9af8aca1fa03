"""Where periods vary, every view gives shares by weight."""

import json
import re

import pytest

from harness import jitlens, report, total
from harness.exports import READERS
from harness.profiles import Profile, varying_profile


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return varying_profile().save(tmp_path_factory.mktemp("weights") / "p.jitlens")


def test_the_report(path):
    [event] = report(path)["events"]
    assert [(row["name"], row["self"], row["self_weight"]) for row in event["functions"]] == [
        ("heavy", 90, 81000), ("light", 10, 9000), ("main", 0, 0)]
    assert {row["name"]: row["samples"] for row in event["threads"]} == {"main": 10, "worker": 90}
    text = jitlens("report", path).stdout
    assert re.search(r"90\.0% +90 +100 +101  worker\n +10\.0%", text)
    assert re.search(r"90\.0% +90\.0% +90  heavy", text)
    assert re.search(r"90\.0% +90\.0%  - heavy", text)


def test_annotate(path):
    text = jitlens("annotate", path, "--function", "main").stdout
    assert re.findall(r"([\d.]+)% +(\d+) +(\d)  $", text, re.M)[:2] == [
        ("10.0", "10", "1"), ("90.0", "90", "2")]


@pytest.mark.parametrize("format", ["folded", "firefox", "speedscope", "svg"])
def test_exports_that_count_samples(path, format):
    stacks = READERS[format](jitlens("export", path, "-f", format).stdout.encode())
    assert total(stacks) == pytest.approx(100, abs=0.001)
    assert total(stacks, lambda stack: "heavy" in stack.frames) == pytest.approx(90, abs=0.001)


def test_diff(path, tmp_path):
    """Forty more samples, of a hundred, are nearly four times the cycles."""
    after = varying_profile(heavy=50).save(tmp_path / "after")
    [event] = json.loads(jitlens("diff", path, after, "--json").stdout)["events"]
    assert {row["name"]: (row["self"]["percent"], row["self"]["noise"])
            for row in event["functions"]} == {
        "heavy": (360, False), "light": (0, True), "main": (0, True)}


def test_a_few_heavy_samples_are_noise(path, tmp_path):
    jitlens("diff", path, varying_profile(heavy=20).save(tmp_path / "after"), "--fail-over", 0)


def test_samples_with_no_weights_are_counted(tmp_path):
    made = Profile().add(["f"], 3, event="probe", period=0).add(["g"], event="probe", period=0)
    path = made.save(tmp_path / "p")
    assert re.search(r"75\.0% +75\.0% +3  f", jitlens("report", path).stdout)
    assert jitlens("export", path, "-f", "folded").stdout == "main;f 3\nmain;g 1\n"
