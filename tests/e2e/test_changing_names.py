"""What changes during a recording: files, the memory behind text, names of threads, BPF code."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import JITLENS, assert_share, compile_program, folded, jitlens, record, run, total
from harness.live import (SAMPLERS, let_run, needs_root, ordinary_user, recording, started,
                          status_of, wait_until)
from harness.perf_data import (BASE, IN_KERNEL, KERNEL_MARK, Recording, import_bytes, symbols)

needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="x86-64 code and pages")
LONG_AGO = (10**9, 10**9)


def build_twins(folder, *flags):
    for name in ("alpha", "bravo"):
        compile_program("one_function.c", folder, f"-DNAME={name}", *flags).rename(folder / name)
    assert (folder / "alpha").stat().st_size == (folder / "bravo").stat().st_size


@pytest.mark.parametrize("sampler, replace", [
    pytest.param("bpf", "cp", marks=needs_root), ("perf", "cp -p"), ("perf", "mv"),
    ("ptrace", "cp -p"),
])
def test_each_run_of_a_rebuilt_program_has_its_own_names(tmp_path, sampler, replace):
    build_twins(tmp_path, "-Wl,--build-id=none")
    run("touch", "-r", tmp_path / "alpha", tmp_path / "bravo")
    shutil.copy2(tmp_path / "alpha", tmp_path / "app")
    script = f"./app 100; {replace} bravo app; ./app 200"
    stacks = folded(record(tmp_path, "sh", "-c", script, options=["--sampler", sampler]))
    assert 70 <= total(stacks, lambda s: s.holds("main", "alpha")) <= 150
    assert 150 <= total(stacks, lambda s: s.holds("main", "bravo")) <= 270


@pytest.mark.parametrize("sampler, rewrite", [("perf", "cp -p bravo app"), ("ptrace", ": > app")])
def test_a_large_old_program_is_written_over_before_its_lines_are_read(tmp_path, sampler, rewrite):
    """Such a file is mapped, not copied. The names of inlined calls are read last."""
    build_twins(tmp_path, "-DBALLAST=200000")
    os.utime(shutil.copy(tmp_path / "alpha", tmp_path / "app"), LONG_AGO)
    profile = record(tmp_path, "sh", "-c", f"./app 300; {rewrite}", options=["--sampler", sampler])
    assert total(folded(profile), lambda s: s.holds("main", "alpha")) >= 100
    assert b"bravo" not in profile.read_bytes().replace(b"cp -p bravo", b"")
    with closing(sqlite3.connect(profile)) as database:
        notes = [text for text, in database.execute("SELECT text FROM notes")]
        lines = database.execute("SELECT count(*) FROM calls WHERE function = 'alpha' AND line")
        assert lines.fetchone()[0] or any("written over" in note for note in notes)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("way", [pytest.param("delete", marks=needs_root), "overwrite"])
def test_plugins_that_take_turns_at_one_path_and_address(tmp_path, sampler, way):
    build_twins(tmp_path, "-shared", "-fPIC", "-Wl,--build-id=none")
    host = compile_program("plugin_host.c", tmp_path)
    stacks = folded(record(tmp_path, host, way, 3, options=["--sampler", sampler]))
    for caller, own, other in ("use_first", "alpha", "bravo"), ("use_second", "bravo", "alpha"):
        assert total(stacks, lambda s: s.holds("main", caller, own, "burn")) >= 100
        assert total(stacks, lambda s: s.holds(caller, other)) <= 3


def child_named(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(child) for child in children if status_of(child, "Name") == name)


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_an_ordinary_user_gets_the_names_of_deleted_plugins(sampler):
    """The file system may give each the inode of the last, so only their bytes tell them apart."""
    with ordinary_user() as (folder, as_user):
        build_twins(folder, "-shared", "-fPIC", "-Wl,--build-id=none")
        host = compile_program("plugin_host.c", folder)
        profile = folder / "profile.jitlens"
        with started(*as_user, "./jitlens", "record", "--sampler", sampler, host, "unlisted", 2,
                     cwd=folder) as recorder:
            def is_saved(name):
                exported = jitlens("export", "--format", "folded", profile, status=None)
                return f"entry;{name};" in exported.stdout

            def load_next():
                print(file=recorder.stdin, flush=True)
                assert recorder.stdout.readline() == "\n"

            assert recorder.stdout.readline() == "\n"
            wait_until(lambda: is_saved("alpha"))
            # The recorder hears of bravo only when alpha is in its place again.
            recorder.send_signal(signal.SIGSTOP)
            load_next()
            let_run(child_named(recorder.pid, host.name), 30)
            load_next()
            recorder.send_signal(signal.SIGCONT)
            let_run(child_named(recorder.pid, host.name), 100)
            load_next()
            wait_until(lambda: is_saved("bravo"))
            recorder.communicate("\n")
        stacks = folded(profile)
    for caller, own, other in ("use_first", "alpha", "bravo"), ("use_second", "bravo", "alpha"):
        assert total(stacks, lambda s: s.is_whole and s.holds("main", caller, own))
        assert total(stacks, lambda s: s.holds(caller, other)) <= 3


def files_held_by(pid, folder):
    listing = run("ls", "-l", f"/proc/{pid}/fd", status=None).stdout
    return [line for line in listing.splitlines() if f"{folder}/" in line and ".so" in line]


def test_files_beyond_the_bound_on_descriptors_are_still_named(tmp_path):
    plugin = compile_program("one_function.c", tmp_path, "-DNAME=alpha", "-shared", "-fPIC")
    for number in range(150):
        os.utime(shutil.copy(plugin, tmp_path / f"{number}.so"), LONG_AGO)
    host = compile_program("plugin_host.c", tmp_path)
    run("prlimit", "--nofile=100", JITLENS, "record", "--sampler", "ptrace", "--", host, "many",
        150, cwd=tmp_path)
    assert total(folded(tmp_path / "profile.jitlens"), lambda s: s.holds("main", "alpha")) >= 140


def test_files_are_let_go_when_nothing_maps_them(tmp_path):
    plugin = compile_program("one_function.c", tmp_path, "-DNAME=alpha", "-shared", "-fPIC")
    plugin.rename(tmp_path / "0.so")
    script = "LD_PRELOAD=./0.so head -n1; echo ended; read line"
    with started(JITLENS, "record", "--sampler", "perf", "--", "sh", "-c", script,
                 cwd=tmp_path) as recorder:
        wait_until(lambda: files_held_by(recorder.pid, tmp_path))
        print(file=recorder.stdin, flush=True)
        wait_until(lambda: not files_held_by(recorder.pid, tmp_path))
        assert recorder.poll() is None
        recorder.communicate("\n")


@pytest.fixture(scope="module", name="movers")
def programs_that_move_text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved")
    library = compile_program("moved_text.c", folder, "-DAS_LIBRARY", "-shared", "-fPIC")
    library = library.rename(folder / "libmoved.so")
    (folder / "host.c").write_text(
        "int entry(int, char **); int main(int n, char **a) { return entry(n, a) != 0; }")
    run("gcc", folder / "host.c", library, "-o", folder / "host")
    by_lld = compile_program("moved_text.c", folder, "-fuse-ld=lld").rename(folder / "by_lld")
    return {"program": compile_program("moved_text.c", folder), "library": folder / "host",
            "lld": by_lld}


def assert_moved_text_is_named(profile):
    """The program's timing loop is left out: ptrace's stops drift to its system call."""
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("main", "middle", "leaf"), 0.95,
                 among=lambda s: not s.holds("clock_gettime"))


@needs_x86
@pytest.mark.parametrize("sampler, binary, how, what", [
    ("perf", "program", "mremap", "part"), ("ptrace", "program", "memfd", "all"),
    ("perf", "lld", "mremap", "all"), ("perf", "library", "fixed", "part"),
    ("ptrace", "library", "mremap", "all"),
])
def test_text_that_was_moved_before_attaching(tmp_path, movers, sampler, binary, how, what):
    profile = tmp_path / "profile.jitlens"
    with started(movers[binary], how, what, 60000) as target:
        assert target.stdout.readline() == "moved\n"
        with recording(profile, "-p", target.pid, "--sampler", sampler):
            let_run(target.pid, 200)
    assert_moved_text_is_named(profile)


@needs_x86
@pytest.mark.parametrize("sampler, binary", [("perf", "program"), ("ptrace", "library")])
def test_text_that_is_half_moved_on_attaching(tmp_path, movers, sampler, binary):
    profile = tmp_path / "profile.jitlens"
    with started(movers[binary], "late", "part", 60000) as target:
        assert target.stdout.readline() == "blank\n"
        with recording(profile, "-p", target.pid, "--sampler", sampler):
            wait_until(profile.exists)
            print(file=target.stdin, flush=True)
            let_run(target.pid, 200)
    assert_moved_text_is_named(profile)


@needs_x86
@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
@pytest.mark.parametrize("binary, how, what", [
    ("program", "fixed", "part"), ("program", "memfd", "all"), ("library", "fixed", "part"),
])
def test_text_that_is_moved_while_recording(tmp_path, movers, sampler, binary, how, what):
    assert_moved_text_is_named(
        record(tmp_path, movers[binary], how, what, 250, options=["--sampler", sampler]))


@needs_x86
@pytest.mark.parametrize("binary", ["program", "library"])
def test_generated_code_in_the_place_of_text_does_not_get_its_names(tmp_path, movers, binary):
    stacks = folded(record(tmp_path, movers[binary], "foreign", "part", 400))
    assert_share(stacks, lambda s: s.holds("main", "[jit"), 0.9,
                 among=lambda s: not s.holds("clock_gettime"))
    assert not total(stacks, lambda s: s.holds("leaf"))


@needs_x86
@pytest.mark.parametrize("is_listed_whole", [True, False])
def test_moved_text_in_a_perf_data(tmp_path, movers, is_listed_whole):
    program, made = movers["program"], Recording()
    leaf = symbols(program)["leaf"][0]
    if is_listed_whole:
        made.map_binary(program)
    else:
        made.mmap(BASE + leaf - 4096, 4096, program, leaf - 4096)
    made.mmap(BASE + leaf, 4096)
    made.sample([BASE + leaf])
    assert import_bytes(tmp_path, made.as_file()).leaves == ["leaf"]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_sample_has_the_name_that_its_thread_and_process_had_then(tmp_path, sampler):
    program = compile_program("renamed_threads.c", tmp_path)
    profile = record(tmp_path, program, options=["--sampler", sampler])
    stacks = folded(profile)
    for thread in ("job-parse", "job-render", "main-parse", "main-render"):
        job = thread.split("-")[1]
        assert total(stacks, lambda s: s.thread == thread and s.holds(job)) >= 70
        assert total(stacks, lambda s: s.thread == thread and s.holds("burn")
                     and not s.holds(job)) <= 3
    with closing(sqlite3.connect(profile)) as database:
        pairs = database.execute("SELECT process, thread FROM named_samples GROUP BY 1, 2"
                                 " HAVING count(*) > 10").fetchall()
    assert sorted(pairs) == [("main-parse", "main-parse"), ("main-render", "main-render"),
                             ("renamed_threads", "job-parse"), ("renamed_threads", "job-render")]


BPF_CODE = 0xffff_ffff_c123_4000


def add_kernel_symbol(made, name, start=BPF_CODE, is_removed=False, time=None):
    body = made.pack("QIHH", start, 256, 1, is_removed) + name.encode().ljust(16, b"\0")
    made.add_with_trailer(17, body, time=time)


@pytest.mark.parametrize("removal_is_lost", [False, True])
def test_kernel_code_at_a_reused_address(tmp_path, removal_is_lost):
    made = Recording()
    add_kernel_symbol(made, "bpf_prog_first")
    made.sample([KERNEL_MARK, BPF_CODE + 100], mode=IN_KERNEL)
    if not removal_is_lost:
        add_kernel_symbol(made, "bpf_prog_first", is_removed=True)
    add_kernel_symbol(made, "bpf_prog_second", BPF_CODE + 64)
    made.sample([KERNEL_MARK, BPF_CODE + 100], mode=IN_KERNEL)
    assert import_bytes(tmp_path, made.as_file()).leaves == ["bpf_prog_first", "bpf_prog_second"]


@pytest.mark.parametrize("time", [5, 2**62])
def test_the_time_of_a_kernel_symbol_moves_no_clock(tmp_path, time):
    made = Recording()
    made.sample([BASE])
    add_kernel_symbol(made, "bpf_prog_wild", time=time)
    made.sample([BASE])
    imported = import_bytes(tmp_path, made.as_file())
    assert imported.query("SELECT time_ns FROM named_samples ORDER BY 1") == [(0,), (2000,)]
    assert imported.query("SELECT duration_ns FROM recording") == [(2000,)]
