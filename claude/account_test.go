package claude

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// Claude Code looks these up at a fixed address, so the real one cannot show them offline.
func TestAccountHasTheLimitsThatWereLookedUp(t *testing.T) {
	r := fake.Start(t, scripted(t, func(p *fake.Peer) {
		p.Reply(p.Read(), `{"subscription_type":"pro","rate_limits":{"five_hour":{"utilization":25,"resets_at":"2027-01-01T05:00:00.2+01:00"},`+
			`"seven_day":{"utilization":null},"seven_day_opus":{"utilization":100,"resets_at":null},"seven_day_sonnet":null,`+
			`"model_scoped":[],"extra_usage":{"utilization":3}}}`)
		p.Drain()
	}))
	want := ar.Account{Plan: "pro", Limits: []ar.Limit{
		{Name: "five_hour", WindowMinutes: 300, Used: 0.25, ResetsAt: time.Date(2027, 1, 1, 4, 0, 0, 0, time.UTC)},
		{Name: "seven_day_opus", WindowMinutes: 10080, Used: 1},
	}}
	got, err := r.Account(t.Context())
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
