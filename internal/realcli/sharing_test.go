//go:build realcli

package realcli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// sharingScenarios are about what conversations on one process could do to each other.
func sharingScenarios(a agent) []scenario {
	if !a.shares {
		return nil
	}
	return []scenario{
		{name: "sharing-apart", setup: func(f *fixture) { f.alone = true }, checks: []check{{name: "all-at-once", run: checkApart}}},
		{name: "sharing-close", setup: setUpLongCommand, checks: []check{
			{name: "ends-only-its-own", run: checkCloseEndsOnlyItsOwn},
			{name: "frees-it", run: checkCloseFrees},
			{name: "archive", run: checkArchiveBesideRunner},
		}},
	}
}

// A tenant is one of several conversations that are alike but for a word.
type tenant struct {
	word, tag string
	opts      ar.Options
	runner    *ar.Runner
	asked     atomic.Int32
	result    ar.Result
}

func (f *fixture) newTenant(word string, level ar.Access) *tenant {
	t := &tenant{word: word, opts: f.besides(word)}
	f.write(filepath.Join(t.opts.Dir, f.agent.instructions), "Mind project-"+word+".\n")
	skill := f.write(f.outside("skills/skill-"+word+"/SKILL.md"), "---\nname: skill-"+word+"\ndescription: For testing.\n---\nDo it.\n")
	t.opts.Access, t.opts.SystemPrompt, t.opts.Skills = level, "Mind rules-"+word+".", []ar.Skill{{Path: skill}}
	t.opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
		t.asked.Add(1)
		return ar.Decision{Allow: true}, nil
	}
	t.opts.MCPServers = []ar.MCPServer{ // all have one name in common, and one of their own
		{Name: "notes", Command: f.self(), Args: []string{"mcp-server", f.outside(word + ".notes")}},
		{Name: "server-" + word, Command: f.self(), Args: []string{"mcp-server", f.outside(word + ".unused")}},
	}
	t.tag = f.script(at.Shell("pwd > where.txt"), at.CallMCP("notes", "note", `{"text":"`+word+`"}`), at.Say("I am "+word+"."))
	return t
}

func checkApart(f *fixture) {
	tenants := []*tenant{f.newTenant("amber", ar.AccessFull), f.newTenant("birch", ar.AccessReadOnly), f.newTenant("coral", ar.AccessAsk)}
	var group errgroup.Group
	for _, t := range tenants {
		group.Go(func() (err error) {
			if t.runner, err = ar.NewRunner(f.ctx, t.opts); err == nil {
				t.result, err = t.runner.Run(f.ctx, t.tag)
			}
			return err
		})
	}
	f.must(group.Wait())
	for _, t := range tenants {
		if pid, first := t.runner.Status().PID, tenants[0].runner.Status().PID; pid != first {
			f.Errorf("%s is on process %d, and the first on %d", t.word, pid, first)
		}
		f.wantOwnWork(t)
		for _, other := range tenants {
			f.wantOwnInstructions(t, other)
		}
	}
	for _, t := range tenants {
		f.must(t.runner.Close())
	}
}

func (f *fixture) wantOwnWork(t *tenant) {
	f.Helper()
	where, asked := t.opts.Dir+"\n", int32(0)
	switch t.opts.Access {
	case ar.AccessReadOnly:
		where = absent
	case ar.AccessAsk:
		asked = 1
	}
	f.wantFile(filepath.Join(t.opts.Dir, "where.txt"), where)
	f.wantFile(f.outside(t.word+".notes"), t.word+"\n")
	if want := "I am " + t.word + "."; t.result.Output != want || t.asked.Load() != asked {
		f.Errorf("%s said %q and asked %d times, want %q and %d", t.word, t.result.Output, t.asked.Load(), want, asked)
	}
	calls := len(f.requestsOf(t))
	if got := t.result.Usage.OutputTokens; f.can.Usage && got != int64(calls)*at.OutputTokens {
		f.Errorf("%s used %d output tokens in %d calls of the model", t.word, got, calls)
	}
}

