"""Names, lines and inlined calls of native code, asked for at exact addresses."""

import functools
import http.server
import os
import re
import shutil
import struct
import threading

import pytest
from harness import PROGRAMS, compile_program, folded, record, run, split_debug_file, total
from harness.made_go import made_go
from harness.perf_data import BASE, Recording, build_id, import_addresses, import_bytes, symbols

SOURCE = PROGRAMS / "names.cpp"
NORM = "_ZNK8geometry5PointIiE4normEi"


def line_of(function):
    return 1 + [line.endswith(f"// in {function}")
                for line in SOURCE.read_text().splitlines()].index(True)


def build(folder, *flags, compiler="g++"):
    return compile_program("names.cpp", folder, "-fPIE", "-pie", "-Wl,--build-id", *flags,
                           compiler=compiler)


@pytest.fixture(scope="module", name="original")
def original_binary(tmp_path_factory):
    return build(tmp_path_factory.mktemp("names"), "-rdynamic")


@pytest.fixture(name="binary")
def own_copy(original, tmp_path):
    (tmp_path / "bin").mkdir()
    return tmp_path / "bin" / shutil.copy(original, tmp_path / "bin")


def has_inlined_calls(folder, binary, table, *options, **run_options):
    addresses = [table[name][0] + offset
                 for name in ("nested", NORM) for offset in range(table[name][1])]
    calls = import_addresses(folder, binary, addresses, *options, **run_options).calls
    expected = [
        [("nested", "nested"), ("relay", "relay"), ("(anonymous namespace)::Hidden::poke", "poke")],
        [("geometry::Point<int>::norm", "norm"), ("geometry::Point<int>::scaled", "scaled")],
    ]
    return all([(name, str(SOURCE), line_of(place)) for name, place in chain] in calls
               for chain in expected)


def is_unnamed(name):
    return name.startswith("[")


@pytest.mark.parametrize("compiler, flag", [
    ("g++", "-gdwarf-5"), ("g++", "-gdwarf-4"), ("g++", "-gsplit-dwarf"), ("g++", "-flto"),
    ("clang++", "-fuse-ld=lld"),
])
def test_inlined_calls_and_their_lines(tmp_path, compiler, flag):
    binary = build(tmp_path, flag, compiler=compiler)
    assert has_inlined_calls(tmp_path, binary, symbols(binary))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, binary, method):
    if run("objcopy", f"--compress-debug-sections={method}", binary, status=None).returncode:
        pytest.skip(f"this objcopy cannot write {method}")
    assert has_inlined_calls(tmp_path, binary, symbols(binary))


def test_demangling_aliases_and_assembly(tmp_path, binary):
    table = symbols(binary)
    expected = {
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        NORM: "geometry::Point<int>::norm",
        "__internal_spelling": "plain",
        "no_size": "no_size",
        "after_no_size": "after_no_size",
        "inner_label": "with_label",
    }
    run("strip", "--strip-debug", binary)
    addresses = [table[name][0] + 1 for name in expected] + [table["after_padding"][0] - 4]
    *named, padding = import_addresses(tmp_path, binary, addresses).leaves
    assert named == list(expected.values())
    assert is_unnamed(padding)


@pytest.mark.parametrize("has_sections", [True, False])
def test_a_stripped_binary_names_only_what_it_exports(tmp_path, binary, has_sections):
    table = symbols(binary)
    run("strip", binary)
    if not has_sections:
        data = bytearray(binary.read_bytes())
        data[40:48], data[60:64] = bytes(8), bytes(4)
        binary.write_bytes(data)
    addresses = [table[name][0] + 1 for name in ("nested", "after_no_size", "with_label")]
    exported, *hidden = import_addresses(tmp_path, binary, addresses).leaves
    assert exported == "nested"
    assert all(map(is_unnamed, hidden))


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-fuse-ld=lld", "-Wl,-z,ibtplt"])
def test_plt_stubs(tmp_path, flag):
    if os.uname().machine != "x86_64" and "ibt" in flag:
        pytest.skip("IBT is x86's")
    binary = build(tmp_path, flag)
    listing = run("objdump", "-d", binary).stdout
    stubs = {name: int(address, 16)
             for address, name in re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.MULTILINE)}
    assert "rand@plt" in stubs
    assert import_addresses(tmp_path, binary, stubs.values()).leaves == list(stubs)


