"""The viewer in a laptop's window, on the TypeScript compiler: a large program with deep stacks, in
which no function has much of the time."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, folded, jitlens, record, tool, total
from harness.browser import number, page_of
from harness.serving import serving

LAPTOP = {"width": 1280, "height": 800}
NAME = "declareSymbol"  # it has a few per cent of the time, and longer names hold it


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tsc")
    shutil.copytree(tool("npm") / "node_modules/typescript", folder / "wombat")
    return record(folder, "node", "wombat/bin/tsc", "--noEmit", "--target", "es2020",
                  PROGRAMS / "typescript/mix.ts")


@pytest.fixture(scope="module")
def stacks(profile):
    return folded(profile)


@pytest.fixture(scope="module")
def page(profile):
    return page_of(profile, "--source-dir", profile.parent)


@pytest.fixture
def viewer(browser, page):
    return browser.view(page, "inSamples=1", **LAPTOP)


def choose(viewer, name):
    viewer.page.fill("#search", name)
    viewer.press("Enter", "Escape")
    assert viewer.text("#inspector h2") == name
    return viewer


def test_a_search_goes_to_the_function_of_that_name(viewer, stacks):
    before = viewer.labels()
    viewer.press("/").page.keyboard.type(f" {NAME.lower()} ")
    assert viewer.settle().labels()[1] == [NAME]
    assert number(viewer.hover(viewer.box(0.5, 1))["Total"]) == total(
        stacks, lambda stack: NAME in stack.frames)
    first, *others = viewer.functions()
    assert first == NAME and others and all(NAME in name for name in others)
    assert re.fullmatch(rf"[\d.]+% in 1 of {len(others) + 1} functions", viewer.text("#matches"))

    assert viewer.back().labels() == before and viewer.page.inputValue("#search") == ""


def test_a_search_finds_files_but_not_folders(viewer):
    for text, is_found in ("wombat", False), ("_tsc.js", True), ("wombat/lib", True):
        viewer.page.fill("#search", text)
        assert bool(viewer.functions()) == is_found, text


def test_the_inverted_graph_names_the_hottest_functions(viewer, stacks):
    assert len(viewer.press("i").labels()[1]) >= 6
    most = max(Counter(frame for stack in stacks for frame in stack.frames[-1:] * stack.count)
               .values())
    assert number(viewer.hover(viewer.box(0.01, 1))["Total"]) >= most / 2
    assert viewer.text("#scope").startswith("Hottest")

    first = viewer.hover(viewer.box(0.01, 1))
    viewer.drag(viewer.point_in("#flame-pan", 0.01, 5), viewer.point_in("#flame-pan", 0.2, 5))
    assert viewer.hover(viewer.box(0.01, 1)) != first
    assert viewer.click("#scope button").state("extent") == "0-1" and not viewer.text("#scope")


def test_callers_are_counted_and_can_be_given_room(viewer, stacks):
    callers = {caller for stack in stacks
               for caller, callee in zip(stack.frames, stack.frames[1:]) if callee == "forEach"}
    choose(viewer, "forEach")
    assert number(viewer.text(".callers h3 span")) >= len(callers) >= 9  # about 16, by chance
    assert len(viewer.in_sight(".callers tr")) >= 6 and len(viewer.in_sight(".callees tr")) >= 4
    for divider, down in ("#table-share", -400), ("#callers-share", 400):
        x, y = viewer.point_in(divider, 0.5, 0)
        viewer.drag((x, y), (x, min(max(y + down, 1), 799)))
    assert len(viewer.in_sight(".callers tr")) >= min(15, len(callers) - 1)


def test_the_source_pane_is_wide_enough_for_code(viewer):
    choose(viewer, NAME).press("c")
    assert viewer.in_sight("#source .hottest") and viewer.in_sight("#disassembly thead th")
    characters = viewer.page.evaluate("""(() => {
        const cell = document.querySelector("#source .start .text"), text = new Range();
        text.selectNodeContents(cell);
        const {left, width} = text.getBoundingClientRect();
        const right = document.getElementById("source").getBoundingClientRect().right;
        return (right - left) / (width / cell.textContent.length);
    })()""")
    assert characters >= 80


def test_an_edited_file_gets_no_amounts(browser, profile, tmp_path):
    listing = jitlens("annotate", profile, "--function", NAME).stdout.split("Version 1")[0]
    lines = set(re.findall(r"^ *~?<?[\d.]+% +(?:[\d,]+ +)?[\d,]+ +(\d+)  ", listing, re.M))
    assert f"function {NAME}(" in listing and lines
    source = profile.parent / "wombat/lib/_tsc.js"
    text = source.read_bytes()
    copy = Path(shutil.copy(profile, tmp_path))
    try:
        source.write_bytes(b"// a new line\n" * 10 + text)
        saved = page_of(copy, "--source-dir", profile.parent, "--function", NAME)
        with serving(profile, "--function", NAME) as server:
            for address in server.url, saved:
                viewer = browser.view(address, f"search={NAME}", **LAPTOP).press("j", "c")
                rows = viewer.rows("#source tbody tr", ".place", ".text")
                assert {(place.lstrip("~"), text) for place, text in rows} == {
                    (line, "") for line in lines}
                [warning] = viewer.in_sight("#source .warning")
                assert "_tsc.js: it has changed since the recording" in warning
    finally:
        source.write_bytes(text)
