package encoder

import "testing"

func TestDistancesFallIntoTheirBuckets(t *testing.T) {
	for after, want := range map[int]int{0: 0, -1: 1, 1: 17, -7: 7, -8: 8, -11: 8, -12: 9, -16: 10, 32: 28, -63: 13, -64: 14, -500: 15, 500: 31} {
		if got := bucketOf(after); got != want {
			t.Errorf("a key %d after its query is in bucket %d, want %d", after, got, want)
		}
	}
}