@pytest.mark.parametrize("place", ["bin/names.debug", "bin/.debug/names.debug"])
def test_debuglink(tmp_path, binary, place):
    table = symbols(binary)
    split_debug_file(binary, tmp_path / place)
    assert has_inlined_calls(tmp_path, binary, table)


def test_debug_file_by_build_id_in_symbol_dir(tmp_path, binary):
    table, digits = symbols(binary), build_id(binary).hex()
    split_debug_file(binary, tmp_path / f"symbols/.build-id/{digits[:2]}/{digits[2:]}.debug", False)
    assert not has_inlined_calls(tmp_path, binary, table)
    assert has_inlined_calls(tmp_path, binary, table, "--symbol-dir", tmp_path / "symbols")


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_the_debug_file_of_another_build_is_not_used(tmp_path, flags):
    binary = build(tmp_path, *flags)
    table = symbols(binary)
    split_debug_file(binary, tmp_path / "names.debug")
    assert import_addresses(tmp_path, binary, [table["nested"][0]]).calls[0][0][0] == "nested"
    (tmp_path / "other").mkdir()
    other = build(tmp_path / "other", *flags, "-Dnested=renamed")
    run("objcopy", "--only-keep-debug", other, tmp_path / "names.debug")
    assert is_unnamed(import_addresses(tmp_path, binary, [table["nested"][0]]).leaves[0])


def test_dwz(tmp_path, binary):
    table, shared = symbols(binary), tmp_path / "shared.debug"
    twin = shutil.copy(binary, tmp_path / "twin")
    run("dwz", "-m", shared, "-M", "../shared.debug", binary, twin)
    assert has_inlined_calls(tmp_path, binary, table)
    shared.unlink()
    assert import_addresses(tmp_path, binary, [table["main"][0]]).calls[0][0][0] == "main"


@pytest.mark.parametrize("compiler, version, packer", [
    ("g++", 4, "dwp"), ("clang++", 4, "llvm-dwp"), ("clang++", 5, "llvm-dwp"),
])
@pytest.mark.parametrize("flag", ["-ffunction-sections", "-fno-function-sections"])
def test_dwarf_package(tmp_path, compiler, version, packer, flag):
    """With a section for each function, a unit has no base address."""
    flags = ["-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-fPIE", "-w", flag]
    (tmp_path / "first.cpp").write_text("int first(int n) { return n + 1; }")
    run(compiler, "-c", *flags, "first.cpp", SOURCE, cwd=tmp_path)
    binary = tmp_path / "names"
    run(compiler, "-pie", "first.o", "names.o", "-o", binary, cwd=tmp_path)
    run(packer, "first.dwo", "names.dwo", "-o", "packed", cwd=tmp_path)
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    assert not has_inlined_calls(tmp_path, binary, symbols(binary))
    (tmp_path / "packed").rename(tmp_path / "names.dwp")
    assert has_inlined_calls(tmp_path, binary, symbols(binary))


def test_dwarf_with_no_symbol_table(tmp_path):
    binary = build(tmp_path)
    table = symbols(binary)
    run("objcopy", "--strip-all", "--keep-section=.debug_*", binary)
    assert ".symtab" not in run("readelf", "-S", binary).stdout
    assert has_inlined_calls(tmp_path, binary, table)


def test_copies_and_cold_parts_count_as_their_function(tmp_path):
    (tmp_path / "parts.c").write_text("""
        #include <stdlib.h>
        __attribute__((noinline)) static int scale(int n, int by) { return rand() * n * by; }
        int main(int n) { if (n > 5) abort(); return scale(n, 3) + scale(n + 1, 3); }""")
    run("gcc", "-O3", "-w", "parts.c", "-o", "parts", cwd=tmp_path)
    table = symbols(tmp_path / "parts")
    addresses = [table[name][0] for name in ("scale.constprop.0", "main.cold")]
    assert import_addresses(tmp_path, tmp_path / "parts", addresses).leaves == ["scale", "main"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="builds for i386")
