package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// usherChat is the binary with its built-in team and its defaults, so it stores each turn on disk.
type usherChat struct {
	home    string
	process *exec.Cmd
	input   io.WriteCloser
	records *json.Decoder
}

func startUsher(ctx context.Context, modelURL string) (_ supervisor, err error) {
	home, err := os.MkdirTemp("", "usher-peer")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(home) // the error that matters is the first
		}
	}()
	binary := filepath.Join(home, "usher")
	if output, err := exec.CommandContext(ctx, "go", "-C", "../..", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building it: %w\n%s", err, output)
	}
	// The encoder is left out, since the counts would depend on when its download ended.
	process := exec.CommandContext(ctx, binary, "chat", "--json", "--model", "openai/scripted", "--base-url", modelURL, "--encoder", "none")
	process.Env = []string{"USHER_HOME=" + home, "XDG_CACHE_HOME=" + home}
	process.Stderr = os.Stderr
	input, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &usherChat{home: home, process: process, input: input, records: json.NewDecoder(output)}, process.Start()
}

func (u *usherChat) send(_ context.Context, message string) (string, time.Duration, error) {
	if _, err := fmt.Fprintln(u.input, message); err != nil {
		return "", 0, err
	}
	var record struct {
		Agent        string  `json:"agent"`
		FirstTokenMS float64 `json:"first_token_ms"`
		Error        string  `json:"error"`
	}
	if err := u.records.Decode(&record); err != nil {
		return "", 0, err
	}
	if record.Error != "" {
		return "", 0, errors.New(record.Error)
	}
	return record.Agent, time.Duration(record.FirstTokenMS * float64(time.Millisecond)), nil
}

// close ignores errors, since the measurement is over.
func (u *usherChat) close() {
	_ = u.input.Close()
	_ = u.process.Wait()
	_ = os.RemoveAll(u.home)
}
