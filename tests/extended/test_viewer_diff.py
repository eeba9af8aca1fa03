"""Two profiles in the viewer, whose figures and verdicts must be those of `jitlens diff`."""

import json

import pytest

from harness import jitlens
from harness.profiles import Code, Profile, hostile_profile, random_profile
from harness.serving import serving


def page_of_pair(before, after, *options):
    page = after.with_suffix(".html")
    jitlens("diff", before, after, "-o", page, *options)
    return page


def changes_in(viewer):
    """By name, the self and total changes as the table spells them."""
    rows = viewer.rows("#function-rows tr", ".name", *(
        f"td:nth-child({column}) > .{part}" for column in (3, 4) for part in ("value", "verdict")))
    return {name: tuple(cells) for name, *cells in rows}


def assert_agrees(viewer, event):
    def check(percent, verdict, change):
        if not change["before"] and not change["after"]:
            assert not verdict
            return
        assert float(percent.strip("~%")) == pytest.approx(change["percent"], abs=0.051)
        assert verdict == ("unclear" if change["unclear"] else "noise" if change["noise"]
                           else "slower" if change["percent"] > 0 else "faster")

    shown = changes_in(viewer)
    for name in set(shown) - {row["name"] for row in event["functions"]}:
        assert name.startswith("[") and shown[name][3] in ("noise", "unclear")
    for row in event["functions"]:
        check(*shown[row["name"]][:2], row["self"])
        # diff counts a mark only on a side where some stack holds nothing else.
        if not row["name"].startswith("[incomplete"):
            check(*shown[row["name"]][2:], row["total"])
    check(*viewer.text("#summary").split(": ")[1].split(", "), event["whole"])


def events_of(before, after, *options):
    return json.loads(jitlens("diff", before, after, "--json", *options).stdout)["events"]


@pytest.fixture
def edit(tmp_path):
    """An edit has moved a nameless function, and the second profile has another rate."""
    def save(name, line, period, **milliseconds):
        made = Profile()
        for function, time in milliseconds.items():
            code = Code(function, "optimised", "app.js", 50 + len(function) + line)
            if function == "callback":
                code = Code(f"(anonymous) app.js:{line}", "optimised", "app.js", line)
            made.add(["main", code], time // period, period=period * 10**6)
        return made.save(tmp_path / name)

    return (save("before", 3, 1, parse=300, render=300, callback=300, gone=100),
            save("after", 13, 2, parse=800, render=100, callback=320))


def test_a_served_pair_shows_what_changed(browser, edit):
    with serving(edit[0], edit[1]) as server:
        viewer = browser.view(server.url)
        assert server.ask("source/1").status == server.ask("code/1").status == 404
    assert_agrees(viewer, *events_of(*edit))
    assert list(changes_in(viewer)) == ["parse", "render", "gone", "(anonymous) app.js:13", "main"]
    assert viewer.text("#summary") == "1.00 s → 1.22 s: +22.0%, slower"

    boxes = {0.2: ("parse", "300 ms → 800 ms: +50.0%, slower", "red"),
             0.6: ("(anonymous) app.js:13", "300 ms → 320 ms: +2.0%, noise", "grey"),
             0.9: ("render", "300 ms → 100 ms: -20.0%, faster", "blue"),
             0.995: ("gone", "100 ms → 0: -10.0%, faster", "blue")}
    for across, expected in boxes.items():
        x, y = viewer.box(across, 2)
        red, _, blue, _ = viewer.pixel("#flame-canvas", (x, y - 8))
        colour = "red" if red > blue + 40 else "blue" if blue > red + 40 else "grey"
        tooltip = viewer.hover((x, y))
        assert (tooltip["name"], tooltip["Change"], colour) == expected

    assert "(was (anonymous) app.js:3)" in viewer.select("(anonymous) app.js:13").text("#inspector")
    assert viewer.select("main").rows(".callees tr", ".name", ".value")[:2] == [
        ["parse", "+50.0%"], ["render", "-20.0%"]]
    viewer.press(*"ctnsi")
    assert viewer.page.isVisible("#flame") and viewer.labels()[1][0] != "main"
    assert_agrees(viewer, *events_of(*edit))


@pytest.mark.parametrize("options", [(), ("--normalise", "--guest", "--function", "guest1")])
def test_every_measure_agrees_with_diff(browser, tmp_path, options):
    before = random_profile(1).save(tmp_path / "before")
    made = random_profile(2, samples=900).not_sampled("lost or held back", 60)
    after = made.save(tmp_path / "after")
    viewer = browser.view(page_of_pair(before, after, *options))
    labels = {"cpu-clock": "CPU", "cycles": "cycles", "waiting": "Waiting"}
    events = events_of(before, after, *options)
    assert len(viewer.rows("#measures button")) == len(events) == 3
    for event in events:
        assert_agrees(viewer.click(f"#measures :text-is('{labels[event['name']]}')"), event)
    assert viewer.in_sight("#filter") == ["Filtered: --guest --function guest1"] * bool(options)


def test_hostile_names_stay_text(browser, tmp_path):
    profile = hostile_profile().save(tmp_path / '<img src=x onerror="alert(1)">')
    viewer = browser.view(page_of_pair(profile, profile), "view=code&threads=1&range=1-2")
    assert changes_in(viewer)["</script><script>alert(1)</script>"][1] == "noise"
    assert profile.name in viewer.text("#inspector") and "+0.0%" in viewer.text("#summary")