def test_a_32_bit_library(tmp_path):
    (tmp_path / "small.c").write_text("""int imported(int);
        static int inlined(int n) { return imported(n) * 3; }
        int exported(int n) { return inlined(n) + 1; }""")
    binary = tmp_path / "small.so"
    run("gcc", "-m32", "-O2", "-g", "-fPIC", "-shared", "-nostdlib", tmp_path / "small.c", "-o",
        binary)
    listing = run("objdump", "-d", binary).stdout
    recording = Recording()
    recording.mmap(0x7000_1000, 0x1000, binary, 0x1000)
    for pattern in (r"(\w+) <imported@plt>:", r"(\w+):.*call.*<imported@plt>"):
        recording.sample([0x7000_0000 + int(re.search(pattern, listing)[1], 16)])
    calls = import_bytes(tmp_path, recording.as_file()).calls
    assert [[(name, line) for name, _, line in chain] for chain in calls][1:] == [
        [("exported", 3), ("inlined", 2)]]
    assert calls[0][0][0] == "imported@plt"


def test_the_vdso_has_the_names_of_its_entry_points(tmp_path):
    (tmp_path / "ask.c").write_text("""#include <time.h>
        int main(void) {
            for (struct timespec now; clock() < CLOCKS_PER_SEC / 4;)
                for (int i = 0; i < 100000; i++)
                    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        }""")
    run("gcc", "-O2", "ask.c", "-o", "ask", cwd=tmp_path)
    stacks = folded(record(tmp_path, "./ask"))
    named = total(stacks, lambda s: s.frames[-2:] == ["clock_gettime"] * 2)
    assert named > 20 + total(stacks, lambda s: s.frames[-1].startswith("[vdso"))


@pytest.mark.parametrize("version", [18, 20])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_the_tables_of_a_stripped_go_binary(tmp_path, version, linker):
    binary = made_go(tmp_path, version, f"-fuse-ld={linker}")
    text = symbols(binary)["text"][0]
    run("strip", binary)
    *named, padding = import_addresses(tmp_path, binary, [text + at for at in (1, 9, 33, 25)]).calls
    assert named == [[("main.outer", "main.go", 10)],
                     [("main.outer", "main.go", 10), ("main.inner[...]", "main.go", 4)],
                     [("main.main", "main.go", 20)]]
    assert is_unnamed(padding[0][0])


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64's are followed")
def test_a_vdso_function_that_only_jumps_names_its_body(tmp_path):
    (tmp_path / "vdso.c").write_text("""
        __attribute__((noipa, aligned(256))) static int body(int n) { return n * n; }
        __attribute__((aligned(256))) int gettimeofday(int n) { return body(n); }""")
    vdso = tmp_path / "[vdso]"
    run("gcc", "-O2", "-w", "-shared", "-nostdlib", tmp_path / "vdso.c", "-o", vdso)
    recording = Recording()
    recording.mmap(BASE + 0x1000, 0x1000, "[vdso]", 0x1000)
    recording.sample([BASE + symbols(vdso)["body"][0]])
    run("strip", vdso)
    imported = import_bytes(tmp_path, recording.as_file(), "--symbol-dir", tmp_path)
    assert imported.leaves == ["gettimeofday"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="builds for i386")
def test_a_32_bit_task_has_a_vdso_of_its_own(tmp_path):
    (tmp_path / "ask.c").write_text(r"""
        void ask(long *words) {
            for (words += words[0] + 2; *words++;) {}
            while (words[0] != 32) /* AT_SYSINFO */
                words += 2;
            for (int i = 0, getpid; getpid = 20, i < 1500000; i++)
                asm volatile("call *%1" : "+a"(getpid) : "r"(words[1]));
            asm volatile("int $0x80" : : "a"(1), "b"(0));
        }
        asm(".globl _start\n_start: push %esp\ncall ask");""")
    run("gcc", "-m32", "-O1", "-nostdlib", "-static", "ask.c", "-o", "ask", cwd=tmp_path)
    stacks = folded(record(tmp_path, "sh", "-c", "./ask"))
    assert total(stacks, lambda s: s.holds("__kernel_vsyscall")) > 10


