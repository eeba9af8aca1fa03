"""A made-up Ruby process, as fuzz_ruby.c takes it: YJIT runs a block that Array#each has called."""

import struct

BASE, SYMBOL_TABLE, HEAP, GENERATED, STACK, END = (
    0x10000 + offset for offset in (0, 0x400, 0x440, 0x1800, 0x1c00, 0x2000))
ENTRY, EACH = BASE + 0x288, BASE + 0x308  # return addresses in rb_vm_exec and rb_ary_each
# A frame's size; a context's machine stack; a body's line table; a thread's context and name.
LAYOUTS = {"3.1.2": (64, 144, 120, 40, 352), "3.2.2": (64, 152, 112, 48, 304),
           "3.4.8": (56, 144, 112, 48, 448)}
NAMES = {ord("+"): "+", 1: "each", 2: "__classpath__"}


class MadeRuby:
    def __init__(self, version):
        self.version = version
        self.memory = bytearray(END - BASE)
        self.free = HEAP

    def put(self, address, *words):
        struct.pack_into(f"<{len(words)}Q", self.memory, address - BASE, *words)
        return address

    def put_bytes(self, address, content):
        self.memory[address - BASE:address - BASE + len(content)] = content
        return address

    def new(self, *words, size=40):
        self.free += max(size, 8 * len(words))
        return self.put(self.free - max(size, 8 * len(words)), *words)

    def string(self, text):
        return self.new(0x2005, 0, len(text), self.put_bytes(self.new(size=16), text.encode()))

    def array(self, *elements):
        return self.new(7, 0, len(elements), 0, self.new(*elements))

    def named_class(self, name):
        path = self.string(name)
        if self.version == "3.1.2":
            table = self.new(0, 0, 0, 0, 0, 1, self.new(0, 2, path))
            return self.new(2, 0, 0, self.new(0, table))
        return self.new(2, 0, 0, 0, self.new(path), *[0] * 14, path)

    def add_file(self):
        """An ELF header with a loaded segment and a block of two thread-locals."""
        self.put(BASE + 32, 64)
        self.put(BASE + 56, 2)
        self.put(BASE + 64, 1)
        self.put(BASE + 120, 7, 0, 0, 0, 0, 16)
        self.put_bytes(ENTRY - 2, b"\xff\xd0")

    def add_tables(self):
        row = [0] * 2 * (max(NAMES) + 1)
        for serial, name in NAMES.items():
            row[2 * serial] = self.string(name)
        self.put(SYMBOL_TABLE + 16, self.array(self.array(*row)))
        self.put(BASE + 8, self.new(self.new(0, 2, 1, 0xffffffff << 32)) - 376)

    def iseq(self, label, line_table):
        """Gives the object and a pc in it."""
        bytecode, body = self.new(size=64), self.new(size=152)
        self.put(body, 8 << 32, bytecode)
        self.put(body + 64, self.string("made.rb"), 0, self.string(label), 3)
        self.put(body + line_table, self.new(4, 5 << 32), 0, 2, self.new(0x4081020408081))
        return self.new(0x701a, 0, body), bytecode + 16

    def build(self):
        frame_size, machine_stack, line_table, thread_context, name = LAYOUTS[self.version]
        self.add_file()
        self.add_tables()
        owner = self.named_class("Made")
        each = self.new(0x601a, owner, self.new(1, EACH, 0, 0, 1), 1, owner)
        run = self.new(0x201a, self.new(0x601a, owner, self.new(0), 0, owner))
        local = self.new(run, 0, 0x11110023) + 16
        frames = [(*self.iseq("block in run", line_table), self.new(0, local | 1, 0x22220021) + 16),
                  (0, 0, self.new(each, 0, 0x55550083) + 16),
                  (*self.iseq("run", line_table), local)]
        first = self.new(size=frame_size * len(frames))
        for index, (iseq, pc, environment) in enumerate(frames):
            self.put(first + index * frame_size, pc, 0, iseq, 0, environment)
        thread = self.new(size=name + 8)
        context = self.new(first, frame_size * len(frames) // 8, first, STACK + 0x48, 0, 0, thread,
                           size=200)
        self.put(context + machine_stack, END, 0, END - STACK)
        self.put(thread + thread_context, context)
        self.put(thread + name, self.string("a thread"))
        thread_pointer = self.new(0, self.new(0, 0, self.new(thread, context)))
        self.put(STACK + 24, ENTRY, 0, 0, 0, 0, context)
        # A guard that fails to a side exit, which saves the pc.
        self.put_bytes(GENERATED, b"\x74\x01\xc3\x48\xb8" + struct.pack("<Q", frames[0][1])
                       + b"\x49\x89\x45\x00\x5b")
        pcs = [GENERATED, ENTRY, BASE + 0x348, EACH, BASE + 0x388, ENTRY, BASE + 0x3c8, EACH]
        assert self.free <= GENERATED
        lies = [0x101, 0, 0, 3, owner, 0x1e, 0x104, 0, 0]
        return struct.pack("<8s3Q8H9Q", self.version.encode(), thread_pointer, context, first,
                           *(pc - BASE for pc in pcs), *lies) + self.memory


def made_rubies():
    return [MadeRuby(version).build() for version in LAYOUTS]
