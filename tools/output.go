package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/knowledge/picture"
)

// mostImages is how many of one result's images a model is shown.
const mostImages = 4

// Output is what a call has returned.
type Output struct {
	Text string
	// Images are data: URLs. The text has a line in the place of each.
	Images []string
}

func outputOf(result *ai.MultipartToolResponse) (Output, error) {
	said, isText := result.Output.(string)
	if !isText && result.Output != nil {
		data, err := json.Marshal(result.Output)
		if err != nil {
			return Output{}, err
		}
		said = string(data)
	}
	output := Output{Text: said}
	output.addLine(ai.NewModelMessage(result.Content...).Text())
	for _, part := range result.Content {
		if !part.IsMedia() {
			continue
		}
		if err := output.addImage(part.Text); err != nil {
			output.addLine(fmt.Sprintf("[a file that cannot be shown: %v]", err))
		}
	}
	return output, nil
}

func (o *Output) addLine(line string) {
	if line != "" {
		o.Text = strings.TrimSpace(o.Text + "\n" + line)
	}
}

func (o *Output) addImage(address string) error {
	_, data, err := dataurl.Decode(address)
	switch {
	case err != nil:
		return err
	case !picture.Is(data):
		return errors.New("it is no PNG, JPEG, GIF or WebP image")
	case len(o.Images) == mostImages:
		return fmt.Errorf("only a result's first %d images are", mostImages)
	}
	address, err = picture.URL(data)
	if err != nil {
		return err
	}
	o.Images = append(o.Images, address)
	o.addLine(fmt.Sprintf("[image %d]", len(o.Images)))
	return nil
}
