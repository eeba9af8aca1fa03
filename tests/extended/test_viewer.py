"""The viewer in a browser, used as a person would. Its numbers are checked against the command's
on a real Node profile, and against the known answers of made-up profiles."""

import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from harness import PROGRAMS, folded, record, report, total
from harness.browser import number, page_of
from harness.profiles import (Code, Frame, Profile, approximate_profile, hostile_profile,
                              interpreter_profile, random_profile, renamed_profile,
                              unsampled_profile, varying_profile, write_source)
from harness.serving import serving

COUNTS = "inSamples=1"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    shutil.copy(PROGRAMS / "phases.js", folder)
    return record(folder, "node", "--no-turbo-inlining", "phases.js")


@pytest.fixture(scope="module")
def stacks(node):
    return folded(node)


@pytest.fixture(scope="module")
def node_page(node):
    return page_of(node, "--source-dir", node.parent)


@pytest.fixture
def viewer(browser, node_page):
    return browser.view(node_page, COUNTS)


def counts_of(stacks, name):
    return (total(stacks, lambda stack: stack.frames[-1] == name),
            total(stacks, lambda stack: name in stack.frames))


def test_the_first_screen_has_the_table_and_the_quality(viewer, node, stacks):
    summary = report(node)
    assert viewer.counted == summary["samples"] > 500
    assert viewer.page.evaluate(
        "document.querySelector('#function-rows tr:nth-child(5)').getBoundingClientRect().bottom"
    ) < 900
    for name in "scramble", "countPrimes":
        assert viewer.functions()[name] == counts_of(stacks, name)
    complete = float(re.match(r"[\d.]+", viewer.text("#quality"))[0])
    assert complete == pytest.approx(100 * summary["complete"] / summary["samples"], abs=0.1)
    assert f"{summary['lost']} lost" in viewer.text("#quality")


def test_sorting(viewer):
    def column(nth):
        rows = viewer.rows("#function-rows tr", f"td:nth-child({nth}) .value")
        return [number(value) for [value] in rows]

    assert column(1) == sorted(column(1), reverse=True)
    assert column(2) != sorted(column(2), reverse=True)
    viewer.click("th [name=total]")
    assert column(2) == sorted(column(2), reverse=True) and column(2)[0] > viewer.counted / 2
    viewer.click("th [name=total]")
    assert column(2) == sorted(column(2)) and column(2)[0] == 1


def test_a_click_zooms_and_back_undoes_it(viewer, stacks):
    """The widest child is on the left, so the left edge follows the hottest path."""
    path = []
    while path[-1:] != ["scramble"]:
        widths = Counter()
        for stack in stacks:
            if stack.frames[:len(path)] == path and len(stack.frames) > len(path):
                widths[stack.frames[len(path)]] += stack.count
        [(name, width)] = widths.most_common(1)
        path.append(name)
    left, right = 0.01, 0.99
    viewer.click("#fold-chains")
    tooltip = viewer.hover(viewer.box(left, len(path)))
    assert (tooltip["name"], number(tooltip["Total"])) == ("scramble", width)
    assert viewer.hover(viewer.box(right, len(path))) != tooltip

    viewer.page.mouse.click(*viewer.box(left, len(path)))
    assert viewer.settle().hover(viewer.box(right, len(path))) == tooltip
    assert viewer.pixel("#flame-canvas", viewer.box(0.5, len(path)))[3] == 255
    assert viewer.text("#inspector h2") == "scramble"
    assert viewer.back().hover(viewer.box(right, len(path))) != tooltip


def test_search(viewer, stacks):
    viewer.press("/").page.keyboard.type("SCRAMB")
    assert set(viewer.functions()) == {"scramble", "scrambleAll"}
    found = total(stacks, lambda stack: {"scramble", "scrambleAll"} & set(stack.frames))
    assert viewer.text("#matches") == f"{found / total(stacks):.1%} in 2 functions"
    viewer.page.fill("#search", "/^(scramble|countPrimes)$/")
    assert set(viewer.functions()) == {"scramble", "countPrimes"}
    for nothing in "scr.mble", "/(/":
        viewer.page.fill("#search", nothing)
        assert viewer.text("#matches") == "no match" and not viewer.functions()


