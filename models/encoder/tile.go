package encoder

// Nearly all of the encoder's time goes into multiplying matrices, a tile of the result at a time.
// The matrix libraries in pure Go reach a tenth of the speed of a tile that stays in the processor's registers.
const (
	tileRows = 8
	// lanes is the width of a tile, and so the number of tokens that are worked on at once.
	lanes = 16
)

// addTilePortably adds to a tile the product of tileRows rows of a, each of depth numbers, and depth rows of b, each of lanes numbers.
func addTilePortably(tile, a, b []float32, depth int) {
	const together = 8
	for row := range tileRows {
		for lane := 0; lane < lanes; lane += together {
			var s0, s1, s2, s3, s4, s5, s6, s7 float32
			for k, weight := range a[row*depth:][:depth] {
				x := b[k*lanes+lane:][:together]
				s0 += weight * x[0]
				s1 += weight * x[1]
				s2 += weight * x[2]
				s3 += weight * x[3]
				s4 += weight * x[4]
				s5 += weight * x[5]
				s6 += weight * x[6]
				s7 += weight * x[7]
			}
			for i, sum := range [together]float32{s0, s1, s2, s3, s4, s5, s6, s7} {
				tile[row*lanes+lane+i] += sum
			}
		}
	}
}
