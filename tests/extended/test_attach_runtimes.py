"""Attaching to a running Java, .NET or Node gives as much as launching it, also in a container."""

import os
from pathlib import Path

import pytest

from harness import PROGRAMS, assert_share, folded, record, share, tool
from harness.live import let_run, needs_root, recording, started
from harness.runtimes import build_dotnet_shapes, build_java_shapes

# Its /tmp is its own, and holds only a copy of the program's folder, and the runtimes if they were
# installed there. Their folder is the next word.
CONTAINER = ["unshare", "--pid", "--mount", "--fork", "--kill-child", "--mount-proc", "sh", "-ec",
             'exec 9<"$0"; mount -t tmpfs none /tmp; mkdir -p "$0" "$PWD"; '
             'mount --no-canonicalize --bind /proc/self/fd/9 "$0"; '
             'cp -r . "$PWD"; cd "$PWD"; exec "$@" 9<&-']


def is_right(stack):
    nameless = ("[jit", "[interpreted", "Builtins_InterpreterEntry", "Builtin:InterpreterEntry")
    return (stack.is_whole and stack.holds("outer", "middle", "leaf") and
            not any(frame.startswith(nameless) for frame in stack.frames))


def is_busy(stack):
    return stack.holds("leaf") or not stack.is_whole or stack.frames[-1].startswith("[jit")


@pytest.fixture(scope="module", params=["java", "dotnet", "node"])
def runtime(request, tmp_path_factory):
    """A folder, a command without its milliseconds, and its share of right stacks if launched."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "java":
        command = build_java_shapes(folder)(21, "leaf", 0, "-XX:+UseG1GC")[:-1]
    elif request.param == "dotnet":
        command = [*build_dotnet_shapes(folder), "leaf"]
    else:
        (folder / "service.js").write_text((PROGRAMS / "service.js").read_text())
        command = ["node", "--no-turbo-inlining", "service.js"]
    launched = share(folded(record(folder, *command, 600)), is_right, is_busy, fewest=200)
    return folder, command, launched


@pytest.mark.parametrize("wrapper", [[], pytest.param(CONTAINER, marks=needs_root)],
                         ids=["plain", "container"])
def test_attach(tmp_path, runtime, wrapper):
    folder, command, launched = runtime
    profile = tmp_path / "profile.jitlens"
    wrapper = wrapper and [*wrapper, tool("java21").parent]
    environment = {**os.environ, "TMPDIR": "/tmp" if wrapper else str(folder.parent)}
    with started(*wrapper, *command, 100000, cwd=folder, env=environment) as service:
        assert service.stdout.readline() == "ready\n"
        children = Path(f"/proc/{service.pid}/task/{service.pid}/children")
        pid = int(children.read_text()) if wrapper else service.pid
        with recording(profile, "-p", pid):
            let_run(pid, 700)
        let_run(pid, 20)
    if not wrapper:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert launched >= 0.95  # with its start-up, which attaching does not see
    assert_share(folded(profile), is_right, max(0.98, launched - 0.015), among=is_busy, fewest=200)
