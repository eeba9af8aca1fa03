"""Importing what the installed perf records."""

import os
import subprocess
from array import array
from pathlib import Path

import pytest
from harness import assert_share, compile_program, run, total
from harness.live import needs_root
from harness.perf_data import import_file

RECORD = ["perf", "record", "-q", "--no-buildid-cache", "--no-bpf-event", "-F", "1999"]
CLOCK = ["-e", "cpu-clock:u"]
DWARF = ["--call-graph", "dwarf"]
SCRIPT = """
function leaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
function middle() { return leaf(100000) + 1; }
function outer() { return middle() + 1; }
const start = process.cpuUsage();
while (process.cpuUsage(start).user < 300000) outer();
"""


@pytest.fixture(scope="module", autouse=True)
def working_perf(tmp_path_factory):
    result = run(*RECORD, *CLOCK, "-o", tmp_path_factory.mktemp("probe") / "data", "true",
                 status=None)
    if result.returncode:
        pytest.skip(f"perf cannot record here: {result.stderr[:200]}")


@pytest.fixture(scope="module", name="program")
def without_frame_pointers(tmp_path_factory):
    return compile_program("three_calls.c", tmp_path_factory.mktemp("program"))


def perf_count(data):
    return len(run("perf", "script", "-i", data, "-G", "-F", "period").stdout.split())


def assert_calls(stacks, are_whole=True):
    assert_share(stacks, lambda stack: stack.holds("main", "outer", "middle", "leaf")
                 and (stack.is_whole or not are_whole), 0.99, lambda stack: stack.holds("leaf"))


@pytest.mark.parametrize("options", [[], ["-z"], ["--threads"], ["--buildid-mmap"]], ids=str)
def test_stack_copies(tmp_path, program, options):
    data = tmp_path / "perf.data"
    run(*RECORD, *CLOCK, *DWARF, *options, "-o", data, program)
    imported = import_file(tmp_path, data)
    assert_calls(imported.stacks)
    assert (imported.sample_count, imported.warnings) == (perf_count(data), [])


def test_frame_pointer_chains(tmp_path):
    program = compile_program("three_calls.c", tmp_path, "-fno-omit-frame-pointer")
    run(*RECORD, *CLOCK, "-g", "-o", tmp_path / "perf.data", program)
    assert_calls(import_file(tmp_path, tmp_path / "perf.data").stacks, are_whole=False)


def test_straight_from_a_pipe(tmp_path, program):
    with subprocess.Popen([*RECORD, *CLOCK, *DWARF, "-o", "-", program],
                          stdout=subprocess.PIPE) as perf:
        assert_calls(import_file(tmp_path, "-", stdin=perf.stdout).stacks)


def test_several_events(tmp_path, program):
    data = tmp_path / "perf.data"
    run(*RECORD, "-e", "cpu-clock:u,page-faults:u,dummy:u", *DWARF, "-o", data, program)
    imported = import_file(tmp_path, data)
    assert imported.query("SELECT name FROM events") == [("cpu-clock",), ("page-faults",)]
    assert imported.sample_count == perf_count(data)


def test_a_binary_rebuilt_after_the_recording(tmp_path):
    program = compile_program("three_calls.c", tmp_path)
    run(*RECORD, *CLOCK, *DWARF, "-o", tmp_path / "perf.data", program)
    compile_program("three_calls.c", tmp_path, "-Dleaf=renamed")
    imported = import_file(tmp_path, tmp_path / "perf.data")
    assert total(imported.stacks, lambda stack: stack.holds("renamed")) == 0
    assert any(str(program) in line and "build id" in line for line in imported.warnings)


def test_node_before_and_after_perf_inject(tmp_path):
    (tmp_path / "app.js").write_text(SCRIPT)
    options = {"cwd": tmp_path, "env": {**os.environ, "HOME": str(tmp_path)}}
    run(*RECORD, *CLOCK, "-k", "mono", "-g", "-o", "perf.data", "node", "--perf-prof",
        "--interpreted-frames-native-stack", "--no-turbo-inlining", "app.js", **options)
    run("perf", "inject", "--jit", "-i", "perf.data", "-o", "injected.data", **options)
    counts = []
    for name in ("perf.data", "injected.data"):
        stacks = import_file(tmp_path, tmp_path / name).stacks
        assert_share(stacks, lambda stack: stack.holds("outer", "middle", "leaf"), 0.98,
                     lambda stack: stack.holds("leaf"))
        counts.append(total(stacks, lambda stack: stack.holds("leaf")))
        for dump in tmp_path.glob("jit-*.dump"):
            dump.unlink()
    assert counts[0] == counts[1]


@needs_root
def test_kernel_names_agree_by_look_up_by_list_and_after_a_reboot(tmp_path):
    data = tmp_path / "perf.data"
    # Forks and execs pass through functions that the compiler cloned, such as NAME.isra.0.
    run(*RECORD, "-e", "cpu-clock:k", "-g", "-o", data, "sh", "-c",
        "for i in $(seq 50); do dd if=/dev/urandom of=/dev/null bs=64k count=10; done")

    def names(*options):
        stacks = import_file(tmp_path, data, *options).stacks
        return {frame for stack in stacks for frame in stack.frames if frame.endswith("_[k]")}

    looked_up = names()
    assert "vfs_read_[k]" in looked_up
    listing = Path("/proc/kallsyms").read_text()
    (tmp_path / "kallsyms").write_text(listing)
    listed = names("--symbol-dir", tmp_path)
    address = {f"{name}_[k]": int(at, 16)
               for at, _, name, *_ in map(str.split, listing.splitlines())}
    assert len(looked_up) == len(listed)  # of several names for one function, each may pick another
    assert all(name in listed or address[name] in map(address.get, listed) for name in looked_up)

    # Another boot puts the whole kernel somewhere else.
    start, end = address["_stext_[k]"], address["_etext_[k]"]
    recorded = data.read_bytes()
    words = array("Q", recorded[:len(recorded) // 8 * 8])
    data.write_bytes(array("Q", (word + (2 << 20) * (start <= word <= end) for word in words))
                     .tobytes() + recorded[len(words) * 8:])
    assert names() == listed
