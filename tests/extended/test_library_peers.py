"""libjitlens with samply and a collector built on Intel's header, in libtcc, and with Wasmtime."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import (BUILD, PROGRAMS, ROOT, assert_share, folded, jitlens, record, run, tool)
from harness.library import (CLIENT, DEMO, I386_GCC, PAIR, TOY, Perf, environment, needs_x86,
                             sanitizer_flags)
from harness.wasmtime_hosts import under_c


def samply_leaves(perf):
    output = perf.folder / "samply.json"
    run(tool("samply") / "bin" / "samply", "import", perf.raw, "--save-only", "-o", output)
    leaves = Counter()
    for thread in json.loads(output.read_text())["threads"]:
        for stack in filter(lambda stack: stack is not None, thread["samples"]["stack"]):
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            leaves[thread["stringArray"][thread["funcTable"]["name"][function]]] += 1
    return leaves


@pytest.mark.parametrize("output", ["perfmap", "jitdump"])
def test_samply_names_the_example(tmp_path, output):
    with Perf(tmp_path, output, TOY, "-s", "0.4", DEMO) as perf:
        ours, perfs = samply_leaves(perf), perf.leaves()
    for name in ["stir [baseline]", "step [optimised]"]:
        assert ours[name] == perfs[name] >= 30


@needs_x86
@pytest.mark.parametrize("output", ["perfmap", "jitdump"])
def test_samply_names_inherited_code_in_a_child(tmp_path, output):
    with Perf(tmp_path, output, CLIENT, "forked") as perf:
        leaves = samply_leaves(perf)
    assert min(leaves["inherited"], leaves["fresh"]) >= 50


@needs_x86
@pytest.mark.parametrize("bits", [64, 32])
def test_vtune_collector_gets_the_right_events(tmp_path, bits):
    collector, client = tmp_path / "collector.so", CLIENT
    run(*(I386_GCC if bits == 32 else ["gcc"]), "-shared", "-fPIC", "-I",
        tool("ittapi") / "include", PROGRAMS / "vtune_collector.c", "-o", collector)
    if bits == 32:
        client = tmp_path / "client"
        run(*I386_GCC, f"-I{PAIR}", PAIR / "jitlens.c", PROGRAMS / "library_client.c", "-o", client)
    events = run(client, "tables", env=environment(
        tmp_path, "vtune", **{f"INTEL_JIT_PROFILER{bits}": str(collector)})).stdout
    first = int(re.search(r"#(\d+)", events)[1])
    assert first >= 1000
    assert re.sub(r"#(\d+)", lambda id: f"#{int(id[1]) - first}", events).splitlines() == [
        "initialise",
        "load #0 unit 'whole [optimised]' 0+24 a.src 4:10 8:11 20:11 24:12",
        "inline #1 in #0 'outer' 8+12 b.src 4:20 8:20 12:21",
        "inline #2 in #1 'inner' 12+4 c.src 4:30",
        "load #3 unit 'whole [optimised]' 24+8 d.src 8:40",
        "load #4 - 'plain' 64+8 -",
        "unload #4 'plain' 64+8 -",
        "load #5 - 'plain' 128+8 -",
        "unload #0 'whole' 0+24 -",
        "unload #3 'whole' 24+8 -",
    ]


@needs_x86
def test_vtune_without_a_collector(tmp_path):
    run(CLIENT, "tables", env=environment(tmp_path, "vtune", INTEL_JIT_PROFILER64=""))
    for path, words in [("/no/such.so", "cannot load VTune's"), ("libm.so.6", "is not VTune's")]:
        assert words in run(CLIENT, "tables", status=1,
                            env=environment(tmp_path, "vtune", INTEL_JIT_PROFILER64=path)).stderr


def test_libtcc_is_named_and_unwound(tmp_path):
    command = [tmp_path / "tcc", ROOT / "examples" / "primes.c"]
    run("gcc", "-O2", "-Wall", "-Werror", *sanitizer_flags(), f"-I{ROOT}/include",
        ROOT / "examples" / "tcc.c", BUILD / "libjitlens.a", "-ltcc", "-o", command[0])
    with Perf(tmp_path, "perfmap", *command) as perf:
        assert perf.leaves().most_common(1)[0][0] == "tcc:is_prime"
    assert_share(folded(record(tmp_path, *command)),
                 lambda stack: stack.is_whole and stack.holds("main", "tcc:main",
                                                              "tcc:count_primes", "tcc:is_prime"),
                 1.0, among=lambda stack: stack.holds("tcc:is_prime"))


@pytest.fixture(scope="module")
def wasm_host(tmp_path_factory):
    """Gives the judge of a module, and the command that runs it with some options."""
    program, (*host, _, module, seconds) = under_c(tmp_path_factory.mktemp("wasmtime"), 0.5,
                                                   has_lines=False)
    return program, lambda options: [*host, options, module, seconds]


def listed_functions(perf, output):
    """The size of each function in a process's map or dumps, none of which may have an error."""
    pid, = perf.pids
    paths = [Path(f"/tmp/perf-{pid}.map")] if output == "perfmap" else perf.folder.rglob("*.dump")
    listing = "".join(jitlens("check", "--list", path).stdout for path in paths)
    return {name: int(size) for size, name in re.findall(r"0x\w+, (\d+) bytes.*?: (.*)", listing)}


def as_in_symbol(name):
    """Wasmtime's agents have the whole name, and its image's symbols the start, in ASCII."""
    return re.sub(r"[^!-~]+", "?", name)[:96]


@needs_x86
@pytest.mark.parametrize("output", ["perfmap", "jitdump"])
def test_peers_read_a_module_as_they_do_from_wasmtime(tmp_path, wasm_host, output):
    program, command = wasm_host
    sizes, named = [], []
    for options, outputs in ((output, ""), ("libjitlens", output)):
        (tmp_path / options).mkdir()
        with Perf(tmp_path / options, output, "env", f"JITLENS={outputs}",
                  *command(options)) as perf:
            listed = listed_functions(perf, output)
            perfs, samplys = perf.leaves(), samply_leaves(perf)
        assert all(perfs[name] == samplys[name] for name in listed)
        named.append(sum(perfs[name] for name in listed))
        assert perfs["[unknown]"] < 0.02 * named[-1]
        sizes.append({as_in_symbol(name): size for name, size in listed.items()})
    assert sizes[0] == sizes[1] and {program.root, "repeat"} < set(sizes[0])
    assert min(named) >= 250


@needs_x86
@pytest.mark.parametrize("output,order", [("perfmap", "early"), ("jitdump", "early"),
                                          ("jitdump", "late")])
def test_both_agents_live_in_one_process(tmp_path, wasm_host, output, order):
    program, command = wasm_host
    with Perf(tmp_path, output, *command(f"{output},own,{order}")) as perf:
        assert {"own_spin", program.root} < set(listed_functions(perf, output))
        imported = tmp_path / "imported.jitlens"
        jitlens("import", perf.raw, "-o", imported)
        ours = Counter()
        for stack in folded(imported):
            ours[stack.frames[-1]] += stack.count
        for leaves in (perf.leaves(), samply_leaves(perf), ours):
            assert min(leaves["own_spin"], sum(leaves[name] for name in program.bodies)) >= 30
