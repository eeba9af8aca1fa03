"""Mozilla's own loader reads what the built-in profiler writes."""

import json

from harness import BUILD, firefox, run, total
from harness.library import DEMO, TOY, environment


def test_the_example_jit(tmp_path):
    path = tmp_path / "profile.json"
    run(TOY, "-s", "0.5", DEMO, env=environment(tmp_path, "", JITLENS_PROFILE=str(path)))
    stacks = [stack for stack in firefox.stacks(json.loads(path.read_text()))
              if stack.thread == "toy"]
    with firefox.loaded(path) as ask:
        tree, flat = ask("thread", "samples-top-down"), ask("thread", "samples")
        markers = ask("thread", "markers", "--list", "--search", "step")
    assert tree["regularCallTree"]["totalSamples"] == total(stacks) > 400  # 500 less our threads
    own = {function["name"].removeprefix("toy!"): function["selfSamples"]
           for function in flat["topFunctionsBySelf"]}
    for name in ("stir", "host_scramble"):
        assert own[name] == total(stacks, lambda stack: stack.frames[-1] == name) > 0
    assert "step (optimised)" in json.dumps(markers)


def test_weights_and_markers(tmp_path):
    path = tmp_path / "profile.json"
    run(BUILD / "tests" / "profiled_host", "by-hand", path, env=environment(tmp_path, ""))
    last = len(json.loads(path.read_text())["threads"]) - 1  # the clock's tracks come first
    with firefox.loaded(path) as ask:
        markers = ask("thread", "markers", "--list", "--thread", "t-0")
        fuel = ask("thread", "samples", "--thread", f"t-{last}")["topFunctionsBySelf"][0]
    assert "host call" in json.dumps(markers)
    assert (fuel["name"], fuel["selfSamples"]) == ("<fib>", 3000)
