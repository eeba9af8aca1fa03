"""Go changes stacks in ways that its tables do not describe."""

import os
import shutil

import pytest

from harness import PROGRAMS, assert_share, folded, record, run
from harness.live import SAMPLERS


@pytest.fixture(scope="module", params=["", "-w"], ids=["tables", "no tables"])
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    shutil.copy(PROGRAMS / "go_switches.go", folder)
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/lib/go-1.19/bin",
                   "GOCACHE": str(tmp_path_factory.getbasetemp() / "go-cache"),
                   "GO111MODULE": "off"}
    run("go", "build", f"-ldflags={request.param}", "-o", "app", "go_switches.go", cwd=folder,
        env=environment)
    return folder / "app"


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_whole_stack_holds_its_go_callers(program, sampler):
    stacks = folded(record(program.parent, program, options=["--sampler", sampler]))

    def has_callers(stack):
        return stack.is_whole and stack.holds("runtime.goexit", "main.main", "main.middle")

    assert_share(stacks, has_callers, 0.98, lambda s: s.holds("main.goLeaf"), fewest=30)
    for switch in ("c_leaf", "runtime.mcall"):
        assert_share(stacks, lambda s: has_callers(s) or not s.is_whole, 1,
                     lambda s: s.holds(switch), fewest=30)
