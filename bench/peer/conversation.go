package main

import (
	"encoding/json"
	"fmt"
	"os"
)

// turn is a user's message, and the agent that should answer it.
type turn struct {
	Input string `json:"input"`
	Agent string `json:"agent"`
}

func readConversation(path string) ([]turn, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var turns []turn
	for lines := json.NewDecoder(file); lines.More(); {
		var t turn
		if err := lines.Decode(&t); err != nil {
			return nil, fmt.Errorf("%s, turn %d: %w", path, len(turns)+1, err)
		}
		turns = append(turns, t)
	}
	if turns == nil {
		return nil, fmt.Errorf("%s has no turns", path)
	}
	return turns, nil
}
