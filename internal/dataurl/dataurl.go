// Package dataurl reads and writes data: URLs, in which files travel to and from models and clients.
package dataurl

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"github.com/usher/usher/internal/text"
)

// Encode writes data of a media type.
func Encode(mediaType string, data []byte) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data)
}

// Split returns the media type and the base64 of what [Encode] has written.
func Split(address string) (mediaType, encoded string) {
	mediaType, encoded, _ = strings.Cut(strings.TrimPrefix(address, "data:"), ";base64,")
	return mediaType, encoded
}

// Decode reads any data: URL. Its errors speak of the file as "it".
func Decode(address string) (mediaType string, data []byte, err error) {
	header, content, found := strings.Cut(address, ",")
	header, isData := strings.CutPrefix(strings.ToLower(text.Head(header, 500)), "data:")
	if !found || !isData {
		return "", nil, errors.New("it must come in the message, as a data: URL, since usher fetches no address")
	}
	mediaType, _, _ = strings.Cut(header, ";")
	content, err = url.PathUnescape(content)
	if err == nil && strings.HasSuffix(header, ";base64") {
		data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(content, "=\r\n"))
	} else {
		data = []byte(content)
	}
	if err != nil {
		return "", nil, errors.New("its data: URL is damaged")
	}
	return mediaType, data, nil
}
