"""Modules with known stacks, and Wasmtime's hosts. Each gives a judge, and a command to record."""

import sys
from pathlib import Path

from harness import BUILD, PROGRAMS, ROOT, compile_program, run, tool
from harness.known_compiled import KnownC, with_package
from harness.library import sanitizer_flags

NEWEST = "wasmtime51"
# A program that counts Huffman codes by deep recursion, from zlib's examples.
ENOUGH = Path("/usr/share/doc/zlib1g-dev/examples/enough.c")


def known_module(folder, name="known", has_lines=True, **choices):
    """Returns its judge under the C host, whose `module` is the .wasm file."""
    program = KnownC(folder, name, **choices)
    program.has_lines, program.module = has_lines, folder / f"{name}.wasm"
    program.host, program.callback = "host_main", "native_hop"
    run("clang", "--target=wasm32", "-O1", "-g" if has_lines else "-g0", "-nostdlib",
        "-Wl,--no-entry", program.path, "-o", program.module)
    return program


def enough_module(folder, *flags):
    run("clang", "--target=wasm32-wasi", "-O2", "-g", *flags, ENOUGH,
        "-o", folder / "enough.wasm")
    return folder / "enough.wasm"


def under_python(folder, seconds, compiler="cranelift", package=NEWEST):
    program = known_module(folder)
    program.callback = "python_hop"
    run("cp", PROGRAMS / "wasmtime_host.py", folder)
    return program, [*with_package(folder, package), sys.executable, folder / "wasmtime_host.py",
                     program.module, compiler, seconds]


def c_host(folder):
    """It keeps its engine until it exits, which is no leak."""
    with_package(folder, NEWEST)
    library, = (folder / NEWEST).glob("wasmtime/*/_libwasmtime.so")
    if not (folder / "wasmtime_host").exists():
        compile_program("wasmtime_host.c", folder, f"-I{ROOT}/include", library,
                        BUILD / "libjitlens.a", *sanitizer_flags(), f"-Wl,-rpath,{library.parent}")
    return ["env", "ASAN_OPTIONS=detect_leaks=0", folder / "wasmtime_host"]


def under_c(folder, seconds, options="plain", **choices):
    program = known_module(folder, **choices)
    return program, [*c_host(folder), options, program.module, seconds]


def under_rust(folder, seconds, compiler):
    program = known_module(folder)
    program.host, program.callback = "wasmtime_host::main", "rust_hop"
    libraries = tool("wasmtime-cli") / "target/release/deps"
    library, = libraries.glob("libwasmtime-*.rlib")
    if not (folder / "rust_host").exists():
        run("rustc", "--edition=2021", "-L", libraries, f"--extern=wasmtime={library}",
            PROGRAMS / "wasmtime_host.rs", "-o", folder / "rust_host")
    return program, [folder / "rust_host", program.module, compiler, seconds]


def wasmtime_command(folder):
    if not (folder / "wasmtime").exists():
        run("cp", tool("wasmtime-cli") / "bin/wasmtime", folder)
    return folder / "wasmtime"


def under_command(folder, repeats, *options):
    program = known_module(folder, "alone", has_host=False)
    program.host = "wasmtime::main"
    return program, ["sh", "-c", 'echo ready; exec "$@"', "sh", wasmtime_command(folder), "run",
                     "-Ccache=n", *options, "--invoke", "repeat", program.module, repeats]
