package realcli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// neighbourRules is the neighbour's system prompt.
const neighbourRules = "Speak only of the lighthouse."

// A neighbour is another conversation in the fixture's pool, at another level and in
// another folder. Its turn is in mid-answer for as long as the scenario runs.
type neighbour struct {
	runner  *ar.Runner
	opts    ar.Options
	prompt  string
	pid     int
	events  <-chan ar.CodingAgentEvent
	seen    []ar.CodingAgentEvent
	goOn    chan struct{}
	crashes bool // the scenario has killed its process
}

// inPool returns s with a pool and a neighbour, and without its runs of the bare CLI.
func (s scenario) inPool() scenario {
	setup := s.setup
	s.setup = func(f *fixture) {
		f.newPool()
		if setup != nil {
			setup(f)
		}
	}
	return s.withoutBare()
}

func (f *fixture) newPool() {
	pool := ar.NewPool(ar.PoolOptions{})
	f.opts.Pool = pool
	f.pools = append(f.pools, pool)
}

// besides returns the options of a conversation that has only what is process-wide
// in common with the scenario's.
func (f *fixture) besides(folder string) ar.Options {
	o := f.opts
	opts := ar.Options{
		Provider: o.Provider, Pool: o.Pool, Env: o.Env, TrustProject: o.TrustProject, StartTimeout: patience,
		Dir: f.outside(folder), Access: ar.AccessFull,
	}
	if o.Access == ar.AccessFull {
		opts.Access = ar.AccessReadOnly
	}
	if o.OnQuestion != nil { // which is part of a handshake
		opts.OnQuestion = func(context.Context, ar.QuestionRequest) (ar.Answer, error) { return ar.Answer{}, nil }
	}
	f.makeRepository(opts.Dir)
	return opts
}

// ensureNeighbour starts one that the scenario's next runner can share a process with.
func (f *fixture) ensureNeighbour() {
	f.Helper()
	if f.opts.Pool == nil || f.alone {
		return
	}
	opts := f.besides("neighbour")
	opts.SystemPrompt = neighbourRules
	processWide := func(o ar.Options) string { return fmt.Sprint(o.Env, o.TrustProject, o.OnQuestion != nil) }
	if n := f.neighbour; n != nil && !n.crashes && processWide(n.opts) == processWide(opts) {
		return
	}
	f.dismissNeighbour()

	n := &neighbour{opts: opts, prompt: fmt.Sprint("neighbour-", len(f.model.Requests()), "-waits"), goOn: make(chan struct{})}
	f.model.On(n.prompt, at.Say("Busy "), at.Wait(n.goOn), at.Say("here."), at.Shell("touch lamp.txt"))
	var err error
	n.runner, err = ar.NewRunner(f.ctx, opts)
	f.must(err)
	n.events, err = n.runner.Stream(context.Background(), n.prompt) // it outlasts the check
	f.must(err)
	for e := range n.events {
		if n.seen = append(n.seen, e); e.Type == ar.EventTextDelta {
			n.pid, f.neighbour = n.runner.Status().PID, n
			return
		}
	}
	f.Fatalf("the neighbour's turn did not get under way:\n%s", describe(n.seen))
}

// dismissNeighbour lets its turn end, and checks that the scenario has not disturbed it.
func (f *fixture) dismissNeighbour() {
	f.Helper()
	n := f.neighbour
	if n == nil {
		return
	}
	f.neighbour = nil
	defer n.runner.Close()
	f.model.On(n.prompt, at.Say("Lamp lit.")) // only now, since a scenario may clear the model's script
	close(n.goOn)
	for e := range n.events {
		n.seen = append(n.seen, e)
	}
	if err := at.CheckEvents(n.seen); err != nil {
		f.Errorf("the neighbour's turn breaks the event rules:\n%v", err)
	}
	end := n.seen[len(n.seen)-1]
	if n.crashes {
		f.wantKind(end.Error, ar.ErrCrashed)
		return
	}
	if said := text(n.seen, ar.EventTextDelta); end.StopReason != ar.StopCompleted || said != "Busy here.Lamp lit." || len(only(n.seen, ar.EventToolStart)) > 1 {
		f.Errorf("the neighbour's turn was disturbed:\n%s", describe(n.seen))
	}
	lamp := filepath.Join(n.opts.Dir, "lamp.txt")
	isLit := os.Remove(lamp) == nil
	// A user's settings, as many scenarios have, may stop the command at any level.
	if mayLight := n.opts.Access == ar.AccessFull; isLit && !mayLight || !isLit && mayLight && f.mustShare {
		f.Errorf("at the level %s, whether the neighbour's command ran is %v:\n%s", n.opts.Access, isLit, describe(n.seen))
	}
}

// wantApartFromNeighbour checks what the model was sent in a turn of the scenario's.
func (f *fixture) wantApartFromNeighbour(t *turn) {
	f.Helper()
	if f.neighbour == nil {
		return
	}
	for _, r := range t.requests {
		if body := string(r.Body); strings.Contains(body, t.prompt) && strings.Contains(body, neighbourRules) {
			f.Error("the model was sent the neighbour's system prompt")
		}
	}
}

// wantSharedStart checks that a new runner is on its neighbour's process, where it must be.
func (f *fixture) wantSharedStart(r *ar.Runner) {
	f.Helper()
	if pid := r.Status().PID; f.mustShare && f.neighbour != nil && pid != f.neighbour.pid {
		f.Errorf("the runner is on process %d, and its neighbour on %d", pid, f.neighbour.pid)
	}
}

// drainPool ends the pool's processes. Before that, commands and MCP servers must have
// ended with their runners.
func (f *fixture) drainPool() {
	f.Helper()
	if f.opts.Pool == nil {
		return
	}
	f.dismissNeighbour()
	for _, p := range f.processes() {
		if strings.HasPrefix(p.command, "sleep 60") || strings.HasPrefix(p.command, f.self()+" mcp-server") {
			f.Errorf("this process has outlived its conversation: %+v", p)
		}
	}
	f.must(f.opts.Pool.Close())
	f.newPool()
}
