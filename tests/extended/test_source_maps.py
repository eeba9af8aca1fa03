"""TypeScript, run in each of the usual ways, shows the places that its author wrote."""

import os
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import PROGRAMS, jitlens, record, run, tool
from harness.live import needs_root

SOURCES = PROGRAMS / "typescript"


def line_of(name, text):
    lines = (SOURCES / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def npm_tool(name):
    return tool("npm") / "node_modules" / ".bin" / name


@pytest.fixture
def app(tmp_path):
    return Path(shutil.copytree(SOURCES, tmp_path / "my app"))


def bundle(app, *flags):
    run(npm_tool("esbuild"), "app.ts", "--bundle", "--platform=node", "--outfile=out/app.js",
        *flags, cwd=app)
    return app / "out" / "app.js"


def hottest_place(profile, function):
    with sqlite3.connect(profile) as database:
        return database.execute("""
            SELECT home.path, f.line, c.file, c.line, made.path, g.line, g.column_number
            FROM samples JOIN stack_frames USING (stack_id) JOIN calls c USING (location_id)
            JOIN functions f ON f.id = function_id JOIN files home ON home.id = f.file_id
            LEFT JOIN generated_positions g USING (location_id, level)
            LEFT JOIN files made ON made.id = g.file_id
            WHERE function = ? GROUP BY location_id, level ORDER BY sum(count) DESC""",
                                [function]).fetchone()


def assert_original_places(profile, app):
    for function, name, mark in [("runJob", "app.ts", "the call"),
                                 ("mixBits", "mix.ts", "the loop")]:
        path = str(app / name)
        assert hottest_place(profile, function)[:4] == (
            path, line_of(name, f"function {function}"), path, line_of(name, mark))


@pytest.mark.parametrize("kind", ["commonjs", "module"])
def test_tsx(app, kind):
    (app / "package.json").write_text(f'{{"type": "{kind}"}}')
    assert_original_places(record(app, tool("node24") / "bin/node", npm_tool("tsx"), "app.ts"), app)


def test_deno_whose_maps_are_in_its_cache(app, tmp_path):
    """Without the flag, V8 has lines only for functions that have been in a stack trace."""
    profile = record(app, tool("deno") / "bin/deno", "run", "--sloppy-imports",
                     "--v8-flags=--no-enable-lazy-source-positions", "app.ts",
                     env={**os.environ, "DENO_DIR": str(tmp_path / "cache"),
                          "DENO_NO_UPDATE_CHECK": "1"})
    assert_original_places(profile, app)


@pytest.mark.parametrize("flag", ["--sourceMap", "--inlineSourceMap"])
def test_tsc(app, flag):
    run(npm_tool("tsc"), "app.ts", flag, "--outDir", "out", "--noCheck", cwd=app)
    assert_original_places(record(app, "node", "out/app.js"), app)


def test_a_minified_bundle_gets_its_names_back_and_keeps_its_generated_positions(app):
    script = bundle(app, "--sourcemap", "--minify")
    assert "mixBits" not in script.read_text()
    profile = record(app, tool("node26") / "bin/node", script)
    assert_original_places(profile, app)
    path, line, column = hottest_place(profile, "runJob")[4:]
    assert path == str(script)
    assert re.match(r"\w+\(\w+,1e5\)", script.read_text().splitlines()[line - 1][column - 1:])


@needs_root
def test_a_map_is_opened_in_the_targets_own_root(app, tmp_path):
    bundle(app, "--sourcemap")
    inside = tmp_path / "inside"
    inside.mkdir()
    profile = record(tmp_path, "unshare", "--mount", "sh", "-c",
                     'mount --bind "$0" inside && exec node inside/out/app.js', app)
    assert_original_places(profile, inside)


def test_a_map_that_was_rebuilt_for_other_text_is_not_used(app):
    script = bundle(app, "--sourcemap")
    load = ("const filename = process.argv[1], text = fs.readFileSync(filename, 'utf8');"
            "fs.appendFileSync(filename, ';'); vm.runInThisContext(text, { filename });")
    result = jitlens("record", "--", "node", "-e", load, script, cwd=app)
    assert f"the source map of {script} is not used" in result.stderr
    place = hottest_place(app / "profile.jitlens", "runJob")
    assert place[2] == str(script) and "mixBits(" in script.read_text().splitlines()[place[3] - 1]


def test_a_source_that_was_edited_after_the_build_is_not_shown(app):
    def listing():
        return jitlens("annotate", record(app, "node", script), "--function", "mix").stdout

    script = bundle(app, "--sourcemap")
    assert "Math.imul" in listing()
    (app / "mix.ts").write_text("// a new line\n" + (app / "mix.ts").read_text())
    os.utime(script, (script.stat().st_mtime - 1,) * 2)
    assert "written after the code that ran" in listing()
