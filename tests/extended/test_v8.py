"""Every version of V8 that is read from memory. `make accuracy` has the longer runs."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import PROGRAMS, assert_share, folded, record, tool
from harness.live import let_run, recording, started
from harness.made_js import assert_stacks_are_right, generate, runtime_command

VERSIONS = ["node18", "node22", "node24", "node26", "deno"]  # tests/e2e has the distribution's


def query(profile, text):
    with closing(sqlite3.connect(profile)) as database:
        return database.execute(text).fetchall()


@pytest.mark.parametrize("version", VERSIONS)
def test_attaching_gives_the_known_stacks(tmp_path, version):
    functions = generate(tmp_path, seed=2)
    with started(*runtime_command(version), "main.cjs", 60000, cwd=tmp_path) as target:
        assert target.stdout.readline() == "ready\n"
        with recording(tmp_path / "p", "-p", target.pid):
            let_run(target.pid, 1200)
    assert_stacks_are_right(tmp_path / "p", functions, needs_lines=version != "deno")


@pytest.mark.parametrize("version", ["node18", "node26"])
def test_code_that_is_flushed_and_moved_is_not_misnamed(tmp_path, version):
    """How much is marked depends on how many collections fall between a sample and its reading."""
    functions = generate(tmp_path)
    command = runtime_command(version, "--expose-gc", "--stress-flush-code",
                              "--compact-on-every-full-gc")
    assert_stacks_are_right(record(tmp_path, *command, "main.cjs", 1500), functions, least=0.4)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_kind_of_function_has_its_name_and_line(tmp_path, version):
    # Deno notes lines only when they are asked for.
    flags = ["--no-enable-lazy-source-positions"] * (version == "deno")
    profile = record(tmp_path, *runtime_command(version, *flags), PROGRAMS / "v8_kinds.cjs", 120)
    found = {(name, Path(file or "").name, line) for name, file, line in query(
        profile, "SELECT DISTINCT function, file, line FROM calls")}
    lines = {"Shape": 15, "get area": 18, "größe𝒳": 21, "holder.inferred": 26, "produce": 29,
             "resumed": 33, "matches": 36, "inWorker": 39}
    wanted = {(name, "v8_kinds.cjs", line) for name, line in lines.items()}
    assert wanted | {("crowded", "made.js", 103), ("RegExp:^(a|ab)+c$", "", None)} <= found


@pytest.mark.parametrize("flags, tier, compiler", [
    (["--no-sparkplug", "--no-maglev", "--no-opt"], "interpreted", "Ignition"),
    (["--no-maglev", "--no-opt"], "baseline", "Sparkplug"),
    (["--no-turbofan"], "optimised", "Maglev"),
    (["--no-maglev"], "optimised", "Turbofan")])
def test_each_tier_has_the_line_of_the_loop(tmp_path, flags, tier, compiler):
    profile = record(tmp_path, tool("node26") / "bin/node", *flags, PROGRAMS / "busy.js")
    [(found, line, spelling)] = query(
        profile, "SELECT tier, calls.line, spelling FROM samples JOIN stack_frames USING (stack_id)"
        " JOIN calls USING (location_id) JOIN locations ON locations.id = location_id"
        " JOIN codes ON codes.id = code_id WHERE function = 'leaf'"
        " GROUP BY 1, 2, 3 ORDER BY count(*) DESC LIMIT 1")
    assert (found, line) == (tier, 4) and f"[{compiler}" in spelling
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("_start", "outer", "middle"),
                 0.98, lambda s: s.holds("leaf"), fewest=200)


@pytest.mark.parametrize("version", ["node18", "node26"])
def test_a_function_never_gets_the_name_of_another_in_its_place(tmp_path, version):
    command = runtime_command(version, "--expose-gc", "--no-compilation-cache")
    profile = record(tmp_path, *command, PROGRAMS / "v8_churn.cjs", 1500)
    pairs = query(profile, """
        WITH named AS (SELECT DISTINCT stack_id, function FROM stack_frames JOIN calls
                       USING (location_id) WHERE function GLOB '[vf][ir][ae]*[0-9]')
        SELECT substr(via.function, 4) + 0 = substr(fresh.function, 6) % 7, is_doubtful,
        count FROM samples
        JOIN named via USING (stack_id) JOIN named fresh USING (stack_id)
        WHERE via.function LIKE 'via_' AND fresh.function LIKE 'fresh%'""")
    total = sum(count for _, _, count in pairs)
    wrong = sum(count for fits, is_doubtful, count in pairs if not fits and not is_doubtful)
    assert total >= 100 and wrong <= 1 + total / 100
