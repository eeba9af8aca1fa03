"""Lines and inlined calls that a runtime gives for a nearby instruction are marked everywhere."""

import gzip
import json
import re
import sqlite3
from contextlib import closing

import pytest

from harness import firefox, jitlens, report
from harness.exports import READERS, svg_frames
from harness.profiles import approximate_profile


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return approximate_profile().save(tmp_path_factory.mktemp("approximate") / "p.jitlens")


def test_the_report(path):
    found = report(path)
    assert found["approximate"] == 80
    assert {row["name"]: (row["self_approximate"], row["total_approximate"])
            for row in found["events"][0]["functions"]} == {
        "guess": (50, 50), "loop": (30, 0), "known": (0, 0), "callee": (0, 0), "main": (0, 0)}
    text = jitlens("report", path).stdout
    for row in (r"~50\.0% +~50\.0% +50  guess", r"~30\.0% +100\.0% +30  loop",
                r" 20\.0% +20\.0% +20  callee", r"100\.0% +~30\.0%  loop", r" 20\.0% +- known",
                r"80\.0% approximate \(80\).*\n.*DebugNonSafepoints"):
        assert re.search(row, text), row
    assert re.search(r"~50\.0% +- guess\n +50\.0% +loop",
                     jitlens("report", path, "--inverted").stdout)


def test_annotate_marks_lines_but_not_instructions(path):
    text = jitlens("annotate", path, "--function", "loop").stdout
    assert re.findall(r"(~?)[\d.]+% .* (1\d)  $", text, re.M) == [
        ("~", "11"), ("~", "12"), ("", "13")]
    assert re.search(r" 50\.0% +50 +50 +1  nop +; ~App.java:21 in guess", text)
    assert "; App.java:31 in known" in text and "~ marks what is approximate" in text


def test_diff(path):
    [event] = json.loads(jitlens("diff", path, path, "--json").stdout)["events"]
    assert {row["name"] for row in event["functions"] if row["self"]["approximate"]} == {
        "loop", "guess"}
    assert re.search(r"~\+0\.0% noise +~\+0\.0% noise +guess", jitlens("diff", path, path).stdout)


@pytest.mark.parametrize("format", ["folded", "pprof", "speedscope"])
def test_formats_with_only_names_mark_the_guessed_calls(path, tmp_path, format):
    jitlens("export", path, "-f", format, "-o", tmp_path / "out")
    data = (tmp_path / "out").read_bytes()
    assert {";".join(stack.frames): stack.count for stack in READERS[format](data)} == {
        "main;loop": 30, "main;loop;guess [approximate]": 50, "main;loop;known;callee": 20}
    assert format != "pprof" or b"lines and inlined calls are approx" in gzip.decompress(data)


def test_flame_graphs(path):
    for words in ["export", path], ["diff", path, path]:
        tooltips = [tooltip for tooltip, _ in svg_frames(jitlens(*words, "-f", "svg").stdout)]
        assert {text.split()[0] for text in tooltips if "approximate" in text} == {"loop", "guess"}


def test_firefox_has_a_subcategory(path):
    document = json.loads(jitlens("export", path, "-f", "firefox").stdout)
    firefox.check(document)
    frames, categories = document["shared"]["frameTable"], document["meta"]["categories"]
    assert [line for line, category, subcategory
            in zip(frames["line"], frames["category"], frames["subcategory"])
            if "Approximate" in categories[category]["subcategories"][subcategory]] == [11, 12, 21]


def test_sql(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT function, sum(count) FROM named_samples WHERE"
                                " is_approximate GROUP BY 1").fetchall() == [
            ("guess", 50), ("loop", 30)]
        assert database.execute("SELECT line FROM calls WHERE is_approximate"
                                " ORDER BY 1").fetchall() == [(11,), (12,), (21,)]
