"""The switches that record turns on: they work, do no harm, and leave nothing behind."""

import json
import os
from pathlib import Path

import pytest

from harness import jitlens


def environment_seen(folder, *options, **variables):
    result = jitlens("record", *options, "--", "env", cwd=folder,
                     env={"PATH": os.environ["PATH"], **variables})
    return dict(line.split("=", 1) for line in result.stdout.splitlines()), result.stderr


def test_the_users_own_settings_stand(tmp_path):
    own = {"COMPlus_PerfMapEnabled": "3", "JITDUMPDIR": "/mine",
           "ONEDNN_JIT_PROFILE": "0", "ERL_FLAGS": "+JPperf false", "JITLENS": "gdb",
           "NODE_OPTIONS": "--max-old-space-size=99"}
    seen, _ = environment_seen(tmp_path, **own)
    assert all(seen[name].startswith(value) for name, value in own.items())
    assert {name for name in own if seen[name] != own[name]} == {"JITLENS"}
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
