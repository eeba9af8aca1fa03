"""diff knows a function again after an edit, and its exit status tells a regression."""

import json
import re

import pytest

from harness import jitlens, record
from harness.profiles import Code, Frame, Profile


def anonymous(line, hot=1, file="app.js"):
    return Frame(Code(f"(anonymous) {file}:{line}", "optimised", file, line), 0, line + hot)


def named(name, line=0, hot=1):
    return Frame(Code(name, "optimised", "app.js", line), 0, line and line + hot)


def saved(folder, before, after):
    """Each side is a list of a count and then frames."""
    paths = []
    for name, stacks in (("before", before), ("after", after)):
        made = Profile()
        for count, *frames in stacks:
            made.add(["main", *frames], count)
        paths.append(made.save(folder / name))
    return paths


def changes(paths, *options):
    event = json.loads(jitlens("diff", *paths, "--json", *options).stdout)["events"][0]
    return {row["name"]: (row["before_name"], row["self"]["before_samples"],
                          row["self"]["after_samples"])
            for row in event["functions"] if row["self"]["before"] + row["self"]["after"]}


def at(line, file="app.js"):
    return f"(anonymous) {file}:{line}"


@pytest.mark.parametrize("before, after, expected", [
    pytest.param([(100, anonymous(1)), (600, anonymous(2))],
                 [(100, anonymous(2)), (600, anonymous(3))],
                 {at(2): (at(1), 100, 100), at(3): (at(2), 600, 600)}, id="onto another's line"),
    pytest.param([(100, anonymous(1)), (600, anonymous(5))],
                 [(600, anonymous(3)), (100, anonymous(7))],
                 {at(3): (at(1), 100, 600), at(7): (at(5), 600, 100)}, id="moved and changed"),
    pytest.param([(100, anonymous(1, hot=1)), (600, anonymous(9, hot=4))],
                 [(600, anonymous(1, hot=4)), (100, anonymous(9, hot=1))],
                 {at(9): (at(1), 100, 100), at(1): (at(9), 600, 600)}, id="swapped"),
    pytest.param([(300, anonymous(1, hot=1))],
                 [(200, anonymous(1, hot=3)), (300, anonymous(6, hot=1))],
                 {at(1): (None, 0, 200), at(6): (at(1), 300, 300)}, id="a new one above"),
    pytest.param([(200, anonymous(1, hot=3)), (300, anonymous(6, hot=1))],
                 [(300, anonymous(1, hot=1))],
                 {f"{at(1)} [before]": (None, 200, 0), at(1): (at(6), 300, 300)}, id="one deleted"),
    pytest.param([(300, anonymous(1, hot=1)), (9, named("last", 20))],
                 [(300, anonymous(8, hot=3)), (9, named("last", 20))],
                 {at(1): (None, 300, 0), at(8): (None, 0, 300), "last": (None, 9, 9)},
                 id="another one in a file that stayed"),
    pytest.param([(300, anonymous(1, file="old.js"))], [(300, anonymous(4, file="new.js"))],
                 {at(4, "new.js"): (at(1, "old.js"), 300, 300)}, id="a renamed file"),
    pytest.param([(2, anonymous(1, file="a.js"))], [(2, anonymous(1, file="b.js"))],
                 {at(1, "a.js"): (None, 2, 0), at(1, "b.js"): (None, 0, 2)}, id="too few samples"),
    pytest.param([(300, named("parse", 3))], [(300, named("read", 3))],
                 {"read": ("parse", 300, 300)}, id="a renamed function"),
    pytest.param([(300, named("parse", 3, hot=1))], [(300, named("read", 3, hot=5))],
                 {"parse": (None, 300, 0), "read": (None, 0, 300)}, id="a replaced function"),
])
def test_edits(tmp_path, before, after, expected):
    assert changes(saved(tmp_path, before, after)) == expected


def run_in(path):
    return Frame(Code("run", "interpreted", path, 3), 0, 4)