def test_a_dragged_range_counts_as_from_and_to_do(viewer, node, stacks):
    viewer.drag(viewer.point_in(".track canvas", 0.2, 10),
                viewer.point_in(".track canvas", 0.85, 10))
    start, end = viewer.state("range").split("-")
    expected = folded(node, "--from", start, "--to", end)
    assert 0 < viewer.counted == total(expected) < total(stacks)
    assert viewer.functions()["scramble"] == counts_of(expected, "scramble")

    before = viewer.functions()
    viewer.click("#zoom-range").page.reload()
    assert viewer.settle().functions() == before
    assert float(viewer.text("#ruler span").split()[0]) >= float(start)
    assert viewer.click("#whole-range").counted == total(stacks)


def test_inverted_with_callers_and_callees(viewer, stacks):
    tooltip = viewer.press("i").hover(viewer.box(0.01, 1))
    assert tooltip["name"] == "scramble"
    assert number(tooltip["Total"]) == counts_of(stacks, "scramble")[0]
    assert viewer.hover(viewer.box(0.01, 2))["name"] == "scrambleAll"
    calls = total(stacks, lambda s: ("scrambleAll", "scramble") in zip(s.frames, s.frames[1:]))
    assert viewer.select("scramble").neighbours("callers")["scrambleAll"] == calls
    assert viewer.click(".callers tr").neighbours("callees")["scramble"] == calls
    tooltip = viewer.press("i", "f").hover(viewer.box(0.5, 0))
    assert number(tooltip["Total"]) == counts_of(stacks, "scrambleAll")[1]


def test_tiers_apart_and_native_frames_hidden(viewer, node, stacks):
    viewer.click("#tiers-apart").page.fill("#search", "/^scramble$/")
    rows = viewer.rows("#function-rows tr", ".tag", "td + td .value")
    by_tier = {tier: number(value) for tier, value in rows}
    split = folded(node, "--split-tiers")
    assert by_tier["optimised"] == counts_of(split, "scramble [optimised]")[1]
    assert sum(by_tier.values()) == counts_of(stacks, "scramble")[1]

    viewer.click("#tiers-apart").page.fill("#search", "node::")
    assert viewer.functions()
    assert not viewer.click("#hide-native").functions() and viewer.counted == total(stacks)


