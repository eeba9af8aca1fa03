"""How many samples one recorder can take: from a replay, and live with 256 busy threads."""

import time
from pathlib import Path

from harness import BUILD, JITLENS, PROGRAMS, ROOT, compile_program, record, run
from harness.live import cpu_milliseconds, started
from harness.runtimes import jdk

THREADS = 256
RATE = 8000
WARM_UP_SECONDS, SECONDS = 6, 4


def from_a_replay(program: Path, folder: Path) -> None:
    record(folder, program, THREADS, 8000, options=["-F", RATE // 2, "--save-replay", "run.replay"])
    one, two = (max(float(run(BUILD / "bench/replay_workers", folder / "run.replay", count).stdout)
                    for _ in range(3)) for count in (1, 2))
    print(f"warm samples a second from a replay: {one:,.0f} on one worker, {two:,.0f} on two"
          f" ({two / one:.2f} times)")


def live(title: str, command: list[object], folder: Path) -> None:
    """Each sample stands for 1/RATE of the program's CPU time."""
    with started(JITLENS, "record", "-F", RATE, "--workers", 1, "--", "sh", "-c",
                 'echo $$; exec "$@"', "sh", *command, cwd=folder) as recorder:
        pids = [recorder.pid, int(recorder.stdout.readline())]
        readings = []
        for pause in (WARM_UP_SECONDS, SECONDS):
            time.sleep(pause)
            readings.append([cpu_milliseconds(pid) for pid in pids])
        recorder.terminate()
        recorder.communicate()
    own, target = (after - before for before, after in zip(*readings))
    each = own / (target * RATE)
    print(f"{title}, live: {each * 1e6:.1f} us of the recorder's CPU for a sample,"
          f" or {1 / each / 999:.0f} busy cores at 999 Hz", flush=True)


def main(folder: Path) -> None:
    program = compile_program("busy_threads.c", folder, f"-I{ROOT}/src")
    from_a_replay(program, folder)
    live("native", [program, THREADS, 10**6], folder)
    run(jdk(17) / "bin/javac", "-d", folder, PROGRAMS / "java/BusyThreads.java")
    live("Java", [jdk(17) / "bin/java", "-cp", folder, "BusyThreads", THREADS], folder)
