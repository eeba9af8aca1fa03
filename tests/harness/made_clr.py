"""The memory of a tiny made-up .NET 10 around a real assembly, as fuzz_dotnet.c takes it."""

import json
import re
import struct

from harness import PROGRAMS, ROOT
from harness.made_jvm import words
from harness.runtimes import build_dotnet

BASE, SCRIPT, SAMPLE_COUNT = 0x100000, 64, 8
LOOK_AGAIN, SWEEP, END_PROCESS = 1, 2, 4
# push rbp; sub rsp, 16; a call; add rsp, 16; pop rbp; ret. And the unwind data for it.
CODE = bytes.fromhex("55 4883ec10 e800000000 4883c410 5d c3")
UNWIND_DATA = bytes.fromhex("01050200 0512 0150")
# The sizes of the map and of the variables, then two entries of 2 + 3 + 3 bits.
IL_MAP = bytes.fromhex("04 2202 20 74") + bytes(24)


class Clr:
    """Its descriptor lists whatever the reader asks for, with a word for each field."""

    def __init__(self):
        self.memory = bytearray(SCRIPT + 40 * SAMPLE_COUNT)
        source = (ROOT / "src/runtimes/dotnet/descriptor.c").read_text()
        self.types, self.at = {}, {}
        for kind, field, item in re.findall(r'FIELD\("(\w+)", "([\w!]+)", (\w+)\)', source):
            fields = self.types.setdefault(kind, {})
            self.at[item] = fields[field] = 8 * (len(fields) + (kind == "RealCodeHeader"))
        self.types["MethodDescChunk"]["!"] = 64
        self.types["Bucket"] = {"!": 64, "Keys": 0, "Values": 32}

    def add(self, data, alignment=8):
        self.memory += bytes(-len(self.memory) % alignment) + data
        return BASE + len(self.memory) - len(data)

    def put(self, address, data):
        self.memory[address - BASE:address - BASE + len(data)] = data

    def new(self, **values):
        address = self.add(bytes(64))
        for item, value in values.items():
            self.put(address + self.at[item], words(value))
        return address

    def method(self, module, row):
        """Of the first type. It directly follows its chunk."""
        self.new(chunk_type=self.new(type_token=2 << 8, type_module=module))
        return self.new(method_token=0x8000 | row)

    def function(self, base, start):
        places = start, start + len(CODE), self.add(UNWIND_DATA)
        return struct.pack("<3I", *(place - base for place in places))

    def section(self, start, following, **values):
        section = self.new(section_begin=start, section_end=start + 64, **values)
        return self.new(fragment_begin=start, fragment_end=start + 64, fragment_section=section,
                        fragment_next=following)


def made_clr(folder, pdb_kind):
    assembly = build_dotnet(PROGRAMS / "Emitted.cs", folder, f"-debug:{pdb_kind}")[1]
    clr = Clr()
    pdb = assembly.with_suffix(".pdb").read_bytes() if pdb_kind == "portable" else b""
    clr.put(BASE + 40, words(clr.add(pdb), len(pdb)))
    image = clr.new(image_layout=clr.new(layout_base=clr.add(assembly.read_bytes())))
    module = clr.new(module_assembly=clr.new(assembly_image=image),
                     module_path=clr.add("/Emitted.dll\0".encode("utf-16-le")))

    heap = clr.add(bytes(8) + CODE + bytes(40), 256)
    function = clr.function(heap, heap + 8)
    header = clr.new(header_method=clr.method(module, 2), header_function_count=1)
    clr.put(header + clr.at["header_functions"], function)
    clr.put(header, words(clr.add(b"\0" + IL_MAP)))
    clr.put(heap, words(header))
    fragment = clr.section(heap, 0, section_flags=3, section_heap=clr.new(
        heap_map_base=heap, heap_map=clr.add(struct.pack("<I", 3 << 28))))

    start = clr.add(CODE + bytes(48))
    debug_array = clr.add(bytes.fromhex("08 01 00 00") + IL_MAP)
    bucket = words(start, 0, 0, 0, clr.method(module, 3) >> 1, 0, 0, 0)
    info = clr.new(precompiled_function_count=1,
                   precompiled_functions=clr.add(clr.function(start, start)),
                   precompiled_header=clr.add(struct.pack("<4s2H5I", b"RTR", 16, 0, 0, 1, 105,
                                                          debug_array - start, 4)),
                   precompiled_methods=clr.add(words(2) + bytes(56) + 2 * bucket))
    clr.put(info + clr.at["precompiled_composite"], words(info))
    fragment = clr.section(start, fragment, section_module=clr.new(module_precompiled=info))

    # At every level but the last these addresses have the index 0, so one table serves for all.
    code_map = clr.add(bytes(80))
    clr.put(code_map, words(code_map, *[0] * 7, fragment))
    text = json.dumps({
        "types": clr.types, "globals": {"ExecutionManagerCodeRangeMapAddress": [[0], "pointer"]},
        "contracts": {"ExecutionManager": 2, "RuntimeTypeSystem": 1, "Loader": 1}},
        separators=(",", ":")).encode()
    clr.put(BASE, b"DNCCDAC\0" + words(len(text) << 32, clr.add(text), 1, clr.add(words(code_map))))
    sp = clr.add(words(0, 0, 0, start + 10, 0, 0, 0, 0))
    samples = [(0, 0, 0, heap + 13, sp), (0, 0, 0, heap + 9, sp + 16),
               (0, 0, 0, heap + 22, sp + 16),
               (LOOK_AGAIN, header + clr.at["header_method"], clr.method(module, 4), heap + 13, sp),
               (SWEEP, 0, 0, start, sp), (SWEEP | LOOK_AGAIN, 0, 0, heap + 40, sp),
               (SWEEP, 0, 0, start + 5, sp), (LOOK_AGAIN | END_PROCESS, 0, 0, heap + 13, sp)]
    clr.put(BASE + SCRIPT, b"".join(words(*sample) for sample in samples))
    return bytes(clr.memory) + bytes(1024)
