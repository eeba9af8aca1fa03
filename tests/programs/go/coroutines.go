//go:build go1.23

package main

import "iter"

func count(yield func(int) bool) {
	for i := 0; i < 200 && yield(i); i++ {
	}
}

// Each turn hands the thread from one goroutine to the other, past the scheduler.
func pull() {
	next, stop := iter.Pull(count)
	defer stop()
	for _, more := next(); more; _, more = next() {
	}
}
