"""Times commands side by side, and makes the recording that several benchmarks read."""

import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import JITLENS, run, workload
from harness.live import cpu_milliseconds, started

Command = list[object]
WARM_UP_SECONDS, STEADY_SECONDS = 4, 8
PERF_RECORD = ["perf", "record", "-q", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock"]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of resident memory, mapped files included

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.cpu_seconds:8.3f} s CPU {self.megabytes:7.0f} MB"


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Command, folder: Path) -> Cost:
    # A child of this process would start with its peak memory, so time(1) stands between.
    words = [str(word) for word in ["time", "-f", "%M", "-o", folder / "peak", *command]]
    start, cpu_start = time.perf_counter(), children_cpu()
    subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    return Cost(time.perf_counter() - start, children_cpu() - cpu_start,
                int((folder / "peak").read_text()) / 1024)


def best_costs(commands: list[Command], folder: Path, rounds: int = 5) -> list[Cost]:
    """Runs the commands in turn, several times over, and gives the quickest run of each."""
    costs = [[measure(command, folder) for command in commands] for _ in range(rounds)]
    return [min(runs, key=lambda cost: cost.seconds) for runs in zip(*costs)]


def steady_share(command: Command, folder: Path, *options: object) -> float:
    """The recorder's CPU time, of that of a program that runs without end, after a warm-up."""
    with started(JITLENS, "record", *options, "--", "sh", "-c", 'echo $$; exec "$@"', "sh",
                 *command, cwd=folder) as recorder:
        pids = [recorder.pid, int(recorder.stdout.readline())]
        readings = []
        for pause in (WARM_UP_SECONDS, STEADY_SECONDS):
            time.sleep(pause)
            readings.append([cpu_milliseconds(pid) for pid in pids])
        recorder.terminate()
        recorder.communicate()
    own, target = (after - before for before, after in zip(*readings))
    return own / target


def import_command(data: Path, *options: object) -> Command:
    return [JITLENS, "import", data, "-o", data.with_suffix(".jitlens"), *options]


def record_clang(folder: Path, frequency: int) -> Path:
    data = folder / "clang.data"
    run(*PERF_RECORD, "-F", frequency, "--call-graph", "dwarf,32000", "-o", data, "--",
        *workload("clang", folder), cwd=folder)
    run("sync", data)  # or writing it back would compete with what is measured
    return data
