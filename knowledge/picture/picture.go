// Package picture makes an image into one that every provider takes.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"net/http"
	"slices"
	"strings"

	"github.com/kovidgoyal/imaging"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/dataurl"
)

const (
	// mostPixels bounds what a file may expand to. A phone's photograph has fewer.
	mostPixels = 52_000_000
	// Providers scale a longer side down themselves, and Anthropic refuses an image of over 5 MB in base64.
	longestSide = 1568
	mostBytes   = 3 << 20
)

// Tokens is about the most that providers count for an image of that size.
const Tokens = 1500

// Is reports whether a file is a PNG, a JPEG, a GIF or a WebP image.
func Is(data []byte) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, http.DetectContentType(data))
}

// URL returns an image as a data: URL. One that is too large, or of a kind that some models refuse, is scaled or converted.
// Its errors speak of the file as "it".
func URL(data []byte) (address string, err error) {
	damaged := errors.New("it is a damaged image")
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil:
		return "", damaged
	case int64(size.Width)*int64(size.Height) > mostPixels:
		return "", fmt.Errorf("it has %d by %d pixels, and the limit is %d million in all; scale it down", size.Width, size.Height, mostPixels/1_000_000)
	}
	// An image that a provider could not read would fail the later turns too, so even one that stays as it is must decode.
	var decoded image.Image
	err = crash.Guard("reading it", func() (err error) {
		decoded, err = imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true), imaging.Backends(imaging.GO_IMAGE))
		return err
	})
	fits := (format == "png" || format == "jpeg") && max(size.Width, size.Height) <= longestSide && len(data) <= mostBytes
	// Go refuses a PNG with a wrong checksum, as the logo of MCP's reference server has. Most other readers show it.
	readable := err == nil || strings.HasSuffix(err.Error(), "invalid checksum")
	switch {
	case fits && readable:
		return dataurl.Encode(http.DetectContentType(data), data), nil
	case err != nil:
		return "", damaged
	}
	return encode(imaging.Fit(decoded, longestSide, longestSide, imaging.Linear), format != "jpeg")
}

// encode keeps the sharp edges of a drawing or a screenshot, where their size allows that.
func encode(scaled image.Image, lossless bool) (string, error) {
	var file bytes.Buffer
	if lossless && png.Encode(&file, scaled) == nil && file.Len() <= mostBytes {
		return dataurl.Encode("image/png", file.Bytes()), nil
	}
	// What is transparent would turn black.
	onWhite := image.NewRGBA(scaled.Bounds())
	draw.Draw(onWhite, onWhite.Bounds(), image.White, image.Point{}, draw.Src)
	draw.Draw(onWhite, onWhite.Bounds(), scaled, scaled.Bounds().Min, draw.Over)
	file.Reset()
	err := jpeg.Encode(&file, onWhite, &jpeg.Options{Quality: 88})
	return dataurl.Encode("image/jpeg", file.Bytes()), err
}