def test_the_timeline_follows_the_selected_function(viewer, node):
    """scramble runs in the first part of the program, optimised, and not in the last."""
    def colour(function):
        """The commonest at the times of its samples, which a busy machine spreads unevenly."""
        with closing(sqlite3.connect(node)) as database:
            places = database.execute(
                "SELECT 1.0 * time_ns / duration_ns FROM named_samples, recording"
                " WHERE function = ? AND tier = 'optimised'", [function]).fetchall()
        points = [viewer.point_in(".track canvas", across, 51.5)
                  for [across] in places[::len(places) // 12][1:-1]]
        colours = Counter(tuple(viewer.pixel(".track canvas", point)) for point in points)
        return colours.most_common(1)[0][0][:3]

    legend = viewer.page.evaluate(
        "getComputedStyle(document.querySelector('[title=optimised]')).backgroundColor")
    optimised = tuple(map(int, re.findall(r"\d+", legend)))
    assert colour("scramble") == colour("countPrimes") == optimised
    viewer.select("scramble")
    assert colour("scramble") == optimised != colour("countPrimes")


@pytest.mark.parametrize("is_served", [False, True])
def test_source_and_disassembly(browser, node, node_page, stacks, is_served):
    own, whole = counts_of(stacks, "scramble")
    with serving(node) as server:
        viewer = browser.view(server.url if is_served else node_page, COUNTS)
        viewer.select("scramble").press("c")
        assert "function scramble(" in viewer.text("#source")
        assert viewer.text("#versions :nth-child(2) .name") == "optimised"
        versions = len(viewer.rows("#versions button")) - 1
        counted = 0
        for nth in range(versions):
            viewer.click(f"#versions > :nth-child({nth + 2})")
            rows = viewer.rows("#disassembly tbody tr:not(.fold)", ".count", ".text")
            counted += sum(number(count) for count, _ in rows)
            assert nth or any(text.startswith("imul") for _, text in rows)
        assert counted == own <= whole


def test_the_keyboard_alone(viewer, stacks):
    assert viewer.press("j").text("#inspector h2") == "scramble"
    assert viewer.press("j", "k", "j").text("#inspector h2") == "countPrimes"
    viewer.press("Escape", "i", "g", "ArrowDown", "ArrowRight", "Enter")
    assert viewer.hover(viewer.box(0.01, 1))["name"] == "countPrimes"
    assert 0 < viewer.press("r", *["ArrowRight"] * 20, "Shift+ArrowRight").counted < total(stacks)
    assert viewer.press("Escape", "Escape").counted == total(stacks)
    assert viewer.press("?").page.isVisible("#help")
    assert viewer.press("Escape").page.isHidden("#help")


def test_themes_and_window_sizes(browser, node_page):
    def is_dark(viewer):
        return viewer.pixel("#flame-canvas", viewer.box(0.5, 0))[0] < 128

    for scheme, width, height in ("light", 390, 800), ("dark", 1024, 600):
        viewer = browser.view(node_page, width=width, height=height, colorScheme=scheme)
        # Firefox cannot be told which scheme to prefer.
        prefers_dark = viewer.page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
        assert is_dark(viewer) == prefers_dark != is_dark(viewer.press("d"))
        assert viewer.page.evaluate("document.documentElement.scrollWidth") <= width


def test_every_measure_of_a_random_profile(browser, tmp_path):
    """Recursion, inlining, cut stacks, several events, waits, threads and a range, all at once."""
    made = random_profile(7)
    profile = made.save(tmp_path / "random.jitlens")
    viewer = browser.view(page_of(profile), COUNTS)
    measures = {"CPU": {"cpu-clock"}, "cycles": {"cycles"}, "Waiting": {"waiting"},
                "CPU + waiting": {"cpu-clock", "waiting"}}
    for label, events in measures.items():
        samples = [sample for sample in made.samples if sample.event in events]
        viewer.click(f"#measures :text-is('{label}')")
        assert viewer.counted == sum(sample.count for sample in samples)
        shown = {name: counts for name, counts in viewer.functions().items() if name[0] != "["}
        assert shown == {name: (sum(s.count for s in samples if s.names[-1:] == [name]),
                                sum(s.count for s in samples if name in s.names))
                         for name in {name for sample in samples for name in sample.names}}
    waits = dict(viewer.rows("#function-rows tr", ".name", ":nth-child(3) > .value"))
    assert number(waits["guest1"]) == made.total(
        lambda s: s.event == "waiting" and "guest1" in s.names)

    def calls(pair):
        return sum(s.count for s in samples if pair in zip(s.names, s.names[1:]))

    viewer.select("guest1")
    for name, count in viewer.neighbours("callees").items():
        assert count == calls(("guest1", name))
    for name, count in viewer.neighbours("callers").items():
        assert name[0] == "[" or count == calls((name, "guest1"))

    tid = viewer.click(".track.thread button >> nth=0").text(".track.thread .id")
    assert viewer.counted == sum(total(folded(profile, "--thread", tid, "--event", e))
                                 for e in events)
    viewer = browser.view(page_of(profile), "measure=waiting&range=0.3015-1.2025")
    assert viewer.counted == total(
        folded(profile, "--event", "waiting", "--from", 0.3015, "--to", 1.2025))


def test_lines_versions_marks_and_notes(browser, tmp_path):
    write_source(tmp_path / "app.js", "".join(f"statement {n};\n" for n in range(1, 2001)))
    file = str(tmp_path / "app.js")
    jumps_far = b"\xe9\xe8\x03\0\0" + b"\x90" * 1000 + b"\xc3" + b"\x90" * 1000
    slow = Code("hot", "baseline", file, 900, instructions=b"\x90\x90\xc3")
    fast = Code("hot", "optimised", file, 900, instructions=jumps_far)
    made = Profile(lost=50).add(["main", Frame(slow, 1, 901)], 10)
    made.compiled(fast)
    made.add(["main", Frame(fast, 4, 901)], 30)
    made.add(["main", Frame(fast, 5, 902, (("small", file, 7),))], 40)
    made.add(["orphan"], 20, ending="no unwind rule").note("Something to know.")
    viewer = browser.view(page_of(made.save(tmp_path / "p"), "--source-dir", tmp_path), COUNTS)

    assert "80.0% complete" in viewer.text("#quality") and "50 lost" in viewer.text("#quality")
    assert "Something to know." in viewer.page.innerText("#notes")
    assert viewer.hover(viewer.box(0.9, 1))["name"] == "[incomplete: no unwind rule]"
    viewer.hover(viewer.box(0.1, 3))
    assert "inlined 100%" in viewer.text("#tooltip")
    viewer.hover(viewer.point_in(".track canvas", 0.1, 3))
    assert viewer.text("#tooltip .event") == "hotcompiled, optimised"

    def counts(pane):
        rows = viewer.rows(f"#{pane} :is(.sampled, .hottest)", ".place", ".count",
                           ".count + .count")
        return {place: (number(own), number(whole)) for place, own, whole in rows}

    viewer.select("hot").press("c")
    assert counts("source") == {"901": (40, 40), "902": (0, 40)}
    assert counts("disassembly") == {"0": (30, 30), "5": (40, 40)}
    assert "statement 901;" in viewer.text("#source")
    assert "statement 1;" not in viewer.text("#source")
    assert "statement 1;" in viewer.click("#source .fold button >> nth=0").text("#source")
    assert "ret" in viewer.click("#disassembly .text button").text("#disassembly")
    viewer.click("#versions :text('baseline')")
    assert counts("source") == {"901": (10, 10)} and counts("disassembly") == {"1": (10, 10)}
    assert "inlined in hot" in viewer.select("small").text("#versions")
    assert counts("source") == {"7": (40, 40)}


def test_notes_on_code_stay_in_sight(browser, tmp_path):
    source = write_source(tmp_path / "app.js", "statement;\n" * 250)
    code = Code("hot", "optimised", str(source), 1)
    made = Profile().add([Frame(code, 0, 200, is_approximate=True)], 3).add([code])
    viewer = browser.view(page_of(made.save(tmp_path / "p"), "--source-dir", tmp_path))
    assert viewer.press("j", "c").in_sight("#source .hottest .place") == ["~200"]
    no_line, approximate = viewer.in_sight("#source .hint")
    assert "25.0%" in no_line and "approximate" in approximate


def shares(viewer):
    """The self and total shares by name, as the table spells them."""
    rows = viewer.rows("#function-rows tr", ".name", ":nth-child(1) > .share",
                       ":nth-child(2) > .share")
    return {name: (own, whole) for name, own, whole in rows}


def test_time_that_was_not_sampled(browser, tmp_path):
    viewer = browser.view(page_of(unsampled_profile().save(tmp_path / "p")))
    assert viewer.page.innerText("#quality").split("\n") == [
        "90.0% complete stacks", "100% named", "50.0% not sampled, including 8 lost"]
    assert shares(viewer)["work"] == ("45.0%", "45.0%")
    assert shares(viewer)["[not sampled: in the kernel]"] == ("30.0%", "30.0%")
    viewer.hover(viewer.box(0.6, 1))
    assert "no sample covers" in viewer.text("#tooltip")
    about = viewer.press("a").text("#about")
    assert "60 samples not sampled: in the kernel" in about and "bpf sampler, as root" in about
    assert "1 process, 1 thread" in about and "root9090.0%" in about


def test_a_renamed_thread_is_one_track(browser, tmp_path):
    viewer = browser.view(page_of(renamed_profile().save(tmp_path / "p")), COUNTS)
    assert viewer.rows(".track", ".name", ".id") == [
        ["job-render", "101"], ["server", "100"], ["other", "101"]]
    assert "earlier job-parse" in viewer.page.getAttribute(".track button >> nth=0", "title")
    assert viewer.click(".track button >> nth=0").functions() == {
        "render": (40, 40), "parse": (25, 25)}
    assert viewer.text("#scope") == "1 thread"
    assert "1 process, 3 threads" in viewer.press("a").text("#about")


def test_shares_are_by_weight_also_in_samples(browser, tmp_path):
    viewer = browser.view(page_of(varying_profile().save(tmp_path / "p")))
    assert shares(viewer)["heavy"] == shares(viewer.press("s"))["heavy"] == ("90.0%", "90.0%")
    assert viewer.functions()["heavy"] == (90, 90)
    assert viewer.text(".track .name") == "worker"
    made = Profile().add(["f"], 3, event="probe", period=0).add(["g"], event="probe", period=0)
    assert shares(browser.view(page_of(made.save(tmp_path / "q"))))["f"] == ("75.0%", "75.0%")


def test_approximate_lines_and_inlining_are_marked(browser, tmp_path):
    viewer = browser.view(page_of(approximate_profile().save(tmp_path / "p")), COUNTS)
    assert "80.0% approximate" in viewer.text("#quality")
    assert shares(viewer) == {"guess": ("~50.0%", "~50.0%"), "loop": ("~30.0%", "100%"),
                              "callee": ("20.0%", "20.0%"), "known": ("", "20.0%"),
                              "main": ("", "100%")}
    assert viewer.hover(viewer.box(0.1, 3))["Total"] == "50 (~50.0%)"
    assert viewer.hover(viewer.box(0.6, 3))["Total"] == "20 (20.0%)"
    viewer.select("loop").press("c")
    assert viewer.rows("#source tbody tr", ".place") == [["~11"], ["~12"], ["13"]]
    assert viewer.rows("#disassembly tbody tr", ".origin")[:3] == [
        ["line ~11"], ["line ~12, in ~guess"], ["line 13, in known"]]


def test_a_long_chain_is_folded_until_asked_for(browser, tmp_path):
    """Made up, since how much a real trunk passes on depends on the machine's load."""
    trunk = [f"call{depth}" for depth in range(1, 26)]
    profile = Profile().add(trunk, 95).add(trunk[:10], 5).save(tmp_path / "p")
    viewer = browser.view(page_of(profile), COUNTS)
    assert viewer.hover(viewer.box(0.5, 7))["name"] == "call25"
    assert viewer.hover(viewer.box(0.5, 12)) is None
    viewer.click("#fold-chains")
    for depth in 7, 12, 25:
        assert viewer.hover(viewer.box(0.5, depth))["name"] == f"call{depth}"


def test_an_interpreted_program_shows_its_own_functions(browser, tmp_path):
    write_source(tmp_path / "app.py", "pass\n" * 900 + "    def inner(self):\n" + "pass\n" * 900)
    profile = interpreter_profile(str(tmp_path / "app.py")).save(tmp_path / "p")
    viewer = browser.view(page_of(profile, "--source-dir", tmp_path), COUNTS)
    assert viewer.hover(viewer.box(0.1, 4))["name"] == "Shape.inner", "it is between two folds"
    assert viewer.press("n").functions() == {"Shape.inner": (96, 96), "outer": (4, 100)}
    viewer.press("j", "c")
    assert "def inner" in viewer.text("#source .start")
    assert "into the interpreter" in viewer.text("#disassembly")


def test_the_table_shows_the_telling_end_of_a_name(browser, tmp_path):
    shown = {"v8::internal::Parser<std::pair<int, char> >::Scan": "Parser<…>::Scan",
             "com.sun.tools.javac.comp.Attr.attribTree": "Attr.attribTree",
             "std::less<int>::operator<": "std::less<int>::operator<", "main.cold": "main.cold",
             "nearest.<locals>.<lambda>": "nearest.<locals>.<lambda>"}
    made = Profile()
    for name in shown:
        made.add([name])
    viewer = browser.view(page_of(made.save(tmp_path / "p")), COUNTS)
    assert set(viewer.functions()) == set(shown.values())


def test_hostile_names_stay_text(browser, tmp_path):
    profile = hostile_profile().save(tmp_path / "hostile.jitlens")
    viewer = browser.view(page_of(profile), COUNTS)
    names = set(viewer.functions())
    assert {"</script><script>alert(1)</script>", "]]><svg onload='alert(1)'>&amp;", 'quo"te\\',
            "semi;colon", "two lines 7", "bad\ufffd\ufffdutf8"} <= names
    assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", "".join(names))
    assert viewer.text("#command") == "</script><script>alert(1)</script>"
    for nth in range(9):
        assert viewer.hover(viewer.box((nth + 0.5) / 9, 2))["name"] in names
    viewer.press("c", *"j" * 18, "a")
    assert viewer.page.evaluate("document.querySelectorAll('svg, script').length") == 5


def test_extremes(browser, tmp_path):
    viewer = browser.view(page_of(Profile().save(tmp_path / "empty.jitlens")))
    assert viewer.page.isVisible("#flame-empty") and viewer.counted == 0
    viewer.press(*"ijkcfgmnrst", "ArrowRight", "ArrowRight", "Enter", "g", "ArrowDown", "a")

    made = Profile().add(["again"] * 16_000 + ["x" * 16_000], 3)
    for n in range(2000):
        made.add(["work"], thread=made.thread("worker", 1000 + n))
    page = page_of(made.save(tmp_path / "deep.jitlens"))
    viewer = browser.view(
        page, "inSamples=1&selected=9e9&zoom=1.x.99&threads=0.5555&range=9-1&sort=?&view=?")
    assert viewer.functions()["again"] == (0, 3) and viewer.counted == 2003
    viewer.click(".track button >> nth=0").press("u")
    assert viewer.hover(viewer.box(0.5, 16_001))["name"] == "x" * 16_000


def test_a_page_that_was_cut_short_says_so(browser, tmp_path):
    page = page_of(approximate_profile().save(tmp_path / "p"))
    whole = page.read_text()
    browser.new_tab()
    for place in "<style>", 'id="toolbar"', '"model.js"', 'import "main', 'id="profile">':
        page.write_text(whole[:whole.index(place) + 20])
        browser.page.goto(page.as_uri())
        assert "cut short" in browser.page.innerText("body"), place

    page.write_text(whole[:whole.index('id="details">') + 20])
    viewer = browser.view(page, COUNTS).press("j", "c")
    assert viewer.counted == 100 and "cut short" in viewer.text("#notes")
    assert "cut short" in viewer.text("#disassembly")


def test_waits_in_the_timeline_and_the_graph(browser, tmp_path):
    made = Profile()
    threads = {name: made.thread(name, 100 + n) for n, name in enumerate(["busy", "stuck"])}
    trunk = [f"call{depth}" for depth in range(12)]
    kernel = [Code(f"kernel{depth}", "kernel") for depth in range(12)]
    made.add([*trunk, "lock", *kernel], 90, thread=threads["stuck"], event="waiting", time=0)
    made.add(["rest"], 10, thread=threads["busy"], event="waiting", time=0)
    made.add([*trunk, "write", *kernel], 50, thread=threads["busy"])
    profile = made.save(tmp_path / "p")

    def names(viewer):
        return [name for row in viewer.labels().values() for name in row]

    viewer = browser.view(page_of(profile))
    assert viewer.rows(".track", ".name") == [["busy"], ["stuck"]]
    assert "write" in names(viewer) and "call5" not in names(viewer)
    assert viewer.press("m").rows(".track", ".name") == [["stuck"], ["busy"]]
    assert {*trunk, "lock"} < set(names(viewer)) and "kernel5" not in names(viewer)

    viewer = browser.view(page_of(profile, "--event", "waiting"))
    assert viewer.rows(".track", ".name") == [["stuck"], ["busy"]]
    assert viewer.pixel(".track canvas", viewer.point_in(".track canvas", 0.3, 40))[3] == 255
    assert viewer.pixel(".track canvas", viewer.point_in(".track canvas", 0.9, 40))[3] == 0


def test_blocked_leaves_out_idle_threads(browser, tmp_path):
    def in_libc(name):
        return Code(name, module="/lib/libc.so.6")

    made = Profile().add(["main"])
    made.add(["serve", in_libc("accept")], 90, event="waiting",
             thread=made.thread("pool", 101))
    made.add(["main", "update", in_libc("pthread_mutex_lock")], 10, event="waiting")
    profile = made.save(tmp_path / "p")
    viewer = browser.view(page_of(profile), COUNTS).click("#measures :text-is('Blocked')")
    assert viewer.counted == total(folded(profile, "--wait", "blocked")) == 10
    assert viewer.rows(".track", ".name") == [["main"], ["pool"]]


def test_a_filtered_page_says_so(browser, node, tmp_path):
    profile = Path(shutil.copy(node, tmp_path))
    assert browser.view(page_of(profile)).in_sight("#filter") == []
    filters = "--thread", "node", "--function", "scramble", "--from", "0.1"
    with serving(profile, *filters) as server:
        for address in server.url, page_of(profile, *filters):
            viewer = browser.view(address)
            assert viewer.in_sight("#filter") == [f"Filtered: {' '.join(filters)}"]
            assert "(filtered)" in viewer.page.title()


def test_the_zoom_chip_names_the_box_that_is_shown(browser, tmp_path):
    made = Profile().add(["main", "early"], 60).add(["main", "late"], 40)
    viewer = browser.view(page_of(made.save(tmp_path / "p")))
    viewer.page.mouse.click(*viewer.box(0.1, 2))
    assert viewer.settle().text("#scope") == "Zoom: early"
    viewer.drag(viewer.point_in("#ruler", 0.7, 10), viewer.point_in("#ruler", 0.9, 10))
    assert (viewer.text("#scope"), viewer.labels()[2]) == ("Zoom: main", ["late"])
    assert (viewer.back().text("#scope"), viewer.labels()[2]) == ("Zoom: early", ["early"])


def test_the_wheels_zoom_is_in_the_url(browser, tmp_path):
    made = Profile()
    for n in range(10):
        made.add(["main", f"part{n}"], 20 - n)
    viewer = browser.view(page_of(made.save(tmp_path / "p")))
    everything = viewer.labels()[2]
    viewer.page.mouse.move(*viewer.box(0.6, 2))
    viewer.page.keyboard.down("Control")
    for _ in range(4):
        viewer.page.mouse.wheel(0, -100)
    viewer.page.keyboard.up("Control")
    # Four steps leave exp(-1.2) of the width.
    viewer.until(
        "(([from, to]) => to - from < 0.31)(location.hash.replace('#extent=', '').split('-'))")
    some = viewer.labels()[2]
    assert 2 < len(some) < 6 and viewer.text("#scope") == "Zoom: 30.1% of the width"
    viewer.page.reload()
    assert viewer.settle().labels()[2] == some
    assert viewer.back().labels()[2] == everything
