"""The folders and files of src depend one way, as docs/architecture.md says."""

import json
import re
import subprocess
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from harness import BUILD, ROOT

SRC = ROOT / "src"
ROW = re.compile(r"^\| `([\w/*]+)` \|[^|]+\|([^|]*)\|$", re.MULTILINE)
COMMENT_OR_TEXT = re.compile(r"""/\*.*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""", re.DOTALL)

# What gives away each CPU: compilers' macros, ELF's constants, decoders and our own prefixes.
CPU_NAMES = {
    "x86_64": r"\w*(?:x86|X86)\w*|__i386__|__builtin_ia32\w+|EM_386|jl_i386\w*|Zydis\w*",
    "aarch64": r"\w*(?:aarch64|AARCH64|_ARM_|__arm64)\w*|jl_arm_\w+",
}
# The tables of CPUs, and the numbers and names that saved profiles have for them.
CPU_LISTS = re.compile(r"arch/cpu_table\.h|runtimes/\w+/\w*cpu\.h|base/terms\.[ch]")

# The text of each file without its comments, by its path in src.
SOURCES = {
    str(path.relative_to(SRC)): COMMENT_OR_TEXT.sub(lambda m: m[1] or " ", path.read_text())
    for path in sorted(SRC.rglob("*.[ch]"))
}


def includes_of(name):
    return [found for found in re.findall(r'#include "(.+)"', SOURCES[name]) if found in SOURCES]


def row_of(name, rows):
    """The row that names a file's folder most closely: by depth, then by having fewer stars."""
    folders = Path(name).parts[:-1]
    matching = [
        row for row in rows if fnmatchcase("/".join(folders[: row.count("/") + 1]), row)
    ]
    assert matching, f"no row is for {name}"
    return max(matching, key=lambda row: (row.count("/"), -row.count("*")))


def circles_in(graph):
    """The groups of nodes in which each leads to every other, with the edges that join them."""
    reach = {}
    for start in graph:
        seen, waiting = set(), [start]
        while waiting:
            fresh = graph.get(waiting.pop(), {}).keys() - seen
            seen |= fresh
            waiting += fresh
        reach[start] = seen
    groups = {frozenset(b for b in reach[a] if a in reach.get(b, ())) for a in graph}
    return [
        f"{a} -> {b} ({graph[a][b]})"
        for group in sorted(groups, key=sorted)
        for a in sorted(group)
        for b in sorted(group & graph[a].keys() - {a})
    ]


def built_objects():
    """The source of each object in the library and the command."""
    objects = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        output = re.search(r" -o (CMakeFiles/jitlens(?:_objects|_internals)?\.dir/src/(\S+)\.o) ",
                           entry["command"])
        if output:
            objects[output[1]] = output[2]
    return objects


def test_circles_are_found_and_chains_are_not():
    chain = {"a": {"b": "f"}, "b": {"b": "g", "c": "h"}, "c": {"d": "i"}}
    assert circles_in(chain) == []
    assert circles_in({**chain, "d": {"b": "j"}}) == ["b -> c (h)", "c -> d (i)", "d -> b (j)"]


def test_each_folder_uses_only_what_its_row_allows():
    allowed = {}
    for row, uses in ROW.findall((ROOT / "docs" / "architecture.md").read_text()):
        named = set(allowed) if "all above" in uses else set(re.findall(r"`([\w/*]+)`", uses))
        assert named <= set(allowed), f"{row} uses a folder that comes after it"
        allowed[row] = {row}.union(*(allowed[used] for used in named))
    rows = {name: row_of(name, allowed) for name in SOURCES}
    assert set(rows.values()) == set(allowed), "a row has no files"
    faults = [
        f"{name} includes {header}"
        for name in SOURCES
        for header in includes_of(name)
        if rows[header] not in allowed[rows[name]]
    ]
    assert not faults, "\n".join(faults)


def test_no_files_include_each_other_in_a_circle():
    """A .c file and the header of the same name count as one."""
    graph = defaultdict(dict)
    for name in SOURCES:
        for header in includes_of(name):
            graph[name[:-2]][header[:-2]] = Path(name).name
    faults = circles_in(graph)
    assert not faults, "\n".join(faults)


def test_no_files_call_each_other_in_a_circle():
    objects = built_objects()
    assert {"cli/main.c", "base/hash.c", "store/store.c"} <= set(objects.values())
    listing = subprocess.check_output(["nm", "-APg", *objects], cwd=BUILD, text=True)
    symbols = re.findall(r"^(\S+): (\S+) (\w)", listing, re.MULTILINE)
    homes = {symbol: objects[path] for path, symbol, kind in symbols if kind not in "Uw"}
    graph = defaultdict(dict)
    for path, symbol, kind in symbols:
        if kind == "U" and symbol in homes:
            graph[objects[path]][homes[symbol]] = symbol
    faults = circles_in(graph)
    assert not faults, "\n".join(faults)


def test_no_tag_is_defined_twice():
    """Files whose paths differ only in the CPU are rivals, and define a tag in the same sense."""
    homes = defaultdict(set)
    for name, text in SOURCES.items():
        for tag in re.findall(r"\b(?:struct|union|enum) (\w+) \{", text):
            homes[tag].add(re.sub("|".join(CPU_NAMES), "*", name))
    faults = [f"{tag}: {sorted(names)}" for tag, names in homes.items() if len(names) > 1]
    assert not faults, "\n".join(faults)


def test_only_files_with_a_cpu_in_their_path_name_it():
    assert set(CPU_NAMES) == set(re.findall(r"\bX\((\w+)\)", SOURCES["arch/cpu_table.h"]))
    faults = [
        f"{name}: {' '.join(sorted(found))}"
        for name, text in SOURCES.items()
        for cpu, pattern in CPU_NAMES.items()
        if cpu not in name and not CPU_LISTS.fullmatch(name)
        if (found := set(re.findall(rf"\b(?:{pattern})", text)))
    ]
    assert not faults, "\n".join(faults)
