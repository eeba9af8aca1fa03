""".NET with its default settings, in which code is written and run through different mappings."""

import os
import shutil
import signal
import socket
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest

from harness import (JITLENS, PROGRAMS, assert_share, folded, has_user_stack, jitlens, record,
                     report, total, workload)
from harness.known_calls import assert_right, record_known
from harness.known_dotnet import KnownDotnet
from harness.known_python import read_stacks
from harness.live import (SAMPLERS, let_run, ordinary_user, recording, started, status_of,
                          wait_until)
from harness.runtimes import build_dotnet, build_dotnet_shapes, csc_command, dotnet_root


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return build_dotnet_shapes(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="module")
def old_shapes(tmp_path_factory):
    """For a release that has no data descriptor, and so needs its switch."""
    return build_dotnet_shapes(tmp_path_factory.mktemp("old"), release="dotnet-8")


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


def test_on_stack_replacement_in_a_release_that_is_not_read(tmp_path, old_shapes):
    assert_share(folded(record(tmp_path, *old_shapes, "endless", 400), "--split-tiers"),
                 lambda s: s.is_whole and methods(s)[:4] == ["Main", "outer", "middle", "endless"]
                 and methods(s)[4:] in ([], ["leaf"]), 0.99,
                 among=lambda s: s.holds("endless(uint32) [optimised]"), fewest=100)


@pytest.mark.parametrize("flags, is_attached, is_root", [
    (["-debug:portable"], False, True), (["-debug:embedded", "-optimize-"], True, False)],
    ids=["separate PDB, launched", "embedded PDB, debug build, attached by an ordinary user"])
def test_every_stack_and_line_of_a_known_program(flags, is_attached, is_root):
    with ordinary_user() as (folder, _):
        known = KnownDotnet(folder, *flags)
        assert_right(record_known(known, known.command(1), is_attached, is_root, ["-F", 2500]))


def test_a_pdb_is_found_beside_a_moved_assembly_unless_it_is_anothers(tmp_path):
    def lines():
        profile = record(moved, dotnet, moved / "Shapes.dll", "leaf", 200)
        return {frame.line for frames, _ in read_stacks(profile) for frame in frames
                if frame.function.startswith("Shapes::outer")}

    (built := tmp_path / "built").mkdir()
    dotnet, _ = build_dotnet_shapes(built, "-debug:portable")
    moved = built.rename(tmp_path / "moved é世")
    text = (PROGRAMS / "Shapes.cs").read_text().splitlines()
    assert ["uint outer(" in text[line - 1] for line in lines() - {None}] == [True]
    pdb = (moved / "Shapes.pdb").read_bytes()
    start = struct.unpack_from("<I", pdb, pdb.index(b"#Pdb") - 8)[0]
    (moved / "Shapes.pdb").write_bytes(pdb[:start] + bytes(4) + pdb[start + 4:])
    assert lines() == {None}


def test_lines_in_precompiled_code_are_those_of_the_runtimes_own_trace(tmp_path):
    [library] = dotnet_root().glob("sdk/*/FSharp/FSharp.Core.dll")
    [facade] = dotnet_root().glob("shared/Microsoft.NETCore.App/*/netstandard.dll")
    command = build_dotnet(PROGRAMS / "Callback.cs", tmp_path, f"-r:{facade}",
                           f"-r:{shutil.copy(library, tmp_path)}")
    profile = tmp_path / "profile.jitlens"
    printed = jitlens("record", "-o", profile, *command).stdout
    theirs = [line.rsplit(":", 1) for line in printed.splitlines()]
    frames, _ = max(read_stacks(profile), key=lambda stack: stack[1])
    ours = [[frame.file, str(frame.line)] for frame in reversed(frames) if frame.file
            and frame.tier != "native"]
    assert len(theirs) > 3 and ours == theirs
    with closing(sqlite3.connect(profile)) as database:
        assert database.execute("SELECT count(*) FROM codes WHERE spelling LIKE"
                                " '%FSharp%[precompiled]'").fetchone()[0] > 3


def test_names_are_those_of_the_runtimes_own_map(tmp_path):
    """The C# compiler, with nothing precompiled, so that the map lists every method."""
    settings = {"DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(tmp_path),
                "DOTNET_ReadyToRun": "0"}
    profile = record(tmp_path, *csc_command(PROGRAMS / "Shapes.cs", tmp_path),
                     env={**os.environ, **settings})
    assert_share(folded(profile), lambda s: s.is_whole, 0.98, has_user_stack, fewest=500)
    [listing] = tmp_path.glob("perf-*.map")
    theirs = {int(line.split()[0], 16): line for line in listing.read_text().splitlines()}
    with closing(sqlite3.connect(profile)) as database:
        ours = database.execute("SELECT address, spelling FROM codes WHERE spelling LIKE"
                                " '%) [Tier%' AND spelling NOT LIKE '%handler]'").fetchall()
    assert len(ours) > 1000
    for address, spelling in ours:
        assert f"] {spelling.rsplit(' [', 1)[0]}[" in theirs[address]


