package rank

import (
	"math"

	"github.com/tphakala/simd/i8"
)

// Vector is an encoder's vector in one byte a number, which moves a similarity by less than a hundredth.
// A search reads every vector, so smaller vectors also make it faster.
type Vector struct {
	numbers []int8
	// scale turns the numbers back into the encoder's.
	scale float32
}

// Pack rounds a vector's numbers to bytes.
func Pack(vector []float32) Vector {
	largest := float32(1e-9)
	for _, number := range vector {
		largest = max(largest, number, -number)
	}
	v := Vector{numbers: make([]int8, len(vector)), scale: largest / math.MaxInt8}
	for i, number := range vector {
		v.numbers[i] = int8(math.Round(float64(number / v.scale)))
	}
	return v
}

// AppendTo adds the vector's direction to data, for [Unpack].
func (v Vector) AppendTo(data []byte) []byte {
	for _, number := range v.numbers {
		data = append(data, byte(number))
	}
	return data
}

// Unpack returns the vector of length 1 whose direction [Vector.AppendTo] has written.
func Unpack(data []byte) Vector {
	v := Vector{numbers: make([]int8, len(data))}
	for i, number := range data {
		v.numbers[i] = int8(number)
	}
	v.scale = float32(1 / max(1, math.Sqrt(float64(i8.DotProduct(v.numbers, v.numbers)))))
	return v
}

// Size is the number of bytes that the numbers take.
func (v Vector) Size() int { return len(v.numbers) }

// Dot is the product of two vectors. For those of length 1 it is their similarity.
func (v Vector) Dot(other Vector) float32 {
	return float32(i8.DotProduct(v.numbers, other.numbers)) * v.scale * other.scale
}

// AddTo adds the vector to a sum of the same size.
func (v Vector) AddTo(sum []float32) { v.AddTimes(sum, 1) }

// AddTimes adds a multiple of the vector to a sum of the same size.
func (v Vector) AddTimes(sum []float32, times float32) {
	scale := v.scale * times
	for i, number := range v.numbers {
		sum[i] += float32(number) * scale
	}
}
