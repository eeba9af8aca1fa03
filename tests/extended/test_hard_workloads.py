"""Real programs whose callers are not in one fixed copy of the stack, and crowds of processes."""

import os
import sqlite3

import pytest

from harness import (PROGRAMS, assert_share, compile_program, folded, has_user_stack, record,
                     report, run, tool, workload)
from harness.live import SAMPLERS, WHOLE_STACK_SAMPLERS, needs_root


@pytest.fixture(scope="module")
def ocaml(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ocaml")
    workload("ocaml", folder)
    prefix = tool("ocaml-nofp")
    environment = {**os.environ, "OCAMLLIB": str(prefix / "lib/ocaml"),
                   "PATH": f"{folder / 'bin'}:{prefix / 'bin'}:{os.environ['PATH']}"}
    (folder / "stacks.ml").write_text((PROGRAMS / "ocaml_stacks.ml").read_text())
    run(prefix / "bin/ocamlopt", "-g", "stacks.ml", PROGRAMS / "ocaml_leave.c", "-o", "stacks",
        cwd=folder, env=environment)
    return folder


def reaches_root_through_outer_and_middle(stack):
    return stack.is_whole and stack.holds("outer", "middle")


def in_generated_code(stack):
    return any(frame.startswith(("[jit", "jit_")) or frame == "leaf" for frame in stack.frames)


def settled_stacks(folder, sampler, *command):
    """Of a second's run, but for its start, when the sampler has yet to learn what to copy."""
    return folded(record(folder, "prlimit", "--cpu=1", *command, options=["--sampler", sampler],
                         status=None), "--from", 0.15)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
@pytest.mark.parametrize("case, callers", [
    ("onednn conv", "outer middle"), ("onednn sgemm", "outer middle"), ("pcre2", "outer middle"),
    ("llvm", "outer middle"), ("php", "php_execute_script {main} outer middle"),
    ("luajit", "main lua_pcall outer middle")])
def test_generated_code_with_no_frame_pointer(tmp_path, sampler, case, callers):
    name, *arguments = case.split()
    stacks = settled_stacks(tmp_path, sampler, *workload(name, tmp_path), *arguments)
    assert_share(stacks, lambda stack: stack.is_whole and stack.holds("_start", *callers.split()),
                 0.99, among=in_generated_code, fewest=300)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
@pytest.mark.parametrize("mode", range(5))
def test_ocaml(ocaml, sampler, mode):
    stacks = settled_stacks(ocaml, sampler, "./w", mode)
    assert_share(stacks, reaches_root_through_outer_and_middle, 0.99,
                 among=lambda stack: stack.holds("leaf"), fewest=300)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_ocaml_collector_under_nested_fibers_in_two_domains(ocaml, sampler):
    stacks = folded(record(ocaml, "./stacks", options=["--sampler", sampler]))
    assert_share(stacks, lambda stack: stack.is_whole, 0.99, has_user_stack, fewest=500)
    assert_share(stacks, reaches_root_through_outer_and_middle, 0.99,
                 among=lambda stack: stack.holds("caml_call_gc"), fewest=200)


@needs_root
def test_ocaml_fibers_are_still_copied_after_the_main_thread_has_exited(ocaml):
    stacks = folded(record(ocaml, "./stacks", "leave", options=["--sampler", "bpf"]))
    assert_share(stacks, reaches_root_through_outer_and_middle, 0.97,
                 among=lambda stack: stack.holds("leaf"), fewest=150)


@needs_root
def test_clang_with_bpf(tmp_path):
    stacks = folded(record(tmp_path, *workload("clang", tmp_path), options=["--sampler", "bpf"]))
    assert_share(stacks, lambda stack: stack.is_whole, 0.995, has_user_stack, fewest=1000)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_one_of_1000_short_processes_appears(tmp_path, sampler):
    behaviours = compile_program("behaviours.c", tmp_path)
    profile = record(tmp_path, behaviours, "processes", 1000, 3, options=["--sampler", sampler])
    with sqlite3.connect(profile) as database:
        assert database.execute("SELECT count(DISTINCT pid) FROM processes").fetchone()[0] == 1001
    assert report(profile)["samples"] > 1000 * 3
    assert_share(folded(profile), lambda stack: stack.is_whole, 0.99,
                 among=lambda stack: stack.holds("burn"), fewest=1500)
