"""The switches that record turns on: they work, do no harm, and leave nothing behind."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import JITLENS, PROGRAMS, assert_share, folded, jitlens, run
from harness.live import needs_root, ordinary_user, wait_until

NODE = ["node", "--no-turbo-inlining"]


@pytest.fixture
def app(tmp_path):
    return shutil.copy(PROGRAMS / "busy.js", tmp_path)


def assert_script_is_named(profile):
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("_start", "outer", "middle"),
                 0.99, lambda s: s.holds("leaf"), fewest=200)


def left_behind(folder, pid):
    """The JIT files of a process, which are then removed."""
    files = [*folder.glob("jit-*.dump"), *folder.glob("*v8.log"),
             *Path("/tmp").glob(f"perf-{pid}.map")]
    for path in files:
        path.unlink()
    return sorted(path.suffix for path in files)


def environment_seen(folder, *options, **variables):
    result = jitlens("record", *options, "--", "env", cwd=folder,
                     env={"PATH": os.environ["PATH"], **variables})
    return dict(line.split("=", 1) for line in result.stdout.splitlines()), result.stderr


def test_node_needs_no_switch_and_leaves_no_file(app, tmp_path):
    result = jitlens("record", "--", *NODE, app, cwd=tmp_path)
    profile = tmp_path / "profile.jitlens"
    assert_script_is_named(profile)
    assert left_behind(tmp_path, int(result.stdout)) == []
    assert len([line for line in result.stderr.splitlines() if "set-up" in line]) == 1
    with closing(sqlite3.connect(profile)) as database:
        assert database.execute(
            "SELECT tier, file, line FROM named_samples WHERE function = 'leaf'"
            " GROUP BY 1, 2, 3 ORDER BY count(*) DESC").fetchone() == ("optimised", app, 4)


def test_node_killed_with_sigkill_is_still_named(app, tmp_path):
    result = jitlens("record", "--", *NODE, app, "kill", cwd=tmp_path, status=137)
    assert_script_is_named(tmp_path / "profile.jitlens")
    assert left_behind(tmp_path, int(result.stdout)) == []


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"', "sh"]])
def test_a_read_only_working_directory(launcher):
    with ordinary_user() as (folder, as_user):
        locked = folder / "locked"
        locked.mkdir()
        app = shutil.copy(PROGRAMS / "busy.js", locked)
        locked.chmod(0o555)
        result = run(*as_user, folder / JITLENS.name, "record", "-o", folder / "p", "--",
                     *launcher, *NODE, app, cwd=locked)
        assert left_behind(locked, int(result.stdout)) == []  # and the output is the pid alone
        assert_script_is_named(folder / "p")


def test_files_that_the_user_asked_for_stay(app, tmp_path):
    result = jitlens("record", "--", "node", "--perf-prof", "--perf-basic-prof", app, cwd=tmp_path)
    assert {".dump", ".map"} <= set(left_behind(tmp_path, int(result.stdout)))


@pytest.mark.parametrize("switch", ["--log-deopt", "--log", "--log-function-events"])
def test_a_log_that_the_user_asked_for_stays(tmp_path, switch):
    result = jitlens("record", "--", "node", switch, "-p", "process.pid", cwd=tmp_path)
    assert ".log" in left_behind(tmp_path, int(result.stdout))


@needs_root
def test_a_noexec_working_directory(app, tmp_path):
    (tmp_path / "noexec").mkdir()
    script = 'mount -t tmpfs -o noexec none noexec && cd noexec && "$@" && ls -A'
    result = run("unshare", "--mount", "sh", "-c", script, "sh", JITLENS, "record", "-o",
                 tmp_path / "p", "--", *NODE, app, cwd=tmp_path)
    assert left_behind(tmp_path, int(result.stdout)) == []  # and the output is the pid alone
    assert_script_is_named(tmp_path / "p")


def test_a_script_that_asks_for_them_counts_as_the_user(app, tmp_path):
    script = tmp_path / "start"
    script.write_text(f"NODE_OPTIONS=--perf-basic-prof node {app}\n")
    result = jitlens("record", "--", "sh", script, cwd=tmp_path)
    assert ".map" in left_behind(tmp_path, int(result.stdout))


def test_a_child_that_outlives_the_recording(tmp_path):
    (tmp_path / "child.js").write_text("""
        const fs = require("fs");
        fs.writeFileSync("started", String(process.pid));
        const timer = setInterval(() => {
          if (!fs.existsSync("go")) return;
          clearInterval(timer);
          let sum = 0;
          for (let i = 0; i < 20000; i++) sum += new Function(`return ${i}`)();
          fs.writeFileSync("done", String(sum));
        }, 10);""")
    jitlens("record", "sh", "-c",
            "node child.js >log 2>&1 & until [ -s started ]; do sleep .02; done", cwd=tmp_path)
    (tmp_path / "go").touch()
    done = tmp_path / "done"
    wait_until(lambda: done.exists() and done.read_text())
    assert (done.read_text(), (tmp_path / "log").read_text()) == ("199990000", "")
    assert left_behind(tmp_path, int((tmp_path / "started").read_text())) == []


def test_a_node_that_refuses_a_switch_does_not_get_it(tmp_path):
    node = tmp_path / "node"
    node.write_text('#!/bin/sh\ncase $NODE_OPTIONS in *interpreted*) exit 9;; esac\n'
                    'echo "$NODE_OPTIONS"\n')
    node.chmod(0o755)
    assert jitlens("record", node, cwd=tmp_path).stdout == "--perf-prof --perf-basic-prof\n"


def test_the_users_own_settings_stand(tmp_path):
    own = {"PYTHONPERFSUPPORT": "0", "COMPlus_PerfMapEnabled": "3", "JITDUMPDIR": "/mine",
           "ONEDNN_JIT_PROFILE": "0", "ERL_FLAGS": "+JPperf false", "JITLENS": "gdb",
           "NODE_OPTIONS": "--max-old-space-size=99", "PHP_INI_SCAN_DIR": "/my/ini"}
    seen, _ = environment_seen(tmp_path, **own)
    assert all(seen[name].startswith(value) for name, value in own.items())
    assert {name for name in own if seen[name] != own[name]} == {
        "JITLENS", "NODE_OPTIONS", "PHP_INI_SCAN_DIR"}
    assert not {"DOTNET_PerfMapEnabled", "DNNL_JIT_PROFILE", "ERL_AFLAGS"} & set(seen)
    assert not Path(seen["JITLENS_DIR"]).exists()


def dotnet_is_switched_on(folder, *command, **variables):
    result = jitlens("record", *command, cwd=folder, env={"PATH": "/usr/bin:/bin", **variables})
    is_on = "DOTNET_PerfMapEnabled=1" in result.stdout
    assert is_on != ("can deadlock" in result.stderr)
    return is_on


def stand_in(path):
    path.write_text("#!/bin/sh\nenv\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("installed, wanted, is_on", [
    ("10.0.9", None, False), ("10.0.10", None, True), ("10.0.9 10.0.12", "10.0.0", True),
    ("8.0.15 10.0.2", "8.0.0", True), ("8.0.15 10.0.2", "10.0.0", False), ("9.0.4", None, True),
    ("10.0.0-rc.2.25502.107", None, False), ("10.0.12 11.0.0-preview.3.1", "11.0.0", False),
    ("11.0.0-preview.3.1 11.0.0", "11.0.0", True),
])
def test_an_installed_dotnet_that_can_deadlock_is_left_alone(tmp_path, installed, wanted, is_on):
    for version in installed.split():
        (tmp_path / "root/shared/Microsoft.NETCore.App" / version).mkdir(parents=True)
    (tmp_path / "app.dll").touch()
    if wanted:
        (tmp_path / "app.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
            "framework": {"name": "Microsoft.NETCore.App", "version": wanted}}}))
    assert dotnet_is_switched_on(tmp_path, stand_in(tmp_path / "root/dotnet"), "app.dll") == is_on
    assert dotnet_is_switched_on(tmp_path, stand_in(tmp_path / "app"),
                                 DOTNET_ROOT=str(tmp_path / "root")) == is_on


@pytest.mark.parametrize("stamp, is_on", [("10.0.25.52411", False), ("10.0.926.27113", False),
                                          ("10.0.1226.42308", True), ("8.0.1525.16413", True)])
@pytest.mark.parametrize("holder", ["libcoreclr.so", "app"])
def test_so_is_one_that_a_program_carries(tmp_path, stamp, is_on, holder):
    app = stand_in(tmp_path / "app")
    with open(tmp_path / holder, "a") as binary:
        binary.write(f"exit\n\0DotNetRuntimeInfo\0@(#)Version {stamp} @Commit: 0\0")
    assert dotnet_is_switched_on(tmp_path, app) == is_on


def test_it_can_be_turned_off(tmp_path):
    seen, messages = environment_seen(tmp_path, "--no-runtime-setup")
    assert list(seen) == ["PATH"]
    assert "set-up" not in messages


def test_the_missing_switch_is_named(app, tmp_path):
    result = jitlens("record", "--no-runtime-setup", "--", *NODE, app, cwd=tmp_path)
    assert "--perf-basic-prof" in result.stderr
