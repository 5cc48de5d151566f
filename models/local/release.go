package local

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/usher/usher/internal/fetch"
)

func releaseAsset() string {
	switch runtime.GOOS {
	case "darwin":
		return "ollama-darwin.tgz"
	case "windows":
		return "ollama-windows-" + runtime.GOARCH + ".zip"
	}
	return "ollama-" + runtime.GOOS + "-" + runtime.GOARCH + ".tar.zst"
}

// fromRelease unpacks Ollama's official release, checked against its published checksum.
func (r Runtime) fromRelease(ctx context.Context, dir string) (string, error) {
	base := cmp.Or(r.Releases, "https://github.com/ollama/ollama/releases/download") + "/v" + ollamaVersion + "/"
	asset := releaseAsset()
	progress := func(done, total int64) { r.Progress("downloading Ollama "+ollamaVersion, done, total) }
	sums := filepath.Join(dir, "sha256sum.txt")
	archive := filepath.Join(dir, asset)
	target := filepath.Join(dir, "release")
	defer os.Remove(sums)
	if err := fetch.Download(ctx, fetch.File{URL: base + "sha256sum.txt"}, sums, func(_, _ int64) {}); err != nil {
		return "", err
	}
	sum, err := checksumOf(asset, sums)
	if err != nil {
		return "", err
	}
	if err := fetch.Download(ctx, fetch.File{URL: base + asset, SHA256: sum}, archive, progress); err != nil {
		return "", err
	}
	r.Progress("unpacking Ollama", 0, 0)
	if err := errors.Join(os.RemoveAll(target), os.Mkdir(target, 0o700)); err != nil {
		return "", err
	}
	if err := unpack(archive, target); err != nil {
		return "", fmt.Errorf("unpacking %s: %w", asset, err)
	}
	if err := os.Remove(archive); err != nil {
		return "", err
	}
	return programIn(target)
}

func checksumOf(asset, sums string) (string, error) {
	listing, err := os.ReadFile(sums)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(listing)) {
		if f := strings.Fields(line); len(f) == 2 && filepath.Base(f[1]) == asset {
			return f[0], nil
		}
	}
	return "", fmt.Errorf("the release has no %s", asset)
}

func unpack(archive, dir string) error {
	if strings.HasSuffix(archive, ".zip") {
		files, err := zip.OpenReader(archive)
		if err != nil {
			return err
		}
		defer files.Close()
		return os.CopyFS(dir, files)
	}
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	if strings.HasSuffix(archive, ".tgz") {
		plain, err := gzip.NewReader(f)
		if err != nil {
			return err
		}
		return untar(plain, dir)
	}
	plain, err := zstd.NewReader(f)
	if err != nil {
		return err
	}
	defer plain.Close()
	return untar(plain, dir)
}

func untar(r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir) // no name or link can lead out of it
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := extract(root, h, archive); err != nil {
			return err
		}
	}
}

func extract(root *os.Root, h *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(h.Name), 0o700); err != nil {
		return err
	}
	switch h.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, h.Name)
	case tar.TypeLink:
		return root.Link(h.Linkname, h.Name)
	case tar.TypeReg:
		f, err := root.OpenFile(h.Name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, h.FileInfo().Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	}
	return nil
}
