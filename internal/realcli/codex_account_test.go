package realcli

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// signInToChatGPT signs in to a mock with a token that nobody has signed.
func (f *fixture) signInToChatGPT(url string) {
	f.editCodexConfig(fmt.Sprintf("chatgpt_base_url = %q\n", url), "requires_openai_auth = true\n")
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	token := part(`{"alg":"none"}`) + "." + part(`{"exp":4102444800,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"a","chatgpt_user_id":"u"}}`) + ".x"
	f.write(filepath.Join(f.home.Dir, ".codex/auth.json"), fmt.Sprintf(
		`{"auth_mode":"chatgpt","tokens":{"id_token":%[1]q,"access_token":%[1]q,"refresh_token":"dummy","account_id":"a"},"last_refresh":%q}`, token, time.Now().UTC().Format(time.RFC3339)))
}

// A chatGPT tells a subscription's usage, and adds it to the scripted model's replies.
type chatGPT struct {
	percent            atomic.Int32 // of the five hours
	hoursEnd, weekEnds time.Time
}

func codexSubscriptionScenario() scenario {
	c := &chatGPT{}
	return scenario{name: "subscription", setup: c.setUp, checks: []check{
		{name: "account", shows: "Account", run: c.checkAccount},
		{name: "limits", shows: "Account", run: c.checkLimits},
		{name: "retry-timeout", shows: "RetryTimeout", run: checkRetryTimeout},
		{name: "limit-reached", shows: "Account", run: c.checkLimitReached},
	}}
}

func (c *chatGPT) setUp(f *fixture) {
	now := time.Now().UTC().Truncate(time.Second)
	c.hoursEnd, c.weekEnds = now.Add(3*time.Hour), now.Add(100*time.Hour)
	c.percent.Store(12)
	model, err := url.Parse(f.model.URL)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(model)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Header.Set("X-Codex-Primary-Used-Percent", fmt.Sprint(c.percent.Load()))
		r.Header.Set("X-Codex-Primary-Window-Minutes", "300")
		r.Header.Set("X-Codex-Primary-Reset-At", fmt.Sprint(c.hoursEnd.Unix()))
		if r.StatusCode == http.StatusTooManyRequests && c.percent.Load() < 100 {
			r.Header.Set("Retry-After", "30")
		}
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", proxy)
	mux.HandleFunc("/api/codex/usage", func(w http.ResponseWriter, _ *http.Request) {
		const window = `{"used_percent":%d,"limit_window_seconds":%d,"reset_after_seconds":1,"reset_at":%d}`
		fmt.Fprintf(w, `{"plan_type":"plus","rate_limit":{"allowed":true,"limit_reached":false,"primary_window":`+window+`,"secondary_window":`+window+`}}`,
			c.percent.Load(), 5*3600, c.hoursEnd.Unix(), 40, 7*24*3600, c.weekEnds.Unix())
	})
	server := httptest.NewServer(mux)
	f.Cleanup(server.Close)
	config := filepath.Join(f.home.Dir, ".codex/config.toml")
	f.write(config, strings.Replace(f.read(config), f.model.URL, server.URL, 1))
	f.signInToChatGPT(server.URL)
	f.opts.Access, f.opts.ExtraArgs, f.opts.RetryTimeout = ar.AccessFull, []string{"--disable", "apps"}, retryTimeout
}

func (c *chatGPT) want(f *fixture, got ar.Account, used float64) {
	f.Helper()
	want := []ar.Limit{
		{Name: "codex/primary", WindowMinutes: 300, Used: used, ResetsAt: c.hoursEnd},
		{Name: "codex/secondary", WindowMinutes: 7 * 24 * 60, Used: 0.4, ResetsAt: c.weekEnds},
	}
	if got.Plan != "plus" || !slices.Equal(got.Limits, want) {
		f.Errorf("the account is %+v, want the plan plus with %+v", got, want)
	}
}

func (c *chatGPT) checkAccount(f *fixture) {
	account, err := f.runner().Account(f.ctx)
	f.must(err)
	c.want(f, account, 0.12)
}

// checkLimits has two model calls, of which only the first tells anything new.
func (c *chatGPT) checkLimits(f *fixture) {
	c.percent.Store(55)
	changes := only(f.turn(at.Shell("true")).events, ar.EventLimits)
	if len(changes) != 1 {
		f.Fatalf("there are %d limits events, want 1", len(changes))
	}
	c.want(f, *changes[0].Account, 0.55)
}

func (c *chatGPT) checkLimitReached(f *fixture) {
	c.percent.Store(100)
	body := fmt.Sprintf(`{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_at":%d}}`, c.hoursEnd.Unix())
	if err := f.play(prompt{}, at.FailWithBody(429, body)).failed(ar.ErrRateLimited).end.Error; err.Retryable || !err.ResetsAt.Equal(c.hoursEnd) {
		f.Errorf("the error is %+v, want one that lasts until %v", *err, c.hoursEnd)
	}
}
