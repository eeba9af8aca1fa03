"""How many samples one recorder can take: from a replay, and live with 256 busy threads."""

from pathlib import Path

from harness import BUILD, PROGRAMS, ROOT, compile_program, record, run
from harness.runtimes import jdk
from measuring import steady_share

THREADS = 256
RATE = 8000


def from_a_replay(program: Path, folder: Path) -> None:
    record(folder, program, THREADS, 8000, options=["-F", RATE // 2, "--save-replay", "run.replay"])
    one, two = (max(float(run(BUILD / "bench/replay_workers", folder / "run.replay", count).stdout)
                    for _ in range(3)) for count in (1, 2))
    print(f"warm samples a second from a replay: {one:,.0f} on one worker, {two:,.0f} on two"
          f" ({two / one:.2f} times)")


def live(title: str, command: list[object], folder: Path) -> None:
    """Each sample stands for 1/RATE of the program's CPU time."""
    each = steady_share(command, folder, "-F", RATE, "--workers", 1) / RATE
    print(f"{title}, live: {each * 1e6:.1f} us of the recorder's CPU for a sample,"
          f" or {1 / each / 999:.0f} busy cores at 999 Hz", flush=True)


def main(folder: Path) -> None:
    program = compile_program("busy_threads.c", folder, f"-I{ROOT}/src")
    from_a_replay(program, folder)
    live("native", [program, THREADS, 10**6], folder)
    run(jdk(17) / "bin/javac", "-d", folder, PROGRAMS / "java/BusyThreads.java")
    live("Java", [jdk(17) / "bin/java", "-cp", folder, "BusyThreads", THREADS], folder)
