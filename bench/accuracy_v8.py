"""V8's stacks against those that are known, and its shares against its own profiler's."""

import json
import os
import re
import shutil
import signal
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness import JITLENS, PROGRAMS, record, run, tool
from harness.live import IS_ROOT, catches, let_run, ordinary_user, started, wait_until
from harness.made_js import generate, judge, runtime_command

VERSIONS = ["node18", "node20", "node22", "node24", "node26", "deno"]
MILLISECONDS = 3000


def reachable(version: str, folder: Path) -> list:
    """An ordinary user may not be let into the folder of tools, so it gets links to the files."""
    program, *words = runtime_command(version)
    run("cp", "-al" if program.stat().st_dev == folder.stat().st_dev else "-a", tool(version),
        folder / "runtime")
    return ["env", f"HOME={folder}", "OPENSSL_CONF=/dev/null",
            folder / "runtime/bin" / program.name, *words]


def known_stacks(version: str, is_attached: bool, sampler: str, is_root: bool) -> str:
    with ordinary_user() as (folder, as_user):
        as_user = [] if is_root else as_user
        functions = generate(folder)
        command = [*reachable(version, folder), "main.cjs"]
        recorder = [*as_user, folder / JITLENS.name, "record", "--sampler", sampler, "-o", "p"]
        if is_attached:
            with started(*as_user, *command, 100 * MILLISECONDS, cwd=folder) as target:
                target.stdout.readline()
                with started(*recorder, "-p", target.pid, cwd=folder) as attached:
                    wait_until(lambda: catches(attached.pid, signal.SIGTERM))
                    let_run(target.pid, MILLISECONDS)
                    attached.terminate()
                    attached.communicate()
        else:
            run(*recorder, "--", *command, MILLISECONDS, cwd=folder)
        verdicts, faults = judge(folder / "p", functions, needs_lines=version != "deno")
    if os.environ.get("ACCURACY_FAULTS"):
        print(*(f"    {count} {fault[:160]}" for fault, count in faults.most_common()
                if not fault.startswith("approximate")), sep="\n")
    count = sum(verdicts.values())
    return " / ".join(f"{100 * verdicts[verdict] / count:.{places}f}"
                      for verdict, places in (("right", 1), ("approximate", 1), ("wrong", 2)))


def file_of(url: str) -> str:
    return url.removeprefix("file://")


def their_shares(path: Path) -> tuple[Counter, Counter]:
    """A builtin counts as the script function that called it."""
    nodes = {node["id"]: node for node in json.loads(path.read_text())["nodes"]}
    callers = {child: node for node in nodes.values() for child in node.get("children", [])}
    functions, lines = Counter(), Counter()
    for node in nodes.values():
        script = node
        while script and not script["callFrame"]["url"]:
            script = callers.get(script["id"])
        if not script:
            continue
        file = file_of(script["callFrame"]["url"])
        functions[file, script["callFrame"]["lineNumber"] + 1] += node["hitCount"]
        for tick in node.get("positionTicks", []) if script is node else []:
            lines[file, tick["line"]] += tick["ticks"]
    return functions, lines


def our_shares(profile: Path) -> tuple[Counter, Counter]:
    """Of the main thread, by its innermost script frame. V8 leaves out collections and the exit."""
    functions, lines, stacks = Counter(), Counter(), {}
    with closing(sqlite3.connect(profile)) as database:
        for stack, *row in database.execute(
                "SELECT stack_id, function, tier, file, calls.line, functions.line"
                " FROM stack_frames JOIN calls USING (location_id) JOIN functions"
                " ON functions.id = function_id ORDER BY stack_id, depth, level DESC"):
            stacks.setdefault(stack, []).append(row)
        samples = database.execute("SELECT stack_id, sum(count) FROM named_samples"
                                   " WHERE tid = pid GROUP BY 1").fetchall()
    for stack, count in samples:
        for name, tier, file, line, first_line in stacks[stack]:
            if "Heap::CollectGarbage" in name or name == "node::ReallyExit":
                break
            if file and tier in ("interpreted", "baseline", "optimised"):
                functions[file_of(file), first_line] += count
                lines[file_of(file), line] += count
                break
    return functions, lines


def largest_gap(ours: Counter, theirs: Counter, our_total: int, their_total: int) -> str:
    hottest = {key for counts in (ours, theirs) for key, _ in counts.most_common(20)}
    gap, (file, line) = max((abs(ours[key] / our_total - theirs[key] / their_total), key)
                            for key in hottest if key[1])
    return f"{100 * gap:.1f} (`{Path(file).name}:{line}`)"


def gaps(ours: tuple[Counter, Counter], theirs: tuple[Counter, Counter]) -> list[str]:
    totals = sum(ours[0].values()), sum(theirs[0].values())
    return [largest_gap(*pair, *totals) for pair in zip(ours, theirs)]


def without_writes(shares: tuple[Counter, Counter]) -> list[Counter]:
    """V8 samples by the wall clock, so a write gets the time for which its reader has the CPU."""
    return [Counter({key: count for key, count in counts.items() if "stream_base" not in key[0]})
            for counts in shares]


def against_v8(folder: Path, version: str, *arguments) -> list[str]:
    """Both profile the same run."""
    folder.mkdir(parents=True)
    profile = record(folder, *runtime_command(version), "--cpu-prof", *arguments)
    ours, theirs = our_shares(profile), their_shares(next(folder.glob("CPU.*.0.*.cpuprofile")))
    return [str(sum(ours[0].values())), *gaps(ours, theirs),
            *gaps(without_writes(ours), without_writes(theirs))]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(folder: Path) -> None:
    """ACCURACY_CASES=PATTERN in the environment chooses among the versions and the programs."""
    def is_chosen(name: str) -> bool:
        return re.search(os.environ.get("ACCURACY_CASES", ""), name) is not None

    ways = [(False, "bpf", True), (True, "bpf", True)] if IS_ROOT else []
    ways += [(False, "auto", False), (True, "auto", False), (False, "ptrace", False)]
    print("Percent of the samples in script code: right / approximate / wrong with no mark.\n")
    print_row("Runtime", *(f"{'root' if is_root else 'user'}, `{sampler}`{', `-p`' * is_attached}"
                           for is_attached, sampler, is_root in ways))
    print_row("---", *["--:"] * len(ways))
    for version in filter(is_chosen, VERSIONS):
        print_row(version, *(known_stacks(version, *way) for way in ways))

    modules = tool("npm") / "node_modules"
    programs = {"tsc": [modules / "typescript/lib/tsc.js", "--noEmit", "--lib",
                        "esnext,dom", "--module", "nodenext",
                        modules / "typescript/lib/typescript.d.ts"],
                "express": [shutil.copy(PROGRAMS / "express_server.js", folder / "server.cjs"),
                            modules, 150000]}
    print("\nThe largest gap to node --cpu-prof among the 20 hottest of either, in points.\n")
    print_row("Program", "Samples", "Functions", "Lines", "Functions, no writes",
              "Lines, no writes")
    print_row("---", *["--:"] * 5)
    for name, arguments in programs.items():
        for version in ("node20", "node24", "node26"):
            if is_chosen(f"{name} on {version[4:]}"):
                print_row(f"{name} on {version}",
                          *against_v8(folder / f"{name}-{version}", version, *arguments))
