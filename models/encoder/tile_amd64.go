package encoder

import "golang.org/x/sys/cpu"

// addTile is addTilePortably in the widest instructions that the processor has.
func addTile(tile, a, b []float32, depth int) {
	// The assembly checks no bounds.
	tile = tile[:tileRows*lanes]
	a = a[:tileRows*depth]
	b = b[:depth*lanes]
	switch {
	case cpu.X86.HasAVX512F:
		addTileAVX512(&tile[0], &a[0], &b[0], depth)
	case cpu.X86.HasAVX2 && cpu.X86.HasFMA:
		addTileAVX2(tile, a, b, depth)
	default:
		addTilePortably(tile, a, b, depth)
	}
}

// addTileAVX2 works on half a tile at a time, since there are too few registers for a whole one.
func addTileAVX2(tile, a, b []float32, depth int) {
	const half = tileRows / 2
	addHalfTileAVX2(&tile[0], &a[0], &b[0], depth)
	addHalfTileAVX2(&tile[half*lanes], &a[half*depth], &b[0], depth)
}

//go:noescape
func addTileAVX512(tile, a, b *float32, depth int)

//go:noescape
func addHalfTileAVX2(tile, a, b *float32, depth int)
