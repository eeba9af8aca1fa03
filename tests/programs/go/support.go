// What the generated program of harness/known_go.py calls: ways to reach a function, and ways to
// spend time that take a thread off its goroutine's stack.
package main

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var (
	sum     int
	kept    []byte
	nowhere *int
)

func spin(turns int) {
	for i := 0; i < turns; i++ {
		sum += i
	}
}

func readClock() {
	for i := 0; i < 500; i++ {
		sum += time.Now().Nanosecond()
	}
}

func allocate() {
	for i := 0; i < 4; i++ {
		kept = make([]byte, 40000)
	}
}

func yield() {
	for i := 0; i < 4; i++ {
		runtime.Gosched()
	}
}

// The runtime takes this signal for a request to preempt, and handles it on its signal stack.
func takeSignals() {
	for i := 0; i < 3; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

func viaReflection(function func()) { reflect.ValueOf(function).Call(nil) }

func afterFault(function func()) {
	recover()
	function()
}

//go:noinline
func viaFault(function func()) {
	defer afterFault(function)
	*nowhere = 1
}

// It goes deeper than a sampler copies unasked, and makes a new goroutine's stack grow.
//
//go:noinline
func descend(depth int, function func()) byte {
	var room [4000]byte
	room[depth] = 1
	if depth == 0 {
		function()
		return 0
	}
	return descend(depth-1, function) + room[sum&1]
}

func viaDepth(function func()) { descend(10, function) }

func runAndTell(function func(), done chan bool) {
	function()
	done <- true
}

func viaGoroutine(function func()) {
	done := make(chan bool)
	go runAndTell(function, done)
	<-done
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func repeat(seconds float64) {
	for cpuSeconds() < seconds {
		f0()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	fmt.Println("ready")
	go repeat(seconds)
	repeat(seconds)
}
