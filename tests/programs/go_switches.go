// Burns CPU in Go, in C called from Go, and on Go's system stack.
package main

// __attribute__((noinline)) void c_leaf(long n) { for (; n; n--) __asm__ volatile("" : "+r"(n)); }
import "C"

import "runtime"

var sink int

//go:noinline
func goLeaf() {
	for i := 0; i < 300000000; i++ {
		sink += i
	}
}

//go:noinline
func yield() {
	for i := 0; i < 1500000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func middle() {
	goLeaf()
	C.c_leaf(500000000)
	yield()
}

func main() { middle() }
