import json
import random
import re

import pytest

from harness import jitlens
from harness.exports import svg_frames
from harness.profiles import Code, Profile


def save(path, event="cpu-clock", **counts):
    """Paths, lines and addresses differ from one profile to the next."""
    profile = Profile()
    for name, count in counts.items():
        code = Code(name, "optimised", f"{path}.js", len(path.name))
        if name == "unnamed":
            code = Code(f"[jit {path.name}]", "generated", is_unnamed=True)
        profile.add(["main", code], count, event=event)
    return profile.save(path)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    return (save(folder / "before", parse=300, render=300, steady=300, unnamed=100),
            save(folder / "after", parse=600, render=100, steady=320, unnamed=100, fresh=80))


def test_the_table_tells_changes_from_noise(pair):
    text = jitlens("diff", *pair).stdout
    assert "1.00 s before, 1.20 s after: +20.0%, slower" in text
    rows = re.findall(r"([-+][\d.]+)% (\w+) +[-+][\d.]+% \w+ +(.*?)(?:  after.js:5)?\n", text)
    assert rows == [("+30.0", "slower", "parse"), ("-20.0", "faster", "render"),
                    ("+8.0", "slower", "fresh"), ("+0.0", "noise", "main"),
                    ("+2.0", "noise", "steady"), ("+0.0", "noise", "[unnamed generated code]")]


def test_the_flame_graph_colours_only_real_changes(pair, tmp_path):
    jitlens("diff", *pair, "-o", tmp_path / "diff.svg")
    fills = {tooltip.split()[0]: box["fill"]
             for tooltip, box in svg_frames((tmp_path / "diff.svg").read_bytes())}
    assert fills["parse"].startswith("#ff") and fills["render"].endswith("ff")
    assert fills["steady"] == "#e2e2e2"


def test_fail_over(pair):
    assert "parse grew by 30.0%" in jitlens("diff", *pair, "--fail-over", 25, status=3).stderr
    jitlens("diff", *pair, "--fail-over", 35)
    jitlens("diff", *pair, "--fail-over", 0, "--function", "steady")
    result = jitlens("diff", *pair, "--fail-over", 35, "--thread", "misspelt", status=1)
    assert "before has no sample that passes the filters" in result.stderr


def test_two_samplings_of_one_program_do_not_fail(tmp_path):
    chance, names = random.Random(3), [f"f{n}" for n in range(12)]
    paths = []
    for side in "ab":
        drawn = chance.choices(names, range(1, 13), k=1500)
        paths.append(save(tmp_path / side, **{name: drawn.count(name) for name in names}))
    jitlens("diff", *paths, "--fail-over", 0)


def test_normalising_compares_shares(tmp_path):
    paths = save(tmp_path / "a", f=100, g=300), save(tmp_path / "b", f=300, g=900)
    jitlens("diff", *paths, "--fail-over", 1, status=3)
    changes = json.loads(jitlens("diff", *paths, "--fail-over", 1, "--normalise", "--json").stdout)
    assert {row["total"]["percent"] for row in changes["events"][0]["functions"]} == {0}


def test_unlike_events_are_not_compared(pair, tmp_path):
    result = jitlens("diff", pair[0], save(tmp_path / "c", "cycles", parse=5), status=1)
    assert re.fullmatch("jitlens: cannot compare cpu-clock in .* with cycles in .*\n",
                        result.stderr)


def test_waiting_is_compared_apart_from_cpu_time(tmp_path):
    paths = [Profile().add(["work"], 300).add(["work"], ms, event="waiting").save(tmp_path / name)
             for name, ms in (("a", 300), ("b", 900))]
    events = json.loads(jitlens("diff", *paths, "--json").stdout)["events"]
    assert [(event["name"], event["functions"][0]["self"]["percent"]) for event in events] == [
        ("cpu-clock", 0), ("waiting", 200)]
    jitlens("diff", *paths, "--fail-over", 10, "--event", "cpu-clock")
    assert "waiting" in jitlens("diff", *paths, "--fail-over", 10, status=3).stderr


def test_a_mark_with_callees_keeps_its_total_where_it_has_no_self(tmp_path):
    cut = {"ending": "no unwind rule"}
    before = Profile().add(["work"], 300, **cut).save(tmp_path / "a")
    after = Profile().add(["work"], 290, **cut).add([], 10, **cut).save(tmp_path / "b")
    rows = json.loads(jitlens("diff", before, after, "--json").stdout)["events"][0]["functions"]
    assert {row["name"]: row["total"]["percent"] for row in rows}[
        "[incomplete: no unwind rule]"] == 0
