"""The programs of tests/programs/stuck: the same threads, in each of four languages."""

import contextlib
import shutil

from harness import PROGRAMS, compile_program, run
from harness.live import started

LANGUAGES = ["native", "python", "node", "java"]


def build(folder):
    """Gives each language's command. It works in that folder, for any user who may enter it."""
    compile_program("stuck/stuck.c", folder)
    for name in ("stuck.py", "stuck.js"):
        shutil.copy(PROGRAMS / "stuck" / name, folder)
    run("javac", "-d", folder, PROGRAMS / "stuck" / "Stuck.java")
    return {"native": [folder / "stuck"], "python": ["/usr/bin/python3", folder / "stuck.py"],
            "node": ["node", folder / "stuck.js"], "java": ["java", "-cp", folder, "Stuck"]}


@contextlib.contextmanager
def stuck(*command, idle=2, busy=1):
    with started(*command, idle, busy) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process
        process.stdin.close()
        process.wait()
