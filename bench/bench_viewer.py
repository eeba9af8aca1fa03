"""The viewer against speedscope in one browser, on a million samples in 100,000 distinct stacks."""

import json
import math
import random
import sqlite3
import statistics
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness import jitlens, tool
from harness.browser import Browser, Viewer
from harness.profiles import MILLISECOND, TIERS, Code, Profile

SAMPLES, STACKS, FUNCTIONS, THREADS = 1_000_000, 100_000, 5_000, 4
ROUNDS = 3
PATIENCE_SECONDS = 20
UNTIL_DRAWN = """new Promise(function look(done) {
    const isDrawn = document.getElementById("flame").ariaBusy === "false";
    requestAnimationFrame(isDrawn ? done : () => look(done));
})"""
NOTE_FRAMES = """(function note(time) {
    const isMoving = document.getElementById("flame").ariaBusy === "true";
    if (time) (window.drawn ??= []).push([time, isMoving]);
    requestAnimationFrame(note);
})()"""


def random_stacks(chance: random.Random) -> tuple[list[tuple], list[int]]:
    """Rows of stack_runs, and their stacks. Each goes on from some frame of an earlier one."""
    runs, leaves, branches = [], [], set()
    depths = [0]
    while len(leaves) < STACKS:
        caller = chance.randrange(len(depths))
        calls = [chance.randint(1, FUNCTIONS) for _ in range(chance.randint(1, 6))]
        if (caller, calls[0]) in branches or depths[caller] > 60:
            continue
        first = len(depths)
        runs.append((first, caller or None, json.dumps(calls)))
        branches.update(zip([caller, *range(first, first + len(calls))], calls))
        depths += range(depths[caller] + 1, depths[caller] + 1 + len(calls))
        leaves.append(len(depths) - 1)
    return runs, leaves


def large_profile(path: Path) -> Path:
    """The store writes the functions and threads. Stacks and samples go in by SQL, for speed."""
    chance = random.Random(1)
    profile = Profile()
    threads = [profile.thread(f"worker {n}", 100 + n) for n in range(THREADS)]
    for n in range(FUNCTIONS):
        name = f"Module{n % 97}.function{n}"
        profile.add([Code(name, chance.choice(TIERS), f"file{n % 300}.js", n)])
    runs, leaves = random_stacks(chance)
    stacks = leaves + chance.choices(leaves, [rank**-0.7 for rank in range(1, STACKS + 1)],
                                     k=SAMPLES - STACKS)
    chance.shuffle(stacks)
    samples = ((n // THREADS * MILLISECOND + chance.randrange(50_000), threads[n % THREADS], stack)
               for n, stack in enumerate(stacks))
    with closing(sqlite3.connect(profile.save(path))) as database, database:
        database.executescript("DELETE FROM samples; DELETE FROM stack_runs")
        database.executemany("INSERT INTO stack_runs VALUES (?, ?, ?)", runs)
        database.executemany(
            "INSERT INTO samples (time_ns, thread_id, stack_id, event_id, count, weight, ending_id,"
            f" is_waiting, is_doubtful) VALUES (?, ?, ?, 1, 1, {MILLISECOND}, 0, 0, 0)", samples)
    return path


def open_viewer(browser: Browser, path: Path) -> float:
    """Seconds from asking for the page until it is drawn."""
    page = browser.new_tab()
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(UNTIL_DRAWN)
    seconds = time.perf_counter() - start
    assert Viewer(page).counted == SAMPLES
    return seconds


def open_speedscope(path: Path) -> float:
    """Seconds from choosing the file until it is drawn. Starting speedscope is not counted."""
    with Browser() as browser:
        page = browser.new_tab()
        page.goto((tool("npm") / "node_modules/speedscope/dist/release/index.html").as_uri())
        page.waitForSelector("#file", {"state": "attached"})
        browser.patience = PATIENCE_SECONDS
        start = time.perf_counter()
        try:
            page.setInputFiles("#file", str(path))
            page.waitForFunction("document.title !== 'speedscope'")
            page.evaluate("new Promise(requestAnimationFrame)")
        except TimeoutError:
            return math.inf
        return time.perf_counter() - start


def sum_by_stack(every_sample: Path, path: Path) -> None:
    """speedscope's easiest case: each distinct stack once, with no threads and no order in time."""
    document = json.loads(every_sample.read_text())
    totals: Counter[tuple] = Counter()
    for thread in document["profiles"]:
        for stack, weight in zip(thread["samples"], thread["weights"]):
            totals[tuple(stack)] += weight
    summed = {"samples": list(totals), "weights": list(totals.values()), "endValue": totals.total()}
    document["profiles"] = [document["profiles"][0] | summed]
    path.write_text(json.dumps(document, separators=(",", ":")))


def zoom(browser: Browser, path: Path, view: str) -> None:
    viewer = browser.view(path, f"view={view}")
    viewer.page.evaluate(NOTE_FRAMES)
    for n in range(10):
        for point in viewer.box(0.03 + n / 11, 1 + n % 3), viewer.box(0.5, 0):
            viewer.page.mouse.click(*point)
            viewer.settle()
    viewer.page.waitForTimeout(500)
    frames = viewer.page.evaluate("drawn")
    gaps = [(after - before, is_moving)
            for (before, is_moving), (after, _) in zip(frames, frames[1:])]
    display = statistics.median(gap for gap, _ in gaps[-20:])
    moving = [gap for gap, is_moving in gaps if is_moving]
    on_time = sum(gap < 1.5 * display for gap in moving) / len(moving)
    print(f"zooming, {view + ':':9} {statistics.median(moving):.1f} ms a frame (median); the "
          f"display's is {display:.1f} ms; {on_time:.0%} of {len(moving)} frames on time")


def show(name: str, path: Path, seconds: float, ours: float) -> None:
    over, least = ("over ", PATIENCE_SECONDS) if seconds == math.inf else ("", seconds)
    print(f"{name:34}{path.stat().st_size / 1e6:6.1f} MB{f'{over}{least:.2f} s':>14}"
          f"{f'{over}{least / ours:.1f}x':>12}", flush=True)


def main(folder: Path) -> None:
    profile = large_profile(folder / "large.jitlens")
    page, every_sample, summed = (folder / name for name in ["large.html", "all.json", "sum.json"])
    jitlens("export", profile, "--format", "html", "-o", page)
    jitlens("export", profile, "--format", "speedscope", "-o", every_sample)
    sum_by_stack(every_sample, summed)
    with Browser() as browser:
        for view in "flame", "inverted":
            zoom(browser, page, view)
        ours = statistics.median(open_viewer(browser, page) for _ in range(ROUNDS))
    print(f"\n{'':34}{'file':>9}{'opens in':>14}{'ratio':>12}")
    show("jitlens", page, ours, ours)
    show("speedscope, a total for each stack", summed, open_speedscope(summed), ours)
    show("speedscope, every sample", every_sample, open_speedscope(every_sample), ours)
