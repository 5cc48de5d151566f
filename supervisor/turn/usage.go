package turn

import "math"

// Usage counts model calls, their tokens and their cost.
type Usage struct {
	Calls        int `json:"calls"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	CachedTokens int `json:"cached_tokens,omitempty"`
	// CostUSD is nil unless the price of every call is known.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// WastedCalls and WastedTokens are the part of the above that went on a wrong guess.
	WastedCalls  int `json:"wasted_calls,omitempty"`
	WastedTokens int `json:"wasted_tokens,omitempty"`
}

// Cost returns the cost in US dollars, if that is known. It is known to be 0 where no call was made.
func (u Usage) Cost() (dollars float64, known bool) {
	if u.CostUSD == nil {
		return 0, u.Calls == 0
	}
	return *u.CostUSD, true
}

// Add counts other as well.
func (u *Usage) Add(other Usage) {
	own, ownKnown := u.Cost()
	more, moreKnown := other.Cost()
	switch {
	case !ownKnown || !moreKnown:
		u.CostUSD = nil
	case other.CostUSD != nil:
		u.CostUSD = new(math.Round((own+more)*1e12) / 1e12) // without the noise of binary fractions
	}
	u.Calls += other.Calls
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.CachedTokens += other.CachedTokens
	u.WastedCalls += other.WastedCalls
	u.WastedTokens += other.WastedTokens
}
