//go:build !amd64

package encoder

func addTile(tile, a, b []float32, depth int) { addTilePortably(tile, a, b, depth) }
