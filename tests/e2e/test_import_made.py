"""Importing made-up perf.data files, in which every record is known."""

import os
import re
import select
import subprocess

import pytest
from harness import JITLENS, jitlens, report
from harness import perf_data as pd
from harness.live import wait_until
from harness.perf_data import PID, Attr, Recording, import_bytes, import_file

CODE = 0x7f00_0000_0000
ROOT, OUTER, MIDDLE, LEAF = (CODE + 0x100 * index for index in range(4))
CHAIN = [LEAF + 8, MIDDLE + 8, OUTER + 8]
SP = 0x7ffc_0000_0000
X86_COPIES = Attr(fields=pd.COPIED, registers=pd.X86_REGISTERS)


@pytest.fixture(name="load")
def import_with_names(tmp_path):
    """Imports bytes, with a perf map that names the four functions."""
    names = {"root": ROOT, "outer": OUTER, "middle": MIDDLE, "leaf": LEAF}
    (tmp_path / f"perf-{PID}.map").write_text(
        "".join(f"{address:x} 100 {name}\n" for name, address in names.items()))
    return lambda data, **options: import_bytes(tmp_path, data, "--jit-dir", tmp_path, **options)


def start(*attrs, **options):
    recording = Recording(*attrs, **options)
    recording.mmap(CODE, 4096)
    return recording


def with_samples(count, *attrs, **options):
    recording = start(*attrs, **options)
    for _ in range(count):
        recording.sample(CHAIN)
    return recording


def paths(imported):
    """From each stack's frames, without marks, to its count."""
    return {" ".join(frame for frame in stack.frames if not frame.startswith("[incomplete")):
            stack.count for stack in imported.stacks}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", [Recording.as_file, Recording.as_pipe])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_layouts_and_byte_orders(load, order, layout, is_compressed):
    recording = with_samples(30, order=order)
    if is_compressed:
        recording.compress(piece=100)
    imported = load(layout(recording))
    assert paths(imported) == {"outer middle leaf": 30}
    assert imported.stacks[0].thread == "main"
    assert not imported.warnings


@pytest.mark.parametrize("layout", [Recording.as_file, Recording.as_pipe])
def test_standard_input(tmp_path, layout):
    (tmp_path / "in").write_bytes(layout(with_samples(5000)))
    with subprocess.Popen(["cat", tmp_path / "in"], stdout=subprocess.PIPE) as writer:
        assert import_file(tmp_path, "-", stdin=writer.stdout).sample_count == 5000


def test_a_long_import_shows_its_progress_on_a_terminal(tmp_path):
    recording, shown = with_samples(1), bytearray()
    terminal, device = os.openpty()

    def feed_and_look():
        recording.records.clear()
        for _ in range(500):
            recording.sample(CHAIN)
        recording.round()
        importer.stdin.write(b"".join(recording.records))
        if select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 1000))
        return re.search(rb"importing: \d+ samples", shown)

    with subprocess.Popen([JITLENS, "import", "-"], cwd=tmp_path, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=device) as importer:
        importer.stdin.write(recording.as_pipe())
        wait_until(feed_and_look)
    os.close(device)
    os.close(terminal)
    assert importer.returncode == 0


@pytest.mark.parametrize("size", [64, 136, 200])
def test_attrs_of_any_size(load, size):
    assert paths(load(with_samples(3, Attr(size=size)).as_file())) == {"outer middle leaf": 3}


def test_every_field_is_stepped_over(load):
    every = Attr(fields=pd.IDENTIFIER | (pd.WEIGHT << 1) - 1, read_format=0b10111,
                 branch_type=1 << 17, registers=pd.X86_REGISTERS)
    recording = start(every)
    copied_sample(recording, counters=[1, 2, 3, 1, 5], branches=[(ROOT, ROOT)], period=77)
    imported = load(recording.as_file())
    assert paths(imported) == {"root outer middle leaf": 1}
    assert imported.query("SELECT weight FROM samples") == [(77,)]


def test_lbr_call_stacks(load):
    recording = start(Attr(fields=pd.CHAINED | pd.BRANCH_STACK, branch_type=1 << 11 | 1 << 17))
    # A call in a function's first byte would be misnamed if it were taken for a return address.
    recording.sample([LEAF + 8, ROOT + 8], branches=[(MIDDLE, LEAF), (OUTER, MIDDLE)])
    assert paths(load(recording.as_file())) == {"outer middle leaf": 1}


def test_aarch64_registers_and_frame_records(load):
    recording = start(Attr(fields=pd.COPIED, registers=pd.ARM_REGISTERS), arch="aarch64")
    signed = MIDDLE + 8 | 0x5a << 48
    recording.sample([LEAF + 8], registers=[0] * 29 + [SP, MIDDLE + 8, SP, LEAF + 8],
                     stack=recording.words([SP + 32, signed, 0, 0, SP + 48, OUTER + 8, 0, 0]))
    assert load(recording.as_file()).stacks[0].holds("outer", "middle", "leaf")


