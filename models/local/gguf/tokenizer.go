package gguf

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The kinds of token, as the format numbers them.
const (
	normalToken      = 1
	controlToken     = 3
	userDefinedToken = 4
)

// tokenizerFile is the part of tokenizer.json that describes byte-pair encoding.
type tokenizerFile struct {
	Model struct {
		Vocab  map[string]int
		Merges []merge
	}
	Added []struct {
		ID      int
		Content string
		Special bool
	} `json:"added_tokens"`
}

// merge is two tokens with a space between them.
type merge string

// UnmarshalJSON takes the string of older files, and the pair of newer ones.
func (m *merge) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(m))
	}
	var pair []string
	err := json.Unmarshal(data, &pair)
	*m = merge(strings.Join(pair, " "))
	return err
}

func (m *metadata) addTokenizer(source Source, c config) error {
	var file tokenizerFile
	if err := json.Unmarshal(source.Tokenizer, &file); err != nil {
		return fmt.Errorf("tokenizer.json: %w", err)
	}
	tokens := make([]string, c.Vocabulary)
	kinds := make([]int32, c.Vocabulary)
	set := func(id int, token string, kind int32) {
		if 0 <= id && id < c.Vocabulary {
			tokens[id] = token
			kinds[id] = kind
		}
	}
	for token, id := range file.Model.Vocab {
		set(id, token, normalToken)
	}
	for _, added := range file.Added {
		if added.Special {
			set(added.ID, added.Content, controlToken)
		} else {
			set(added.ID, added.Content, userDefinedToken)
		}
	}
	merges := make([]string, len(file.Model.Merges))
	for i, pair := range file.Model.Merges {
		merges[i] = string(pair)
	}
	m.addString("tokenizer.ggml.model", "gpt2")
	m.addString("tokenizer.ggml.pre", source.PreTokenizer)
	m.addStrings("tokenizer.ggml.tokens", tokens)
	m.addInts("tokenizer.ggml.token_type", kinds)
	m.addStrings("tokenizer.ggml.merges", merges)
	m.addUint("tokenizer.ggml.bos_token_id", c.FirstToken)
	m.addUint("tokenizer.ggml.eos_token_id", c.LastToken)
	m.addFalse("tokenizer.ggml.add_bos_token")
	return nil
}
