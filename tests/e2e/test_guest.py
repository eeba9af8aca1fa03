"""--guest, and the report's lead: the script's own functions and lines."""

import re

import pytest

from harness import folded, jitlens, report
from harness.profiles import Code, Frame, Profile

LOOP = Code("_PyEval_EvalFrameDefault", "interpreted", module="/usr/bin/python3", is_in_binary=True)
OUTER, INNER = Code("outer", "interpreted", "/srv/app.py", 1), Code("inner", "optimised", "b.py", 9)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    outer = ["main", Frame(OUTER, 0, 2), LOOP]
    made = Profile().add([*outer, "glue", Frame(INNER, 0, 11), "secret_native"], 40)
    made.add([*outer, Frame(INNER, 4, 12, (("leaf", "b.py", 21),)), Code("Add", "stub")], 20)
    made.add([*outer, "free", Code("syscall", "kernel")], 10)
    made.add([Frame(INNER, 0, 11), "secret_native"], 5, ending="no unwind rule")
    made.add(["main", "collect"], 12).add(["main", LOOP], 8).not_sampled("in the kernel", 5)
    return made.save(tmp_path_factory.mktemp("guest") / "p.jitlens")


def test_guest_frames_have_the_time_of_what_they_call_and_none_is_lost(path):
    assert {";".join(stack.frames): stack.count for stack in folded(path, "--guest")} == {
        "outer;inner": 40, "outer;inner;leaf": 20, "outer": 10,
        "[incomplete: no unwind rule];inner": 5, "[no guest: host code]": 12,
        "[no guest: frames not read]": 8, "[not sampled: in the kernel]": 5}


def test_filters_still_see_native_frames(path):
    stacks = folded(path, "--guest", "--function", "free")
    assert [(stack.frames, stack.count) for stack in stacks] == [(["outer"], 10)]


@pytest.mark.parametrize("name", ["firefox", "speedscope", "svg"])
def test_an_export_holds_nothing_of_the_host(path, name):
    text = jitlens("export", path, "--guest", "--format", name).stdout
    assert "inner" in text and "secret_native" not in text and "python3" not in text


def test_the_report_keeps_the_quality_of_the_whole_stacks(path):
    whole, guest = report(path), report(path, "--guest")
    assert guest["problems"] == whole["problems"] and guest["unnamed"] == 8
    rows = {row["name"]: (row["self"], row["total"]) for row in guest["events"][0]["functions"]}
    assert (rows["outer"], rows["inner"]) == ((10, 70), (45, 65)) and "main" not in rows


def test_the_report_leads_with_guest_functions_and_lines(path):
    _, _, functions, lines, *_ = ["", *jitlens("report", path).stdout.split("\n\n")[1:]]
    assert re.findall(r"(\d+\.\d)% +\d+  (\w+)", functions) == [
        ("45.0", "inner"), ("20.0", "leaf"), ("10.0", "outer")]
    assert [line.split() for line in lines.splitlines()[2:]] == [
        ["45.0%", "45", "b.py:11", "in", "inner"], ["20.0%", "20", "b.py:21", "in", "leaf"],
        ["10.0%", "10", "app.py:2", "in", "outer"]]
    assert report(path)["events"][0]["lines"][2] == {
        "function": "outer", "file": "/srv/app.py", "line": 2, "samples": 10, "weight": 10**7,
        "approximate": 0}


def test_a_native_program_has_lines_and_no_guest(tmp_path):
    work = Frame(Code("work", file="app.c"), 0, 4)
    made = Profile().add(["main", work], 6).add(["main", work, Code("fault", "kernel")], 4)
    path = made.save(tmp_path / "p")
    assert re.search(r"Hottest lines\n.*\n +100\.0% +10  app.c:4  in work",
                     jitlens("report", path).stdout)
    assert "so --guest shows none" in jitlens("report", path, "--guest").stderr
