"""Builds and judges tests/programs/wasm_calls."""

import re
import shutil

from harness import PROGRAMS, assert_share, run

CALLS = ["drive", "outer", "callBack", "inner", "middle"]
LEAVES = ["leaf", "other_leaf", "twig"]
ONLY_LIFTOFF = ["--liftoff", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering"]


def build_module(folder, name="calls.wasm", *flags):
    run("clang", "--target=wasm32", "-O1", "-nostdlib", "-Wl,--no-entry", *flags,
        PROGRAMS / "wasm_calls.c", "-o", folder / name)
    return folder / name


def copy_driver(folder):
    """The checkout's package.json would make a .js file an ES module."""
    return shutil.copy(PROGRAMS / "wasm_calls.js", folder / "wasm_calls.cjs")


def own_calls(stack):
    names = (re.sub(r" \[.*", "", frame) for frame in stack.frames)
    return [name for name in names if name in CALLS + LEAVES]


def is_right(stack):
    calls = own_calls(stack)
    return calls == CALLS[:len(calls)] or (calls[:-1] == CALLS and calls[-1] in LEAVES)


def assert_right_stacks(stacks, fewest=100):
    """Nearly all stacks through the module are whole and named, and none of those is wrong."""
    def is_inside(stack):
        return len(own_calls(stack)) > 1 or stack.holds("leaf")

    def is_whole_and_named(stack):
        """Code that is compiled just before the process ends cannot be read."""
        return stack.is_whole and not any(frame.startswith("[jit") for frame in stack.frames)

    assert_share(stacks, lambda s: is_right(s) or not is_whole_and_named(s), 1, is_inside, fewest)
    assert_share(stacks, lambda s: is_whole_and_named(s) and "inner" in own_calls(s), 0.9,
                 is_inside, fewest)
