"""Every block of C in the README and the manual compiles and links."""

import re

import pytest
from harness import BUILD, ROOT, run
from harness.library import sanitizer_flags

BLOCKS = {
    f"{page.name}:{number}": code
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    for number, code in enumerate(re.findall(r"^```c\n(.*?)^```", page.read_text(), re.M | re.S))
}

# What a fragment may take as given.
AROUND_A_FRAGMENT = """
#include <jitlens.h>
#include <stdio.h>
#include <stdlib.h>
struct jitlens_agent *agent;
unsigned char *code;
size_t size;
%s
int main(void) { %s; return 0; }
"""


def as_program(code):
    if re.search(r"^int main\(", code, re.M):
        return code
    if "#include <jitlens.h>" in code:
        return code + "int main(void) { return 0; }\n"
    if re.search(r"^(?!(if|for|while|switch)\b)\w.*\)\s*\{", code, re.M):
        return AROUND_A_FRAGMENT % (code, "")
    return AROUND_A_FRAGMENT % ("", "\n" + code)


def test_there_are_blocks():
    assert len(BLOCKS) >= 5


@pytest.mark.parametrize("name", BLOCKS)
def test_block_builds(tmp_path, name):
    (tmp_path / "block.c").write_text(as_program(BLOCKS[name]))
    run("gcc", "-std=gnu11", "-Wall", "-Wextra", "-Werror", "-Wno-unused", *sanitizer_flags(),
        f"-I{ROOT}/include", tmp_path / "block.c", BUILD / "libjitlens.so", "-o", tmp_path / "out")
