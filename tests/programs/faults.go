// Faults and recovers, again and again. The handler makes each fault look like a call.
package main

// It faults at its first instruction, so the byte before that is not its own.
//
//go:noinline
func fault(place *int) { *place = 1 }

func attempt() {
	defer func() { recover() }()
	fault(nil)
}

func main() {
	for i := 0; i < 50000; i++ {
		attempt()
	}
}
