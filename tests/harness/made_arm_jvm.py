"""Samples at every instruction of the shapes of code that HotSpot makes for AArch64.

A row of a listing ends with an instruction. It begins with dashes, or with the state before that:

- how far sp is below the caller's
- x29: the caller's, junk, or this many bytes below the caller's sp
- x30: the return address (live), that with a signature, or one of an earlier call (stale)
- whether the frame record is on the stack, or x30 alone (low); if not, an earlier call's is there
"""

import struct
from dataclasses import dataclass

from harness.made_jvm import BASE, NATIVE_CODE, SAMPLE_COUNT, SCRIPT, Jvm, words

IS_AARCH64, SIGNATURE, JUNK = 96, 0x5a << 48, 0x1234

SMALL_FRAME = """
    0   caller live   no  6b08013f cmp w9, w8
    0   caller live   no  54000040 b.eq .+8
    0   caller live   no  17ffc000 b .-0x10000
    0   caller live   no  d14053e9 sub x9, sp, #0x14000
    0   caller live   no  f900013f str xzr, [x9]
    0   caller live   no  d503231f paciaz
    0   caller signed no  d100c3ff sub sp, sp, #48
    48  caller signed no  a9027bfd stp x29, x30, [sp, #32]
    48  caller signed yes aa0103fd mov x29, x1
    48  junk   signed yes 97ffc000 bl .-0x10000
    48  junk   stale  yes a9bf27ff stp xzr, x9, [sp, #-16]!
    64  junk   stale  yes d63f0100 blr x8
    64  junk   stale  yes 910043ff add sp, sp, #16
    48  junk   stale  yes b4000060 cbz x0, .+12
    48  junk   stale  yes d1000400 sub x0, x0, #1
    48  junk   stale  yes 17fffffe b .-8
    48  junk   stale  yes a9427bfd ldp x29, x30, [sp, #32]
    48  caller signed yes 9100c3ff add sp, sp, #48
    0   caller signed no  d503239f autiaz
    0   caller live   no  eb2863ff cmp sp, x8
    0   caller live   no  54000048 b.hi .+8
    0   caller live   no  d65f03c0 ret
    0   caller live   no  f901cb88 str x8, [x28, #912]
    0   caller live   no  17ffc000 b .-0x10000
    48  junk   stale  yes 58000048 ldr x8, .+8
    48  junk   stale  yes d61f0100 br x8
"""
LARGE_FRAME = """
    0   caller live   no  a9bf7bfd stp x29, x30, [sp, #-16]!
    16  caller live   yes d10803ff sub sp, sp, #0x200
    528 caller live   yes b4000060 cbz x0, .+12
    528 junk   stale  yes aa0103e0 mov x0, x1
    528 junk   stale  yes 17ffffff b .-4
    528 junk   stale  yes 10000069 adr x9, .+12
    528 junk   stale  yes cb080929 sub x9, x9, x8, lsl #2
    528 junk   stale  yes d61f0120 br x9
    528 junk   stale  yes b4000081 cbz x1, .+16
    528 junk   stale  yes 910803ff add sp, sp, #0x200
    16  junk   stale  yes a8c17bfd ldp x29, x30, [sp], #16
    0   caller live   no  d65f03c0 ret
    528 junk   stale  yes 910803ff add sp, sp, #0x200
    16  junk   stale  yes a8c17bfd ldp x29, x30, [sp], #16
    0   caller live   no  90000008 adrp x8, .
    0   caller live   no  d61f0100 br x8
"""
WRAPPER = """
    0   caller live   no  a9bf7bfd stp x29, x30, [sp, #-16]!
    16  caller live   yes 910003fd mov x29, sp
    16  16     live   yes d10083ff sub sp, sp, #32
    48  16     live   yes a9bf33e8 stp x8, x12, [sp, #-16]!
    64  16     live   yes d63f0100 blr x8
    64  16     stale  yes b5000080 cbnz x0, .+16
    -   -      -      -   f9400388 ldr x8, [x28]
    -   -      -      -   9100011f mov sp, x8
    -   -      -      -   910103fd add x29, sp, #64
    64  16     stale  yes b4000028 cbz x8, .+4
    64  16     stale  yes 910003bf mov sp, x29
    16  16     stale  yes a8c17bfd ldp x29, x30, [sp], #16
    0   caller live   no  d65f03c0 ret
"""
STUB = """
    0   caller live   no  f81f0ffe str x30, [sp, #-16]!
    16  caller live   low 928003e8 mov x8, #-32
    -   -      -      -   0c882fe0 st1 {v0.1d-v3.1d}, [sp], x8
    48  caller live   low d2800809 mov x9, #64
    -   -      -      -   cb2963ff sub sp, sp, x9
    112 caller live   low d63f0100 blr x8
    112 caller stale  low 10000069 adr x9, .+12
    -   -      -      -   cb080929 sub x9, x9, x8, lsl #2
    -   -      -      -   d61f0120 br x9
    112 caller stale  low 910103ff add sp, sp, #64
    48  caller stale  low 0cdf2fe0 ld1 {v0.1d-v3.1d}, [sp], #32
    16  caller stale  low b4000060 cbz x0, .+12
    -   -      -      -   d4bbd5c1 dcps1 #0xdeae
    -   -      -      -   d65f03c0 ret
    16  caller stale  low f84107fe ldr x30, [sp], #16
    0   caller live   no  d65f03c0 ret
"""
ADAPTER = """
    0   caller live   no  b40000c8 cbz x8, .+24
    0   caller live   no  a9bf7bfd stp x29, x30, [sp, #-16]!
    16  caller live   yes 910003fd mov x29, sp
    16  16     live   yes d63f0100 blr x8
    16  16     stale  yes 910003bf mov sp, x29
    16  16     stale  yes a8c17bfd ldp x29, x30, [sp], #16
    0   caller live   no  910003ed mov x13, sp
    0   caller live   no  d10083ff sub sp, sp, #32
    32  caller live   no  f90003e1 str x1, [sp]
    32  caller live   no  d61f0100 br x8
"""
DISPATCH = """
    0   caller live   no  f9402188 ldr x8, [x12, #64]
    0   caller live   no  d61f0100 br x8
"""
METHOD_ENTRY = """
    32  caller live   no  927ced1f and sp, x8, #-16
    32  caller live   no  a9ba5bf4 stp x20, x22, [sp, #-96]!
    128 caller live   no  d503231f paciaz
    128 caller signed no  a9057bfd stp x29, x30, [sp, #80]
    128 caller signed yes 910143fd add x29, sp, #80
    128 48     signed yes a90437ff stp xzr, x13, [sp, #64]
    128 48     stale  yes d61f0120 br x9
"""
RETURN = """
    176 48     stale  yes f85f83b4 ldur x20, [x29, #-8]
    176 48     stale  yes 910003bf mov sp, x29
    48  48     stale  yes a8c17bfd ldp x29, x30, [sp], #16
    32  caller signed no  d503239f autiaz
    32  caller live   no  927cee9f and sp, x20, #-16
    0   caller live   no  b5000040 cbnz x0, .+8
    0   caller live   no  d65f03c0 ret
"""
CALLER = """
    -   -      -      -   d10083ff sub sp, sp, #32
    -   -      -      -   a9017bfd stp x29, x30, [sp, #16]
    -   -      -      -   d503201f nop
    -   -      -      -   97ffc000 bl .-0x10000
    -   -      -      -   a9417bfd ldp x29, x30, [sp, #16]
    -   -      -      -   910083ff add sp, sp, #32
    -   -      -      -   d65f03c0 ret
"""
# C1's way to a stub that is to return somewhere else.
JUMPING_CALLER = """
    -   -      -      -   d10083ff sub sp, sp, #32
    -   -      -      -   a9017bfd stp x29, x30, [sp, #16]
    -   -      -      -   d503201f nop
    -   -      -      -   b5000080 cbnz x0, .+16
    -   -      -      -   a9417bfd ldp x29, x30, [sp, #16]
    -   -      -      -   910083ff add sp, sp, #32
    -   -      -      -   d65f03c0 ret
    -   -      -      -   10ffffbe adr x30, .-12
    -   -      -      -   17ffc000 b .-0x10000
"""
CALL_STUB = """
    -   -      -      -   d63f0080 blr x4
    -   -      -      -   910003bf mov sp, x29
    -   -      -      -   a8c17bfd ldp x29, x30, [sp], #16
    -   -      -      -   d65f03c0 ret
"""


