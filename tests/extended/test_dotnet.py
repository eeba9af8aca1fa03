""".NET with its default settings, in which code is written and run through different mappings."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

from harness import (JITLENS, PROGRAMS, assert_share, folded, has_user_stack, jitlens, record, run,
                     tool, total, workload)
from harness.live import SAMPLERS, let_run, recording, started, status_of, wait_until
from harness.runtimes import build_dotnet_shapes


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return build_dotnet_shapes(tmp_path_factory.mktemp("shapes"))


def methods(stack):
    return [frame.split("::")[1].split("(")[0]
            for frame in stack.frames if frame.startswith(("W::", "Shapes::"))]


def test_workload(tmp_path):
    stacks = folded(record(tmp_path, *workload("dotnet", tmp_path)))
    assert_share(stacks, lambda s: s.is_whole, 0.99, has_user_stack, fewest=500)
    assert_share(stacks, lambda s: s.is_whole and methods(s) == ["Main", "outer", "middle", "leaf"],
                 0.99,
                 among=lambda s: s.holds("leaf"), fewest=500)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("mode", ["replaced", "endless"])
def test_on_stack_replacement_neither_doubles_nor_loses_a_frame(tmp_path, shapes, mode, sampler):
    stacks = folded(record(tmp_path, *shapes, mode, 400, options=["--sampler", sampler]),
                    "--split-tiers")
    path = ["Main", "outer", "middle", mode]
    assert_share(stacks, lambda s: s.is_whole and methods(s) in (path, [*path, "leaf"]), 0.99,
                 among=lambda s: s.holds(f"{mode}(uint32) [optimised]"), fewest=100)


def test_precompiled_code_and_exceptions(tmp_path, shapes):
    stacks = folded(record(tmp_path, *shapes, "library", 600))
    assert_share(stacks, lambda s: s.is_whole, 0.99, has_user_stack, fewest=300)
    assert_share(stacks, lambda s: s.holds("Main", "outer", "middle", "library"), 0.99,
                 among=lambda s: s.holds("System.Number"))


def jit_files(pid):
    """Those that it has open, and those that exist."""
    links = [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    names = [f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump", f"/tmp/perfinfo-{pid}.map"]
    return ([name for name in names if any(link.startswith(name) for link in links)],
            [name for name in names if os.path.exists(name)])


@pytest.fixture
def service(shapes, tmp_path, request):
    environment = {**os.environ, "TMPDIR": str(tmp_path.parent), **getattr(request, "param", {})}
    with started(*shapes, "leaf", 100000, env=environment) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        for name in jit_files(process.pid)[1]:
            os.unlink(name)


def attached_stacks(folder, service, *options):
    with recording(folder / "profile.jitlens", *options, "-p", service.pid):
        let_run(service.pid, 300)
    return folded(folder / "profile.jitlens")


def is_named(stack):
    return stack.is_whole and stack.holds("outer", "middle", "leaf")


def assert_named(stacks):
    assert_share(stacks, is_named, 0.95, among=lambda s: s.holds("coreclr_execute_assembly") or
                 not s.is_whole, fewest=100)


def test_attaching_turns_names_on_and_off_again(tmp_path, service):
    for sampler in ("auto", "ptrace"):
        assert_named(attached_stacks(tmp_path, service, "--sampler", sampler))
        assert jit_files(service.pid) == ([], [])
    assert not total(attached_stacks(tmp_path, service, "--no-runtime-setup"), is_named)


@pytest.mark.parametrize("service", [{"DOTNET_PerfMapEnabled": "3"}], indirect=True)
def test_a_map_that_it_already_writes_is_used_and_left_on(tmp_path, service):
    assert_named(attached_stacks(tmp_path, service))
    assert jit_files(service.pid) == ([f"/tmp/perf-{service.pid}.map"],) * 2


def test_it_is_switched_off_when_the_recorder_is_killed(tmp_path, service):
    with started(JITLENS, "record", "-p", service.pid, cwd=tmp_path) as recorder:
        assert "turned on JIT names for .NET" in recorder.stderr.readline()
        assert len(jit_files(service.pid)[0]) == 2
        recorder.send_signal(signal.SIGKILL)
    wait_until(lambda: jit_files(service.pid) == ([], []))
    assert_named(attached_stacks(tmp_path, service))


def test_a_child_of_the_named_process_is_switched_on_too(tmp_path, shapes):
    with started("sh", "-c", '"$@"; exit', "sh", *shapes, "leaf", 100000) as parent:
        assert parent.stdout.readline() == "ready\n"
        child = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
        try:
            with recording(tmp_path / "p", "--sampler", "ptrace", "-p", parent.pid):
                let_run(child, 300)
            assert jit_files(child) == ([], [])
        finally:
            os.kill(child, signal.SIGTERM)
    assert_named(folded(tmp_path / "p"))


def on_release(name, shapes, folder):
    """The command for the same program on another release of the runtime."""
    root = tool(name) / "lib" / "dotnet"
    [framework] = root.glob("shared/Microsoft.NETCore.App/*")
    libraries = [f"-r:{framework}/System.{part}.dll"
                 for part in ("Private.CoreLib", "Runtime", "Console")]
    [compiler] = shapes[0].parent.glob("sdk/*/Roslyn/bincore/csc.dll")
    run(shapes[0], compiler, "-nologo", "-optimize+", f"-out:{folder}/Shapes.dll", *libraries,
        PROGRAMS / "Shapes.cs", env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    settings = json.loads(shapes[1].with_suffix(".runtimeconfig.json").read_text())
    settings["runtimeOptions"]["framework"]["version"] = framework.name
    (folder / "Shapes.runtimeconfig.json").write_text(json.dumps(settings))
    return [root / "dotnet", folder / "Shapes.dll"]


def test_a_release_that_can_deadlock_is_not_switched_on(tmp_path, shapes):
    command = [*on_release("dotnet-10.0.0", shapes, tmp_path), "leaf", 100000]
    with started(JITLENS, "record", *command, cwd=tmp_path) as recorder:
        assert ".NET 10.0.0 can deadlock" in recorder.stderr.readline()
        assert recorder.stdout.readline() == "ready\n"
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        [pid] = [child for child in children if status_of(child, "Name") == "dotnet"]
        try:
            with recording(tmp_path / "attached", "-p", pid) as second:
                assert ".NET 10.0.0 can deadlock" in second.stderr.readline()
                assert jit_files(pid) == ([], [])
        finally:
            recorder.terminate()
            recorder.wait()


@pytest.mark.parametrize("way", ["launched", "attached", "ends while attached"])
def test_dotnet_8_is_named_and_leaves_no_file(tmp_path, shapes, way):
    command = [*on_release("dotnet-8", shapes, tmp_path), "leaf"]
    if way == "launched":
        record(tmp_path, "sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *command, 300)
        pid = int((tmp_path / "pid").read_text())
    else:
        with started(*command, 100000) as process:
            assert process.stdout.readline() == "ready\n"
            pid = process.pid
            with recording(tmp_path / "profile.jitlens", "-p", pid) as recorder:
                let_run(pid, 300)
                assert f"/tmp/perfinfo-{pid}.map" in jit_files(pid)[0]
                if way != "attached":
                    process.terminate()
                    process.wait()
                    recorder.wait(60)
            process.terminate()
    assert total(folded(tmp_path / "profile.jitlens"), lambda s: s.holds("outer", "leaf")) > 50
    assert not list(Path("/tmp").glob(f"*-{pid}.*"))


def attach_briefly(folder, service):
    return jitlens("record", "-d", 0.1, "-p", service.pid, cwd=folder).stderr


@pytest.mark.parametrize("service", [{"DOTNET_EnableDiagnostics": "0"}], indirect=True)
def test_without_a_diagnostics_socket_it_says_so(tmp_path, service):
    assert "it has no diagnostics socket" in attach_briefly(tmp_path, service)


def test_nothing_is_sent_to_another_socket_in_its_place(tmp_path, service):
    [path] = tmp_path.parent.glob(f"dotnet-diagnostic-{service.pid}-*")
    path.unlink()
    with socket.socket(socket.AF_UNIX) as impostor:
        impostor.bind(str(path))
        impostor.listen()
        assert "belongs to another process" in attach_briefly(tmp_path, service)
        with impostor.accept()[0] as connection:
            assert connection.recv(1) == b""
