"""Every export holds the same stacks, and names stay text in every output."""

import colorsys
import json
import random
import re
from collections import Counter

import pytest

from harness import ROOT, firefox, jitlens, report, total
from harness.exports import READERS, svg_frames
from harness.profiles import (TIERS, Code, Frame, Profile, hostile_profile, random_profile,
                              write_source)

UNCLEAN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")


def export(path, format, *options):
    out = path.with_suffix(f".{format}")
    jitlens("export", path, "--format", format, "-o", out, *options)
    return out.read_bytes()


def by_frames(pairs):
    counts = Counter()
    for frames, count in pairs:
        counts[tuple(f.removesuffix("_[k]") for f in frames if "[incomplete" not in f)] += count
    return counts


@pytest.mark.parametrize("seed", range(6))
def test_every_export_has_the_stacks_of_a_random_profile(tmp_path, seed):
    model = random_profile(seed, samples=200)
    path = model.save(tmp_path / "p.jitlens")
    counts = report(path)
    assert counts["samples"] == model.total()
    for event in counts["events"]:
        for function in event["functions"]:
            if not function["name"].startswith("["):
                assert function["total"] == sum(function["total_by_tier"].values()) == model.total(
                    lambda s: s.event == event["name"] and function["name"] in s.names)
    for format, read in READERS.items():
        stacks = read(export(path, format))
        assert by_frames((s.frames, s.count) for s in stacks) == by_frames(
            (s.names, s.count) for s in model.samples), format
        for event in ("cpu-clock", "cycles", "waiting"):
            assert total(stacks, lambda s: event in s.thread) == model.total(
                lambda s: s.event == event), (format, event)


@pytest.mark.parametrize("seed", range(6, 10))
def test_every_export_has_the_totals_of_report_under_random_filters(tmp_path, seed):
    chance = random.Random(seed)
    path = random_profile(seed, samples=200).save(tmp_path / "p.jitlens")
    start = chance.uniform(0, 0.3)
    filters = ["--from", start, "--to", start + chance.uniform(0.3, 0.6),
               *chance.choice([["--function", "guest"], ["--thread", 100], ["--process", 100]])]
    events = report(path, *filters)["events"]
    assert len(events) == 3
    for format, read in READERS.items():
        options = ["--split-tiers", "--thread-ids"] if format in ("folded", "svg") else []
        stacks = read(export(path, format, *filters, *options))
        assert [total(stacks, lambda s: event["name"] in s.thread) for event in events] == (
            pytest.approx([event["samples"] for event in events], abs=0.001)), format
    stacks = READERS["folded"](export(path, "folded", "--weights", *filters))
    assert [total(stacks, lambda s: event["name"] in s.thread) for event in events] == [
        event["weight"] for event in events]


@pytest.mark.parametrize("format", READERS)
def test_a_profile_with_no_samples(tmp_path, format):
    path = Profile().save(tmp_path / "p.jitlens")
    assert READERS[format](export(path, format)) == []
    assert "no samples" in jitlens("report", path).stdout


def test_a_tier_has_the_same_hue_in_an_svg_as_in_the_viewer(tmp_path):
    def hue(colour):
        return colorsys.rgb_to_hsv(*bytes.fromhex(colour.removeprefix("#")))[0]

    path = Profile().add([Code(tier, tier) for tier in TIERS]).save(tmp_path / "p.jitlens")
    fills = {tooltip.split()[0].removesuffix("_[k]"): box["fill"]
             for tooltip, box in svg_frames(export(path, "svg"))}
    styles = (ROOT / "viewer" / "base.css").read_text()
    for tier in TIERS:
        in_viewer = re.search(rf"--{tier}: light-dark\((#\w+)", styles)[1]
        assert hue(fills[tier]) == pytest.approx(hue(in_viewer), abs=0.02), tier


@pytest.mark.parametrize("format", READERS)
def test_a_very_deep_stack(tmp_path, format):
    path = Profile().add(["a", "b"] * 1000, 3).save(tmp_path / "p.jitlens")
    assert {len(stack.frames) for stack in READERS[format](export(path, format))} == {2000}


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return hostile_profile().save(tmp_path_factory.mktemp("hostile") / "p.jitlens")


@pytest.mark.parametrize("format", READERS)
def test_hostile_names_stay_text_in_exports(hostile, format):
    data = export(hostile, format)
    stacks = READERS[format](data)
    assert total(stacks) == 90 and {len(stack.frames) for stack in stacks} == {3}
    names = {name for stack in stacks for name in stack.frames}
    assert {"</script><script>alert(1)</script>", 'quo"te\\', "two lines 7", "%s%n{0}",
            "bad\ufffd\ufffdutf8"} <= names
    assert not UNCLEAN.search("".join(names))
    assert format in ("folded", "pprof") or b"<script" not in data


