package agentrunner

import (
	"context"
	"slices"
	"time"
)

// Account is the subscription that an agent runs on. With an API key it is empty.
type Account struct {
	// Plan is the vendor's name for it, such as "pro", or empty if that is not known.
	Plan   string  `json:"plan,omitempty"`
	Limits []Limit `json:"limits,omitempty"`
}

// Limit is one usage window of an [Account].
type Limit struct {
	// Name is the agent's own, and tells the limit from the account's others.
	Name string `json:"name"`
	// WindowMinutes is how long the window is, or 0 if that is not known.
	WindowMinutes int `json:"windowMinutes,omitempty"`
	// Used is the share that has been used, from 0. At 1 the limit is reached.
	Used float64 `json:"used"`
	// ResetsAt is when the window ends, or zero if that is not known.
	ResetsAt time.Time `json:"resetsAt,omitzero"`
}

// Account returns the plan and its limits. It also works during a turn. An
// [EventLimits] comes whenever the agent learns of a change.
func (r *Runner) Account(ctx context.Context) (account Account, err error) {
	err = r.share(ctx, (*connection).send, func(ctx context.Context, conn *connection) error {
		reader, err := as[AccountReader](conn, r.Capabilities().Account, "reading the account")
		if err == nil {
			account, err = reader.Account(ctx)
		}
		if err == nil {
			r.conversation.setAccount(account)
		}
		return err
	})
	return account.clone(), err
}

func (a Account) clone() Account {
	a.Limits = slices.Clone(a.Limits)
	for i := range a.Limits {
		a.Limits[i].ResetsAt = a.Limits[i].ResetsAt.UTC()
	}
	return a
}

// setAccount reports whether the account has changed.
func (c *conversation) setAccount(a Account) (changed bool) {
	a = a.clone()
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = a.Plan != c.account.Plan || !slices.Equal(a.Limits, c.account.Limits)
	c.account = a
	return changed
}

// nextUsable returns when the last of the limits that are reached is lifted, or zero.
func (c *conversation) nextUsable() (at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, limit := range c.account.Limits {
		if limit.Used >= 1 && limit.ResetsAt.After(time.Now()) && limit.ResetsAt.After(at) {
			at = limit.ResetsAt
		}
	}
	return at
}
