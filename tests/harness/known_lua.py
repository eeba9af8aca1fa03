"""A generated Lua program whose every right stack is known."""

import re
from dataclasses import replace

from harness import compile_program
from harness.known_calls import Form, KnownCalls
from harness.known_php import program_of

MADE_KINDS = 7
HOPS = ("api_hop", "ffi_hop")


def luajit_command(version, is_compiling, folder):
    return [program_of(version, "luajit", folder), "-jon" if is_compiling else "-joff"]


def form(call, head="function f{n}()", name="f{n}", tail="end", **more):
    return Form(head, name, call + ";", tail, **more)


class KnownLua(KnownCalls):
    file_name = "known.lua"
    head = """local ffi, folder = require "ffi", arg[0]:match("^.*/")
ffi.cdef "void ffi_hop(void (*)(void)); void native_burn(unsigned);"
local lib = ffi.load(folder .. "lua_hops")
local api_hop = package.loadlib(folder .. "lua_hops", "luaopen_lua_hops")()
local callbacks = setmetatable({}, {__index = function(all, f)
  all[f] = ffi.cast("void (*)(void)", f) return all[f] end})
function by_ffi_hop(f) lib.ffi_hop(callbacks[f]) end jit.off(by_ffi_hop)
T, x = {}, 0
"""
    forms = [
        form("f{n}()"),
        form("T.f{n}()", "function T.f{n}()", "T.f{n}"),
        form("pcall(f{n})"),
        form("T:f{n}()", "function T:f{n}()", "T:f{n}"),
        form("f{n}()", is_small=True),
        form("coroutine.wrap(f{n})()"),
        form("f{n}(1, 2)", "function f{n}(...)"),
        form("api_hop(f{n})"),
        form("f{n}()", "local function f{n}()"),
        form("x = setmetatable({{}}, {{__index = f{n}}}).key"),
        form("by_ffi_hop(f{n})"),
        form("T.f{n}()", "T.f{n} = function()", "T.f{n}"),
        form("table.sort({{1, 2}}, f{n})"),
        form("coroutine.resume(coroutine.create(f{n}))", tail="coroutine.yield() end"),
        form("xpcall(f{n}, tostring)", tail="error('thrown') end"),
    ]
    work = ["local y = 0 for i = 1, 2000 do y = (y * 31 + i) % 65521 end x = y",
            "for i = 1, 100 do x = {i, #T} end",
            "for i = 1, 200 do x = math.sin(i) + twice(i) end",
            "for i = 1, 30 do x = ('a b c'):gsub(' ', i) end",
            "lib.native_burn(5000)"]
    # Chunks of one shape are compiled and freed in turn, at the same addresses.
    tail = ("".join(f"function leaf{n}() for i = 1, 300 do x = {{i}} end end\n"
                    for n in range(MADE_KINDS))
            + """function twice(number) return 2 * number end
function make() for n = 0, KINDS - 1 do
  loadstring("for i = 1, 50 do x = {i} end leaf" .. n .. "()", "=made" .. n)()
end end
print "ready" io.flush()
while os.clock() < tonumber(arg[1]) do f0() make() end
""".replace("KINDS", str(MADE_KINDS)))

    def __init__(self, folder):
        super().__init__(folder)
        compile_program("lua_hops.c", folder, "-shared", "-fPIC", "-I/usr/include/luajit-2.1")

    def fits(self, line, others, callee):
        if not line:
            return callee in (self.root, None) and "main chunk" in others
        if callee is None:
            # A trace's lines are those of nearby instructions.
            return self.is_traced or all(name in line for name in (*HOPS, "native_burn", "twice")
                                         if name in others)
        return all((name in others) == (name in line) for name in HOPS)

    def verdict_on(self, frames):
        names = [frame.function for frame in frames]
        scripts = [frame for frame in frames if frame.tier in ("interpreted", "optimised")]
        is_marked = any(name.startswith(("[gap:", "[incomplete:")) for name in names)
        if not scripts:
            is_running = any(name in (*HOPS, "native_burn") or name.startswith("[jit")
                             or "Lua" in name for name in names)
            return is_running and ("marked" if is_marked else "wrong")
        if is_marked:
            return "marked"
        kinds = {found[1] for frame in scripts for text in (frame.function, frame.file)
                 if (found := re.fullmatch(r"(?:made|leaf)(\d)", text))}
        if scripts[0].function != "main chunk" or len(kinds) > 1:
            return "wrong"
        last = scripts[-1]
        self.is_traced = last.tier == "optimised"
        if last.line is None and last.function in self.bodies:  # as while a trace is left
            frames = frames[:frames.index(last)] + [replace(last, line=last.function_line)]
        return "right" if self.is_right(frames) else "wrong"
