"""Advice on unnamed code names the runtime that made it, and a switch that works."""

import re
from pathlib import Path

import pytest

from harness import folded, jitlens, report, run, tool, total

SCRIPT = """\
function kernel(n, s) { for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
for (let round = 0; round < 2000; round++) globalThis.kept = kernel(100000, round);
"""
PATTERN = 'for ($i = 0; $i < 9000; $i++) preg_match("/(a|b)*\\d+c$/", str_repeat("ab1", 300)."cx");'


def advice_on_import(folder, *command):
    run("perf", "record", "-k", "mono", "-F", 499, "--no-buildid", "--call-graph", "dwarf,2048",
        "-o", "perf.data", "--", *command, cwd=folder)
    jitlens("import", "perf.data", cwd=folder)
    return [note for note in report(folder / "profile.jitlens")["notes"] if " ran " in note]


@pytest.mark.parametrize("runtime", ["Node", "Deno"])
def test_the_advised_switch_gives_names(tmp_path, runtime):
    (tmp_path / "w.js").write_text(SCRIPT)
    program = ["node"] if runtime == "Node" else [tool("deno") / "bin/deno", "run"]
    (advice,) = advice_on_import(tmp_path, *program, "w.js")
    switches = re.search(rf"for {runtime}, .* start it with ([^;]+)", advice)[1].split()
    again = advice_on_import(tmp_path, *program, *switches, "w.js")
    for pid in {row["pid"] for row in report(tmp_path / "profile.jitlens")["events"][0]["threads"]}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert not again
    assert total(folded(tmp_path / "profile.jitlens"), lambda s: s.holds("kernel")) > 20


def test_regular_expressions_are_not_taken_for_the_runtimes_code(tmp_path):
    (advice,) = advice_on_import(tmp_path, "php", "-r", PATTERN)
    assert "PCRE" in advice and "opcache" not in advice
