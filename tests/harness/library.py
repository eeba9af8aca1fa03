"""What the tests of libjitlens share: its programs, and stock perf as a consumer."""

import os
import platform
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run

TOY = BUILD / "examples" / "toy"
DEMO = ROOT / "examples" / "toy" / "demo.toy"
CLIENT = BUILD / "tests" / "library_client"
PAIR = BUILD / "single"
SUITE_SOURCES = sorted((ROOT / "tests" / "library").glob("*.c"))
TOY_SOURCES = [path for path in sorted(DEMO.parent.glob("*.c")) if path.name != "main.c"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
# Its programs run as they are on x86-64, with the cross compiler's own libc.
I386_GCC = ["i686-linux-gnu-gcc", "-Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2",
            "-Wl,-rpath,/usr/i686-linux-gnu/lib"]

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 machine code")


def sanitizer_flags():
    """What a program needs in order to link with this build's libraries."""
    names = re.search(r"^JITLENS_SANITIZE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return [f"-fsanitize={names[1]}"] if names[1] else []


def environment(folder, outputs, **more):
    """Leak checks are off, because they cannot run under a debugger."""
    return {**os.environ, "JITLENS": outputs, "JITLENS_DIR": str(folder),
            "ASAN_OPTIONS": "detect_leaks=0", **more}


def demo_line(text):
    return [line.strip() for line in DEMO.read_text().splitlines()].index(text) + 1


def demo_in_two_files(folder):
    """The demo with stir in a file of its own. Each line keeps its number."""
    text = DEMO.read_text()
    cut = text.index("function step")
    (folder / "stir.toy").write_text(text[:cut])
    (folder / "rest.toy").write_text("\n" * text.count("\n", 0, cut) + text[cut:])
    return folder / "stir.toy", folder / "rest.toy"


def run_suite(folder, *command):
    """Runs the portable suite, and returns the names of the cases that passed."""
    output = run(*command, cwd=folder).stdout
    passed = re.findall(r"^ok (\w+)", output, re.M)
    assert len(passed) >= 35, output
    return passed


def in_own_mounts(script, *arguments, **options):
    """Runs a shell script that may mount things which nobody else sees."""
    unshare = ["unshare", "--mount"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
    return run(*unshare, "sh", "-ec", script, "sh", *arguments, **options)


class Perf:
    """A recording by stock perf. Leaving its `with` block removes the maps that it made."""

    def __init__(self, folder, outputs, *command, options=("-k1",), **variables):
        self.folder = Path(folder)
        self.raw = self.data = self.folder / "perf.data"
        self.perf("record", "-q", "-N", "-e", "cpu-clock:u", "-F", "997", *options, "-o", self.raw,
                  "--", *command, env=environment(folder, outputs, **variables))
        self.pids = set(self.perf("script", "-G", "-i", self.raw, "-F", "pid").stdout.split())
        self.warnings = ""
        if "jitdump" in outputs:
            self.data = self.folder / "injected.data"
            self.warnings = self.perf("inject", "--jit", "-i", self.raw, "-o", self.data).stderr

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for pid in self.pids:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    def perf(self, *arguments, **options):
        return run("perf", "--buildid-dir", self.folder / "cache", *arguments, cwd=self.folder,
                   **options)

    def script(self, *options):
        return self.perf("script", "--no-inline", "-i", self.data, *options).stdout

    def leaves(self):
        lines = self.script("-G", "-F", "ip,sym").splitlines()
        return Counter(line.split(None, 1)[1].strip() for line in lines)

    def stacks(self):
        """Lists of names, innermost first."""
        samples = self.script("-F", "ip,sym").strip().split("\n\n")
        return [[line.split(None, 1)[1] for line in sample.splitlines() if line.strip()]
                for sample in samples]
