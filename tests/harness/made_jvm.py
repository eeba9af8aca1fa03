"""The memory of a tiny made-up JVM, with some samples of it, as fuzz_hotspot.c takes them."""

import re
import struct
from collections import Counter

from harness import ROOT

BASE, SCRIPT, SAMPLE_COUNT, NATIVE_CODE = 0x100000, 128, 12, 0x5000
LOOK_AGAIN, SWEEP, END_PROCESS = 1, 2, 4
SEGMENT, BLOCK_SEGMENTS, BLOCK_COUNT = 64, 6, 8
STATICS = {"major_version", "heaps", "interpreter_code", "call_stub_return", "counters_start",
           "counters_top", "first_thread", "thread_list", "thread_class", "string_class",
           "java_heap"}
ONLY_UP_TO_22 = {"code_begin", "code_end", "verified_entry", "deopt_handler", "scopes_begin",
                 "handle_deopt_handler", "metadata_offset", "dependencies_offset"}
ONLY_FROM_25 = {"code_offset", "mutable_data", "mutable_data_size", "relocation_size",
                "verified_entry_offset", "deopt_handler_offset", "handle_deopt_handler_offset",
                "scopes_offset", "immutable_data", "immutable_data_size"}
ONLY_UP_TO_11 = {"first_thread", "next_thread"}
SAME_OBJECT = {"CompiledMethod": "nmethod", "CodeBlob": "nmethod", "InstanceKlass": "Klass",
               "GrowableArray<int>": "GrowableArrayBase", "HeapBlock::Header": "HeapBlock"}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


