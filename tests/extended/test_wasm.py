"""WebAssembly in each V8, against stacks that are known and against V8's own map."""

import os
import re
import sqlite3
from pathlib import Path

import pytest

from harness import assert_share, folded, record, tool
from harness.wasm import ONLY_LIFTOFF, assert_right_stacks, build_module, copy_driver

NODES = ["node18", "node20", "node22", "node24", "node26"]


def query(profile, sql):
    with sqlite3.connect(profile) as database:
        return database.execute(sql).fetchall()


@pytest.mark.parametrize("node", NODES)
def test_code_has_the_bounds_names_and_tiers_of_the_perf_map(tmp_path, node):
    profile = record(tmp_path, tool(node) / "bin/node", "--perf-basic-prof", copy_driver(tmp_path),
                     700, 20000, build_module(tmp_path))
    [(pid,)] = query(profile, "SELECT DISTINCT pid FROM processes")
    path = Path(f"/tmp/perf-{pid}.map")
    listed = {(int(start, 16), int(size, 16), name) for start, size, name in
              re.findall(r"^(\w+) (\w+) \w+:(.*-(?:liftoff|turbofan))$", path.read_text(), re.M)}
    path.unlink()
    # A name that came from the map would keep its prefix.
    read = query(profile, "SELECT address, size, spelling, tiers.name FROM codes JOIN tiers ON"
                          " tiers.id = tier_id WHERE spelling GLOB '*-[0-9]-*' AND bytes NOTNULL")
    assert {row[:3] for row in read} <= listed
    assert {("outer-liftoff", "baseline"), ("leaf-turbofan", "optimised")} <= {
        (re.sub(r"-\d+", "", name), tier) for *_, name, tier in read}
    assert_right_stacks(folded(profile))


@pytest.mark.parametrize("name", ["node24", "node26", "deno"])
def test_samples_in_the_builtin_that_sets_up_a_frame_lose_no_caller(tmp_path, name):
    command = [tool(name) / "bin/node", *ONLY_LIFTOFF] if name != "deno" else [
        tool(name) / "bin/deno", "run", "-A", f"--v8-flags={','.join(ONLY_LIFTOFF)}"]
    stacks = folded(record(tmp_path, *command, copy_driver(tmp_path), 800, 2,
                           build_module(tmp_path), env={**os.environ, "DENO_NO_UPDATE_CHECK": "1"}))
    assert_right_stacks(stacks)
    assert_share(stacks, lambda s: s.holds("leaf", "WasmLiftoffFrameSetup"), 0.02,
                 lambda s: s.holds("middle"))


@pytest.mark.parametrize("node", ["node24", "node26"])
def test_an_inlined_caller_keeps_its_frame(tmp_path, node):
    profile = record(tmp_path, tool(node) / "bin/node", "--no-liftoff",
                     "--wasm-inlining-ignore-call-counts", copy_driver(tmp_path), 500, 20000,
                     build_module(tmp_path))
    assert query(profile, "SELECT DISTINCT level FROM calls WHERE function = 'middle'") == [(1,)]
    assert_right_stacks(folded(profile))


@pytest.mark.parametrize("node", ["node20", "node26"])
def test_a_module_never_gets_the_names_of_one_that_was_freed(tmp_path, node):
    """The two differ in one name alone, so the later may get every address of the earlier."""
    modules = [build_module(tmp_path), build_module(tmp_path, "twig.wasm", "-DLEAF=twig")]
    profile = record(tmp_path, tool(node) / "bin/node", "--expose-gc", "--no-turbo-inlining",
                     copy_driver(tmp_path), 1200, 20000, *modules)
    pairs = query(profile, """
        SELECT caller.function, s.function, sum(count) FROM named_samples s
        JOIN (SELECT id FROM samples WHERE NOT is_doubtful) USING (id)
        JOIN stack_frames f USING (stack_id) JOIN calls caller ON caller.location_id = f.location_id
        WHERE s.function IN ('leaf', 'twig') AND caller.function GLOB '*Turn' GROUP BY 1, 2""")
    assert [pair[:2] for pair in pairs] == [("firstTurn", "leaf"), ("secondTurn", "twig")]
