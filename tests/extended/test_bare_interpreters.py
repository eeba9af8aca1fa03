"""An interpreter that shows none of its script's functions counts as unnamed, and is named."""

import pytest

from harness import jitlens, report, run

LUA_LOOP = "while os.clock() < 0.3 do for i = 1, 1e5 do end end"
PYTHON_LOOP = "import time\nwhile time.process_time() < 0.3: sum(range(9999))"
RUBY_LOOP = "999.times {} while Process.times.utime < 0.5"
COMMANDS = {
    "Perl": ["perl", "-e", "while ((times)[0] < 0.3) { $x++ for 1..1e4 }"],
    "Lua": ["lua5.4", "-e", LUA_LOOP],
}


def assert_is_bare(profile, name, summary):
    facts = report(profile)
    problem = next(problem for problem in facts["problems"] if problem["kind"] == "unnamed")
    assert problem["cause"].startswith(f"{name}'s interpreter") and name in problem["advice"]
    stacks = facts["samples"] - facts["not_sampled"]
    assert facts["unnamed"] >= problem["samples"] > 0.7 * stacks
    assert problem["cause"] in summary
    return problem["advice"]


@pytest.mark.parametrize("name", COMMANDS)
def test_an_interpreter_that_is_not_read(tmp_path, name):
    result = jitlens("record", "--", *COMMANDS[name], cwd=tmp_path)
    assert_is_bare(tmp_path / "profile.jitlens", name, result.stderr)


@pytest.mark.parametrize("name, command", [
    ("CPython", ["/usr/bin/python3", "-S", "-c", PYTHON_LOOP]),
    ("Ruby", ["ruby", "--disable-gems", "-e", RUBY_LOOP]),
    ("PHP", ["php", "-n", "-r", "for ($i = 0; $i < 1e8; $i++);"]),
    ("LuaJIT", ["luajit", "-joff", "-e", LUA_LOOP]),
    ("V8", ["node", "--jitless", "-e", "for (let i = 0; i < 3e7; i++);"]),
])
def test_an_import_with_no_map(tmp_path, name, command):
    run("perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", 499,
        "--call-graph", "dwarf", "-o", "perf.data", *command, cwd=tmp_path)
    jitlens("import", "perf.data", cwd=tmp_path)
    profile = tmp_path / "profile.jitlens"
    assert "A perf.data lacks" in assert_is_bare(profile, name, jitlens("report", profile).stdout)
