package codex

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// A login is the reply to account/read.
type login struct {
	Account *struct {
		Type string `json:"type"`
		Plan string `json:"planType"`
	} `json:"account"`
	Required bool `json:"requiresOpenaiAuth"`
}

// checkSignedIn spares a user who is signed out the retries of a doomed turn.
func (a *agent) checkSignedIn(ctx context.Context, accountRead *rpc.Pending) error {
	var reply login
	if err := accountRead.Wait(ctx, &reply); err != nil {
		return optional(err)
	}
	if reply.Account != nil {
		a.feed.mu.Lock()
		defer a.feed.mu.Unlock()
		a.feed.account = quota{Plan: reply.Account.Plan}.addTo(a.feed.account)
	} else if reply.Required {
		return agentrunner.Errorf(agentrunner.ErrAuth, "codex is not signed in")
	}
	return nil
}

// A quota is one of the account's meters. What is unset is not known.
type quota struct {
	ID        string       `json:"limitId"`
	Plan      string       `json:"planType"`
	Primary   *usageWindow `json:"primary"`
	Secondary *usageWindow `json:"secondary"`
}

type usageWindow struct {
	Percent  float64 `json:"usedPercent"`
	Minutes  int     `json:"windowDurationMins"`
	ResetsAt int64   `json:"resetsAt"`
}

// addTo returns the account with what q says of it.
func (q quota) addTo(account agentrunner.Account) agentrunner.Account {
	if q.Plan != "" && q.Plan != "unknown" {
		account.Plan = q.Plan
	}
	account.Limits = slices.Clone(account.Limits)
	for name, w := range map[string]*usageWindow{"primary": q.Primary, "secondary": q.Secondary} {
		if w == nil {
			continue
		}
		limit := agentrunner.Limit{Name: cmp.Or(q.ID, "codex") + "/" + name, WindowMinutes: w.Minutes, Used: w.Percent / 100}
		if w.ResetsAt > 0 {
			limit.ResetsAt = time.Unix(w.ResetsAt, 0)
		}
		i, known := slices.BinarySearchFunc(account.Limits, limit.Name, func(l agentrunner.Limit, name string) int { return strings.Compare(l.Name, name) })
		if known {
			account.Limits[i] = limit
		} else if len(account.Limits) < maxTracked {
			account.Limits = slices.Insert(account.Limits, i, limit)
		}
	}
	return account
}

// limitsUpdatedLocked takes what the reply to a model call has said of the limits.
func (f *feed) limitsUpdatedLocked(n *Notification) {
	update := rpc.Params[struct {
		Quota quota `json:"rateLimits"`
	}](n.Line).Quota
	if update.Primary == nil && update.Secondary == nil {
		return
	}
	f.account = update.addTo(f.account)
	to := f.host.Background
	if r := f.currentRunLocked(); r != nil {
		to = r.turn
	}
	f.outbox = append(f.outbox, queuedEvent{to, event{Type: agentrunner.EventLimits, Account: new(f.account)}})
}

// Account asks ChatGPT for a subscription's limits. Without one, there are only
// those that the model's API has told.
func (a *agent) Account(ctx context.Context) (agentrunner.Account, error) {
	quotas, err := a.readQuotas(ctx)
	f := a.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(quotas) > 0 {
		f.account.Limits = nil
	}
	for _, q := range quotas {
		f.account = q.addTo(f.account)
	}
	return f.account, callError(err)
}

func (a *agent) readQuotas(ctx context.Context) ([]quota, error) {
	who, err := call[login](ctx, a.client, "account/read", nil)
	hasSubscription := who.Account != nil && who.Account.Type == "chatgpt"
	if optional(err) != nil || err == nil && !hasSubscription {
		return nil, err
	}
	reply, err := call[struct {
		Main quota            `json:"rateLimits"`
		ByID map[string]quota `json:"rateLimitsByLimitId"`
	}](ctx, a.client, "account/rateLimits/read", struct {
		Brief bool `json:"excludeResetCreditDetails"`
	}{true})
	if refusalSays(err, "401 Unauthorized") {
		return nil, agentrunner.Errorf(agentrunner.ErrAuth, "codex: %w", err)
	}
	if err != nil {
		return nil, err
	}
	quotas := []quota{reply.Main}
	for id, q := range reply.ByID {
		q.ID = id
		quotas = append(quotas, q)
	}
	return quotas, nil
}
