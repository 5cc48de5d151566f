package rank

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/viterin/vek/vek32"
)

func TestPackedVectorsKeepTheirSimilarity(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	near := func(other []float32, noise float64) []float32 {
		vector := make([]float32, len(other))
		for i := range vector {
			vector[i] = other[i] + float32(noise*random.NormFloat64())
		}
		return vek32.DivNumber(vector, vek32.Norm(vector))
	}
	for range 200 {
		a := near(make([]float32, 384), 1)
		b := near(a, random.Float64()/5)
		stored := Unpack(Pack(b).AppendTo(nil))
		if got, want := Pack(a).Dot(stored), vek32.Dot(a, b); math.Abs(float64(got-want)) > 0.005 {
			t.Fatalf("the similarity is %v, want %v", got, want)
		}
	}
	if got := Unpack(Pack([]float32{0, 0}).AppendTo(nil)).Dot(Pack([]float32{1, 0})); got != 0 {
		t.Errorf("a vector of zeros has the similarity %v", got)
	}
}