def test_mini_debug_info(tmp_path, binary):
    table, mini = symbols(binary), tmp_path / "mini"
    run("objcopy", "--only-keep-debug", binary, mini)
    run("objcopy", "--strip-all", "--keep-symbol=with_label", mini)
    run("xz", mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", binary)
    addresses = [table["with_label"][0], table["main"][0]]
    assert import_addresses(tmp_path, binary, addresses).leaves == ["with_label", "main"]


def test_debuginfod_is_asked_only_when_it_is_set(tmp_path, binary):
    table, served = symbols(binary), tmp_path / "served"
    split_debug_file(binary, served / "buildid" / build_id(binary).hex() / "debuginfo", False)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        environment = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        try:
            assert not has_inlined_calls(tmp_path, binary, table, env=environment)
            environment["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
            assert has_inlined_calls(tmp_path, binary, table, env=environment)
        finally:
            server.shutdown()


def test_record_uses_what_debuginfod_has_cached(tmp_path):
    program = compile_program("native_shapes.c", tmp_path, "-Wl,--build-id")
    cache = tmp_path / "debuginfod_client"
    split_debug_file(program, cache / build_id(program).hex() / "debuginfo", False)
    profile = record(tmp_path, program, env={"XDG_CACHE_HOME": str(tmp_path)})
    assert total(folded(profile), lambda s: s.holds("main", "outer", "leaf")) > 50


def test_a_rebuilt_binary_gives_no_wrong_names(tmp_path, binary):
    recording = Recording()
    recording.map_binary(binary)
    recording.sample([BASE + symbols(binary)["nested"][0]])
    recording.build_ids.append((binary, build_id(binary)))
    assert import_bytes(tmp_path, recording.as_file()).calls[0][0][0] == "nested"
    build(binary.parent, "-rdynamic", "-Dnested=renamed")
    imported = import_bytes(tmp_path, recording.as_file())
    assert is_unnamed(imported.leaves[0])
    assert any(str(binary) in line and "build id" in line for line in imported.warnings)


def test_a_dumps_mapping_is_never_opened_as_a_binary(tmp_path, binary):
    nested = symbols(binary)["nested"][0]
    imported = import_addresses(tmp_path, binary.rename(binary.with_name("jit-1.dump")), [nested])
    assert is_unnamed(imported.leaves[0])
    [warning] = imported.warnings
    assert "jit-1.dump is not a jitdump" in warning


def test_a_section_that_claims_to_inflate_hugely_is_passed_over(tmp_path, binary):
    table = symbols(binary)
    run("objcopy", "--compress-debug-sections=zlib", binary)
    offset = re.search(r"\.debug_info\s+\w+\s+\w+\s+(\w+)", run("readelf", "-SW", binary).stdout)[1]
    data = bytearray(binary.read_bytes())
    struct.pack_into("<Q", data, int(offset, 16) + 8, 1 << 40)
    binary.write_bytes(data)
    assert import_addresses(tmp_path, binary, [table["nested"][0]]).leaves == ["nested"]


@pytest.mark.parametrize("count", [10, 5000])
def test_a_function_that_only_the_dynamic_table_has(tmp_path, count):
    (tmp_path / "many.s").write_text("".join(
        f".globl f{i}\n.type f{i}, @function\nf{i}: nop\nret\n.size f{i}, . - f{i}\n"
        for i in range(count)))
    binary = compile_program("three_calls.c", tmp_path, "-g0", "-fPIE", "-pie", "-rdynamic",
                             "-Wl,--build-id,-z,noexecstack", tmp_path / "many.s")
    address = symbols(binary)["f7"][0]
    run("strip", "-N", "f7", binary)
    assert import_addresses(tmp_path, binary, [address]).calls[0][0][0] == "f7"
