"""WebAssembly in the distribution's Node, read from memory."""

import re
import sqlite3

from harness import assert_share, folded, jitlens, record
from harness.live import let_run, recording, started
from harness.wasm import ONLY_LIFTOFF, assert_right_stacks, build_module, copy_driver


def test_a_launched_module_has_whole_stacks_tiers_and_instructions(tmp_path):
    profile = record(tmp_path, "node", *ONLY_LIFTOFF, copy_driver(tmp_path), 700, 2,
                     build_module(tmp_path))
    stacks = folded(profile, "--split-tiers")
    assert_right_stacks(stacks)
    assert_share(stacks, lambda s: "middle [baseline]" in s.frames, 1, lambda s: s.holds("middle"))
    assert "imul" in jitlens("annotate", profile, "--function", "leaf").stdout


def test_an_attached_module_with_no_names_is_named_by_index(tmp_path):
    module = build_module(tmp_path, "bare.wasm", "-Wl,--strip-all")
    profile = tmp_path / "profile.jitlens"
    with started("node", "--no-liftoff", copy_driver(tmp_path), 60000, 20000, module) as node:
        node.stdout.readline()
        with recording(profile, "-p", node.pid):
            let_run(node.pid, 400)
    with sqlite3.connect(profile) as database:
        hottest = database.execute("SELECT function, tier, ending FROM named_samples WHERE tier <>"
                                   " 'mark' GROUP BY 1, 2, 3 ORDER BY sum(count) DESC").fetchone()
    assert re.fullmatch(r"wasm-function\[[1-5]\] optimised root", " ".join(hottest))
