package claude

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// modelUsages are Claude Code's counts, by model.
type modelUsages map[string]struct {
	Input         int64   `json:"inputTokens"`
	CacheRead     int64   `json:"cacheReadInputTokens"`
	CacheCreation int64   `json:"cacheCreationInputTokens"`
	Output        int64   `json:"outputTokens"`
	Thinking      int64   `json:"thinkingTokens"`
	Cost          float64 `json:"costUSD"`
	ContextWindow int64   `json:"contextWindow"`
}

// apiName drops a suffix of a model's name, such as "[1m]", that the API's lacks.
func apiName(model string) string {
	name, _, _ := strings.Cut(model, "[")
	return name
}

func (m modelUsages) spending() spending {
	s := spending{}
	for model, used := range m {
		u := adapter.Tokens(used.Input, used.CacheRead, used.CacheCreation, used.Output)
		u.ReasoningTokens, u.CostUSD = used.Thinking, used.Cost
		s[apiName(model)] = s[apiName(model)].Add(u)
	}
	return s
}

func (m modelUsages) contextSize(model string) int64 {
	for name, used := range m {
		if apiName(name) == model || len(m) == 1 {
			return used.ContextWindow
		}
	}
	return 0
}

func (t Tokens) usage() agentrunner.Usage {
	return adapter.Tokens(t.Input, t.CacheRead, t.CacheCreation, t.Output)
}

// spending is usage by the API's name for each model.
type spending map[string]agentrunner.Usage

func (s spending) plus(more spending) spending {
	sum := spending{}
	maps.Copy(sum, s)
	for model, u := range more {
		sum[model] = sum[model].Add(u)
	}
	return sum
}

func (s spending) minus(part spending) spending {
	rest := spending{}
	for model, u := range s {
		p := part[model]
		u.InputTokens = max(0, u.InputTokens-p.InputTokens)
		u.CachedInputTokens = max(0, u.CachedInputTokens-p.CachedInputTokens)
		u.CacheWriteTokens = max(0, u.CacheWriteTokens-p.CacheWriteTokens)
		u.OutputTokens = max(0, u.OutputTokens-p.OutputTokens)
		u.ReasoningTokens = max(0, u.ReasoningTokens-p.ReasoningTokens)
		u.CostUSD = max(0, math.Round((u.CostUSD-p.CostUSD)*1e10)/1e10)
		if u != (agentrunner.Usage{}) {
			rest[model] = u
		}
	}
	return rest
}

// A ledger divides the conversation's usage among its turns.
type ledger struct {
	cost adapter.CostMeter
	// totals are the conversation's at the last result.
	totals spending
	// advanced is the part of the next result that belongs to a turn which has ended.
	advanced spending
}

// take returns what was used since the last result. The model is the main thread's.
func (l *ledger) take(r *result, model string) spending {
	cost := l.cost.Advance(r.TotalCost)
	used := r.SinceLast.spending()
	if r.SinceLast == nil {
		u := r.Tokens.usage()
		u.CostUSD = cost
		used[model] = u
	}
	if r.Totals != nil {
		l.totals = r.Totals.spending()
	}
	used, l.advanced = used.minus(l.advanced), nil
	return used
}

// A tally is what a feed has used.
type tally struct {
	// inResults is what results have reported. sinceResult is what is known of
	// later model calls, which the next result replaces.
	inResults, sinceResult   spending
	contextUsed, contextSize int64
}

// count adds a model call of the main thread.
func (f *feed) count(tokens Tokens) {
	call := tokens.usage()
	f.contextUsed = call.InputTokens + call.OutputTokens
	f.sinceResult = f.sinceResult.plus(spending{f.model: call})
	f.reportUsage()
}

// account takes the counts of a result, which also has the subagents and the cost.
func (f *feed) account(r *result, l *ledger) {
	f.inResults, f.sinceResult, f.draft.cutOff = f.inResults.plus(l.take(r, f.model)), nil, false
	f.contextSize = cmp.Or(r.SinceLast.contextSize(f.model), r.Totals.contextSize(f.model), f.contextSize)
	f.reportUsage()
}

func (f *feed) reportUsage() {
	var meter adapter.Meter
	all := f.inResults.plus(f.sinceResult)
	for _, model := range slices.Sorted(maps.Keys(all)) {
		meter.Spend(model, all[model])
	}
	event := meter.Spend("", agentrunner.Usage{ContextUsed: f.contextUsed, ContextSize: f.contextSize})
	if meter.Sum != (agentrunner.Usage{}) {
		f.emit(event)
	}
}
