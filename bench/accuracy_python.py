"""CPython's frames: on known stacks, beside py-spy, and whether CPython's own tests notice."""

import http.client
import re
import socket
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from harness import PROGRAMS, record, run, tool
from harness.known_python import read_stacks, record_and_judge
from harness.live import IS_ROOT, recording, started
from verdict_table import print_head, print_row

VERSIONS = ["py39", "py310", "py311", "py312", "py313", "py313t", "py314", "py314t", "py315"]
SYSTEM_PYTHON = Path("/usr/bin/python3")
SECONDS_OF_KNOWN = 4
SECONDS_OF_SERVING = 40
OWN_TESTS = ("asyncgen builtin call class code collections contextlib coroutines dataclasses "
             "descr dict exceptions frame functools gc generators itertools json list os pickle "
             "queue re select set signal sys sys_setprofile sys_settrace thread threading time "
             "traceback types typing weakref")


def known_stacks() -> None:
    print_head("CPython")
    for name in ["system", *VERSIONS]:
        python = SYSTEM_PYTHON if name == "system" else tool(name) / "bin/python"
        print_row(name, partial(record_and_judge, python, SECONDS_OF_KNOWN))


def serve_under_both(folder: Path) -> None:
    """One worker, which both tools sample at once."""
    with socket.create_server(("127.0.0.1", 0)) as listener, started(
            sys.executable, "-B", "-m", "gunicorn", "-b", f"fd://{listener.fileno()}", "--chdir",
            PROGRAMS, "flask_app:app", pass_fds=[listener.fileno()]) as server:
        def request(path: str) -> None:
            connection = http.client.HTTPConnection(*listener.getsockname())
            connection.request("GET", path)
            assert connection.getresponse().read()
            connection.close()

        request("/item/1")
        worker = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().strip()
        with recording(folder / "served.jitlens", "-p", worker), started(
                tool("py-spy") / "bin/py-spy", "record", "-p", worker, "-r", 199, "-f", "raw",
                "-d", SECONDS_OF_SERVING, "-o", folder / "py-spy.txt") as peer:
            while peer.poll() is None:
                request("/?count=100")
                request("/item/1")
        server.terminate()
        server.wait()


def beside_py_spy(folder: Path) -> None:
    """Only the application's time counts, since py-spy takes some waiting for running."""
    serve_under_both(folder)
    ours: Counter[tuple[str, str, int]] = Counter()
    theirs: Counter[tuple[str, str, int]] = Counter()
    for frames, count in read_stacks(folder / "served.jitlens"):
        script = [frame for frame in frames if frame.tier == "interpreted" and frame.file]
        if any(frame.function.endswith("wsgi_app") for frame in script):
            last = script[-1]
            ours[last.function.split(".")[-1], Path(last.file).name, last.line or 0] += count
    for line in (folder / "py-spy.txt").read_text().splitlines():
        found = re.search(r";([^;]+) \(([^;]+?)(?::(\d+))?\) (\d+)$", line)
        if found and "wsgi_app" in line:
            theirs[found[1], Path(found[2]).name, int(found[3] or 0)] += int(found[4])
    print(f"\ngunicorn and Flask: {ours.total()} samples, and {theirs.total()} by py-spy.")
    for title, width in (("functions", 2), ("lines", 3)):
        shares: list[Counter[tuple[object, ...]]] = [Counter(), Counter()]
        for share, counts in zip(shares, (ours, theirs)):
            for place, count in counts.items():
                share[place[:width]] += 100 * count / counts.total()
        hottest = {place for share in shares for place, _ in share.most_common(20)}
        worst = max(hottest, key=lambda place: abs(shares[0][place] - shares[1][place]))
        print(f"Of either's 20 hottest {title}, the two differ most at {worst}: "
              f"{shares[0][worst]:.1f}% and {shares[1][worst]:.1f}%.")


def own_tests(folder: Path) -> None:
    def outcomes(sampler: str) -> dict[str, list[str]]:
        results = folder / f"{sampler}.xml"
        command = [SYSTEM_PYTHON, "-B", "-m", "test", "--junit-xml", results,
                   *(f"test_{name}" for name in OWN_TESTS.split())]
        how = {"status": None, "timeout": 1800, "stdin": subprocess.DEVNULL}
        if sampler == "alone":
            run(*command, cwd=folder, **how)
        else:
            record(folder, *command, options=["--sampler", sampler], **how)
        return {case.attrib["name"]: [part.tag for part in case if "system-" not in part.tag]
                for case in ElementTree.parse(results).iter("testcase")}

    alone = outcomes("alone")
    print(f"\nCPython's own tests: {len(alone)}, of which {sum(map(bool, alone.values()))} fail or "
          "are skipped alone.")
    for sampler in ["bpf", "ptrace"] if IS_ROOT else ["ptrace"]:
        recorded = outcomes(sampler)
        changed = [name for name in alone | recorded if alone.get(name) != recorded.get(name)]
        print(f"Under {sampler}, {len(changed)} have another result.", *changed[:20], flush=True)


def main(folder: Path) -> None:
    known_stacks()
    beside_py_spy(folder)
    own_tests(folder)
