package turn

import (
	"encoding/json"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models/model"
)

// Work is a model's calls and their results. It keeps the calls' numbers exact when it is read from JSON.
type Work []*ai.Message

// UnmarshalJSON implements [json.Unmarshaler].
func (w *Work) UnmarshalJSON(data []byte) error {
	var messages []json.RawMessage
	if err := json.Unmarshal(data, &messages); err != nil {
		return err
	}
	for _, written := range messages {
		message, err := model.ReadMessage(written)
		if err != nil {
			return err
		}
		*w = append(*w, message)
	}
	return nil
}
