"""The distribution's HotSpot, started with no profiling flag. tests/extended has the hard cases."""

import platform
import sqlite3
from contextlib import closing

import pytest

from harness import PROGRAMS, assert_share, folded, record, run
from harness.runtimes import jdk

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="HotSpot is read on x86-64")


def test_java_frames_have_names_lines_and_tiers(tmp_path):
    tools = jdk(17) / "bin"
    run(tools / "javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, PROGRAMS / "java/Basics.java")
    # -Xbatch waits for the compilers, which a busy machine could otherwise hold back to the end.
    profile = record(tmp_path, tools / "java", "-Xbatch", "-cp", tmp_path, "Basics", 600)

    path = "call_stub;Basics.main;Basics.middle;Basics.leaf"
    assert_share(folded(profile),
                 lambda s: s.is_whole and s.holds("JavaMain") and path in ";".join(s.frames)
                 and s.thread == "main",
                 0.99, among=lambda s: "Basics.leaf" in s.frames, fewest=300)
    with closing(sqlite3.connect(profile)) as database:
        calls = set(database.execute(
            "SELECT function, tier, line FROM calls WHERE file = 'Basics.java'"))
        [hottest] = database.execute("SELECT function, tier, file, line FROM named_samples"
                                     " GROUP BY 1, 2, 3, 4 ORDER BY count(*) DESC LIMIT 1")
    assert hottest == ("Basics.leaf", "optimised", "Basics.java", 6)
    assert {("Basics.main", "interpreted", 18), ("Basics.middle", "interpreted", 11)} <= calls
