"""The viewer against speedscope in one browser, on a million samples in 100,000 distinct stacks."""

import json
import random
import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path

from harness import jitlens, tool
from harness.browser import Browser, Viewer
from harness.profiles import MILLISECOND, TIERS, Code, Profile

SAMPLES, STACKS, FUNCTIONS, THREADS = 1_000_000, 100_000, 5_000, 4
ROUNDS = 3
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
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
        profile.add([Code(f"Module{n % 97}.function{n}", chance.choice(TIERS), f"file{n % 300}.js", n)])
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
    page.waitForFunction("document.getElementById('flame').ariaBusy === 'false'")
    page.evaluate(TWO_FRAMES)
    seconds = time.perf_counter() - start
    assert Viewer(page).counted == SAMPLES
    return seconds


def open_speedscope(browser: Browser, path: Path) -> float:
    """Seconds from choosing the file until it is drawn. Starting speedscope is not counted."""
    page = browser.new_tab()
    page.goto((tool("npm") / "node_modules/speedscope/dist/release/index.html").as_uri())
    page.waitForSelector("#file", {"state": "attached"})
    start = time.perf_counter()
    page.setInputFiles("#file", str(path))
    page.waitForFunction("document.title !== 'speedscope'", None, {"timeout": 300_000})
    page.evaluate(TWO_FRAMES)
    return time.perf_counter() - start


def zoom(browser: Browser, path: Path, view: str) -> None:
    viewer = browser.view(path, f"view={view}")
    viewer.page.evaluate(NOTE_FRAMES)
    for n in range(10):
        for point in viewer.box(0.03 + n / 11, 1 + n % 3), viewer.box(0.5, 0):
            viewer.page.mouse.click(*point)
            viewer.settle()
    viewer.page.waitForTimeout(500)
    frames = viewer.page.evaluate("drawn")
    gaps = [(after - before, is_moving) for (before, is_moving), (after, _) in zip(frames, frames[1:])]
    display = statistics.median(gap for gap, _ in gaps[-20:])
    moving = [gap for gap, is_moving in gaps if is_moving]
    on_time = sum(gap < 1.5 * display for gap in moving) / len(moving)
    print(f"zooming, {view + ':':9} {statistics.median(moving):.1f} ms a frame (median); the "
          f"display's is {display:.1f} ms; {on_time:.0%} of {len(moving)} frames on time")


def main(folder: Path) -> None:
    profile = large_profile(folder / "large.jitlens")
    cases = [("jitlens", "html", open_viewer, ROUNDS),
             ("speedscope, same samples", "speedscope", open_speedscope, 1),
             ("speedscope, totals only", "folded", open_speedscope, 1)]
    print(f"{'':26}{'file':>9}{'opens in':>11}{'ratio':>8}")
    with Browser() as browser:
        times = []
        for name, form, opener, rounds in cases:
            path = folder / f"large.{form}"
            jitlens("export", profile, "--format", form, "-o", path)
            times.append(statistics.median(opener(browser, path) for _ in range(rounds)))
            print(f"{name:26}{path.stat().st_size / 1e6:6.1f} MB{times[-1]:9.2f} s"
                  f"{times[-1] / times[0]:7.1f}x", flush=True)
        for view in "flame", "inverted":
            zoom(browser, folder / "large.html", view)
