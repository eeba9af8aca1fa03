"""wasi_host.py MODULE [ARGUMENT...]: runs a WASI command, as Wasmtime's package shows how to."""

import sys

import wasmtime

store = wasmtime.Store()
wasi = wasmtime.WasiConfig()
wasi.argv = sys.argv[1:]
wasi.inherit_stdout()
store.set_wasi(wasi)
linker = wasmtime.Linker(store.engine)
linker.define_wasi()
module = wasmtime.Module.from_file(store.engine, sys.argv[1])
linker.instantiate(store, module).exports(store)["_start"](store)
