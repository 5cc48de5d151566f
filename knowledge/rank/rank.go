// Package rank orders texts by their words and their meaning together. A team's documents and a session's old turns are both searched with it.
package rank

import (
	"cmp"
	"math"
	"slices"

	"github.com/viterin/vek/vek32"
)

// Rarity is BM25's weight for a term that so many of all the texts have. Among a few texts every term would look common, so some are added.
func Rarity(having, all float64) float64 {
	const added = 20
	return max(0.1, math.Log((all+added-having+0.5)/(having+0.5)))
}

// Frequency is BM25's weight for a term that stands so many times in a text of length terms, where the mean length is usual.
func Frequency(times, length, usual float64) float64 {
	const saturation = 1.2
	const lengthWeight = 0.75
	return times * (saturation + 1) / (times + saturation*(1-lengthWeight+lengthWeight*length/usual))
}

// Unknown is the score of a text that a signal can say nothing of, such as one that has no vector yet.
const Unknown = -math.MaxFloat32

// Signal is one kind of evidence, with a score for each text.
type Signal struct {
	Scores []float32
	Weight float32
}

// Fuse returns each text's weighted mean over the signals that know it. A score counts by how far it stands out among
// its signal's, in standard deviations, since words and meaning have no scale in common. A signal that tells no texts apart is left out.
func Fuse(signals ...Signal) []float32 {
	sums := make([]float32, len(signals[0].Scores))
	weights := make([]float32, len(sums))
	for _, s := range signals {
		mean, deviation := Spread(s.Scores)
		for i, score := range s.Scores {
			if score != Unknown && deviation > 0 {
				sums[i] += s.Weight * (score - mean) / deviation
				weights[i] += s.Weight
			}
		}
	}
	for i, weight := range weights {
		sums[i] /= max(weight, 1e-9)
	}
	return sums
}

// Spread returns the mean and the standard deviation of the scores that are known.
func Spread(scores []float32) (mean, deviation float32) {
	known := slices.DeleteFunc(slices.Clone(scores), func(score float32) bool { return score == Unknown })
	if len(known) == 0 || vek32.Min(known) == vek32.Max(known) {
		return 0, 0
	}
	mean = vek32.Mean(known)
	vek32.SubNumber_Inplace(known, mean)
	return mean, vek32.Norm(known) / float32(math.Sqrt(float64(len(known))))
}

// Best returns the places of the n highest scores, the highest first.
func Best(scores []float32, n int) []int {
	best := make([]int, 0, n+1)
	for i, score := range scores {
		if len(best) == n && (n == 0 || score <= scores[best[n-1]]) {
			continue
		}
		at, _ := slices.BinarySearchFunc(best, score, func(other int, score float32) int { return cmp.Or(cmp.Compare(score, scores[other]), -1) })
		best = slices.Insert(best, at, i)
		best = best[:min(len(best), n)]
	}
	return best
}
