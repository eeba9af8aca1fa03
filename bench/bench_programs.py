"""What a user waits for: whole runs of real programs, alone, under jitlens and under peers.

The ways of running take turns. A figure is the median of each round's ratio to the run alone, with
half the distance between the quartiles. PROGRAMS=PATTERN in the environment chooses among them.
"""

import os
import re
import resource
import shutil
import signal
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAMS, run, tool, workload
from harness.live import IS_ROOT, ordinary_user
from harness.runtimes import javac_command
from measuring import PERF_RECORD, Command

ROUNDS = int(os.environ.get("ROUNDS", 15))
RATE = 999
SECONDS_OF_LOAD = 3
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PYTHON = "/usr/bin/python3"


@dataclass
class Run:
    wall: float  # for the server, that of a request
    cpu: float  # of all processes; for the server, for each request
    own_cpu_share: float  # of the first process, to that of the others
    slowest: float = 0  # the 99th percentile of a request's time


Measure = Callable[[Command, Path], Run]


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def finish(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Waits for it, and gives the CPU time of all its processes, and the first one's share."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    own, before = time.clock_gettime(~process.pid << 3 | 2), children_cpu()
    process.wait()
    total = children_cpu() - before
    return total, own / max(total - own, 1e-9)


def run_to_its_end(command: Command, folder: Path) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=folder, **QUIET)
    cpu, share = finish(process)
    assert process.returncode == 0 or "pycodestyle" in command, f"{command} failed"
    return Run(time.perf_counter() - start, cpu, share)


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
    """It finds faults in these files, and so exits with 1."""
    library = Path(os.__file__).parent
    command: Command = [PYTHON, "-m", "pycodestyle", "-qq", *sorted(library.glob("[a-f]*.py"))]
    return command, py_spy(command), run_to_its_end


def clang(folder: Path) -> tuple[Command, dict[str, Command], Measure]:
    return list(workload("clang", folder)), {}, run_to_its_end


def gunicorn(folder: Path) -> tuple[Command, dict[str, Command], Measure]:
    shutil.copy(PROGRAMS / "flask_app.py", folder)
    server = f"exec {PYTHON} -B -m gunicorn -b fd://9 -p server.pid flask_app:app 9<&0 </dev/null"
    command: Command = ["sh", "-c", server]
    return command, py_spy(command), run_under_load


def ratio(runs: list[Run], alone: list[Run], figure: str) -> str:
    if not getattr(alone[0], figure):
        return ""
    ratios = [getattr(each, figure) / getattr(base, figure) for each, base in zip(runs, alone)]
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return f"{middle:.3f} ± {(high - low) / 2:.3f}"


def compare(prepare: Callable[[Path], tuple[Command, dict[str, Command], Measure]]) -> None:
    with ordinary_user() as (folder, drop):
        command, peers, measure = prepare(folder)
        record = [folder / "jitlens", "record", "-F", RATE, "-o"]
        ways = {"alone": command, "jitlens": [*record, "own.jitlens", "--", *command], **peers,
                "perf record -g": [*PERF_RECORD, "-F", RATE, "-g", "--", *command]}
        if IS_ROOT:
            ways["jitlens, ordinary user"] = [*drop, *record, "user.jitlens", "--", *command]
        runs: dict[str, list[Run]] = {name: [] for name in ways}
        for number in range(-1, ROUNDS):  # the first warms the caches
            for name in sorted(ways, reverse=number % 2 == 0):
                shutil.rmtree(folder / "classes", ignore_errors=True)
                runs[name] += [measure(ways[name], folder)][:number + 1]
    alone = runs.pop("alone")
    title = f"{prepare.__name__}, {statistics.median(each.wall for each in alone):.3g} s"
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
