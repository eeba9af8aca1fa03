"""Real runtimes, recorded with no switch of their own."""

import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, assert_share, folded, jitlens, record, report, tool, total, workload


@pytest.mark.parametrize("name, sampler", [("node-js", "auto"), ("node-js", "perf"),
                                           ("node-wasm", "auto"), ("node-wasm", "perf"),
                                           ("python", "auto")])
def test_script_and_native_frames_stand_in_one_whole_stack(tmp_path, name, sampler):
    command = workload(name, tmp_path)
    before = set(tmp_path.iterdir())
    profile = record(tmp_path, *command, options=["--sampler", sampler])
    assert_share(folded(profile),
                 lambda s: s.is_whole and s.holds("_start", "outer", "middle", "leaf"),
                 0.99, lambda s: s.holds("leaf"), fewest=300)
    assert set(tmp_path.iterdir()) == before | {profile}
    [pid] = {thread["pid"] for thread in report(profile)["events"][0]["threads"]}
    assert not Path(f"/tmp/perf-{pid}.map").exists()


@pytest.mark.parametrize("name", ["dotnet", "php"])
def test_code_in_a_memfd_or_in_dev_zero_is_named(tmp_path, name):
    stacks = folded(record(tmp_path, *workload(name, tmp_path)))
    assert total(stacks, lambda s: s.holds("leaf")) > 0.7 * total(stacks)
    assert total(stacks, lambda s: s.frames[-1].startswith("[jit")) < 0.01 * total(stacks)


def test_a_node_that_is_too_old_to_read_is_left_alone_and_its_switch_is_named(tmp_path):
    app = shutil.copy(PROGRAMS / "busy.js", tmp_path)
    result = jitlens("record", tool("node10") / "bin" / "node", app, cwd=tmp_path)
    assert result.stdout.strip().isdigit()
    assert "V8 6.8 is too old to be read; for names, start it with --perf-basic" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["busy.js", "profile.jitlens"]


@pytest.mark.parametrize("version, switch", [("default", "--perf-basic-prof"),
                                             ("default", "--perf-basic-prof-only-functions"),
                                             ("node10", "--perf-basic-prof")])
def test_a_plain_perf_map_names_v8s_interpreted_frames(tmp_path, version, switch):
    node = ["node", "--no-sparkplug"] if version == "default" else [tool(version) / "bin/node"]
    profile = record(tmp_path, *node, "--no-opt", switch, PROGRAMS / "service.js", 300,
                     options=["--no-runtime-setup"])
    [pid] = {thread["pid"] for thread in report(profile)["events"][0]["threads"]}
    Path(f"/tmp/perf-{pid}.map").unlink()
    stacks = folded(profile, "--split-tiers")
    path = ";".join(f"{name} [interpreted]" for name in ("outer", "middle", "leaf"))
    assert_share(stacks, lambda s: s.is_whole and path in ";".join(s.frames), 0.98,
                 among=lambda s: s.holds("leaf"), fewest=200)
