"""Bun, which is stripped and has no unwind tables. `make accuracy` has the longer runs."""

import os

from harness import assert_share, folded, jitlens, record, report, run, tool
from harness.known_jsc import known_program
from harness.known_python import read_stacks
from harness.live import let_run, recording, started
from harness.made_js import assert_stacks_are_right

SCRIPT = """\
function λeaf(n, s) { for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
class Shape { método(s) { return λeaf(20000, s) + /a+b?$/.test(`${s}`.repeat(9)); } }
const outer = s => [1, 2].map(x => new Shape().método(s + x))[0] + 1;
if (typeof Bun === 'object') require('bun:jsc').noInline(λeaf);
for (let s = 1; process.cpuUsage().user < 900000;) s = outer(s);
setTimeout(() => {}, 300); // code that was compiled last has yet to be read
"""


def test_attaching_gives_the_known_stacks(tmp_path):
    functions, command = known_program("bun", tmp_path)
    with started(*command, 60000, cwd=tmp_path) as target:
        assert target.stdout.readline() == "ready\n"
        let_run(target.pid, 500)
        with recording(tmp_path / "p", "-p", target.pid):
            let_run(target.pid, 1500)
    assert_stacks_are_right(tmp_path / "p", functions, needs_lines=False, least=0.9)


def test_a_program_of_another_name(tmp_path):
    (tmp_path / "w.js").write_text(SCRIPT)
    run("cp", tool("bun") / "bin/bun", tmp_path / "service")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tool("bun") / "lib")}
    stacks = folded(record(tmp_path, "./service", "w.js", env=environment))
    assert_share(stacks, lambda s: s.is_whole, 0.98)
    assert_share(stacks, lambda s: s.holds("outer", "map", "(anonymous) w.js", "método", "λeaf"),
                 0.95, among=lambda s: s.holds("λeaf"), fewest=300)


def test_an_import_with_its_dump(tmp_path):
    (tmp_path / "w.js").write_text(SCRIPT)
    run("perf", "record", "-k", "mono", "-F", 499, "--no-buildid", "--call-graph", "dwarf", "-o",
        "perf.data", "--", tool("bun") / "bin/bun", "w.js", cwd=tmp_path,
        env={**os.environ, "BUN_JSC_useJITDump": "1", "TMPDIR": str(tmp_path)})
    (dump,) = tmp_path.glob("jit-*")
    jitlens("import", "perf.data", cwd=tmp_path)
    # The dump has the name's UTF-8 encoded once more.
    assert_share(folded(tmp_path / "profile.jitlens"), lambda s: s.holds("map", "eaf"), 0.5)

    dump.unlink()
    jitlens("import", "perf.data", cwd=tmp_path)
    assert any("for Bun, " in note and "BUN_JSC_useJITDump=1" in note
               for note in report(tmp_path / "profile.jitlens")["notes"])


def test_a_function_in_the_place_of_another_is_marked(tmp_path):
    (tmp_path / "w.js").write_text("""
        const make = n => new Function(`return function made${n}() { let s = ${Math.random()} | 0;
            for (let i = 0; i < 2e6; i++) s = (s * 31 + i) | 0; return s; }`)();
        function caller0() { return make(0)() + 1; }
        function caller1() { return make(1)() + 1; }
        while (process.cpuUsage().user < 1500000) caller0(), Bun.gc(true), caller1(), Bun.gc(true);
        """)
    profile = record(tmp_path, tool("bun") / "bin/bun", "w.js", options=("-F", 299))
    doubted = [({frame.function for frame in frames}, count) for frames, count in
               read_stacks(profile, "id IN (SELECT id FROM samples WHERE is_doubtful)")]
    assert sum(count for names, count in doubted if names & {"made0", "made1"}) >= 10