def test_hostile_names_stay_text_in_the_terminal(hostile):
    for words in (["report"], ["report", "--json"], ["diff", hostile], ["diff", hostile, "--json"],
                  ["annotate", "--function", "", "--limit", 99]):
        result = jitlens(words[0], hostile, *words[1:])
        assert "[31mred" in result.stdout and not UNCLEAN.search(result.stdout + result.stderr)
    assert svg_frames(jitlens("diff", hostile, hostile, "--format", "svg").stdout)


def test_firefox_frames_have_tiers_inlining_lines_and_markers(tmp_path):
    slow = Code("work", "baseline", "app.js", 3, address=0x7F12_3456_7000)
    fast = Code("work", "optimised", "app.js", 3, address=slow.address)
    profile = Profile().add(["main", Frame(slow, 4, 5)])
    profile.compiled(fast)
    profile.add(["main", Frame(fast, 4, 6, (("square", "lib.js", 2),))])
    document = json.loads(export(profile.save(tmp_path / "p.jitlens"), "firefox"))
    firefox.check(document)
    shared, categories = document["shared"], document["meta"]["categories"]
    frames, functions = shared["frameTable"], shared["funcTable"]
    assert [(shared["stringArray"][functions["name"][function]], functions["isJS"][function],
             categories[category]["name"], depth, line) for function, category, depth, line in
            zip(frames["func"], frames["category"], frames["inlineDepth"], frames["line"])] == [
        ("main", False, "Native", 0, None), ("work", True, "Baseline", 0, 5),
        ("work", True, "Optimised", 0, 6), ("square", True, "Optimised", 1, 2)]
    assert frames["func"][1] == frames["func"][2] and frames["address"][1] != frames["address"][2]
    assert [data["tier"] for data in document["threads"][0]["markers"]["data"]] == ["optimised"]


def test_firefox_finds_the_code_of_a_function_that_two_processes_compiled(tmp_path):
    """A frame's library is its function's, so all generated code must be in one."""
    profile = Profile()
    for pid in 100, 200:
        profile.add([Code("work", "optimised", module=f"[jit {pid}]")],
                    thread=profile.thread(tid=pid, pid=pid))
    document = json.loads(export(profile.save(tmp_path / "p.jitlens"), "firefox"))
    firefox.check(document)
    frames = document["shared"]["frameTable"]
    assert (frames["func"], frames["address"], len(document["libs"])) == ([0, 0], [0, 64], 1)


def test_source_goes_into_an_export_only_from_a_folder_that_the_user_names(tmp_path):
    project = tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    for name in ("project/app.js", "project/.git/hook.js", "project/key.pem", "outside.js"):
        write_source(tmp_path / name, f"text of {name}\n")
    (project / "link.js").symlink_to(tmp_path / "outside.js")
    profile = Profile()
    for file in ("/elsewhere/app.js", project / ".git/hook.js", project / "key.pem",
                 "../outside.js", project / "link.js", tmp_path / "outside.js"):
        profile.add([Frame(Code("f", "optimised", str(file), 1), 0, 1)])
    path = profile.save(project / "p.jitlens")
    assert "text of" not in jitlens("export", "p.jitlens", "-f", "firefox", cwd=project).stdout
    result = jitlens("export", path, "-f", "firefox", "--source-dir", project, cwd=project)
    assert re.findall(r"text of ([\w./]+)", result.stdout) == ["project/app.js"]
    assert str(project / "app.js") in result.stderr
    jitlens("export", path, "-f", "firefox", "--source-dir", path, status=1)


@pytest.mark.parametrize("format", ["folded", "firefox", "pprof", "speedscope", "svg", "html"])
def test_an_option_either_changes_an_export_or_is_said_to_have_no_effect(tmp_path, format):
    write_source(tmp_path / "app.js", "f()\n")
    profile = random_profile(6, samples=50)
    profile.add([Frame(Code("f", "optimised", str(tmp_path / "app.js"), 1), 0, 1)])
    path = profile.save(tmp_path / "p.jitlens")
    plain, out = export(path, format), tmp_path / "out"
    for option in [["--split-tiers"], ["--thread-ids"], ["--weights"], ["--source-dir", tmp_path]]:
        said = jitlens("export", path, "-f", format, "-o", out, *option).stderr
        assert (f"{option[0]} has no effect" in said) == (out.read_bytes() == plain), option
