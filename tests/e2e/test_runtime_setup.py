"""The switches that record turns on: they work, do no harm, and leave nothing behind."""

import os
from pathlib import Path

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


def test_it_can_be_turned_off(tmp_path):
    seen, messages = environment_seen(tmp_path, "--no-runtime-setup")
    assert list(seen) == ["PATH"]
    assert "set-up" not in messages
