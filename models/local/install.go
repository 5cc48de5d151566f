package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/usher/usher/internal/text"
)

const ollamaVersion = "0.24.0"

// ollama returns the program: the one on PATH, or else a pinned copy in the cache.
func (r Runtime) ollama(ctx context.Context) (string, error) {
	if program, err := exec.LookPath("ollama"); err == nil {
		return program, nil
	}
	dir := filepath.Join(r.Dir, "ollama-"+ollamaVersion)
	relative, err := r.once(ctx, dir, func() (string, error) {
		program, err := r.install(ctx, dir)
		if err != nil {
			return "", err
		}
		return filepath.Rel(dir, program)
	})
	return filepath.Join(dir, relative), err
}

// install prefers conda-forge, whose build is a small fraction of the release's size but cannot use a graphics card.
func (r Runtime) install(ctx context.Context, dir string) (string, error) {
	var failures []string
	clients := []string{"micromamba", "mamba", "conda", "pixi"}
	if graphicsMemory(ctx) > 0 {
		clients = nil
	}
	for _, client := range clients {
		if _, err := exec.LookPath(client); err != nil {
			continue
		}
		r.Progress(fmt.Sprintf("installing Ollama %s with %s", ollamaVersion, client), 0, 0)
		program, err := fromCondaForge(ctx, client, dir)
		if err == nil || ctx.Err() != nil {
			return program, ctx.Err()
		}
		failures = append(failures, fmt.Sprintf("%s: %v", client, err))
	}
	program, err := r.fromRelease(ctx, dir)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("cannot install Ollama (%s); install it from ollama.com, or choose another model with --model",
			strings.Join(append(failures, err.Error()), "; "))
	}
	return program, err
}

func fromCondaForge(ctx context.Context, client, dir string) (string, error) {
	const spec = "ollama=" + ollamaVersion + "=cpu*"
	home := filepath.Join(dir, "conda")
	packages := filepath.Join(dir, "packages")
	if err := os.RemoveAll(home); err != nil { // what an interrupted try left
		return "", err
	}
	defer os.RemoveAll(packages)
	prefix := filepath.Join(home, "envs", "ollama")
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec}
	if client == "pixi" {
		args = []string{"global", "install", "--channel", "conda-forge", spec}
	}
	cmd := exec.CommandContext(ctx, client, args...)
	cmd.Env = append(os.Environ(), "PIXI_HOME="+home, "CONDA_PKGS_DIRS="+packages)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, text.Line(text.Tail(string(output), 200), 200))
	}
	return programIn(prefix)
}

// programIn finds Ollama in any of the layouts that its packages use.
func programIn(dir string) (string, error) {
	name := "ollama"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	for _, sub := range []string{"bin", "", "Library/bin"} {
		if program, err := exec.LookPath(filepath.Join(dir, sub, name)); err == nil {
			return program, nil
		}
	}
	return "", errors.New("the package holds no ollama program")
}