@pytest.mark.parametrize("before, after, expected", [
    pytest.param({"/old/a.py": 700, "/old/b.py": 100}, {"/new/a.py": 300, "/new/b.py": 500},
                 {"run": (None, 700, 300), "run [b.py]": (None, 100, 500)}, id="one hides another"),
    pytest.param({"b.py": 300}, {"a.py": 9, "b.py": 300},
                 {"run": (None, 300, 300), "run [a.py]": (None, 0, 9)}, id="one is new"),
    pytest.param({"a.py": 9, "old.py": 300}, {"a.py": 9, "new.py": 300},
                 {"run": (None, 300, 300), "run [a.py]": (None, 9, 9)}, id="one moved"),
    pytest.param({"a.py": 300, "old.py": 9}, {"a.py": 300, "new.py": 9},
                 {"run": (None, 300, 300), "run [other files]": (None, 9, 9)}, id="another moved"),
])
def test_functions_of_one_name_in_different_files(tmp_path, before, after, expected):
    sides = ([(count, run_in(path)) for path, count in side.items()] for side in (before, after))
    assert changes(saved(tmp_path, *sides)) == expected


@pytest.mark.parametrize("pattern", [
    "App.lambda$run${}", "App${}.run", "App$$Lambda${0}/0x00007f{0}a0.run", "main.run.func{}",
    "app:'-run/1-fun-{}-'/1", "#{}", "App+<>c.<Run>b__0_{}", "(anonymous) app.js+{}0",
    "run()::{{lambda(int)#{}}}::operator()", "helper.llvm.{}"])
def test_numbered_names_of_each_language(tmp_path, pattern):
    one, two, three = (named(pattern.format(number)) for number in (1, 2, 3))
    paths = saved(tmp_path, [(100, named("f"), one), (500, named("g"), two)],
                  [(1, named("new"), one), (100, named("f"), two), (500, named("g"), three)])
    assert changes(paths) == {one.code.name: (None, 0, 1), two.code.name: (one.code.name, 100, 100),
                              three.code.name: (two.code.name, 500, 500)}
    jitlens("diff", *paths, "--fail-over", 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_callback_that_shared_the_first_line_with_its_module(tmp_path, order):
    together, apart = ([(500, named("load"), anonymous(1), anonymous(line))] for line in (1, 2))
    jitlens("diff", *saved(tmp_path, together, apart)[::order], "--fail-over", 0)


def test_a_regression_has_a_status_of_its_own(tmp_path):
    paths = saved(tmp_path, [(300, anonymous(1))], [(600, anonymous(2))])
    result = jitlens("diff", *paths, "--fail-over", 20, status=3)
    assert f"{at(2)}  (was {at(1)})" in result.stdout and f"{at(2)} grew by 100.0%" in result.stderr
    jitlens("diff", paths[0], tmp_path / "missing", "--fail-over", 20, status=1)
    jitlens("diff", *paths, "--fail-over", 20, "-o", "/dev/full", status=1)


def recorded_versions(folder, command, file, texts):
    for number, text in enumerate(texts):
        (folder / file).write_text(text)
        yield record(folder, command, file).rename(folder / f"{number}.jitlens")


def test_a_comment_above_an_anonymous_function_in_node_is_no_regression(tmp_path):
    script = """Array(1).fill(0).forEach(() => {
        for (let s = 0; process.cpuUsage().user < 5e5;)
            for (let i = 0; i < 1e6; i++) s = (s + i * i) % 1003;
    });"""
    paths = list(recorded_versions(tmp_path, "node", "app.js", [script, "// a comment\n" + script]))
    assert any(min(before, after) > 100 for name, (_, before, after)
               in changes(paths, "--guest").items() if name in (at(1), at(2)))
    jitlens("diff", *paths, "--normalise", "--fail-over", 40)


def test_the_python_function_that_was_mended_comes_first(tmp_path):
    script = """
def unique(words):
    seen = {}(words)
    return sum(map(seen.__contains__, words))

def spell(count):
    return list(map(str, range(count)))

for _ in range(6):
    spell(100_000)
    unique(spell(3000))
"""
    paths = list(recorded_versions(tmp_path, "/usr/bin/python3", "app.py",
                                   [script.format("list"), "# faster\n" + script.format("set")]))
    for options in ([], ["--guest"]):
        text = jitlens("diff", *paths, *options).stdout
        first = text.split("  function\n")[1].splitlines()[0]
        assert re.search(r" -[\d.]+% faster .* unique  app.py:[23]$", first), text
    assert "Py" not in text