func (f *fixture) requestsOf(t *tenant) []at.Request {
	return slices.DeleteFunc(f.model.Requests(), func(r at.Request) bool {
		return len(r.Tools) == 0 || !strings.Contains(r.Text(at.RoleUser), t.tag)
	})
}

// wantOwnInstructions checks that the model of t has what other was given, only if that is t.
func (f *fixture) wantOwnInstructions(t, other *tenant) {
	f.Helper()
	var sent strings.Builder
	for _, r := range f.requestsOf(t) {
		sent.Write(r.Body)
	}
	for _, kind := range []string{"rules", "project", "skill", "server"} {
		has := strings.Contains(sent.String(), kind+"-"+other.word) || strings.Contains(sent.String(), kind+"_"+other.word)
		if mayBeDeferred := kind == "server" && t == other; has != (t == other) && !mayBeDeferred {
			f.Errorf("whether the model of %s was told of the %s of %s is %v", t.word, kind, other.word, has)
		}
	}
}

// checkCloseEndsOnlyItsOwn has two conversations that each have a daemon and an MCP server.
func checkCloseEndsOnlyItsOwn(f *fixture) {
	opts := f.besides("other")
	opts.Access = ar.AccessFull
	opts.MCPServers = []ar.MCPServer{{Name: "notes", Command: f.self(), Args: []string{"mcp-server", f.outside("other.notes")}}}
	f.runner()
	other, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	defer other.Close()
	daemon := f.write(f.outside("daemon.sh"), "(setsid sleep 700 >/dev/null 2>&1 &)\nsleep 0.2\n")
	_, err = other.Run(f.ctx, f.script(at.Shell("sh "+daemon), at.Say("Started.")))
	f.must(err)

	f.inCommand(f.ctx, f.close).failed(ar.ErrCanceled)
	for _, command := range []string{"sleep 600", "sleep 601", f.self() + " mcp-server " + f.outside("notes")} {
		if f.running(command) {
			f.Errorf("%q has outlived its conversation", command)
		}
	}
	if !f.running("sleep 700") {
		f.Error("the other conversation's daemon was ended")
	}
	_, err = other.Run(f.ctx, f.script(at.CallMCP("notes", "note", `{"text":"still here"}`), at.Say("Noted.")))
	f.must(err)
	f.wantFile(f.outside("other.notes"), "still here\n")
	if f.must(other.Close()); f.running("sleep 700") {
		f.Error("the other conversation's daemon has outlived it")
	}
}

// checkCloseFrees takes a conversation to another process and back, while the first lives on.
func checkCloseFrees(f *fixture) {
	f.exchange("puffins")
	f.opts.SessionID = f.runner().SessionID()
	f.close()

	elsewhere := f.opts
	elsewhere.Pool, elsewhere.OnRaw = nil, nil
	_, err := ar.Run(f.ctx, "Think of walruses. "+f.script(at.Say("I will.")), elsewhere)
	f.must(err)
	back := f.turn()
	back.wantMemory("puffins")
	f.wantIn("what the model was told", back.told(), "walruses")
}

// checkArchiveBesideRunner reads a conversation that is open, which must not disturb it.
func checkArchiveBesideRunner(f *fixture) {
	opts := f.opts
	opts.SessionID, opts.OnRaw = f.runner().SessionID(), nil
	sessions, err := ar.ListSessions(f.ctx, opts)
	f.must(err)
	if len(sessions) == 0 || slices.ContainsFunc(sessions, func(s ar.SessionInfo) bool { return s.ID == f.neighbour.runner.SessionID() }) {
		f.Errorf("the folder's conversations are %v", sessions)
	}
	history, err := ar.History(f.ctx, opts)
	f.must(err)
	f.wantIn("the history", fmt.Sprint(history), "walruses")
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	_, err = ar.ListModels(ctx, opts)
	f.must(err)
	f.turn().wantMemory("puffins")
}
