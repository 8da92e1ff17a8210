package realcli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

// A prompt says how to run a turn. The zero value will do.
type prompt struct {
	text   string // the turn's tag follows it
	with   []ar.PromptOption
	ctx    context.Context
	sent   func()                    // called once the turn has begun
	during func(ar.CodingAgentEvent) // called from the loop that reads the events
}

// A turn is one that has ended, and kept the event rules.
type turn struct {
	f        *fixture
	prompt   string
	events   []ar.CodingAgentEvent
	end      ar.CodingAgentEvent
	requests []agenttest.Request
}

// script gives the model steps for the prompt that holds the tag it returns.
func (f *fixture) script(steps ...agenttest.Step) (tag string) {
	f.tags++
	tag = fmt.Sprintf("turn-%03d", f.tags)
	f.model.On(tag, steps...)
	return tag
}

// turn runs the steps and then a closing answer, and wants the turn to complete.
func (f *fixture) turn(steps ...agenttest.Step) *turn {
	f.Helper()
	return f.play(prompt{}, append(steps, agenttest.Say("All done."))...).completed("All done.")
}

// play runs a turn on the scenario's runner, in which the model follows steps.
func (f *fixture) play(p prompt, steps ...agenttest.Step) *turn {
	f.Helper()
	t := &turn{f: f, prompt: cmp.Or(p.text, "Please do") + " " + f.script(f.filled(steps)...)}
	r, before := f.runner(), len(f.model.Requests())
	events, err := r.Stream(cmp.Or(p.ctx, f.ctx), t.prompt, p.with...)
	f.must(err)
	if p.sent != nil {
		p.sent()
	}
	for e := range events {
		t.events, t.end = append(t.events, e), e
		f.seen = append(f.seen, e)
		if p.during != nil {
			p.during(e)
		}
	}
	if err := agenttest.CheckEvents(t.events); err != nil {
		f.Errorf("the turn breaks the event rules:\n%v", err)
	}
	t.requests = f.model.Requests()[before:]
	f.wantApartFromNeighbour(t)
	return t
}

// filled puts f.filler first, and after every five steps but the closing answers.
func (f *fixture) filled(steps []agenttest.Step) (all []agenttest.Step) {
	for i, step := range steps {
		if f.filler != nil && (i == 0 || i%5 == 0 && i < len(steps)-2) {
			all = append(all, *f.filler)
		}
		all = append(all, step)
	}
	return all
}

// once returns a during function that calls do at the first event of a type.
func once(typ ar.EventType, do func()) func(ar.CodingAgentEvent) {
	done := false
	return func(e ar.CodingAgentEvent) {
		if e.Type == typ && !done {
			done = true
			do()
		}
	}
}

func (t *turn) stopped(reason ar.StopReason) *turn {
	t.f.Helper()
	if t.end.Type != ar.EventDone || t.end.StopReason != reason {
		t.f.Fatalf("the turn did not end as %s", reason)
	}
	return t
}

func (t *turn) completed(output string) *turn {
	t.f.Helper()
	if t.stopped(ar.StopCompleted); t.end.Output != output {
		t.f.Errorf("the output is %q, want %q", t.end.Output, output)
	}
	return t
}

func (t *turn) failed(kind ar.ErrorKind) *turn {
	t.f.Helper()
	if t.end.Error == nil {
		t.f.Fatalf("the turn did not fail with %s", kind)
	}
	t.f.wantKind(t.end.Error, kind)
	return t
}

func only(events []ar.CodingAgentEvent, typ ar.EventType) []ar.CodingAgentEvent {
	return slices.DeleteFunc(slices.Clone(events), func(e ar.CodingAgentEvent) bool { return e.Type != typ })
}

// text joins the main agent's deltas of one type.
func text(events []ar.CodingAgentEvent, typ ar.EventType) string {
	var b strings.Builder
	for _, e := range only(events, typ) {
		if e.ParentID == "" {
			b.WriteString(e.Text)
		}
	}
	return b.String()
}

func (t *turn) wantText(want string) {
	t.f.Helper()
	if got := text(t.events, ar.EventTextDelta); got != want {
		t.f.Errorf("the streamed text is %q, want %q", got, want)
	}
}

func (t *turn) wantDenials(n int) {
	t.f.Helper()
	if denials := slices.DeleteFunc(only(t.events, ar.EventPermission), func(e ar.CodingAgentEvent) bool { return *e.Allowed }); len(denials) != n {
		t.f.Errorf("there are %d denials, want %d", len(denials), n)
	}
}

func (t *turn) wantCompaction() {
	t.f.Helper()
	if t.end.Type != ar.EventDone || !slices.ContainsFunc(t.events, func(e ar.CodingAgentEvent) bool { return e.Code == ar.NoticeCompaction }) {
		t.f.Error("the turn did not complete with a notice of the compaction")
	}
}

// tool returns the start and the end of the turn's one tool call of a kind.
func (t *turn) tool(kind ar.ToolKind) (start, end ar.CodingAgentEvent) {
	t.f.Helper()
	starts := slices.DeleteFunc(only(t.events, ar.EventToolStart), func(e ar.CodingAgentEvent) bool { return e.Kind != kind })
	if len(starts) != 1 {
		t.f.Fatalf("there are %d tool calls of kind %s, want 1", len(starts), kind)
	}
	for _, e := range only(t.events, ar.EventToolEnd) {
		if e.ID == starts[0].ID {
			end = e
		}
	}
	return starts[0], end
}

// request returns the last thing that the model was sent in the turn.
func (t *turn) request() agenttest.Request {
	t.f.Helper()
	if len(t.requests) == 0 {
		t.f.Fatal("the model was not called")
	}
	return t.requests[len(t.requests)-1]
}

// told returns all that the model was told apart from tool results. Agents put
// instructions in either of two places.
func (t *turn) told() string {
	t.f.Helper()
	return t.request().System + t.request().Text(agenttest.RoleUser)
}

// results returns the tool results that the model has seen.
func (t *turn) results() string {
	t.f.Helper()
	return t.request().Text(agenttest.RoleTool)
}

func describe(events []ar.CodingAgentEvent) string {
	var b strings.Builder
	for _, e := range events {
		line, _ := json.Marshal(e)
		fmt.Fprintf(&b, "%.700s\n", line)
	}
	return b.String()
}
