"""jitlens view opens both of the built-in profiler's formats."""

import pytest

from harness import report, run
from harness.browser import Browser
from harness.library import DEMO, TOY, environment
from harness.serving import serving


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.mark.parametrize("name", ["profile.json", "profile.folded"])
def test_the_viewer_agrees_with_the_report(browser, tmp_path, name):
    path = tmp_path / name
    run(TOY, "-s", "0.3", DEMO, env=environment(tmp_path, "", JITLENS_PROFILE=str(path)))
    found = report(path)
    stir = next(row for row in found["events"][0]["functions"] if row["name"] == "stir")
    with serving(path, "--source-dir", DEMO.parent) as server:
        viewer = browser.view(server.url, "inSamples=1")
        assert viewer.counted == found["samples"]
        assert tuple(viewer.functions()["stir"]) == (stir["self"], stir["total"])
        if name.endswith(".json"):
            viewer.select("step").press("c")
            assert "call stir" in viewer.text("#source")
