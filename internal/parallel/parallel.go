// Package parallel spreads a long, pure computation over the processor's cores.
package parallel

import (
	"runtime"
	"sync"
)

// Ranges calls do for ranges that together cover 0 up to n, side by side, and returns when all have ended.
func Ranges(n int, do func(from, to int)) {
	// Fewer items than this would not pay for a goroutine.
	const smallest = 1000
	size := max(smallest, n/runtime.GOMAXPROCS(0)+1)
	var others sync.WaitGroup
	for from := size; from < n; from += size {
		others.Go(func() { do(from, min(from+size, n)) })
	}
	do(0, min(size, n))
	others.Wait()
}
