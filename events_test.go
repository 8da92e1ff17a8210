package agentrunner_test

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestEventRulesAreEnforced(t *testing.T) {
	tool := func(kind ar.EventType, output string) event { return event{Type: kind, ID: "t", Output: output} }
	snapshot := func(output string) event {
		return event{Type: ar.EventToolUpdate, ID: "t", Output: output, Replace: true}
	}
	thought := event{Type: ar.EventThinkingDelta, Text: "hm"}
	start := tool(ar.EventToolStart, "")
	for name, test := range map[string]struct {
		reported []event
		want     string
	}{
		"nothing":       {nil, "done(empty)"},
		"only spaces":   {[]event{text("\n")}, "text_delta() done(empty)"},
		"a thought":     {[]event{thought, thought, text("a")}, "thinking_start thinking_delta(hm) thinking_delta(hm) thinking_end text_delta(a) done(a completed)"},
		"empty thought": {[]event{{Type: ar.EventThinkingStart}, {Type: ar.EventThinkingEnd}, text("a")}, "text_delta(a) done(a completed)"},
		"last message":  {[]event{text("a"), start, tool(ar.EventToolEnd, ""), text("b"), text("b")}, "text_delta(a) tool_start tool_end text_delta(b) text_delta(b) done(bb completed)"},
		"subagent text": {[]event{text("a"), {Type: ar.EventTextDelta, ParentID: "p", Text: "b"}}, "text_delta(a) text_delta(b) done(a completed)"},
		"retraction":    {[]event{text("a"), {Type: ar.EventRetract}, text("b")}, "text_delta(a) retract text_delta(b) done(b completed)"},
		"no start":      {[]event{tool(ar.EventToolUpdate, "x"), tool(ar.EventToolEnd, "x")}, "tool_start tool_update(x) tool_end(x) done(completed)"},
		"doubles":       {[]event{start, start, tool(ar.EventToolEnd, ""), tool(ar.EventToolEnd, ""), tool(ar.EventToolUpdate, "x")}, "tool_start tool_end done(completed)"},
		"cut off":       {[]event{start, thought}, "tool_start thinking_start thinking_delta(hm) thinking_end tool_end(The turn ended before this tool did.)! done(completed)"},
		"exit status":   {[]event{{Type: ar.EventToolEnd, ID: "t", ExitCode: new(3)}}, "tool_start tool_end! done(completed)"},
		"snapshots":     {[]event{snapshot("a"), snapshot("a"), snapshot("ab"), snapshot("bc"), tool(ar.EventToolEnd, "")}, "tool_start tool_update(a) tool_update(b) tool_update(bc)! tool_end done(completed)"},
		"false endings": {[]event{{Type: ar.EventDone}, {Type: ar.EventError}, text("a")}, "text_delta(a) done(a completed)"},
		"broken text":   {[]event{{Type: ar.EventNotice, Code: ar.NoticeWarning, Text: "\xed"}, tool(ar.EventToolEnd, "\xff")}, "notice(\ufffd) tool_start tool_end(\ufffd) done(completed)"},
		"a new session": {[]event{{Type: ar.EventSession, SessionID: "s1"}, {Type: ar.EventSession, SessionID: "s2"}}, "session done(empty)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRunner(t, ar.Options{Provider: emitting(test.reported...)})
			if got := outline(agenttest.Collect(t, stream(t, t.Context(), r))); got != "session "+test.want {
				t.Errorf("got  %s\nwant session %s", got, test.want)
			}
		})
	}
}

func TestToolStartIsCompleted(t *testing.T) {
	r := newRunner(t, ar.Options{Dir: t.TempDir(), Provider: emitting(
		event{Type: ar.EventToolStart, ID: "1", Name: "write", Kind: ar.ToolEdit, Paths: []string{"a.txt"}, Input: json.RawMessage("{")},
		event{Type: ar.EventToolStart, ID: "2", Name: "bash", Command: "cd x\nmake"},
	)})
	events := agenttest.Collect(t, stream(t, t.Context(), r))
	want := []event{
		{Type: ar.EventToolStart, ID: "1", Name: "write", Kind: ar.ToolEdit, Title: "write a.txt", Paths: []string{filepath.Join(events[0].Cwd, "a.txt")}},
		{Type: ar.EventToolStart, ID: "2", Name: "bash", Kind: ar.ToolOther, Title: "cd x…", Command: "cd x\nmake"},
	}
	if diff := cmp.Diff(want, events[1:3]); diff != "" {
		t.Error(diff)
	}
}

