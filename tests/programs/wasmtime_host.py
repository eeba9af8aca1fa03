"""wasmtime_host.py MODULE cranelift|winch SECONDS: a host of harness/known_compiled.py."""

import sys
import time

import wasmtime

STRATEGIES = {"cranelift": 1, "winch": 2}


def python_hop(number):
    exports[f"back{number}"](store)


def python_burn():
    sum(i * i for i in range(300))


def host_main(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        exports["repeat"](store, 1)


config = wasmtime.Config()
# The package has no name for Winch, although its library has the compiler.
wasmtime._ffi.wasmtime_config_strategy_set(config.ptr(), STRATEGIES[sys.argv[2]])
store = wasmtime.Store(wasmtime.Engine(config))
linker = wasmtime.Linker(store.engine)
linker.define(store, "env", "hop",
              wasmtime.Func(store, wasmtime.FuncType([wasmtime.ValType.i32()], []), python_hop))
linker.define(store, "env", "burn", wasmtime.Func(store, wasmtime.FuncType([], []), python_burn))
module = wasmtime.Module.from_file(store.engine, sys.argv[1])
exports = linker.instantiate(store, module).exports(store)
print("ready", flush=True)
host_main(float(sys.argv[3]))
