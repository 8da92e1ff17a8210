package agentrunner

import "maps"

// Usage is what one turn used. A figure that the agent does not report is zero
// here and absent from JSON.
type Usage struct {
	InputTokens       int64   `json:"inputTokens,omitempty"`       // the next two included
	CachedInputTokens int64   `json:"cachedInputTokens,omitempty"` // read from the cache
	CacheWriteTokens  int64   `json:"cacheWriteTokens,omitempty"`  // written to it
	OutputTokens      int64   `json:"outputTokens,omitempty"`      // reasoning included
	ReasoningTokens   int64   `json:"reasoningTokens,omitempty"`
	CostUSD           float64 `json:"costUsd,omitempty"`
	ContextUsed       int64   `json:"contextUsed,omitempty"` // tokens now in the context window
	ContextSize       int64   `json:"contextSize,omitempty"`
	// Partial means that the token counts cover only the last model call.
	Partial bool `json:"partial,omitempty"`
}

// Add returns the sum of u and a later usage. The context figures are the
// latest known, since they are levels and not amounts.
func (u Usage) Add(later Usage) Usage {
	u.InputTokens += later.InputTokens
	u.CachedInputTokens += later.CachedInputTokens
	u.CacheWriteTokens += later.CacheWriteTokens
	u.OutputTokens += later.OutputTokens
	u.ReasoningTokens += later.ReasoningTokens
	u.CostUSD += later.CostUSD
	u.Partial = u.Partial || later.Partial
	if later.ContextUsed != 0 {
		u.ContextUsed = later.ContextUsed
	}
	if later.ContextSize != 0 {
		u.ContextSize = later.ContextSize
	}
	return u
}

// addByModel returns the sum of two usages by model, in a new map.
func addByModel(earlier, later map[string]Usage) map[string]Usage {
	sum := map[string]Usage{}
	maps.Copy(sum, earlier)
	for model, usage := range later {
		sum[model] = sum[model].Add(usage)
	}
	return sum
}
