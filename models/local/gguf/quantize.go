package gguf

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// blockLength is how many weights share one scale.
const blockLength = 32

type block = [blockLength]float32

// encoding is one of GGUF's ways to store weights.
type encoding struct {
	id uint32
	// blockBytes is the size of what encode writes for a block.
	blockBytes int
	encode     func(into []byte, weights *block)
}

func f32() encoding { return encoding{id: 0, blockBytes: 4 * blockLength, encode: encodeF32} }

// q4 is Q4_0, for which llama.cpp has its fastest CPU code.
func q4() encoding { return encoding{id: 2, blockBytes: 2 + blockLength/2, encode: encodeQ4} }

// q8 is Q8_0.
func q8() encoding { return encoding{id: 8, blockBytes: 2 + blockLength, encode: encodeQ8} }

func encodeF32(into []byte, weights *block) {
	for i, w := range weights {
		binary.LittleEndian.PutUint32(into[4*i:], math.Float32bits(w))
	}
}

// encodeQ8 writes a scale, and then each weight as a multiple of it from -127 to 127.
func encodeQ8(into []byte, weights *block) {
	scale := float32(math.Abs(float64(extreme(weights)))) / 127
	binary.LittleEndian.PutUint16(into, float16.Fromfloat32(scale).Bits())
	inverse := inverseOf(scale)
	for i, w := range weights {
		into[2+i] = byte(int8(int32(w*inverse+128.5) - 128))
	}
}

// encodeQ4 writes a scale, and then each weight as a multiple of it from -8 to 7, two to a byte.
func encodeQ4(into []byte, weights *block) {
	// The largest weight is often an outlier. Clipping it a little leaves finer
	// steps for the others, so several scales are tried and the closest fit is kept.
	var best [blockLength]int32
	var bestScale, bestFit float32
	largest := extreme(weights)
	for _, steps := range [...]float32{-7.5, -8, -8.5} {
		inverse := inverseOf(largest / steps)
		var levels [blockLength]int32
		var product float32
		var squares int32
		for i, w := range weights {
			level := min(max(int32(w*inverse+16.5)-16, -8), 7)
			levels[i] = level
			product += w * float32(level)
			squares += level * level
		}
		scale := product / float32(max(squares, 1)) // the least-squares scale for these levels
		if fit := scale * product; fit > bestFit {
			best = levels
			bestScale = scale
			bestFit = fit
		}
	}
	binary.LittleEndian.PutUint16(into, float16.Fromfloat32(bestScale).Bits())
	for i := range blockLength / 2 {
		into[2+i] = byte(best[i]+8) | byte(best[i+blockLength/2]+8)<<4
	}
}

// extreme returns the weight that is furthest from zero.
func extreme(weights *block) float32 {
	const signBit = 1 << 31
	var furthest, size uint32
	for _, w := range weights {
		if bits := math.Float32bits(w); bits&^signBit > size {
			furthest = bits
			size = bits &^ signBit
		}
	}
	return math.Float32frombits(furthest)
}

func inverseOf(scale float32) float32 {
	if scale == 0 {
		return 0
	}
	return 1 / scale
}
