"""Node's frames are read from its memory, with nothing added to it."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import JITLENS, PROGRAMS, assert_share, folded, jitlens, record, run
from harness.live import SAMPLERS, ordinary_user
from harness.made_js import assert_stacks_are_right, generate


def query(profile, text):
    with closing(sqlite3.connect(profile)) as database:
        return database.execute(text).fetchall()


def assert_script_is_named(profile):
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("_start", "outer", "middle"),
                 0.99, lambda s: s.holds("leaf"), fewest=200)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_generated_programs_get_their_known_stacks(tmp_path, sampler):
    functions = generate(tmp_path)
    # The first samples wait while Node's symbols are read, and by then their code may have moved.
    profile = record(tmp_path, "node", "main.cjs", 3000, options=["--sampler", sampler])
    assert_stacks_are_right(profile, functions)


def test_evals_that_come_and_go_cast_no_doubt_on_files(tmp_path):
    generate(tmp_path)
    (tmp_path / "both.cjs").write_text(
        f"require('{PROGRAMS}/v8_churn.cjs'); process.argv[2] = 700;"
        "delete globalThis.gc; require('./main.cjs');")
    profile = record(tmp_path, "node", "--expose-gc", "--no-compilation-cache", "both.cjs", 500)
    [(count, doubtful)] = query(
        profile, "SELECT sum(count), sum(count * is_doubtful) FROM samples WHERE stack_id IN"
        " (SELECT stack_id FROM stack_frames JOIN calls USING (location_id)"
        " GROUP BY 1 HAVING max(function = 'main') AND NOT max(function GLOB 'fresh*'))")
    assert count > 100 and doubtful < 0.05 * count


def test_an_inlined_function_keeps_its_own_file_and_line(tmp_path):
    (tmp_path / "lib.cjs").write_text(
        "\n\n\nexports.tiny = function tiny(x) {\n  return Math.sqrt(x * x + 1) % 3;\n};\n")
    (tmp_path / "main.cjs").write_text(
        "const { tiny } = require('./lib.cjs');\nfunction outer(n) { let s = 0;\n"
        "  for (let i = 0; i < n; i++) s += tiny(i); return s; }\n"
        "function neverCalled() {\n  throw new Error();\n}\n"
        "while (process.cpuUsage().user < 400000) outer(1e5);\n")
    profile = record(tmp_path, "node", "main.cjs")
    [(location, *place)] = query(profile, "SELECT location_id, function, file, line FROM"
                                 " named_samples GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    assert place == ["tiny", f"{tmp_path}/lib.cjs", 5]
    assert query(profile, f"SELECT function, tier, line FROM calls WHERE location_id = {location}"
                 " ORDER BY level")[-2:] == [("outer", "optimised", 3), ("tiny", "optimised", 5)]
    assert not query(profile, "SELECT * FROM calls WHERE file LIKE '%main.cjs' AND line = 5")
    assert "sqrtsd" in jitlens("annotate", "--function", "outer", cwd=tmp_path).stdout


def test_it_prints_only_its_own_output_where_it_cannot_write():
    with ordinary_user() as (folder, as_user):
        locked = folder / "locked"
        locked.mkdir()
        app = shutil.copy(PROGRAMS / "busy.js", locked)
        locked.chmod(0o555)
        result = run(*as_user, folder / JITLENS.name, "record", "-o", folder / "p", "--",
                     "sh", "-c", f"cd {locked} && node {app}", cwd=folder)
        assert result.stdout.strip().isdigit()
        assert_script_is_named(folder / "p")


def test_it_is_recognised_under_any_name(tmp_path):
    node = Path(shutil.which("node")).resolve()
    run("cp", "--reflink=auto", node, tmp_path / "service")
    app = shutil.copy(PROGRAMS / "busy.js", tmp_path)
    assert_script_is_named(record(tmp_path, tmp_path / "service", app))
    (tmp_path / "service").unlink()


def test_it_gets_no_option_and_makes_no_file(tmp_path):
    script = "[process.pid, process.execArgv.length, process.env.NODE_OPTIONS].join()"
    result = jitlens("record", "--", "node", "-p", script, cwd=tmp_path,
                     env={"PATH": os.environ["PATH"]})
    pid, *rest = result.stdout.strip().split(",")
    assert rest == ["2", ""]
    assert os.listdir(tmp_path) == ["profile.jitlens"]
    assert not Path(f"/tmp/perf-{pid}.map").exists()


def test_its_own_switches_change_nothing_and_their_files_stay(tmp_path):
    app = shutil.copy(PROGRAMS / "busy.js", tmp_path)
    result = jitlens("record", "--", "node", "--perf-prof", "--perf-basic-prof",
                     "--interpreted-frames-native-stack", app, "kill", cwd=tmp_path, status=137)
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    assert (tmp_path / f"jit-{int(result.stdout)}.dump").exists()
    assert_script_is_named(tmp_path / "profile.jitlens")


def test_workers_whose_scripts_differ_only_far_in_keep_their_own_names(tmp_path):
    script = """const {Worker} = require('worker_threads');
const text = (line) => `/*${'x'.repeat(200)}*/` + '\\n'.repeat(line - 1) +
  `function at${line}() { let s = 0; for (let i = 0; i < 1e5; i++) s += i % 7; return s; }` +
  '\\n'.repeat(30 - line) + `const used = process.cpuUsage();
  while (process.cpuUsage(used).user < 3e5) at${line}();`;
new Worker(text(11), {eval: true}).on('exit', () => new Worker(text(21), {eval: true}));"""
    rows = query(record(tmp_path, "node", "-e", script),
                 "SELECT function, line FROM named_samples WHERE function GLOB 'at[0-9]*' "
                 "GROUP BY function, line HAVING sum(count) > 50")
    assert sorted(rows) == [("at11", 11), ("at21", 21)]
