// Spends its time in inlined, generic and plain Go functions. Comments mark the lines of calls.
package main

type counter struct{ sum int }

func (c *counter) add(i int) {
	c.sum += i ^ c.sum // in add
}

func relay(c *counter, i int) {
	c.add(i) // in relay
}

//go:noinline
func leaf(c *counter, n int) {
	for i := 0; i < n; i++ {
		relay(c, i) // in leaf
	}
}

//go:noinline
func generic[T ~int](n T) int {
	var c counter
	leaf(&c, int(n))
	return c.sum
}

func main() { println(generic(300000000)) }
