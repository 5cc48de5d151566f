package model

import (
	"errors"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/lazy"
)

// ImagePart returns an image, given as a data: URL, as a part of a message.
func ImagePart(address string) *ai.Part {
	mediaType, _ := dataurl.Split(address)
	return ai.NewMediaPart(mediaType, address)
}

// ImagesIn returns the data: URLs of the images among parts, and in the results among them.
func ImagesIn(parts ...*ai.Part) (addresses []string) {
	for _, p := range parts {
		switch {
		case p.IsMedia():
			addresses = append(addresses, p.Text)
		case p.IsToolResponse():
			addresses = append(addresses, ImagesIn(p.ToolResponse.Content...)...)
		}
	}
	return addresses
}

// noImagesWords are how servers, and Genkit, say that a model reads only text. An image that is merely unsound has other words.
var noImagesWords = lazy.Regexp(`(?i)(not|n't) support (image|vision|media|multimodal)|(images?|image.inputs?|image_url|vision)\W{0,2} (is |are )?(not|only) (supported|enabled)|` +
	`not a multimodal model|that support image input|unknown variant .image_url|missing data required for image input|content must be a string`)

// RefusesImages reports whether an error says that the model cannot see images.
func RefusesImages(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && noImagesWords().MatchString(e.Message+"\n"+e.body)
}

// ErrNoImages is for a message with an image, to a model that cannot see it.
func ErrNoImages(name string) error {
	return &Error{Kind: NoImages, Message: name + " cannot see images; choose a model that can, with --model or the agent's model:, or send the message without the image"}
}