def copied_sample(recording, valid_words=8, **options):
    words = [SP + 16, MIDDLE + 8, SP + 32, OUTER + 8, SP + 48, ROOT + 8] + [0] * valid_words
    recording.sample([LEAF + 8], registers=[0] * 6 + [SP, SP, LEAF + 8] + [0] * 11,
                     stack=recording.words(words[:valid_words]), **options)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_only_the_valid_bytes_of_a_stack_copy_are_used(load, is_compressed):
    recording = start(X86_COPIES)
    copied_sample(recording)
    recording.records[-1] = recording.records[-1][:-8] + recording.words([32])
    if is_compressed:
        recording.compress()
    imported = load(recording.as_file())
    assert paths(imported) == {"outer middle leaf": 1}
    assert not imported.stacks[0].is_whole


def test_a_32_bit_task_is_not_unwound_as_a_64_bit_one(load):
    recording = start(X86_COPIES)
    copied_sample(recording, abi=1)
    imported = load(recording.as_file())
    assert paths(imported) == {"leaf": 1}
    assert not imported.stacks[0].is_whole


def test_a_guest_is_not_named_from_the_host(load):
    recording = start(Attr(fields=pd.CHAINED & ~pd.CALLCHAIN))
    recording.sample(CHAIN, mode=pd.IN_GUEST)
    assert paths(load(recording.as_file())) == {"": 1}


def test_deferred_call_chains(load):
    recording = start()
    kernel = [pd.KERNEL_MARK, 0xffff_ffff_0000_1000, pd.DEFERRED_MARK]
    for tid, cookie in ((PID, 7), (PID, 7), (PID + 1, 8)):
        recording.sample([*kernel, cookie], mode=pd.IN_KERNEL, tid=tid)
        recording.round()
    recording.add_with_trailer(22, recording.words([7, 4, pd.USER_MARK, *CHAIN]))
    stacks = load(recording.as_file()).stacks
    assert all(stack.frames[-1].endswith("_[k]") for stack in stacks)
    assert sorted((stack.holds("outer", "middle", "leaf"), stack.count)
                  for stack in stacks) == [(False, 1), (True, 2)]


def weights(imported):
    return dict(imported.query("SELECT event, sum(weight) FROM named_samples GROUP BY event"))


@pytest.mark.parametrize("id_field", [pd.IDENTIFIER, pd.ID])
def test_several_events(load, id_field):
    fields = pd.CHAINED & ~pd.IDENTIFIER | id_field | pd.CPU
    recording = start(Attr("dummy:u", pd.DUMMY, fields), Attr("cpu-clock:Pu", fields=fields),
                      Attr("page-faults", pd.PAGE_FAULTS, fields))
    for attr, period in ((1, 10), (2, 3), (1, 10)):
        recording.sample(CHAIN, attr, period=period)
    imported = load(recording.as_pipe())
    assert imported.query("SELECT name FROM events") == [("cpu-clock",), ("page-faults",)]
    assert weights(imported) == {"cpu-clock": 20, "page-faults": 3}


def test_the_halves_of_a_hybrid_cpu_are_one_event(load):
    recording = start(Attr("cpu_atom/cycles/P", 5), Attr("cpu_core/cycles/P", 5))
    recording.sample(CHAIN, 0, period=1)
    recording.sample(CHAIN, 1, period=2)
    assert weights(load(recording.as_file())) == {"cycles": 3}


def test_a_leader_samples_its_group(load):
    group = {"fields": pd.CHAINED | pd.READ, "read_format": 0b1100}
    recording = start(Attr(**group), Attr("page-faults", pd.PAGE_FAULTS, **group))
    for clock, faults in ((100, 5), (250, 5), (300, 9)):
        recording.sample(CHAIN, counters=[2, clock, 1, faults, 2])
    assert weights(load(recording.as_file())) == {"cpu-clock": 300, "page-faults": 9}


@pytest.mark.parametrize("total, expected", [(7, 7), (10, 10), (0, 7)])
def test_losses_are_counted_once(load, total, expected):
    recording = with_samples(3)
    recording.add_with_trailer(2, recording.words([1, 7]))
    recording.add_with_trailer(13, recording.words([total]), time=0)
    recording.add_with_trailer(13, recording.words([99]), misc=1 << 15, time=0)
    assert report(load(recording.as_file()).profile)["lost"] == expected


def stored_times(imported):
    return [time for time, in imported.query("SELECT time_ns FROM samples ORDER BY id")]


