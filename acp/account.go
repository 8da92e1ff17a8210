package acp

import (
	"context"
	"regexp"
	"strconv"
	"time"

	"github.com/agentrunner/agentrunner"
)

const methodQuotaUpdate = "quota/status_update"

type quotaStatus struct {
	Pools []struct {
		ID     string       `json:"poolId"`
		Meters []quotaMeter `json:"meters"`
	} `json:"pools"`
}

type quotaMeter struct {
	ID       string   `json:"meterId"`
	Percent  *float64 `json:"usedPercent"`
	Used     *float64 `json:"used"`
	Limit    float64  `json:"limit"`
	Window   string   `json:"window"`
	ResetsAt string   `json:"resetsAt"`
}

type authStatus struct {
	Accounts []struct {
		Label  string `json:"label"`
		Active bool   `json:"active"`
	} `json:"accounts"`
}

func (a agent) Account(ctx context.Context) (agentrunner.Account, error) {
	if a.dialect.Account != nil {
		account, err := a.dialect.Account(ctx, a.Conversation)
		return account, a.explain("reading the account", err)
	}
	var quota quotaStatus
	if err := a.Client.Call(ctx, "quota/status", struct{}{}, &quota); err != nil {
		return agentrunner.Account{}, a.explain("quota/status", err)
	}
	if a.Handshake.Capabilities.Auth.Status != nil {
		var auth authStatus
		if err := a.Client.Call(ctx, "auth/status", struct{}{}, &auth); err != nil {
			return agentrunner.Account{}, a.explain("auth/status", err)
		}
		a.subscription.Store(new(auth.label()))
	}
	return a.account(quota), nil
}

func (s authStatus) label() string {
	for _, account := range s.Accounts {
		if account.Active || len(s.Accounts) == 1 {
			return account.Label
		}
	}
	return ""
}

// account leaves out a meter that has no share, such as a balance. An API key has
// a label too, but no pools.
func (c *Conversation) account(quota quotaStatus) (account agentrunner.Account) {
	if label := c.subscription.Load(); label != nil && len(quota.Pools) > 0 {
		account.Plan = *label
	}
	for _, pool := range quota.Pools {
		for _, m := range pool.Meters {
			limit := agentrunner.Limit{Name: pool.ID + "/" + m.ID, WindowMinutes: minutes(m.Window)}
			limit.ResetsAt, _ = time.Parse(time.RFC3339, m.ResetsAt) // it is optional
			switch {
			case m.Percent != nil:
				limit.Used = *m.Percent / 100
			case m.Used != nil && m.Limit > 0:
				limit.Used = *m.Used / m.Limit
			default:
				continue
			}
			account.Limits = append(account.Limits, limit)
		}
	}
	return account
}

// isoDuration leaves out months and years, which have no fixed length.
var isoDuration = regexp.MustCompile(`^P(?:(\d{1,4})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,8})M)?)?$`)

func minutes(duration string) (sum int) {
	parts := isoDuration.FindStringSubmatch(duration)
	if parts == nil {
		return 0
	}
	for i, unit := range []int{7 * 24 * 60, 24 * 60, 60, 1} {
		n, _ := strconv.Atoi(parts[i+1]) // an absent part is 0
		sum += n * unit
	}
	return sum
}
