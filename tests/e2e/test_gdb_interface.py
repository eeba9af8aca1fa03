"""Names, lines and inlined calls from the objects that a JIT lists for GDB."""

import pytest
from harness import assert_share, folded
from harness.known_calls import assert_right, record_known
from harness.known_compiled import known_under_lli
from harness.library import DEMO, TOY, environment, needs_x86
from harness.live import let_run, ordinary_user, recording, started

pytestmark = needs_x86


@pytest.mark.parametrize("has_lines,is_attached,is_root", [(True, False, True),
                                                           (False, True, False)])
def test_lli_with_no_perf_listener(has_lines, is_attached, is_root):
    with ordinary_user() as (folder, _):
        program, command = known_under_lli(folder, has_lines)
        assert_right(record_known(program, [*command, 1.5 if is_attached else 0.8], is_attached,
                                  is_root))


def test_a_jit_that_writes_no_file_is_named_on_attaching(tmp_path):
    profile = tmp_path / "profile.jitlens"
    with started(TOY, "-s", 600, DEMO, env=environment(tmp_path, "gdb")) as toy:
        let_run(toy.pid, 100)
        with recording(profile, "-p", toy.pid):
            let_run(toy.pid, 500)
    assert_share(folded(profile), lambda stack: stack.is_whole and stack.holds("main", "step"),
                 0.98, among=lambda stack: stack.holds("step") or stack.holds("[jit"))
    assert list(tmp_path.iterdir()) == [profile]
