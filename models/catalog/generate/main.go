// Generate writes models.tsv from the latest release of Catwalk. The table is generated, and Catwalk
// not imported, because that would parse every provider's JSON at each start of usher.
package main

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/usher/usher/models/catalog"
)

type provider struct {
	ID       string
	Endpoint string `json:"api_endpoint"`
	Models   []listing
}

type listing struct {
	ID     string
	Window int     `json:"context_window"`
	Input  float64 `json:"cost_per_1m_in"`
	Output float64 `json:"cost_per_1m_out"`
	// Catwalk's providers differ in which of these is for reading the cache, and which for writing it.
	CachedIn  float64 `json:"cost_per_1m_in_cached"`
	CachedOut float64 `json:"cost_per_1m_out_cached"`
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	download := exec.Command("go", "mod", "download", "-json", "charm.land/catwalk@latest")
	download.Dir = os.TempDir() // outside any module, whose go.sum would change
	// The command fails after the download if Catwalk wants a newer Go than this one, which its data does not need.
	out, errDownload := download.Output()
	var module struct{ Version, Zip string }
	if json.Unmarshal(out, &module) != nil || module.Zip == "" {
		return fmt.Errorf("downloading Catwalk: %s: %w", out, errDownload)
	}
	files, err := zip.OpenReader(module.Zip)
	if err != nil {
		return err
	}
	defer files.Close()
	providers, err := readProviders(files)
	if err != nil {
		return err
	}
	lines := table(providers)
	head := fmt.Sprintf("# Generated from Catwalk %s, copyright Charmbracelet, Inc, under the MIT licence.\n", module.Version)
	return os.WriteFile("models.tsv", []byte(head+strings.Join(lines, "\n")+"\n"), 0o644)
}

func readProviders(module fs.FS) (map[string]provider, error) {
	names, err := fs.Glob(module, "charm.land/*/internal/providers/configs/*.json")
	if len(names) == 0 {
		return nil, cmp.Or(err, errors.New("the providers' files have moved"))
	}
	providers := map[string]provider{}
	for _, name := range names {
		var p provider
		data, err := fs.ReadFile(module, name)
		if err := cmp.Or(err, json.Unmarshal(data, &p)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		providers[p.ID] = p
	}
	return providers, nil
}

func table(providers map[string]provider) []string {
	rows := map[string]string{}
	add := func(host, id string, m listing) {
		key := host + "\t" + strings.ToLower(id)
		if rows[key] == "" && m.Input > 0 && m.Output > 0 { // Catwalk writes 0 for a price that it does not know
			rows[key] = key + "\t" + m.fields()
		}
	}
	makers := map[string]string{"openai": "api.openai.com", "anthropic": "api.anthropic.com", "gemini": "generativelanguage.googleapis.com"}
	// These resell by the token at one address. The other providers have plans, or prices that depend on the path.
	resellers := []string{"openrouter", "vercel", "groq", "deepseek", "xai", "cerebras", "fireworks", "moonshot", "nebius", "baseten", "scaleway"}
	for id, host := range makers {
		for _, m := range providers[id].Models {
			add(host, catalog.Undated(m.ID), m)
		}
	}
	for _, id := range resellers {
		if endpoint, err := url.Parse(providers[id].Endpoint); err == nil {
			for _, m := range providers[id].Models {
				add(endpoint.Host, m.ID, m)
			}
		}
	}
	// OpenRouter charges a maker's own prices, and has a new model before Catwalk's list of that maker does.
	for _, m := range providers["openrouter"].Models {
		if id, ok := strings.CutPrefix(m.ID, "anthropic/"); ok && !strings.Contains(id, "batch") {
			add(makers["anthropic"], strings.ReplaceAll(id, ".", "-"), m)
		}
	}
	return slices.Sorted(maps.Values(rows))
}

// fields tells the cache's two prices apart by their size: reading costs less than fresh input, and writing more.
func (m listing) fields() string {
	dollars := func(price float64) string { return strconv.FormatFloat(price, 'g', 6, 64) }
	var read, write string
	for _, price := range []float64{m.CachedIn, m.CachedOut} {
		if 0 < price && price < m.Input {
			read = dollars(price)
		}
	}
	if m.CachedIn > m.Input {
		write = dollars(m.CachedIn)
	}
	return strings.Join([]string{strconv.Itoa(m.Window), dollars(m.Input), dollars(m.Output), read, write}, "\t")
}
