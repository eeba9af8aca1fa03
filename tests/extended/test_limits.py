"""Past each limit of docs/limits.md the answer is clear, under a cap on memory and CPU."""

import resource

import pytest

from harness import compile_program, folded, record, report, run, total
from harness.jit_files import header, load
from harness.perf_data import PID, Recording, import_bytes

CODE = 0x1000_0000
MAP, DUMP = f"perf-{PID}.map", f"jit-{PID}.dump"


def import_capped(folder, addresses, megabytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    recording = Recording()
    recording.mmap(CODE, 1 << 32)
    if (folder / DUMP).exists():
        recording.mmap(CODE - 4096, 4096, folder / DUMP)
    for address in addresses:
        recording.sample([address])
    return import_bytes(folder, recording.as_file(), "--jit-dir", folder, preexec_fn=cap)


def test_a_long_name_is_cut(tmp_path):
    (tmp_path / MAP).write_text(f"{CODE:x} 10 {'n' * 1_000_000}\n")
    [name] = import_capped(tmp_path, [CODE], 64).leaves
    assert name.startswith("n" * 16_000) and len(name) <= 16_384


def test_a_line_with_no_end(tmp_path):
    with open(tmp_path / MAP, "w") as file:
        file.write(f"{CODE:x} 10 first\n")
        file.truncate(8 << 30)
    imported = import_capped(tmp_path, [CODE], 128)
    assert imported.leaves == ["first"]
    assert "is longer than 16777216 bytes" in imported.warnings[0]


def test_a_record_past_the_limit(tmp_path):
    whole = header() + load("first", CODE, 16, 1)
    with open(tmp_path / DUMP, "wb") as file:
        file.write(whole + bytes(4) + (2 << 30).to_bytes(4, "little"))
        file.truncate(8 << 30)
    imported = import_capped(tmp_path, [CODE], 64)
    assert imported.leaves == ["first"]
    assert f"offset {len(whole)} has the impossible size" in imported.warnings[0]


def test_more_functions_than_the_limit(tmp_path):
    limit = 4 << 20
    run("sh", "-c", f"seq -f '%.0f0 10 f' 1000000 {1000000 + limit} >{MAP}", cwd=tmp_path)
    last_kept, left_out = (int(f"{1000000 + limit - n}0", 16) for n in (1, 0))
    imported = import_capped(tmp_path, [last_kept, left_out], 2048)
    (tmp_path / MAP).unlink()
    assert imported.leaves[0] == "f" and imported.leaves[1].startswith("[jit 0x")
    assert f"more than {limit} addresses" in imported.warnings[0]


@pytest.mark.parametrize("depth", [16_000, 20_000])
def test_stack_depth(tmp_path, depth):
    program = compile_program("deep_recursion.c", tmp_path)
    profile = record(tmp_path, program, depth, options=["--sampler", "ptrace", "-F", 200])
    deepest = [stack for stack in folded(profile) if "leaf" in stack.frames]
    assert total(deepest) >= 10
    for stack in deepest:
        if depth < 16_384:
            assert stack.is_whole and stack.frames.count("descend") == depth + 1
        else:
            assert stack.frames[0] == "[incomplete: too deep]" and len(stack.frames) <= 16_384
    causes = [problem["cause"] for problem in report(profile)["problems"]]
    assert ("too deep" in causes) == (depth > 16_384)
