package parallel

import (
	"slices"
	"testing"
)

func TestEachItemIsDoneOnce(t *testing.T) {
	checkRanges(t, Ranges)
	for count := 1; count <= 4; count++ {
		workers := StartWorkers(count)
		checkRanges(t, workers.Ranges)
		workers.Stop()
	}
}

func checkRanges(t *testing.T, ranges func(n int, do func(from, to int))) {
	t.Helper()
	for _, n := range []int{0, 1, 999, 1000, 1001, 2000, 50_001} {
		done := make([]int, n)
		ranges(n, func(from, to int) {
			for i := from; i < to; i++ {
				done[i]++
			}
		})
		if !slices.Equal(done, slices.Repeat([]int{1}, n)) {
			t.Errorf("of %d items, some were left or done twice", n)
		}
	}
}
