"""report, and the filters that all reading commands share."""

import random
import re
from dataclasses import replace

import pytest

from harness import folded, jitlens, report, total
from harness.profiles import MILLISECOND, Code, Frame, Profile, interpreter_profile

SLOW = Code("work", "interpreted", "app.js", 3)
FAST = replace(SLOW, tier="optimised", address=0x2000)
SYSCALL = Code("sys_read", "kernel")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    profile = Profile(command="node app.js", lost=5)
    helper = profile.thread("helper", 201, "child", 200)
    profile.add(["main", SLOW, Code("Builtin:Add", "stub")], 20)
    profile.add(["main", SLOW, Frame(FAST, inlined=(("square", "app.js", 9),))], 50)
    profile.add(["main", FAST], 10)
    profile.add(["deep"], 4, ending="stack copy ran out")
    profile.add(["main", Code("[jit 0x1000]", "generated", is_unnamed=True), "memcpy"], 3)
    profile.add(["main", Code("[libz.so 0x10]", module="/lib/libz.so", is_unnamed=True),
                 SYSCALL], 2)
    profile.add([Code("[app 0x20]", is_unnamed=True), "domain"], 11, thread=helper,
                is_doubtful=True)
    profile.add(["main", "sleep"], 100, event="waiting")
    profile.note("The dump of process 200 was cut.")
    return profile.save(tmp_path_factory.mktemp("report") / "p.jitlens")


def functions(event):
    return {function["name"]: function for function in event["functions"]}


def test_the_counts(path):
    counts = report(path)
    expected = {"samples": 200, "lost": 5, "complete": 196, "incomplete": 4, "gap": 0,
                "unnamed": 5, "doubtful": 11, "waiting": 100}
    assert {name: counts[name] for name in expected} == expected
    assert counts["notes"] == ["The dump of process 200 was cut."]


def test_waiting_has_tables_of_its_own(path):
    cpu, waiting = report(path)["events"]
    assert (cpu["name"], cpu["samples"], waiting["name"], waiting["samples"]) == (
        "cpu-clock", 100, "waiting", 100)
    assert "sleep" not in functions(cpu) and functions(waiting)["main"]["total"] == 100
    assert total(folded(path), lambda stack: stack.thread == "main [waiting]") == 100


def test_a_recursive_function_counts_once_in_the_tier_of_its_innermost_frame(path):
    cpu = report(path)["events"][0]
    work = functions(cpu)["work"]
    assert (work["self"], work["total"]) == (10, 80)
    assert work["total_by_tier"] == {"interpreted": 20, "optimised": 60}
    assert functions(cpu)["square"]["self"] == 50
    assert cpu["tiers"] == {"native": 18, "kernel": 2, "optimised": 60, "stub": 20}


def test_the_text_names_each_problem_with_its_remedy(path):
    text = jitlens("report", path).stdout
    assert re.search(r"10\.0% +80\.0% +10  work  \(optimised 75\.0%, interpreted 25\.0%\)", text)
    assert re.search(r"Hot but interpreted.*\n.*\n +20\.0% +20  work", text)
    assert re.search(r"2\.0% incomplete \(4\): stack copy ran out\n.*--sampler bpf", text)
    assert re.search(r"unnamed \(2\): no symbol, in libz.so\n.*debug symbols", text)
    assert re.search(r"2\.4% lost \(5\)", text) and "unwind tables of binaries" in text
    assert "The dump of process 200 was cut." in text


def test_guest_functions_get_the_time_of_their_interpreter(tmp_path):
    path = interpreter_profile().save(tmp_path / "p.jitlens")
    text = jitlens("report", path).stdout
    rows = text.split("Hottest guest functions")[1].split("\n\n")[0].splitlines()[2:]
    assert [row.split()[1:3] for row in rows] == [["96", "Shape.inner"], ["4", "outer"]]
    assert "Hot but interpreted" not in text
    assert "into the interpreter" in jitlens("annotate", path, "--function", "outer").stdout


def test_the_call_tree_and_its_inverse(path):
    def tree(*options):
        text = jitlens("report", path, "--event", "cpu-clock", "--min-percent", 20, *options).stdout
        return [line.split() for line in text.split(" tree, ")[1].split("\n\n")[0].splitlines()[2:]]

    assert tree() == [["85.0%", "main"], ["80.0%", "10.0%", "work"], ["50.0%", "-", "work"],
                      ["50.0%", "50.0%", "square"], ["20.0%", "20.0%", "-", "Builtin:Add"]]
    assert [row[-1] for row in tree("--inverted")][:4] == ["square", "work", "work", "main"]
    assert ["70.0%", "work", "(interpreted)"] in tree("--split-tiers")


@pytest.mark.parametrize("options", [[], ["--inverted"], ["--min-percent", 1]])
@pytest.mark.parametrize("names", ["a", "ab", "abcde"])
def test_deep_recursion_is_one_line_of_the_tree(tmp_path, names, options):
    calls = [*names, *random.Random(1).choices(names, k=10_000 - len(names))]
    made = Profile().add(["main", *calls, "leaf"], 9).add(["main", *calls[:5000]])
    text = jitlens("report", made.save(tmp_path / "p"), *options).stdout
    assert len(text.splitlines()) < 100
    if "--inverted" not in options:
        assert re.search(rf"100\.0% +10\.0%  \[{10_000 - len(names):,} more frames of \w.*]\n"
                         r" +90\.0% +90\.0%  leaf", text)


def test_folded_frames(path):
    lines = jitlens("export", path, "--format", "folded").stdout.splitlines()
    assert "main;main;work;work;square 50" in lines
    assert "main;[incomplete: stack copy ran out];deep 4" in lines
    assert "main;main;[libz.so 0x10];sys_read_[k] 2" in lines
    lines = jitlens("export", path, "--format", "folded", "--split-tiers", "--thread-ids",
                    "--weights").stdout.splitlines()
    assert f"main 100;main;work [optimised] {10 * MILLISECOND}" in lines


@pytest.mark.parametrize("options, samples", [
    ("--process 200", 11), ("--process app", 189), ("--thread helper --thread 100", 200),
    ("--event waiting", 100), ("--function square", 50), ("--function main", 185),
    ("--function mai", 196), ("--to 0.020", 20), ("--from 0.095 --to 0.130", 35),
    ("--from 0.1205", 79), ("--function work --from 0.07", 10),
])
def test_filters(path, options, samples):
    assert report(path, *options.split())["samples"] == samples
    assert total(folded(path, *options.split())) == samples


def test_a_filter_that_nothing_passes_is_pointed_out(path):
    assert "no sample" in jitlens("report", path, "--thread", "nobody").stderr


@pytest.mark.parametrize("words", [
    "report --from 2 --to 1", "report --from soon", "report --limit -1", "export",
    "export --format gif", "annotate", "diff", "report a b",
])
def test_bad_usage(path, words):
    command, *options = words.split()
    assert len(jitlens(command, path, *options, status=2).stderr.splitlines()) == 1