def rows_of(listing):
    return [line.split(None, 5) for line in listing.strip().splitlines()]


def code_of(listing):
    code = b"".join(struct.pack("<I", int(row[4], 16)) for row in rows_of(listing))
    return code + bytes(8 + len(code) % 8)


@dataclass
class Shape:
    listing: str
    start: int
    record: int = 16  # how far below the caller's sp its frame record is


class ArmJvm(Jvm):
    """Each shape is called by A.compiled or by A.interpreted, which native code has called."""

    def __init__(self, version, is_jumped_to=False):
        super().__init__(version, block_segments=8)
        self.put(BASE + IS_AARCH64, b"\1")
        self.interpreted, self.leaf = self.method("A", "interpreted"), self.method("A", "leaf")
        listing, call_end = (JUMPING_CALLER, 0) if is_jumped_to else (CALLER, 16)
        self.compiled_return = 16 + self.compiled(listing, self.method("A", "compiled")[0], 32,
                                                  call_end)
        entry = code_of(METHOD_ENTRY)
        codelet = words(16 + len(entry), self.text("method entry point")) + entry
        interpreter = self.blob("Interpreter", codelet + code_of(RETURN))
        self.interpreted_return = interpreter + len(codelet)
        self.call_stub_return = 4 + self.blob("StubRoutines", code_of(CALL_STUB) + code_of(STUB))
        self.set(self.call_stub_return - 4 - self.at["nmethod_size"], frame_size=0)
        self.set(0, call_stub_return=self.call_stub_return,
                 interpreter_code=self.new(16, queue_buffer=interpreter, queue_end=len(codelet)))
        leaf = self.leaf[0]
        self.shapes = {
            "small frame": Shape(SMALL_FRAME, self.compiled(SMALL_FRAME, leaf, 48, 40, 96)),
            "large frame": Shape(LARGE_FRAME, self.compiled(LARGE_FRAME, leaf, 528, 0)),
            "wrapper": Shape(WRAPPER, self.compiled(WRAPPER, leaf, 48, name="native nmethod")),
            "stub": Shape(STUB, self.call_stub_return - 4 + len(code_of(CALL_STUB))),
            "adapter": Shape(ADAPTER, self.blob("I2C/C2I adapters", code_of(ADAPTER))),
            "dispatch": Shape(DISPATCH, self.blob("vtable chunks", code_of(DISPATCH))),
            "method entry": Shape(METHOD_ENTRY, interpreter + 16, 48),
            "return": Shape(RETURN, self.interpreted_return, 48)}

    def compiled(self, listing, method, frame_size, call_end=16, stubs=None, name="nmethod"):
        code = code_of(listing)
        start = self.blob(name, code, method, self.method("A", "inlined")[0], call_end)
        self.set(start - self.at["nmethod_size"], frame_size=frame_size // 8,
                 stub_offset=self.at["nmethod_size"] + (stubs or len(code)))
        return start

    def put_interpreted_frame(self, fp, method, caller_sp):
        slots = [fp - 80, method[1], 0, 0, 0, 0, 0, method[0], 0, caller_sp]
        self.put(fp - 80, words(*slots))

    def callers(self, is_compiled):
        """A new stack. Returns the return address, sp and x29 of its innermost frame."""
        stale = words(JUNK, self.compiled_return)
        self.add(bytes(len(self.memory) % 16))
        top = self.add(stale * 48) + 48 * 16
        stub_fp, fp = top - 16, top - 64
        self.put(stub_fp, words(0, NATIVE_CODE | SIGNATURE))
        self.put(fp, words(stub_fp, self.call_stub_return | SIGNATURE))
        self.put_interpreted_frame(fp, self.interpreted, fp - 16)  # it reaches into its caller's
        if not is_compiled:
            return self.interpreted_return, fp - 96, fp
        self.put(fp - 112, words(fp, self.interpreted_return | SIGNATURE))
        return self.compiled_return, fp - 128, JUNK

    def sample(self, shape, index, is_from_compiled):
        depth, x29, x30, stored = rows_of(shape.listing)[index][:4]
        return_address, sp, fp = self.callers(is_from_compiled)
        if stored == "yes":
            self.put(sp - shape.record, words(fp, return_address | SIGNATURE))
        elif stored == "low":
            self.put(sp - shape.record, words(return_address))
        text = rows_of(shape.listing)[index][5]
        if shape.record == 48 and x29 == "48" and not text.startswith("stp"):
            self.put_interpreted_frame(sp - 48, self.leaf, sp)
        stale = self.interpreted_return if is_from_compiled else self.compiled_return
        return words(0, 0, 0, shape.start + 4 * index, sp - int(depth),
                     sp - int(x29) if x29.isdigit() else {"caller": fp, "junk": JUNK}[x29],
                     {"live": return_address, "signed": return_address | SIGNATURE,
                      "stale": stale}[x30], self.leaf[0], sp)


def made_arm_jvms(version, shape_name, is_from_compiled, is_jumped_to=False):
    """Yields memories, each with the instructions that its samples are at."""
    rows = rows_of(ArmJvm(version).shapes[shape_name].listing)
    indexes = [index for index, row in enumerate(rows) if row[0] != "-"]
    for first in range(0, len(indexes), SAMPLE_COUNT):
        jvm, chosen = ArmJvm(version, is_jumped_to), indexes[first:first + SAMPLE_COUNT]
        jvm.put(BASE + SCRIPT, b"".join(
            jvm.sample(jvm.shapes[shape_name], index, is_from_compiled) for index in chosen))
        yield bytes(jvm.memory), [f"{index}: {rows[index][5]}" for index in chosen]


def arm_jvm_seeds():
    return [memory for number, name in enumerate(ArmJvm(17).shapes)
            for memory, _ in made_arm_jvms((17, 25)[number % 2], name, True)]
