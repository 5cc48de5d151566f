package picture

import (
	"bytes"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/usher/usher/internal/dataurl"
)

func TestEveryImageBecomesOneThatProvidersTake(t *testing.T) {
	file := func(encode func(io.Writer, image.Image) error, width, height int) []byte {
		var data bytes.Buffer
		if err := encode(&data, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
			t.Fatal(err)
		}
		return data.Bytes()
	}
	asGIF := func(w io.Writer, i image.Image) error { return gif.Encode(w, i, nil) }
	asJPEG := func(w io.Writer, i image.Image) error { return jpeg.Encode(w, i, nil) }
	// A phone that is held upright stores its picture sideways, and says so in this segment.
	const upright = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	for want, data := range map[string][]byte{
		"png 30x20":             file(png.Encode, 30, 20),
		"png 20x30":             file(asGIF, 20, 30),
		"png 1568x784":          file(png.Encode, 2000, 1000),
		"jpeg 784x1568":         slices.Insert(file(asJPEG, 2000, 1000), 2, []byte(upright)...),
		"it is a damaged image": file(png.Encode, 30, 20)[:50],
		"it has 65535 by 65535": []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
	} {
		address, err := URL(data)
		got := fmt.Sprint(err)
		if err == nil {
			_, shown, _ := dataurl.Decode(address)
			size, format, _ := image.DecodeConfig(bytes.NewReader(shown))
			got = fmt.Sprintf("%s %dx%d", format, size.Width, size.Height)
		}
		if !Is(data) || !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