@pytest.mark.parametrize("has_rounds", [True, False])
def test_records_are_put_in_time_order(load, has_rounds):
    recording = start()
    for times in ([30, 10], [20, 50], [40, 70], [60]):  # each round overlaps the one before
        for time in times:
            recording.sample(CHAIN, time=time * 10**6)
        if has_rounds:
            recording.round()
    times = stored_times(load(recording.as_file()))
    assert [(time - times[0]) // 10**6 for time in times] == [0, 10, 20, 30, 40, 50, 60]


def test_a_directory_is_merged_by_time(tmp_path):
    recording, folder = start(), tmp_path / "perf.data"
    folder.mkdir()
    (folder / "data").write_bytes(recording.as_file())
    for number in range(3):
        recording.records = []
        for step in range(2000):
            recording.sample(CHAIN, time=10**7 + 3 * step + number)
        if number:
            recording.compress()
        (folder / f"data.{number}").write_bytes(b"".join(recording.records))
    times = stored_times(import_file(tmp_path, folder))
    assert times == list(range(times[0], times[0] + 6000))


def test_compressed_records_with_no_rounds_go_through_a_scratch_file(tmp_path, load):
    recording = start(X86_COPIES)
    for index in range(1200):
        copied_sample(recording, valid_words=7500, time=10**9 - index)
    recording.compress(piece=60000)
    data = recording.as_pipe()
    imported = load(data, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert paths(imported) == {"root outer middle leaf": 1200}
    refused = load(data, env={**os.environ, "TMPDIR": str(tmp_path / "none")}, status=1)
    assert "TMPDIR" in refused.messages
    assert imported.sample_count == 1200


def test_bytes_outside_a_record_are_passed_over(load):
    recording = with_samples(2)
    recording.records.append(recording.record(66, recording.pack("II", 24, 0)) + b"\xff" * 24)
    recording.add(200, bytes(5))
    recording.sample(CHAIN)
    imported = load(recording.as_pipe())
    assert (imported.sample_count, imported.warnings) == (3, [])


@pytest.mark.parametrize("layout", [Recording.as_file, Recording.as_pipe])
@pytest.mark.parametrize("kept", [3, 20])
def test_a_cut_file_gives_its_whole_records(load, layout, kept):
    recording = with_samples(10)
    data = layout(recording)
    offset = data.index(recording.records[-3])
    imported = load(data[:offset + kept])
    assert imported.sample_count == 7
    [warning] = imported.warnings
    assert "made.data" in warning and f"offset {offset}" in warning


def test_an_unfinished_file(load):
    imported = load(with_samples(10).as_file(is_finished=False))
    assert paths(imported) == {"outer middle leaf": 10}
    assert imported.query("SELECT name FROM events") == [("cpu-clock",)]
    assert len(imported.warnings) == 1 and "did not finish" in imported.warnings[0]


def test_a_damaged_record_is_left_out(load):
    recording = with_samples(2)
    recording.add(9, recording.records[-1][8:-16], pd.IN_USER)
    recording.sample(CHAIN)
    imported = load(recording.as_file())
    assert imported.sample_count == 3
    assert len(imported.warnings) == 1 and "1 damaged record" in imported.warnings[0]


def test_unpacking_stops_at_its_limit(load):
    recording = with_samples(2)
    # One stored record of an unknown type; then blocks that each repeat its 4096 bytes 32 times.
    unknown = recording.record(200, bytes(4088))
    stored = (len(unknown) << 3).to_bytes(3, "little") + unknown
    bits = 1 << 28 | (4096 + 3 - 2**12) << 16 | 131072 - 65539
    sequence = bytes([0, 1, 0x54, 0, 12, 52]) + bits.to_bytes(4, "little")
    repeat = (len(sequence) << 3 | 4).to_bytes(3, "little") + sequence
    recording.add(81, pd.ZSTD_START + stored + repeat * 4000)
    imported = load(recording.as_file())
    assert imported.sample_count == 2
    assert len(imported.warnings) == 1 and "limit" in imported.warnings[0]


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), (b"", "empty"), (b"just some text, of some length", "not a perf.data"),
    (b"PERFFILE" + bytes(200), "version 1"), (b"\x1f\x8b" + bytes(50), "gzip"),
    (Recording().as_file()[:90], "cut short"), (Recording().as_pipe()[:30], "cut short"),
    ("directory", "a directory"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_foreign_file_is_refused_in_one_line(tmp_path, content, cause):
    path, profile = tmp_path / "input", tmp_path / "kept.jitlens"
    if content == "directory":
        path.mkdir()
    elif content is not None:
        path.write_bytes(content)
    profile.write_text("an earlier profile")
    [line] = jitlens("import", path, "-o", profile, status=1).stderr.splitlines()
    assert str(path) in line and cause in line
    assert profile.read_text() == "an earlier profile"
