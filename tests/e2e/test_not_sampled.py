"""CPU time that no sample covers counts in every share, and is no stack."""

import json
import re

import pytest

from harness import jitlens, report, total
from harness.exports import READERS
from harness.profiles import unsampled_profile


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return unsampled_profile().save(tmp_path_factory.mktemp("unsampled") / "p.jitlens")


def test_it_has_its_own_count(path):
    found = report(path)
    expected = {"samples": 200, "complete": 90, "gap": 0, "incomplete": 10, "not_sampled": 100,
                "lost": 8, "unnamed": 0, "lacks_kernel": True}
    assert {name: found[name] for name in expected} == expected
    assert [(row["kind"], row["cause"], row["samples"]) for row in found["problems"]] == [
        ("not sampled", "in the kernel", 60), ("not sampled", "ended threads", 28),
        ("not sampled", "lost or held back", 12), ("incomplete", "no unwind rule", 10)]


def test_the_report_gives_it_rows_a_figure_and_advice(path):
    text = jitlens("report", path).stdout
    assert "90.0% complete, 0.0% unnamed, 50.0% not sampled (including 4.0% lost)" in text
    assert re.search(r"45\.0% +45\.0% +90  work", text)
    assert re.search(r"30\.0% +30\.0% +60  \[not sampled: in the kernel]", text)
    assert re.search(r"30\.0% not sampled \(60\): in the kernel\n.*bpf sampler, as root", text)


@pytest.mark.parametrize("format", READERS)
def test_it_is_a_row_of_every_export(path, tmp_path, format):
    jitlens("export", path, "-f", format, "-o", tmp_path / "out")
    stacks = READERS[format]((tmp_path / "out").read_bytes())
    assert total(stacks) == 200
    assert total(stacks, lambda stack: stack.frames == ["[not sampled: ended threads]"]) == 28


def test_the_firefox_export_does_not_call_it_incomplete(path):
    [quality] = json.loads(jitlens("export", path, "-f", "firefox").stdout)["meta"]["extra"]
    assert [entry["value"] for entry in quality["entries"]] == [8, 10, 100]
