//go:build cgo

package main

// #include <stdint.h>
// void c_burn(long), c_hop(uintptr_t), c_spawn(uintptr_t);
import "C"

import "runtime/cgo"

//export enter
func enter(function C.uintptr_t) {
	handle := cgo.Handle(function)
	handle.Value().(func())()
	handle.Delete()
}

// For the program that has this as a library.
//
//export runMain
func runMain() { main() }

func viaC(function func())      { C.c_hop(C.uintptr_t(cgo.NewHandle(function))) }
func viaThread(function func()) { C.c_spawn(C.uintptr_t(cgo.NewHandle(function))) }
func burnInC()                  { C.c_burn(100000) }

func crossToC() {
	for i := 0; i < 500; i++ {
		C.c_burn(1)
	}
}
