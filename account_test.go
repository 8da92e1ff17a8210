package agentrunner_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func TestLimitsComeWhenTheyChangeAndDateAnError(t *testing.T) {
	reset := time.Now().Add(time.Hour).UTC()
	account := ar.Account{Plan: "pro", Limits: []ar.Limit{{Name: "hours", Used: 1, ResetsAt: reset}, {Name: "week", Used: 0.5, ResetsAt: reset.Add(time.Hour)}}}
	goOn := make(chan struct{})
	agent := at.NewAgent(at.Think("Hm."), at.Wait(goOn), at.Fail(429, "You have hit your usage limit"))
	r := newRunner(t, ar.Options{Provider: agent})
	var reported []ar.Account
	var last event
	for last = range stream(t, t.Context(), r) {
		switch last.Type {
		case ar.EventThinkingDelta:
			agent.SetAccount(account)
			agent.SetAccount(account)
			got, err := r.Account(t.Context())
			check(t, err)
			reported = append(reported, got)
			close(goOn)
		case ar.EventLimits:
			reported = append(reported, *last.Account)
		}
	}
	if diff := cmp.Diff([]ar.Account{account, account}, reported); diff != "" {
		t.Errorf("the reply and the events (-want +got):\n%s", diff)
	}
	if !errors.Is(last.Error, ar.ErrRateLimited) || !last.Error.ResetsAt.Equal(reset) {
		t.Errorf("got %+v, want a limit that resets at %v", last.Error, reset)
	}
}

func TestResetTimeInAMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		after := func(d time.Duration) time.Time { return time.Now().Add(d) }
		for message, want := range map[string]time.Time{
			`{"type":"usage_limit_reached","resets_at":1800000000}`: time.Unix(1800000000, 0),
			"Rate limit reached. Please try again in 6m0.5s.":       after(360500 * time.Millisecond),
			"Please try again in 250ms. Visit the site.":            after(250 * time.Millisecond),
			"Please retry after 20 seconds.":                        after(20 * time.Second),
			"Try again in 5 minutes":                                after(5 * time.Minute),
			`{"retryDelay": "34s"}`:                                 after(34 * time.Second),
			"Try again in 3 months":                                 {},
			"Too many requests":                                     {},
		} {
			if got := ar.ModelError(429, message).ResetsAt; !got.Equal(want) {
				t.Errorf("%s: got %v, want %v", message, got, want)
			}
		}
	})
}
