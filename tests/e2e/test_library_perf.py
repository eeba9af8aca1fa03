"""Stock perf reads what libjitlens writes."""

import re
from signal import SIGUSR2

import pytest
from harness import jitlens, run
from harness.library import CLIENT, DEMO, TOY, Perf, demo_in_two_files, demo_line, needs_x86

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
    folder = tmp_path_factory.mktemp("demo")
    return Perf(folder, "jitdump", *RUN_DEMO[:-1], *demo_in_two_files(folder), options=DWARF)


def test_names_from_the_dump(demo):
    assert_demo_is_named(demo.leaves())
    assert demo.warnings == ""
    assert "0 errors, 0 warnings" in jitlens("check", *demo.folder.glob("*.dump")).stdout


def test_source_lines(demo):
    text = demo.script("-G", "-F", "ip,sym,srcline", "-S", "stir [baseline],step [optimised]")
    places = re.findall(r"\w+\.toy:\d+", text)
    loop = [f"stir.toy:{line}" for line in range(demo_line("multiply 31"), demo_line("add 7") + 2)]
    assert len(places) >= 60 and sum(place in loop for place in places) >= 0.95 * len(places)


def test_dwarf_stacks_reach_main_through_frames_with_no_frame_pointer(demo):
    stacks = [stack for stack in demo.stacks()
              if stack and (stack[0] == "host_scramble" or stack[0].endswith(("ine]", "sed]")))]
    assert len(stacks) >= 150
    assert all("main" in stack for stack in stacks)
    assert ["stir [baseline]", "step [baseline]", "run [baseline]"] in [s[:3] for s in stacks]
    assert ["host_scramble", "step [optimised]", "run [optimised]"] in [s[:3] for s in stacks]


def test_the_marker_signal_is_an_event_in_the_recording(tmp_path):
    if run("perf", "stat", "-e", "signal:signal_deliver", "true", status=None).returncode:
        pytest.skip("perf cannot use tracepoints here")
    # The dump appears after the handler, and the JIT then waits for its source.
    script = f"""mkfifo source; "{TOY}" -s 0 source &
        until [ -e jit-$!.dump ]; do kill -0 $!; sleep 0.01; done
        kill -USR2 $!; cat "{DEMO}" >source; wait $!"""
    perf = Perf(tmp_path, "jitdump", "sh", "-ec", script, JITLENS_SIGNAL="USR2",
                options=("-k1", "-e", "signal:signal_deliver"))
    events = perf.script()
    assert len(re.findall(rf"toy .* signal:signal_deliver.* sig={SIGUSR2:d} ", events)) == 1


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
