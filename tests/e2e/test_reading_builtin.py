"""The reading commands open the built-in profiler's files: folded stacks and Firefox profiles."""

import gzip
import itertools
import json
import re

import pytest

from harness import BUILD, ROOT, firefox, folded, jitlens, parse_folded, report, run, total
from harness.library import DEMO, TOY, demo_line, environment
from harness.profiles import (approximate_profile, hostile_profile, random_profile,
                              unsampled_profile)

FOLDED = "main;run;step 30\nmain;run;step;stir 60\nmain [waiting];run;nanosleep 9\n"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtin")
    for name in ("p.json", "p.folded"):
        run(TOY, "-s", "0.3", DEMO, env=environment(folder, "", JITLENS_PROFILE=str(folder / name)))
    return folder


def counts(stacks):
    found = {}
    for stack in stacks:
        key = (stack.thread, *stack.frames)
        found[key] = found.get(key, 0) + stack.count
    return found


def test_a_firefox_profile_has_its_stacks_tiers_and_lines(toy):
    path = toy / "p.json"
    assert counts(folded(path)) == counts(firefox.stacks(json.loads(path.read_text())))
    found = report(path, "--guest")
    event = found["events"][0]
    assert (found["sampler"], event["name"], event["unit"]) == ("builtin", "cpu-clock",
                                                                "nanoseconds")
    assert event["weight"] == event["samples"] * found["interval_ns"]
    stir = next(row for row in event["functions"] if row["name"] == "stir")
    assert stir["self_by_tier"]["optimised"] and stir["file"].endswith("demo.toy")
    assert event["lines"][0]["file"] == stir["file"]
    jitlens("diff", path, path, "--guest", "--fail-over", 0)
    assert "stir" in jitlens("export", path, "--format", "svg").stdout


def test_a_jits_own_language_is_shown_from_a_source_dir(toy):
    command = ["annotate", toy / "p.json", "--function", "step"]
    assert "name its folder with --source-dir" in jitlens(*command).stdout
    text = jitlens(*command, "--source-dir", DEMO.parent).stdout
    assert re.search(rf"% .* {demo_line('call stir')} .*call stir", text), text


def test_folded_stacks_are_read_whole(toy):
    path = toy / "p.folded"
    written = [stack for stack in parse_folded(path.read_text()) if stack.thread != "jitlens"]
    assert counts(folded(path)) == counts(written)
    text = jitlens("report", path).stdout
    assert "stir" in text and "(native)" not in text and "have no times, lines or tiers" in text
    jitlens("diff", path, path, "--fail-over", 0)


def test_samples_by_hand_keep_their_event_and_weight(tmp_path):
    run(BUILD / "tests" / "profiled_host", "by-hand", tmp_path / "p.json")
    clock, fuel = report(tmp_path / "p.json")["events"]
    assert (fuel["name"], fuel["unit"], fuel["samples"], fuel["weight"]) == (
        "fuel", "count", 3, 3000)
    assert (fuel["lines"][0]["file"], fuel["lines"][0]["line"]) == ("fib.wat", 7)
    assert clock["unit"] == "nanoseconds" and clock["weight"] > 5e7
    assert '"host call"' in jitlens("export", tmp_path / "p.json", "-f", "firefox").stdout


def test_a_profile_from_the_first_release():
    found = report(ROOT / "tests" / "compatibility" / "builtin-1.0.json", "--guest")
    event = found["events"][0]
    assert (event["name"], event["weight"]) == ("cpu-clock", found["samples"] * 5_000_000)
    assert (found["samples"], found["complete"], event["functions"][0]["name"]) == (58, 58, "stir")


@pytest.mark.parametrize("make, options", [
    *itertools.product([lambda: random_profile(5), hostile_profile, unsampled_profile],
                       [["firefox"], ["firefox", "--weights"], ["folded", "--split-tiers"]]),
    (approximate_profile, ["firefox"])])
def test_an_export_reads_back_as_it_was(tmp_path, make, options):
    path, copy = make().save(tmp_path / "p"), tmp_path / "copy"
    jitlens("export", path, "-o", copy, "--format", *options)
    assert counts(folded(copy, "--split-tiers")) == counts(folded(path, "--split-tiers"))
    ours, theirs = report(path), report(copy)
    for name in ("samples", "waiting", "not_sampled", "approximate"):
        assert theirs[name] == ours[name]
    if options[0] == "firefox":
        def figures(found):
            return {event["name"]: (event["weight"], {
                (row["function"], row["file"], row["line"], row["weight"])
                for row in event["lines"]}) for event in found["events"]}
        assert figures(theirs) == figures(ours)
        assert (theirs["lost"], theirs["notes"]) == (ours["lost"], ours["notes"])


def test_marks_give_the_quality(tmp_path):
    (tmp_path / "p").write_text("t;a 5\nt;[incomplete: too deep];a 3\nt;[not sampled: signal "
                                "blocked] 2\nt;a;[unknown 0x7000] 1\njitlens;[lost samples] 4\n")
    found = report(tmp_path / "p")
    assert [found[name] for name in ("samples", "complete", "incomplete", "not_sampled", "unnamed",
                                     "lost")] == [11, 6, 3, 2, 1, 4]


@pytest.mark.parametrize("data", [
    FOLDED.replace("\n", "\r\n").encode("utf-8-sig"), FOLDED.strip().encode(),
    ("\n" + FOLDED.replace("\n", " \n\n")).encode(), gzip.compress(FOLDED.encode())])
def test_other_spellings(tmp_path, data):
    (tmp_path / "p").write_bytes(data)
    assert counts(folded(tmp_path / "p")) == counts(parse_folded(FOLDED))


def test_a_profile_with_no_samples_and_one_with_large_weights(tmp_path):
    (tmp_path / "p.folded").touch()
    assert report(tmp_path / "p.folded")["samples"] == 0
    (tmp_path / "p.folded").write_text(f"t;a {3 * 10**10}\nt;b {10**10}\n")
    assert total(folded(tmp_path / "p.folded", "--weights", "--function", "a")) == 3 * 10**10


@pytest.mark.parametrize("spoil, message", [
    (lambda text: text[:len(text) // 2], "its JSON is cut short"),
    (lambda text: re.sub(r'"frame":\[\d+', '"frame":[99999', text), "row 99999 of a table of"),
    (lambda text: text.replace('"weight":[', '"weight":[1,'), "column 'weight' is not a list"),
    (lambda _: '{"nodes": []}', "not a Firefox profile that jitlens wrote"),
    (lambda _: FOLDED + "main;ru", "line 4 does not end in a space and a whole number"),
    (lambda _: FOLDED + f"main;run {2**64}", "line 4 has a count that is too large"),
    (lambda _: FOLDED.encode("utf-16"), "UTF-16"),
    (lambda text: gzip.compress(text.encode())[:-200], "gzip data is cut"),
])
def test_a_bad_file_is_refused_with_the_cause(toy, tmp_path, spoil, message):
    data = spoil((toy / "p.json").read_text())
    (tmp_path / "p").write_bytes(data if isinstance(data, bytes) else data.encode())
    assert message in jitlens("report", tmp_path / "p", status=1).stderr


def test_a_file_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "p.folded", "w") as file:
        file.truncate(513 << 20)
    assert "larger than 512 MiB" in jitlens("report", tmp_path / "p.folded", status=1).stderr
