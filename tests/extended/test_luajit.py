"""LuaJIT's frames, read from its memory: interpreted, in traces, in coroutines and through C."""

from collections import Counter

import pytest

from harness import PROGRAMS, assert_share, compile_program, folded, record
from harness.known_calls import assert_right, record_known
from harness.known_lua import KnownLua, luajit_command
from harness.known_python import read_stacks
from harness.live import WHOLE_STACK_SAMPLERS, ordinary_user


@pytest.mark.parametrize("version, is_compiling, is_attached, is_root", [
    ("system", False, True, True), ("system", True, False, False),
    ("luajit-openresty", True, False, True)])
def test_known_stacks(version, is_compiling, is_attached, is_root):
    with ordinary_user() as (folder, _):
        program = KnownLua(folder)
        command = [*luajit_command(version, is_compiling, folder), program.path, 1.2]
        assert_right(record_known(program, command, is_attached, is_root))


def test_a_trace_shows_its_lines_and_the_calls_that_it_inlined(tmp_path):
    places = Counter()
    for frames, count in read_stacks(record(tmp_path, "luajit", PROGRAMS / "lua_lines.lua")):
        places[tuple((frame.function, frame.line) for frame in frames
                     if frame.tier == "optimised" and frame.function != "main chunk")] += count
    assert 0.15 < places[("work", 8),] / places.total() < 0.35, places
    assert 0.6 < places[("work", 9), ("step", 4)] / places.total() < 0.85, places


def test_a_c_call_in_a_trace_does_not_count_for_the_function_before_it(tmp_path):
    (tmp_path / "call.lua").write_text("""local ffi = require "ffi"
        ffi.cdef "void native_burn(unsigned);"
        local lib, sizes = ffi.load(arg[1]), {0, 0}
        local function check(i) if i < 0 then error() end sizes[1] = i return 9000 end
        local function call(i)
          lib.native_burn(check(i))
          if sizes[2] == i then error() end
        end
        while os.clock() < 0.4 do for i = 1, 1000 do call(i) end end""")
    library = compile_program("lua_hops.c", tmp_path, "-shared", "-fPIC",
                              "-I/usr/include/luajit-2.1")
    assert_share(folded(record(tmp_path, "luajit", tmp_path / "call.lua", library)),
                 lambda s: s.holds("call") and not s.holds("check"), 0.98,
                 among=lambda s: s.holds("native_burn"), fewest=200)


def test_dkjson(tmp_path):
    stacks = folded(record(tmp_path, "luajit", PROGRAMS / "lua_json.lua", 300))
    assert_share(stacks, lambda s: s.is_whole, 0.98, among=lambda s: s.holds("lua_pcall"))
    assert_share(stacks, lambda s: s.holds("main chunk", "json.encode", "encode2", "quotestring"),
                 0.99, among=lambda s: s.holds("quotestring"), fewest=20)
    assert_share(stacks, lambda s: s.holds("string.find"), 0.3,
                 among=lambda s: s.holds("scanwhite"), fewest=20)


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_a_host_with_a_state_in_each_thread(tmp_path, sampler):
    host = compile_program("lua_host.c", tmp_path, "-I/usr/include/luajit-2.1",
                           "-Wl,--no-as-needed", "-lluajit-5.1")
    stacks = folded(record(tmp_path, host, options=["--sampler", sampler]))
    assert_share(stacks, lambda s: s.is_whole and s.holds("serve", "main chunk"), 0.95,
                 among=lambda s: s.holds("serve"), fewest=300)
    assert_share(stacks, lambda s: s.holds("handle", "string.gsub"), 0.3,
                 among=lambda s: s.holds("serve"))


def callers_of_burn(stacks):
    return {s.frames[s.frames.index("burn") - 1] for s in stacks
            if s.is_whole and "burn" in s.frames}


def test_names_come_from_the_source_and_not_from_the_caller(tmp_path):
    (tmp_path / "names.lua").write_text("""local list = {{}}
        local function burn() local stop = os.clock() + 0.05 while os.clock() < stop do end end
        local function in_tail() -- function of a comment
          burn() end
        local function caller() return in_tail() end
        list[1].field = function(text) text = "function" burn() end
        local first, second = function() burn() end, function() end
        caller() list[1].field() first()""")
    stacks = folded(record(tmp_path, "luajit", "-joff", tmp_path / "names.lua"))
    callers = callers_of_burn(stacks)
    assert len(callers) == 3 and "names.lua:7" in "".join(callers - {"in_tail", "field"}), callers
    assert callers > {"in_tail", "field"}


def test_a_function_is_not_named_after_another_variable_of_its_assignment(tmp_path):
    (tmp_path / "names.lua").write_text(r"""
        local function burn() local stop = os.clock() + 0.05 while os.clock() < stop do end end
        local first, second = function() burn() end, 2
        local object = { slash = "\\", field = function() burn() end }
        first() object.field()""")
    stacks = folded(record(tmp_path, "luajit", "-joff", tmp_path / "names.lua"))
    callers = callers_of_burn(stacks)
    assert callers == {"(anonymous) names.lua:3", "field"}


@pytest.mark.parametrize("arguments", [0, 9])
def test_a_wait_in_a_call_by_the_ffi_has_its_callers_without_registers(tmp_path, arguments):
    (tmp_path / "nap.lua").write_text(f"""local ffi = require "ffi"
        ffi.cdef "int usleep(int{", long" * arguments});"
        local function nap() ffi.C.usleep(300000{", 0" * arguments}) end
        nap()""")
    stacks = folded(record(tmp_path, "luajit", tmp_path / "nap.lua",
                           options=("--wall", "--sampler", "ptrace")))
    assert_share(stacks, lambda s: s.is_whole and s.holds("main chunk", "nap"), 0.95,
                 among=lambda s: s.holds("nanosleep"), fewest=50)