func TestEventJSON(t *testing.T) {
	for want, e := range map[string]event{
		`{"type":"text_delta","id":"m","text":"a"}`:                                          {Type: ar.EventTextDelta, ID: "m", Text: "a"},
		`{"type":"permission","allowed":false}`:                                              {Type: ar.EventPermission, Allowed: new(false)},
		`{"type":"tool_end","exitCode":0,"diffs":[{"path":"/a","patch":"p"}]}`:               {Type: ar.EventToolEnd, ExitCode: new(0), Diffs: []ar.Diff{{Path: "/a", Patch: "p"}}},
		`{"type":"session","sessionId":"s","timestamp":"2026-01-02T00:00:00Z"}`:              {Type: ar.EventSession, SessionID: "s", Timestamp: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)},
		`{"type":"done","usage":{"inputTokens":1},"stopReason":"completed","structured":[]}`: {Type: ar.EventDone, Usage: &ar.Usage{InputTokens: 1}, StopReason: ar.StopCompleted, Structured: json.RawMessage("[]")},
		`{"type":"error","error":{"kind":"auth","message":"no","retryable":false}}`:          {Type: ar.EventError, Error: ar.Errorf(ar.ErrAuth, "no")},
	} {
		got, err := json.Marshal(e)
		var back event
		if err == nil {
			err = json.Unmarshal(got, &back)
		}
		if string(got) != want || err != nil || !cmp.Equal(e, back) {
			t.Errorf("got %s, %v, want %s\n%s", got, err, want, cmp.Diff(e, back))
		}
	}
}

func TestErrorsMatchTheStandardOnes(t *testing.T) {
	for kind, standard := range map[ar.ErrorKind]error{ar.ErrCanceled: context.Canceled, ar.ErrTimeout: context.DeadlineExceeded, ar.ErrNotInstalled: exec.ErrNotFound} {
		if !errors.Is(ar.Errorf(kind, "x"), standard) || errors.Is(ar.Errorf(ar.ErrAuth, "x"), standard) || errors.Is(ar.Errorf(kind, "x"), ar.ErrAuth) {
			t.Errorf("%s does not match %v alone", kind, standard)
		}
	}
}

func TestModelError(t *testing.T) {
	for _, test := range []struct {
		status    int
		message   string
		kind      ar.ErrorKind
		retryable bool
	}{
		{401, "nope", ar.ErrAuth, false},
		{0, `401: {"message":"nope"}`, ar.ErrAuth, false},
		{400, "API key not valid", ar.ErrAuth, false},
		{0, "unexpected status 429", ar.ErrRateLimited, true},
		{400, "prompt is too long: 250000 tokens", ar.ErrContextExceeded, false},
		{503, "the authentication service is down", ar.ErrProvider, true},
		{0, "stream disconnected", ar.ErrProvider, true},
		{0, "line 401 of the file is bad", ar.ErrProvider, false},
	} {
		if err := ar.ModelError(test.status, test.message); err.Kind != test.kind || err.Retryable != test.retryable {
			t.Errorf("%d %s: got %+v", test.status, test.message, *err)
		}
	}
}

func TestOutputIsWholeWhenAMessageGoesOnAfterOthers(t *testing.T) {
	var events []event
	for _, id := range "abcdefga" {
		events = append(events, event{Type: ar.EventTextDelta, ID: string(id), Text: string(id)})
	}
	if result, err := ar.Run(t.Context(), "go", ar.Options{Provider: emitting(events...)}); err != nil || result.Output != "aa" {
		t.Errorf("got %+v, %v", result, err)
	}
}
