package ushertest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"image"
	_ "image/jpeg" // these two are what every provider takes
	_ "image/png"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/usher/usher/internal/dataurl"
)

// Images returns the files of all the request's images.
func (r Request) Images() (images [][]byte) {
	for _, m := range r.Messages {
		images = append(images, m.Images...)
	}
	return images
}

// imageOf returns nothing of an address that a server would have to fetch, and the request is then refused.
func imageOf(address string) []byte {
	mediaType, data, _ := dataurl.Decode(address)
	return typed(mediaType, data)
}

// typed returns nothing of an image that is not of its stated type.
func typed(mediaType string, data []byte) []byte {
	if http.DetectContentType(data) != mediaType {
		return nil
	}
	return data
}

// checkImages applies Anthropic's limits, which are the lowest.
func checkImages(m Message) error {
	for _, data := range m.Images {
		size, _, err := image.DecodeConfig(bytes.NewReader(data))
		switch {
		case err != nil:
			return errors.New("an image is not a PNG or a JPEG of its stated type")
		case base64.StdEncoding.EncodedLen(len(data)) > 5<<20 || max(size.Width, size.Height) > 2000:
			return errors.New("an image is too large")
		case m.Role != "user" && m.Role != "tool":
			return errors.New("only a user or a tool can give an image")
		}
	}
	return nil
}

// openAIContent is a text or a list of parts, as both of OpenAI's protocols write them.
type openAIContent struct {
	text   string
	images [][]byte
}

func (c *openAIContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	for _, part := range gjson.ParseBytes(data).Array() {
		switch part.Get("type").String() {
		case "image_url":
			c.images = append(c.images, imageOf(part.Get("image_url.url").String()))
		case "input_image":
			c.images = append(c.images, imageOf(part.Get("image_url").String()))
		default:
			c.text += part.Get("text").String()
		}
	}
	return nil
}
