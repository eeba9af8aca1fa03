"""Which releases of .NET a launch switches on, judged by made-up installations."""

import json
import platform

import pytest

from harness import jitlens

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason=".NET is read on x86-64")
ON, READ, SPARED = "switched on", "read with no switch", "left alone, since it can deadlock"


def treatment(folder, *command, **variables):
    result = jitlens("record", *command, cwd=folder, env={"PATH": "/usr/bin:/bin", **variables})
    is_on, is_spared = "DOTNET_PerfMapEnabled=1" in result.stdout, "can deadlock" in result.stderr
    assert not (is_on and is_spared)
    return ON if is_on else SPARED if is_spared else READ


def stand_in(path):
    path.write_text("#!/bin/sh\nenv\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("installed, wanted, expected", [
    ("10.0.9", None, READ), ("10.0.0-rc.2.25502.107 10.0.12", None, READ), ("9.0.4", None, ON),
    ("8.0.15 10.0.9", None, SPARED), ("8.0.15 10.0.10", None, ON), ("10.0.12 11.0.0", None, ON),
    ("8.0.15 10.0.9 10.0.12", None, ON), ("8.0.15 10.0.0-rc.2.25502.107", None, SPARED),
    ("8.0.15 10.0.2", "8.0.0", ON), ("8.0.15 10.0.2", "10.0.0", READ),
    ("10.0.12 11.0.0-preview.3.1", "11.0.0", SPARED), ("11.0.0-preview.3.1 11.0.0", "11.0.0", ON),
])
def test_an_installed_release(tmp_path, installed, wanted, expected):
    for version in installed.split():
        (tmp_path / "root/shared/Microsoft.NETCore.App" / version).mkdir(parents=True)
    (tmp_path / "app.dll").touch()
    if wanted:
        (tmp_path / "app.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
            "framework": {"name": "Microsoft.NETCore.App", "version": wanted}}}))
    assert treatment(tmp_path, stand_in(tmp_path / "root/dotnet"), "app.dll") == expected
    assert treatment(tmp_path, stand_in(tmp_path / "app"),
                     DOTNET_ROOT=str(tmp_path / "root")) == expected


@pytest.mark.parametrize("stamp, beside, inside", [
    ("10.0.25.52411", READ, SPARED), ("10.0.926.27113", READ, SPARED),
    ("10.0.1226.42308", READ, ON), ("8.0.1525.16413", ON, ON)])
@pytest.mark.parametrize("holder", ["libcoreclr.so", "app"])
def test_one_that_a_program_carries(tmp_path, stamp, beside, inside, holder):
    app = stand_in(tmp_path / "app")
    with open(tmp_path / holder, "a") as binary:
        binary.write(f"exit\n\0DotNetRuntimeInfo\0@(#)Version {stamp} @Commit: 0\0")
    assert treatment(tmp_path, app) == (inside if holder == "app" else beside)
