"""AArch64 with no guest: recordings that were made in one, and code analysis in an emulator."""

import json

import pytest

from harness import BUILD, ROOT, assert_share, folded, jitlens, report, run

REPLAYS = ROOT / "tests" / "replays"


@pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
def test_a_jit_with_signed_returns_and_no_frame_records(tmp_path, sampler):
    profile = tmp_path / "played.jitlens"
    jitlens("import", REPLAYS / f"jit-{sampler}.replay", "--symbol-dir", REPLAYS, "-o", profile)
    for last in (["leaf"], ["twin", "callback"]):
        path = ["_start", "run", "outer", "middle", *last]
        assert_share(folded(profile), lambda stack: stack.frames[:len(path)] == path, 1,
                     lambda stack: stack.holds(last[-1]), fewest=20)
    assert report(profile)["frames_by_method"]["analysis"] > 300
    assert "subs x0, x0, #1" in jitlens("annotate", profile, "--function", "leaf").stdout


def test_every_instruction_of_random_programs():
    for counts in json.loads(run(BUILD / "tests" / "single_step_aarch64", 1, 30).stdout).values():
        assert counts["wrong"] == 0 and counts["right"] > 20000
        assert counts["marked"] < 0.05 * counts["right"]
