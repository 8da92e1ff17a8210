package realcli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// A claudePlan adds the headers of a subscription to the model's replies.
type claudePlan struct {
	percent  atomic.Int64 // of the five hours
	resetsAt time.Time
}

func claudeSubscriptionScenario() scenario {
	plan := &claudePlan{resetsAt: time.Now().Add(2 * time.Hour).Truncate(time.Second).UTC()}
	return scenario{name: "subscription", setup: plan.setUp, checks: []check{
		{name: "limits", shows: "Account", run: plan.checkLimits},
		{name: "reached", shows: "Account", run: plan.checkReached},
	}}
}

func (p *claudePlan) setUp(f *fixture) {
	model, err := url.Parse(f.model.URL)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(model)
	proxy.ModifyResponse = func(reply *http.Response) error {
		status := map[bool]string{false: "allowed", true: "rejected"}[reply.StatusCode == http.StatusTooManyRequests]
		for name, value := range map[string]any{
			"status": status, "representative-claim": "five_hour", "reset": p.resetsAt.Unix(),
			"5h-utilization": float64(p.percent.Load()) / 100, "5h-reset": p.resetsAt.Unix(),
			"7d-utilization": 0.05, "7d-reset": p.resetsAt.AddDate(0, 0, 3).Unix(),
		} {
			reply.Header.Set("anthropic-ratelimit-unified-"+name, fmt.Sprint(value))
		}
		return nil
	}
	web := httptest.NewServer(proxy)
	f.Cleanup(web.Close)
	f.opts.Env = append(f.opts.Env, "ANTHROPIC_BASE_URL="+web.URL, "ANTHROPIC_API_KEY",
		"CLAUDE_CODE_OAUTH_TOKEN=dummy-token", "CLAUDE_CODE_SUBSCRIPTION_TYPE=max")
}

// want checks the last limits event of a turn, and what the runner then says.
func (p *claudePlan) want(t *turn, used float64) {
	f := t.f
	f.Helper()
	want := ar.Account{Plan: "max", Limits: []ar.Limit{
		{Name: "five_hour", WindowMinutes: 300, Used: used, ResetsAt: p.resetsAt},
		{Name: "seven_day", WindowMinutes: 7 * 24 * 60, Used: 0.05, ResetsAt: p.resetsAt.AddDate(0, 0, 3)},
	}}
	if events := only(t.events, ar.EventLimits); len(events) == 0 || !reflect.DeepEqual(*events[len(events)-1].Account, want) {
		f.Errorf("the turn has no limits event with %+v", want)
	}
	if got, err := f.runner().Account(f.ctx); err != nil || !reflect.DeepEqual(got, want) {
		f.Errorf("the account is %+v, with the error %v; want %+v", got, err, want)
	}
}

func (p *claudePlan) checkLimits(f *fixture) {
	if got, err := f.runner().Account(f.ctx); err != nil || got.Plan != "max" {
		f.Errorf("before a turn the account is %+v, with the error %v", got, err)
	}
	p.percent.Store(25)
	p.want(f.turn(), 0.25)
	if len(only(f.turn().events, ar.EventLimits)) > 0 {
		f.Error("limits that have not changed give an event")
	}
	p.percent.Store(50)
	p.want(f.turn(), 0.5)
}

func (p *claudePlan) checkReached(f *fixture) {
	p.percent.Store(100)
	t := f.play(prompt{}, at.Fail(http.StatusTooManyRequests, "This request would exceed your account's rate limit")).failed(ar.ErrRateLimited)
	if err := t.end.Error; !err.ResetsAt.Equal(p.resetsAt) || err.Retryable {
		f.Errorf("the error is %+v, want one that holds until %v", err, p.resetsAt)
	}
	p.want(t, 1)
	p.percent.Store(1)
	p.want(f.turn(), 0.01)
}
