package parallel

import (
	"slices"
	"testing"
)

func TestEachItemIsDoneOnce(t *testing.T) {
	for _, n := range []int{0, 1, 999, 1000, 1001, 2000, 50_001} {
		done := make([]int, n)
		Ranges(n, func(from, to int) {
			for i := from; i < to; i++ {
				done[i]++
			}
		})
		if !slices.Equal(done, slices.Repeat([]int{1}, n)) {
			t.Errorf("of %d items, some were left or done twice", n)
		}
	}
}