def test_function_pointers_are_spelled_with_their_conventions(tmp_path):
    (source := tmp_path / "Pointers.cs").write_text("""unsafe class Pointers {
        [System.Runtime.InteropServices.DllImport("libc")] static extern long clock();
        static void Spin(delegate*<int> a, delegate* unmanaged<int> b,
                         delegate* unmanaged[Cdecl]<int> c) { while (clock() < 500000); }
        static void Main() => Spin(null, null, null); }""")
    stacks = folded(record(tmp_path, *build_dotnet(source, tmp_path, "-unsafe")))
    name = ("Pointers::Spin(method int32 *(),method unmanaged int32 *(),"
            "method unmanaged cdecl int32 *())")
    assert total(stacks, lambda stack: name in stack.frames) > 100


def test_methods_that_are_made_and_freed(tmp_path):
    profile = record(tmp_path, *build_dotnet(PROGRAMS / "Emitted.cs", tmp_path), 1200)
    stacks = folded(profile)
    for kind in ("Even", "Odd"):
        for name in (f"dynamicClass::{kind}", f"{kind}Type::Spin"):
            assert total(stacks, lambda s: s.is_whole and s.holds(f"run{kind}", name)) > 20, name
    swapped = total(stacks, lambda s: any(s.holds(f"run{one}", other) for one, other in [
        ("Even", "Odd"), ("Even", "OddType"), ("Odd", "Even"), ("Odd", "EvenType")]))
    assert swapped <= report(profile)["doubtful"]


def jit_files(pid):
    """Those that it has open, and those that exist. .NET 8 never closes its dump."""
    links = [path for link in Path(f"/proc/{pid}/fd").iterdir()
             if not (path := os.path.realpath(link)).endswith(".dump (deleted)")]
    names = [f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump", f"/tmp/perfinfo-{pid}.map"]
    return ([name for name in names if any(link.startswith(name) for link in links)],
            [name for name in names if os.path.exists(name)])


@pytest.fixture
def service(old_shapes, tmp_path, request):
    environment = {**os.environ, "TMPDIR": str(tmp_path.parent), **getattr(request, "param", {})}
    with started(*old_shapes, "leaf", 100000, env=environment) as process:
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
    assert_share(stacks, is_named, 0.95, fewest=100, among=lambda s: not s.is_whole or (
        s.holds("coreclr_execute_assembly") and not s.holds("libclrjit")))


def test_attaching_turns_names_on_and_off_again(tmp_path, service):
    for sampler in ("auto", "ptrace"):
        assert_named(attached_stacks(tmp_path, service, "--sampler", sampler))
        assert jit_files(service.pid) == ([], [])
    assert not total(attached_stacks(tmp_path, service, "--no-runtime-setup"), is_named)


@pytest.mark.parametrize("service", [{"DOTNET_PerfMapEnabled": "3"}], indirect=True)
def test_a_map_that_it_already_writes_is_used_and_left_on(tmp_path, service):
    assert_named(attached_stacks(tmp_path, service))
    assert all(f"/tmp/perf-{service.pid}.map" in files for files in jit_files(service.pid))


def test_it_is_switched_off_when_the_recorder_is_killed(tmp_path, service):
    with started(JITLENS, "record", "-p", service.pid, cwd=tmp_path) as recorder:
        assert "turned on JIT names for .NET" in recorder.stderr.readline()
        assert len(jit_files(service.pid)[0]) >= 2
        recorder.send_signal(signal.SIGKILL)
    wait_until(lambda: jit_files(service.pid) == ([], []))
    assert_named(attached_stacks(tmp_path, service))


def test_a_child_of_the_named_process_is_switched_on_too(tmp_path, old_shapes):
    with started("sh", "-c", '"$@"; exit', "sh", *old_shapes, "leaf", 100000) as parent:
        assert parent.stdout.readline() == "ready\n"
        child = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
        try:
            with recording(tmp_path / "p", "--sampler", "ptrace", "-p", parent.pid):
                let_run(child, 300)
            assert jit_files(child) == ([], [])
        finally:
            os.kill(child, signal.SIGTERM)
    assert_named(folded(tmp_path / "p"))


def test_dotnet_10_is_read_and_never_switched_on(tmp_path):
    """This release would deadlock."""
    command = [*build_dotnet_shapes(tmp_path, release="dotnet-10.0.0"), "leaf", 100000]
    with started(JITLENS, "record", "-o", "launched", *command, cwd=tmp_path) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        [pid] = [int(child) for child in children if status_of(child, "Name") == "dotnet"]
        try:
            with recording(tmp_path / "attached", "--sampler", "perf", "-p", pid):
                let_run(pid, 300)
                assert jit_files(pid) == ([], [])
            assert b"PerfMap" not in Path(f"/proc/{pid}/environ").read_bytes()
        finally:
            recorder.terminate()
            recorder.wait()
    assert_named(folded(tmp_path / "attached"))
    assert total(folded(tmp_path / "launched"), is_named) > 100


@pytest.mark.parametrize("way", ["launched", "attached", "ends while attached"])
def test_dotnet_8_is_named_and_leaves_no_file(tmp_path, old_shapes, way):
    command = [*old_shapes, "leaf"]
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
