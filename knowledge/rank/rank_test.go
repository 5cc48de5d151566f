package rank

import (
	"slices"
	"testing"
)

func TestASignalCountsByHowFarATextStandsOut(t *testing.T) {
	words := Signal{Scores: []float32{900, 1000, 0, 0}, Weight: 1}
	meaning := Signal{Scores: []float32{0.5, 0.1, 0.2, Unknown}, Weight: 1}
	useless := Signal{Scores: []float32{7, 7, 7, 7}, Weight: 100}
	if got := Best(Fuse(words, meaning, useless), 9); !slices.Equal(got, []int{0, 1, 2, 3}) {
		t.Errorf("the order is %v", got)
	}
}

func TestBestKeepsTheOrderOfEquals(t *testing.T) {
	if got := Best([]float32{1, 3, 2, 3, 2}, 3); !slices.Equal(got, []int{1, 3, 2}) {
		t.Errorf("the best are %v", got)
	}
}
