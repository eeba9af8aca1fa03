"""Replay files: importing one gives the stacks of the recording that saved it."""

import gzip
import random
import re
import resource
import shutil
import stat
from collections import Counter
from pathlib import Path

import pytest

from harness import JITLENS, PROGRAMS, compile_program, folded, jitlens, record, total
from harness.live import SAMPLERS, started, wait_until


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return compile_program("three_calls.c", tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return compile_program("plain_jit.c", tmp_path_factory.mktemp("jit"))


@pytest.fixture(scope="module")
def saved(native):
    record(native.parent, native, options=["--save-replay", "run.replay"])
    return native.parent / "run.replay"


def counted(stacks):
    counts = Counter()
    for stack in stacks:
        counts[stack.thread, *stack.frames] += stack.count
    return counts


def assert_same_stacks(folder, path):
    """Some whole stacks must hold the frames of path."""
    jitlens("import", "run.replay", "-o", "played.jitlens", cwd=folder)
    live, played = (folded(folder / f"{name}.jitlens") for name in ("live", "played"))
    assert total(live, lambda stack: stack.is_whole and stack.holds(*path)) >= 10
    assert counted(played) == counted(live)


def assert_replays(folder, *command, options=(), path):
    """The JIT files are gone by the import."""
    output = jitlens("record", "--save-replay", "run.replay", "-o", "live.jitlens", *options, "--",
                     *command, cwd=folder).stdout
    for pid in re.findall(r"^\d+$", output, re.MULTILINE):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    for dump in folder.glob("jit-*.dump"):
        dump.unlink()
    assert_same_stacks(folder, path)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_native_program(native, tmp_path, sampler):
    assert_replays(tmp_path, native, options=["--sampler", sampler],
                   path=["main", "outer", "middle", "leaf"])


@pytest.mark.parametrize("sampler, files, name", [
    ("perf", "map", "first"), ("perf", "dump", "first"), ("perf", "none", "jit"),
    ("ptrace", "none", "jit")])
def test_generated_code(jit, tmp_path, sampler, files, name):
    assert_replays(tmp_path, jit, "once", files, options=["--sampler", sampler],
                   path=["main", "run", name])


def test_node(tmp_path):
    assert_replays(tmp_path, "node", PROGRAMS / "busy.js", path=["outer"])


def test_a_forked_child_in_its_parents_code(jit, tmp_path):
    assert_replays(tmp_path, jit, "fork", "dump", path=["in_child", "first"])


def test_fork_and_exec(native, jit, tmp_path):
    assert_replays(tmp_path, "sh", "-c", f"{native}; exec {jit} once late", path=["run", "first"])


def test_waits(tmp_path):
    def has_saved_a_wait():
        result = jitlens("export", "live.jitlens", "--format", "folded", cwd=tmp_path, status=None)
        return "cat [waiting]" in result.stdout

    with started(JITLENS, "record", "--wall", "--save-replay", "run.replay", "-o", "live.jitlens",
                 "--", "cat", cwd=tmp_path) as recorder:
        wait_until(has_saved_a_wait)
        messages = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0, messages
    assert_same_stacks(tmp_path, ["read"])


def test_only_its_owner_may_read_it(tmp_path):
    record(tmp_path, "true", options=["--save-replay", "run.replay"], umask=0)
    assert stat.S_IMODE((tmp_path / "run.replay").stat().st_mode) == 0o600


def test_a_file_that_is_there_is_kept(tmp_path):
    (tmp_path / "run.replay").write_text("precious")
    result = jitlens("record", "--save-replay", "run.replay", "--", "touch", "ran", cwd=tmp_path,
                     status=1)
    assert "cannot create run.replay: File exists" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "run.replay": "precious"}


def test_a_run_that_never_began_leaves_no_file(tmp_path):
    jitlens("record", "--save-replay", "run.replay", "--", "./missing", cwd=tmp_path, status=127)
    assert not list(tmp_path.iterdir())


def test_it_cannot_be_the_profile_too(tmp_path):
    result = jitlens("record", "--save-replay", "./same", "-o", "same", "--", "true", cwd=tmp_path,
                     status=1)
    assert "give --save-replay another name" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_failed_write_is_reported_and_spares_the_profile(tmp_path):
    limit = 1 << 19
    program = compile_program("noisy_stack.c", tmp_path)
    result = jitlens("record", "--save-replay", "run.replay", "-o", "p.jitlens", "--sampler",
                     "perf", "--", program, cwd=tmp_path, status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "cannot write run.replay: File too large" in result.stderr
    recorded = total(folded(tmp_path / "p.jitlens"))
    result = jitlens("import", "run.replay", "-o", "q.jitlens", cwd=tmp_path)
    assert "is cut at" in result.stderr
    assert 0 < total(folded(tmp_path / "q.jitlens")) < recorded


def import_bytes(folder, contents, status):
    (folder / "bad.replay").write_bytes(contents)
    return jitlens("import", "bad.replay", "-o", "bad.jitlens", cwd=folder, status=status)


@pytest.mark.parametrize("kept", [0.8, 0.9999])
def test_a_cut_file_is_used_as_far_as_it_goes(saved, tmp_path, kept):
    whole = saved.read_bytes()
    assert "is cut at" in import_bytes(tmp_path, whole[:int(len(whole) * kept)], 0).stderr
    stacks = counted(folded(tmp_path / "bad.jitlens"))
    assert stacks and stacks <= counted(folded(saved.parent / "profile.jitlens"))


@pytest.mark.parametrize("change, message", [
    (lambda contents: contents[:20], "is cut or damaged at its start"),
    (lambda contents: contents.replace(b"replay 2", b"replay 1", 1), "another version of jitlens"),
], ids=["cut", "version"])
def test_a_bad_start_is_an_error(saved, tmp_path, change, message):
    contents = change(gzip.decompress(saved.read_bytes()))
    assert message in import_bytes(tmp_path, gzip.compress(contents, 1), 1).stderr


def test_damage_never_passes_unnoticed(saved, tmp_path):
    chance = random.Random(1)
    for _ in range(4):
        contents = bytearray(saved.read_bytes())
        at = chance.randrange(200, len(contents) - 4)
        contents[at:at + 4] = bytes(byte ^ 0xff for byte in contents[at:at + 4])
        result = import_bytes(tmp_path, contents, None)
        # Damage can hide the end of the compressed data, which then looks cut.
        assert {0: "is cut at", 1: "damaged"}[result.returncode] in result.stderr


def test_a_moved_binary_is_found_in_a_symbol_dir(native, tmp_path):
    program = Path(shutil.copy(native, tmp_path))
    profile = record(tmp_path, program, options=["--save-replay", "run.replay"])
    (tmp_path / "moved").mkdir()
    program.rename(tmp_path / "moved" / program.name)
    jitlens("import", "run.replay", "-o", "q.jitlens", "--symbol-dir", "moved", cwd=tmp_path)
    assert counted(folded(tmp_path / "q.jitlens")) == counted(folded(profile))
