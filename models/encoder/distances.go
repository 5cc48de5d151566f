package encoder

import "math"

// distanceBuckets is how many kinds of distance between two tokens MPNet tells apart. Half of them are for each direction.
const distanceBuckets = 32

// distanceBiases is what MPNet adds to an attention score for how far apart the two tokens are. It has a row for each
// bucket, with a number for each head, and all layers share it.
type distanceBiases []float32

// bucketOf returns the bucket for a key that comes so many tokens after its query, or before it if that is negative.
// Short distances have a bucket each, and longer ones share buckets that widen with the logarithm.
func bucketOf(after int) int {
	const perDirection = distanceBuckets / 2
	const exact = perDirection / 2
	const farthest = 128
	bucket := max(after, -after)
	if bucket >= exact {
		share := math.Log2(float64(bucket)/exact) / math.Log2(farthest/exact)
		bucket = min(perDirection-1, exact+int(share*(perDirection-exact)))
	}
	if after > 0 {
		bucket += perDirection
	}
	return bucket
}

// table returns each head's biases for a text of so many tokens. They are in the order of the
// query's place less the key's, from 1 − tokens on, so that one key's biases for a run of queries lie together.
func (d distanceBiases) table(tokens int) [][]float32 {
	heads := len(d) / distanceBuckets
	table := make([][]float32, heads)
	for before := 1 - tokens; before < tokens; before++ {
		row := d[bucketOf(-before)*heads:]
		for head := range table {
			table[head] = append(table[head], row[head])
		}
	}
	return table
}
