"""What a user waits for: whole runs of real programs, alone, under jitlens and under peers.

The ways of running take turns. A figure is the median of each round's ratio to the run alone.
PROGRAMS=PATTERN in the environment chooses among them, and ROUNDS limits the rounds.
"""

import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import urllib.request
from collections.abc import Callable
from pathlib import Path

from harness import PROGRAMS, run, tool, workload
from harness.live import IS_ROOT, ordinary_user
from harness.runtimes import javac_command
from measuring import PERF_RECORD, Command
from paired_runs import QUIET, Measure, Run, finish, ratio, run_in_turns, run_to_its_end

RATE = 999
SECONDS_OF_LOAD = 3
PYTHON = "/usr/bin/python3"


def run_under_load(command: Command, folder: Path) -> Run:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/?count=20"
        # The server takes its socket as standard input, which every tool passes on.
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdin=listener, **QUIET)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
        text = run("wrk", "-t1", "-c2", f"-d{SECONDS_OF_LOAD}", "--latency", url).stdout
    os.kill(int((folder / "server.pid").read_text()), signal.SIGTERM)
    cpu, share = finish(process)
    requests = int(re.findall(r"(\d+) requests in", text)[0])
    [(slowest, unit)] = re.findall(r"99%\s+([\d.]+)(\w+)", text)
    return Run(SECONDS_OF_LOAD / requests, cpu / requests, share,
               float(slowest) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit])


def py_spy(command: Command) -> dict[str, Command]:
    return {f"py-spy at {rate} Hz": [tool("py-spy") / "bin/py-spy", "record", "-r", rate, "-s",
                                     "-f", "raw", "-o", "py-spy.txt", "--", *command]
            for rate in (100, RATE)}


def in_reach(source: Path, folder: Path) -> Path:
    """Links a tool's files into a folder that an ordinary user can enter."""
    run("cp", "-al", source, folder)
    return folder / source.name


def typescript(folder: Path) -> tuple[Command, dict[str, Command], Measure]:
    lib = in_reach(tool("npm") / "node_modules/typescript", folder) / "lib"
    arguments = [lib / "tsc.js", "--noEmit", "--target", "es2022", lib / "typescript.d.ts"]
    return ["node", *arguments], {"node --cpu-prof": [
        "node", "--cpu-prof", "--cpu-prof-name=cpu.json", *arguments]}, run_to_its_end


def javac(folder: Path) -> tuple[Command, dict[str, Command], Measure]:
    _, *arguments = javac_command(25, folder)
    program = in_reach(tool("java25"), folder) / "lib/jvm/bin/javac"
    agent = tool("async-profiler") / "linux-x64/libasyncProfiler.so"
    option = f"-J-agentpath:{agent}=start,event=cpu,interval={10**9 // RATE},file=out.collapsed"
    return [program, *arguments], {"async-profiler": [program, option, *arguments]}, run_to_its_end


def pycodestyle(_: Path) -> tuple[Command, dict[str, Command], Measure]:
    library = Path(os.__file__).parent
    command: Command = [PYTHON, "-m", "pycodestyle", "-qq", *sorted(library.glob("[a-p]*.py"))]
    return command, py_spy(command), run_to_its_end


def clang(folder: Path) -> tuple[Command, dict[str, Command], Measure]:
    return list(workload("clang", folder)), {}, run_to_its_end


def gunicorn(folder: Path) -> tuple[Command, dict[str, Command], Measure]:
    shutil.copy(PROGRAMS / "flask_app.py", folder)
    server = f"exec {PYTHON} -B -m gunicorn -b fd://9 -p server.pid flask_app:app 9<&0 </dev/null"
    command: Command = ["sh", "-c", server]
    return command, py_spy(command), run_under_load


def compare(prepare: Callable[[Path], tuple[Command, dict[str, Command], Measure]]) -> None:
    with ordinary_user() as (folder, drop):
        command, peers, measure = prepare(folder)
        record = [folder / "jitlens", "record", "-F", RATE, "-o"]
        ways = {"alone": command, "jitlens": [*record, "own.jitlens", "--", *command], **peers,
                "perf record -g": [*PERF_RECORD, "-F", RATE, "-g", "--", *command]}
        if IS_ROOT:
            ways["jitlens, ordinary user"] = [*drop, *record, "user.jitlens", "--", *command]
        if IS_ROOT and prepare in (pycodestyle, gunicorn):  # only traced programs get another rate
            ways["the same, with no -F"] = [*drop, *record[:2], "-o", "user.jitlens", "--",
                                            *command]
        runs = run_in_turns(ways, [*ways][:3], measure, folder)
    alone = runs.pop("alone")
    title = f"{prepare.__name__}, {statistics.median(each.wall for each in alone):.3g} s"
    title += f", {len(alone)} rounds"
    for name, own in runs.items():
        share = statistics.median(each.own_cpu_share for each in own)
        print(f"| {title} | {name} |", " | ".join(
            ratio(own, alone, figure) for figure in ("wall", "cpu", "slowest")), "|",
            f"{share:.1%}" if name == "jitlens" else "", "|", flush=True)
        title = ""


def main(_: Path) -> None:
    print("| Program | Under | Wall time | Total CPU | 99th percentile | Recorder's CPU |\n"
          "|---|---|--:|--:|--:|--:|")
    for prepare in (typescript, javac, pycodestyle, clang, gunicorn):
        if re.search(os.environ.get("PROGRAMS", ""), prepare.__name__):
            compare(prepare)
