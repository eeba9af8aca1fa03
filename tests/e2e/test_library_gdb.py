"""gdb reads what libjitlens registers."""

import re

import pytest
from harness import PROGRAMS, run
from harness.library import CLIENT, TOY, demo_in_two_files, demo_line, environment, needs_x86


def backtraces(folder, commands, *program):
    """Each backtrace that the commands print, as a list of (function, file:line or None)."""
    script = folder / "commands"
    script.write_text("set breakpoint pending on\n" + commands)
    result = run("gdb", "-nx", "-q", "-batch", "-iex", "set debug-file-directory", "-x", script,
                 "--args", *program, env=environment(folder, "gdb", DEBUGINFOD_URLS=""))
    assert not re.search("(?i)dwarf error|corrupt|bfd", result.stderr), result.stderr
    traces = []
    for number, name, place in re.findall(
            r"^#(\d+) +(?:0x\w+ in )?(\S+) \(.*\)(?: at \S*?([^/\s]+))?$", result.stdout, re.M):
        if number == "0":
            traces.append([])
        traces[-1].append((name, place or None))
    return traces


def at(text):
    return f"{'stir' if text == 'add 7' else 'rest'}.toy:{demo_line(text)}"


def test_backtraces_have_files_lines_and_inlined_frames(tmp_path):
    baseline, optimised = backtraces(
        tmp_path, f"tbreak host_scramble\nrun\nbt\ntbreak toy_optimise\ncontinue\n"
                  f"break {at('add 7')}\ncontinue\nbt\n", TOY, "-s", "0",
        *demo_in_two_files(tmp_path))
    assert baseline[1:3] == [("step", at("call scramble")), ("run", at("call step"))]
    assert optimised[:3] == [("stir", at("add 7")), ("step", at("call stir")),
                             ("run", at("call step"))]
    assert baseline[-1][0] == optimised[-1][0] == "main"


def test_the_caller_is_right_at_every_instruction(tmp_path):
    source = tmp_path / "tiny.toy"
    source.write_text("function tiny\nadd 1\nend\nfunction run\ncall tiny\nend\n")
    traces = backtraces(tmp_path, "break run\nrun\n" + "bt\nstepi\n" * 30, TOY, "-s", "0", source)
    names = [[name for name, _ in trace] for trace in traces]
    in_tiny = [trace for trace in names if trace[0] == "tiny"]
    assert len(in_tiny) >= 8 and names[-1][0] not in ("tiny", "run")
    assert all(trace[1] == "run" for trace in in_tiny)
    assert all(trace[-1] == "main" and "??" not in trace for trace in names)


@needs_x86
@pytest.mark.parametrize("kind", ["-shared", "-static"])
def test_an_elf_image_is_named_and_unwound(tmp_path, kind):
    image = tmp_path / "guest"
    run("gcc", "-O1", "-fPIC", "-nostdlib", "-Wl,-e,0", kind, PROGRAMS / "guest.c", "-o", image)
    offset = re.search(r"\.text +\w+ +\w+ (\w+)", run("readelf", "-SW", image).stdout)[1]
    (trace,) = backtraces(tmp_path, "break host_callback\nrun\nbt\n", CLIENT, "elf", image,
                          f"0x{offset}")
    names = [name for name, _ in trace]
    assert names[:3] == ["host_callback", "guest_helper", "guest_entry"] and names[-1] == "main"


@needs_x86
def test_an_object_file_is_registered_by_offset_in_its_text(tmp_path):
    image = tmp_path / "guest.o"
    run("gcc", "-O1", "-c", PROGRAMS / "guest.c", "-o", image)
    offset = re.search(r"\.text +\w+ +\w+ (\w+)", run("readelf", "-SW", image).stdout)[1]
    (trace,) = backtraces(tmp_path, "break guest_entry\nrun\nbt\n", CLIENT, "elf", image,
                          f"0x{offset}")
    assert trace[0][0] == "guest_entry"
