package model

import (
	"cmp"
	"math"

	"github.com/firebase/genkit/go/ai"
)

// Price is what a model costs, in US dollars for a million tokens.
type Price struct {
	Input  float64 `json:"input" yaml:"input"`
	Output float64 `json:"output" yaml:"output"`
	// Cached is for input that is read from the provider's prompt cache, and CacheWrite for input that is written to it. Both default to Input.
	Cached     *float64 `json:"cached,omitempty" yaml:"cached"`
	CacheWrite *float64 `json:"cacheWrite,omitempty" yaml:"cacheWrite"`
}

// The keys of [ai.GenerationUsage.Custom] that providers set.
const (
	// ReadRateKey is how many uncached prompt tokens the server read a second.
	ReadRateKey = "readRate"
	// CacheWriteKey is how many of the input tokens were written to the prompt cache.
	CacheWriteKey = "cacheWriteTokens"
	// ChargedKey is the dollars that the server says it has charged.
	ChargedKey = "charged"
)

// Cost returns what a call cost in US dollars, or nil if that is unknown.
func (m *Model) Cost(usage ai.GenerationUsage) *float64 {
	charged, told := usage.Custom[ChargedKey]
	switch {
	case told && !m.PriceIsUsers:
		return &charged
	case m.Price == nil:
		return nil
	}
	price := m.Price
	cached := float64(usage.CachedContentTokens)
	written := usage.Custom[CacheWriteKey]
	fresh := max(0, float64(usage.InputTokens)-cached-written)
	readPrice := *cmp.Or(price.Cached, &price.Input)
	writePrice := *cmp.Or(price.CacheWrite, &price.Input)
	perMillion := fresh*price.Input + cached*readPrice + written*writePrice + float64(usage.OutputTokens)*price.Output
	return new(math.Round(perMillion*1e6) / 1e12) // without the noise of binary fractions
}
