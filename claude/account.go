package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// planName returns "pro" for "Claude Pro". A token whose plan is not known is "Claude API".
func planName(label string) string {
	if label == "Claude API" {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(label, "Claude "))
}

func windowMinutes(limit string) int {
	switch {
	case limit == "five_hour":
		return 5 * 60
	case strings.HasPrefix(limit, "seven_day"):
		return 7 * 24 * 60
	}
	return 0
}

// Account has the limits that Claude Code can look up, over those that the API's
// replies have told of.
func (a *agent) Account(ctx context.Context) (agentrunner.Account, error) {
	var report struct {
		Plan   string                     `json:"subscription_type"`
		Limits map[string]json.RawMessage `json:"rate_limits"`
	}
	if err := a.client.Call(ctx, getUsage, &report); err != nil {
		return agentrunner.Account{}, refused(err, agentrunner.ErrProvider, "Claude Code did not tell its limits")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.account.Plan = cmp.Or(report.Plan, a.account.Plan)
	for name, raw := range report.Limits {
		window := jsonl.Decode[struct {
			Percent  *float64 `json:"utilization"`
			ResetsAt string   `json:"resets_at"`
		}](raw)
		if window.Percent != nil && windowMinutes(name) > 0 {
			resetsAt, _ := time.Parse(time.RFC3339, window.ResetsAt)
			a.setLimitLocked(name, *window.Percent/100, resetsAt.Round(time.Second))
		}
	}
	return a.account, nil
}

// A window is a limit as the headers of a reply have it.
type window struct {
	Used     *float64 `json:"utilization"`
	ResetsAt int64    `json:"resetsAt"`
}

// limitsChangedLocked takes a rate_limit_event.
func (a *agent) limitsChangedLocked(line []byte) {
	info := jsonl.Decode[struct {
		Info struct {
			// The window is the one called Name, which Status is about.
			window
			Name    string            `json:"rateLimitType"`
			Status  string            `json:"status"`
			Windows map[string]window `json:"unifiedWindows"`
		} `json:"rate_limit_info"`
	}](line).Info
	windows := map[string]window{info.Name: info.window}
	maps.Copy(windows, info.Windows)
	if info.Status == "rejected" {
		windows[info.Name] = window{Used: new(1.0), ResetsAt: cmp.Or(info.ResetsAt, windows[info.Name].ResetsAt)}
	}
	for name, w := range windows {
		var resetsAt time.Time
		if w.ResetsAt > 0 {
			resetsAt = time.Unix(w.ResetsAt, 0)
		}
		if name != "" && w.Used != nil {
			a.setLimitLocked(name, *w.Used, resetsAt)
		}
	}
	a.feedForLocked("").emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventLimits, Account: new(a.account)})
}

const maxLimits = 64

// setLimitLocked makes a new list, since the old one may have been handed out.
func (a *agent) setLimitLocked(name string, used float64, resetsAt time.Time) {
	limits := slices.DeleteFunc(slices.Clone(a.account.Limits), func(l agentrunner.Limit) bool { return l.Name == name })
	if len(limits) < maxLimits {
		limits = append(limits, agentrunner.Limit{Name: name, WindowMinutes: windowMinutes(name), Used: used, ResetsAt: resetsAt})
	}
	slices.SortFunc(limits, func(a, b agentrunner.Limit) int { return strings.Compare(a.Name, b.Name) })
	a.account.Limits = limits
}
