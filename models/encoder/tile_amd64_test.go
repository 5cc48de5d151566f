package encoder

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/cpu"
)

func TestEveryWayToAddATileAgrees(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	numbers := func(n int) (all []float32) {
		for range n {
			all = append(all, random.Float32()-0.5)
		}
		return all
	}
	ways := map[string]func(tile, a, b []float32, depth int){"the chosen": addTile, "portable": addTilePortably}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		ways["AVX2"] = addTileAVX2
	}
	for _, depth := range []int{1, 7, 384} {
		start := numbers(tileRows * lanes)
		a := numbers(tileRows * depth)
		b := numbers(depth * lanes)
		want := slices.Clone(start)
		for i := range want {
			for k := range depth {
				want[i] += a[i/lanes*depth+k] * b[k*lanes+i%lanes]
			}
		}
		for name, add := range ways {
			got := slices.Clone(start)
			add(got, a, b, depth)
			if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-4)); diff != "" {
				t.Errorf("%s way at depth %d:\n%s", name, depth, diff)
			}
		}
	}
}
