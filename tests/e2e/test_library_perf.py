"""Stock perf reads what libjitlens writes."""

import re

import pytest
from harness import jitlens
from harness.library import CLIENT, DEMO, TOY, Perf, demo_line, needs_x86

RUN_DEMO = (TOY, "-s", "0.4", DEMO)
DWARF = ("-k1", "--call-graph", "dwarf,8192")


def assert_demo_is_named(leaves):
    assert min(leaves["stir [baseline]"], leaves["step [optimised]"]) >= 30, leaves
    assert leaves["[unknown]"] <= leaves.total() * 0.02, leaves


def test_names_from_the_map(tmp_path):
    with Perf(tmp_path, "perfmap", *RUN_DEMO) as perf:
        assert_demo_is_named(perf.leaves())
        (pid,) = perf.pids
        assert "0 errors, 0 warnings" in jitlens("check", f"/tmp/perf-{pid}.map").stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return Perf(tmp_path_factory.mktemp("demo"), "jitdump", *RUN_DEMO, options=DWARF)


def test_names_from_the_dump(demo):
    assert_demo_is_named(demo.leaves())
    assert demo.warnings == ""
    assert "0 errors, 0 warnings" in jitlens("check", *demo.folder.glob("*.dump")).stdout


def test_source_lines(demo):
    text = demo.script("-G", "-F", "ip,sym,srcline", "-S", "stir [baseline],step [optimised]")
    lines = [int(line) for line in re.findall(r"demo\.toy:(\d+)", text)]
    loop = range(demo_line("multiply 31"), demo_line("add 7") + 2)
    assert len(lines) >= 60 and sum(line in loop for line in lines) >= 0.95 * len(lines)


def test_dwarf_stacks_reach_main_through_frames_with_no_frame_pointer(demo):
    stacks = [stack for stack in demo.stacks()
              if stack and (stack[0] == "host_scramble" or stack[0].endswith(("ine]", "sed]")))]
    assert len(stacks) >= 150
    assert all("main" in stack for stack in stacks)
    assert ["stir [baseline]", "step [baseline]", "run [baseline]"] in [s[:3] for s in stacks]
    assert ["host_scramble", "step [optimised]", "run [optimised]"] in [s[:3] for s in stacks]


@needs_x86
def test_unwind_data_does_not_misname_a_packed_neighbour(tmp_path):
    perf = Perf(tmp_path, "jitdump", CLIENT, "packed", options=DWARF)
    stacks = [stack for stack in perf.stacks() if stack[:1] == ["upper"]]
    assert len(stacks) >= 50 and not perf.leaves()["lower"]
    assert all(stack[1] == "spin_in" and "main" in stack for stack in stacks)


@needs_x86
@pytest.mark.parametrize("scenario, names", [("moved", ["mover", "successor"]),
                                             ("forked", ["inherited", "fresh"])])
def test_moved_and_inherited_code_is_named_and_unwound(tmp_path, scenario, names):
    stacks = Perf(tmp_path, "jitdump", CLIENT, scenario, options=DWARF).stacks()
    for name in names:
        named = [stack for stack in stacks if stack[:1] == [name]]
        assert len(named) >= 50 and all("main" in stack for stack in named)