class Jvm:
    """Its tables list whatever the reader asks for, with a word for each field."""

    def __init__(self, version, block_segments=BLOCK_SEGMENTS):
        self.version, self.block_size = version, SEGMENT * block_segments
        self.memory = bytearray(SCRIPT + 72 * SAMPLE_COUNT)
        self.texts, self.at = {}, {}
        source = (ROOT / "src/runtimes/hotspot/layout.c").read_text()
        rows = re.findall(r'(?:NEED|WANT)\("([^"]+)",\s(?:"([^"]+)"|NULL),\s+(\w+)\)', source)
        absent = ONLY_FROM_25 if version < 25 else ONLY_UP_TO_22
        absent = absent | (ONLY_UP_TO_11 if version > 11 else set())
        absent = absent | ({"field_stream"} if version < 21 else set())
        sizes, fields = Counter(CodeHeap=16), []
        for kind, field, item in rows:
            if field and item not in absent and item not in self.at:
                owner = SAME_OBJECT.get(kind, kind)
                self.at[item] = self.add(words(0)) if item in STATICS else sizes[owner]
                sizes[owner] += 16 if owner == "CodeHeap" else 8
                place = (0, self.at[item]) if item in STATICS else (self.at[item], 0)
                fields.append(words(self.text(kind), self.text(field), *place))
        self.at.update({item: sizes[kind] for kind, field, item in rows
                        if not field and sizes[kind]})
        types = [words(self.text(kind), sizes[kind]) for kind, field, _ in rows
                 if not field and sizes[kind]]
        self.put(BASE, words(self.add(b"".join(fields) + bytes(32)), 32, 0, 8, 16, 24,
                             self.add(b"".join(types) + bytes(16)), 16, 0, 8))
        self.set(0, major_version=version)
        self.heap = self.next_block = self.add(bytes(self.block_size * BLOCK_COUNT))
        heap = self.new(64, heap_segment_shift=SEGMENT.bit_length() - 1)
        self.set(heap + self.at["heap_memory"], space_low=self.heap, space_high=heap)
        self.set(heap + self.at["heap_segment_map"],
                 space_low=self.add(bytes(range(block_segments)) * BLOCK_COUNT))
        self.set(0, heaps=self.new(16, array_length=1, array_data=self.add(words(heap))))

    def add(self, data):
        address = BASE + len(self.memory)
        self.memory += data + bytes(-len(data) % 8)
        return address

    def put(self, address, data):
        self.memory[address - BASE:address - BASE + len(data)] = data

    def set(self, address, **values):
        for item, value in values.items():
            if item in self.at:
                self.put(address + self.at[item], words(value))
        return address

    def new(self, size, **values):
        return self.set(self.add(bytes(size)), **values)

    def text(self, text):
        if text not in self.texts:
            self.texts[text] = self.add(text.encode() + b"\0")
        return self.texts[text]

    def symbol(self, text):
        return self.add(words(len(text)) + text.encode())

    def packed(self, *numbers):
        return bytes(number + (self.version >= 20) for number in numbers)

    def method(self, class_name, name):
        """Returns it, and the address of its bytecodes."""
        entries = words(0, self.symbol(name), self.symbol("()V"), self.symbol("A.java"))
        holder = self.new(16, class_name=self.symbol(class_name))
        pool = self.new(self.at["pool_size"], pool_holder=holder, pool_source_index=3)
        self.add(entries)
        size = self.at["const_method_size"]
        constant = self.new(size, pool=pool, name_index=1, signature_index=2, bytecode_size=8,
                            max_stack=2, method_flags=1, method_words=size // 8 + 2)
        bytecodes = self.add(bytes(8) + b"\x03\xff" + self.packed(4, 6) + b"\x11\0")
        return self.new(8, const_method=constant), bytecodes

    def java_class(self, *fields):
        """Each field is a name, a signature and an offset."""
        entries = words(0, *(self.symbol(text) for field in fields for text in field[:2]))
        pool = self.new(self.at["pool_size"])
        self.add(entries)
        rows = [(1 + 2 * i, 2 + 2 * i, field[2]) for i, field in enumerate(fields)]
        slots = b"".join(struct.pack("<6H", 0, *row[:2], 0, row[2] << 2 | 1, 0) for row in rows)
        stream = self.packed(len(rows), 0, *(number for row in rows for number in (*row, 0, 0)))
        return self.new(64, class_pool=pool, field_count=len(rows),
                        class_fields=self.add(struct.pack("<I", len(slots) // 2) + slots),
                        field_stream=self.add(struct.pack("<I", len(stream)) + stream))

    def thread(self, name, stack_base, stack_size):
        """The only one, in a heap whose objects have headers of 12 bytes and wide references."""
        thread = self.new(64, stack_base=stack_base, stack_size=stack_size)
        value = self.add(bytes(12) + struct.pack("<I", 2 * len(name)) + name.encode("utf-16-le"))
        string = self.add(bytes(12) + struct.pack("<IQ", 1, value))
        holder = self.add(words(0, 0, thread, string))
        self.set(thread, thread_object=holder if self.version < 16 else self.add(words(holder)))
        self.set(0, first_thread=thread, java_heap=self.new(16),
                 thread_list=self.new(16, list_length=1, list_threads=self.add(words(thread))),
                 string_class=self.java_class(("coder", "B", 12), ("value", "[B", 16)),
                 thread_class=self.java_class(("eetop", "J", 16),
                                              ("name", "Ljava/lang/String;", 24)))

    def blob(self, name, code, method=0, inlined=0, call_end=16):
        """Returns the address of its code. A method's has a call that returns to call_end."""
        size = self.block_size - self.at["block_size"]
        header = self.set(self.next_block, block_used=1) + self.at["block_size"]
        self.next_block = header + size
        start = header + self.at["nmethod_size"]
        metadata = start + len(code)
        scopes, records = metadata + 16, metadata + 24
        scope_bytes = (b"\0" + self.packed(0, 1, 2, 1, 2, 3)).ljust(8, b"\0")
        data = self.add(words(call_end, 4) + scope_bytes)
        tables = words(method, inlined) + scope_bytes + words(call_end, 4)
        self.put(start, code + (tables if method else b""))
        self.set(header, blob_name=self.text(name), blob_size=size, frame_size=4, frame_complete=5,
                 code_begin=start, code_end=metadata, code_offset=start - header,
                 data_offset=metadata - header, method=method, compile_id=header, level=4,
                 entry_bci=-1, verified_entry=start, deopt_handler=metadata - 2,
                 deopt_handler_offset=metadata - 2 - header, metadata_offset=metadata - header,
                 scopes_begin=scopes, records_offset=records - header if self.version < 25 else 0,
                 dependencies_offset=records + 16 - header, immutable_data=data, scopes_offset=16,
                 immutable_data_size=24, mutable_data=metadata, mutable_data_size=16)
        return start


def made_jvm(version):
    jvm = Jvm(version)
    run, bytecodes = jvm.method("jdk/internal/vm/Continuation", "run")
    leaf, _ = jvm.method("p/A+0x1", "leaf")
    body = bytes.fromhex("55 4883ec10 909090909090 e800000000 4883c410 5d c3 9090")
    compiled = jvm.blob("nmethod", body, leaf, run)
    entry = jvm.blob("native nmethod", body,
                     jvm.method("jdk/internal/vm/Continuation", "enterSpecial")[0])
    codelet = words(48, jvm.text("method entry point"))
    interpreter = jvm.blob("Interpreter", codelet + bytes.fromhex(
        "584c8d74ccf8 5055488bec 90909090909090 415d488be341ffe5").ljust(40, b"\x90"))
    stubs = 8 + jvm.blob("StubRoutines", b"\x90" * 8 + body + bytes.fromhex("90909090 498ba7 90"))
    adapter = jvm.blob("I2C/C2I adapters", body)
    unwinder = jvm.blob("unwind_exception", bytes.fromhex("4883ec08 e800000000 4883c408 5a ffe3"))
    counters = jvm.add(words(0, 0, 0, 32) + struct.pack("<5I4x", 64, 24, 0, 0, 56) +
                       b"java.cls.unloadedClasses".ljust(40, b"\0"))
    jvm.set(0, interpreter_code=jvm.new(16, queue_buffer=interpreter, queue_end=48),
            call_stub_return=stubs + 16, counters_start=counters, counters_top=counters + 96)
    jvm.put(BASE + 80,
            words(jvm.add(words(0, 0, jvm.text("call_stub"), stubs, stubs + 24)), entry + 16))

    # A stub returns to compiled code, the barrier, the interpreter, the call stub, and C.
    sp = jvm.add(bytes(256))
    jvm.thread("a thread with a long name", sp + 256, 256)
    fp, stub_fp = sp + 144, sp + 240
    jvm.put(sp, words(compiled + 16, compiled + 16, 0, fp, stubs + 28, 0, 0, fp, interpreter + 48))
    jvm.put(fp - 72,
            words(fp - 72, bytecodes + 2, 0, 0, 0, 0, run, 0, fp + 16, stub_fp, stubs + 16))
    jvm.put(stub_fp, words(0, NATIVE_CODE))
    samples = [
        (0, 0, 0, compiled + 6, sp + 8, fp), (0, 0, 0, adapter + 1, sp, fp),
        (0, 0, 0, unwinder, sp, fp), (LOOK_AGAIN, 0, 0, interpreter + 50, fp - 80, fp),
        (0, 0, 0, interpreter + 16, sp + 64, fp), (0, 0, 0, interpreter + 34, sp + 64, fp),
        (LOOK_AGAIN, counters + 88, 1, entry + 6, sp + 40, fp),
        (SWEEP, sp, compiled + 22, stubs + 21, sp, fp),
        (LOOK_AGAIN, compiled - jvm.at["nmethod_size"] + jvm.at["compile_id"], 7, compiled, sp, fp),
        (0, 0, 0, stubs + 6, fp + 16, stub_fp),
        (LOOK_AGAIN | SWEEP, 0, 0, compiled + 20, sp + 24, fp),
        (LOOK_AGAIN | END_PROCESS, 0, 0, compiled + 7, sp + 8, fp)]
    jvm.put(BASE + SCRIPT,
            b"".join(words(*sample, compiled + 16, run, sp + 72) for sample in samples))
    return bytes(jvm.memory) + bytes(128)
