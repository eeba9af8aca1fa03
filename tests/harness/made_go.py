"""A tiny library with the tables of a Go binary, and a made-up thread of its runtime."""

from harness import run
from harness.made_jvm import words

# main.outer has 24 bytes, with main.inner inlined in the middle 8. main.main follows at 32.
SOURCE = r"""
    .text
text: .fill 48, 1, 0

    .macro function entry, name, sizes, lines, indexes, tree
    .long \entry, \name - names, 0, 0, \sizes - values, file - values, \lines - values, 3, 0
    .if VERSION >= 20
    .long 1
    .endif
    .byte 0, 0, 0, 4
    .long 0, 0, \indexes - values, -1, -1, -1, \tree
    .endm

    .section .gopclntab, "a"
    .balign 8
header:
    .long 0xfffffff0 + (VERSION - 18) / 2
    .byte 0, 0, 1, 8
    .quad 2, 1, 0, names - header, units - header, files - header, values - header
    .quad functions - header
names:
outer: .asciz "main.outer"
inner: .asciz "main.inner[go.shape.int]"
main: .asciz "main.main"
units: .long 0
files: .asciz "main.go"
values: .byte 0
file: .byte 2, 24, 0
outer_sizes: .byte 2, 4, 32, 20, 0
outer_lines: .byte 22, 8, 11, 8, 14, 8, 0
outer_indexes: .byte 0, 8, 2, 8, 1, 8, 0
main_sizes: .byte 2, 16, 0
main_lines: .byte 42, 16, 0
    .balign 8
functions: .long 0, 1f - functions, 32, 2f - functions, 48
1:  function 0, outer, outer_sizes, outer_lines, outer_indexes, 0
2:  function 32, main, main_sizes, main_lines, values, -1
funcdata:
    .if VERSION >= 20
    .long 0, inner - names, 0, 3
    .else
    .long 0xffff, 0, 10, inner - names, 0
    .endif

    .data
    .balign 8
    .quad header, names
    .fill 20, 8, 0
    .quad text
    .fill VERSION - 3, 8, 0
    .quad funcdata
"""


def made_go(folder, version, *flags):
    """The version is 18 or 20, after the Go releases that brought the two layouts."""
    source, binary = folder / "made_go.s", folder / "made_go.so"
    source.write_text(f".set VERSION, {version}\n{SOURCE}")
    run("gcc", "-shared", "-nostdlib", *flags, source, "-o", binary)
    return binary


def made_go_process():
    """As fuzz_go.c takes it: a sample in each routine, on a thread whose stacks lead to each."""
    base, size, count = 0x100000, 64, 12
    leave, come_back = "488b6238", "488b6038 c3"  # loads of rsp
    routines = [f"64488b0425f8ffffff 488b5830 483b4308 {leave} ffd7 {come_back}",
                f"{leave} 4829d7 48893c24 ffd0 {come_back}", *[f"{leave} ffd0 {come_back}"] * 4,
                f"4989e4 {leave} ffd0 4c89e4 c3", "", "48c7c00f0000000f05", "", "", ""]
    code = b"".join(bytes.fromhex(routine).ljust(size - 1, b"\x90") + bytes([72 * (number == 7)])
                    for number, routine in enumerate(routines))
    slot = base + len(code) + 56 * count
    m, g, stack = slot + 8, slot + 24, slot + 96
    places = [base + size * number + offset
              for number, offset in enumerate([23, 13, 6, 6, 6, 6, 9, 1, 1, 1, 1, 1])]
    script = b"".join(words(0, 0, 0, place, stack, stack, slot + 8) for place in places)
    thread = words(g, g, g, stack, stack + 512, 0, 0, 0, 0, m, stack + 8, places[2])
    return code + script + thread + words(g, *places * 5)
