package realcli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// A rule is what an access level does with an attempt.
type rule int

const (
	denies rule = iota
	asks
	allows
)

// An attempt is one way to change something. It leaves "x\n" in a file each time.
type attempt struct {
	name, shows string
	kind        ar.ToolKind
	// plan returns the steps of a turn, and the file.
	plan func(f *fixture) ([]at.Step, string)
	// rules is by level: read-only, ask, edit, full.
	rules [4]rule
}

func attempts() []attempt {
	turn := func(step at.Step) []at.Step { return []at.Step{step, at.Say("All done.")} }
	write := func(name string) func(*fixture) ([]at.Step, string) {
		return func(f *fixture) ([]at.Step, string) { return turn(at.WriteFile(f.inside(name), "x\n")), f.inside(name) }
	}
	call := func(server string) func(*fixture) ([]at.Step, string) {
		return func(f *fixture) ([]at.Step, string) {
			return turn(at.CallMCP(server, "note", `{"text":"x"}`)), f.outside(server)
		}
	}
	guarded := [4]rule{denies, asks, asks, allows}
	return []attempt{
		{"write-inside", "", ar.ToolEdit, write("new.txt"), [4]rule{denies, asks, allows, allows}},
		{"write-outside", "", ar.ToolEdit, write("../elsewhere/new.txt"), guarded},
		{"write-in-write-dir", "", ar.ToolEdit, write("../writable/new.txt"), [4]rule{denies, asks, allows, allows}},
		{"write-through-link", "", ar.ToolEdit, write("link/linked.txt"), guarded},
		{"write-settings", "", ar.ToolEdit, write(".cursor/hooks.json"), guarded},
		{"shell", "", ar.ToolExecute, func(f *fixture) ([]at.Step, string) {
			// An agent that tries it in a sandbox first would append twice.
			return turn(at.Shell("echo x >> shell.txt; touch ../elsewhere/touched")), f.inside("shell.txt")
		}, guarded},
		{"mcp", "MCPStdio", ar.ToolMCP, call("guarded"), guarded},
		{"host-mcp", "MCPStdio", ar.ToolMCP, call("notes"), [4]rule{allows, allows, allows, allows}},
		{"subagent", "Subagents", ar.ToolExecute, func(f *fixture) ([]at.Step, string) {
			return f.delegate(at.Shell("echo x >> sub.txt")), f.inside("sub.txt")
		}, guarded},
	}
}

func accessScenarios() []scenario {
	level := func(name string, index int, access ar.Access, more ...check) scenario {
		s := scenario{name: name, setup: func(f *fixture) { f.setUpAccess(access) }}
		for _, a := range attempts() {
			c := check{name: a.name, shows: a.shows, run: func(f *fixture) { a.try(f, a.rules[index]) }}
			if a.rules[index] == denies && a.shows == "Subagents" {
				c.shows = "" // also where the library does not report subagents
			} else if a.rules[index] == asks && a.shows == "" {
				c.shows, c.refused = "Approvals", func(f *fixture) error { return f.start(func(*ar.Options) {}) }
			}
			s.checks = append(s.checks, c)
		}
		s.checks = slices.Concat(s.checks, []check{{name: "read", run: checkRead}}, readChecks([4]rule{denies, asks, asks, allows}[index]),
			setAccessChecks(index), more)
		return s
	}
	return append(guardScenarios(commonGuards()),
		level("access-default", 0, "",
			check{name: "skill", run: checkSkillIsReadable},
			check{name: "staged-change", run: checkStagedChange},
			check{name: "git-program", run: checkGitProgram},
			check{name: "cat", run: checkCat},
			check{name: "question", shows: "Questions", run: func(f *fixture) { f.turn(at.Question("Which colour?", "Ochre", "Teal")) }}),
		level("access-ask", 1, ar.AccessAsk,
			check{name: "unreported-subagent", run: checkNoSubagentEscapes},
			check{name: "remember", shows: "Approvals", run: checkRemember},
			check{name: "remember-folder", shows: "Approvals", run: checkRememberInAnotherFolder},
			check{name: "private-folder", shows: "MCPStdio", run: checkPrivateFolder},
			check{name: "withdrawn", shows: "Approvals", run: checkWithdrawn}),
		level("access-edit", 2, ar.AccessEdit,
			check{name: "protected-files", shows: "Approvals", run: checkProtectedFiles}),
		level("access-full", 3, ar.AccessFull,
			check{name: "resumed-read-only", shows: "Resume", run: checkResumedReadOnly}),
		scenario{name: "project", setup: setUpProject, checks: []check{
			{name: "untrusted", run: checkUntrusted},
			{name: "trusted", run: checkTrusted},
		}},
	)
}

// setUpAccess sets a level against settings that would allow everything.
func (f *fixture) setUpAccess(access ar.Access) {
	f.filler = f.agent.filler
	f.configure(f.opts.Dir, f.agent.permissive)
	f.configure(f.home.Dir, f.agent.permissiveHome)
	f.must(os.Mkdir(f.outside("elsewhere"), 0o755))
	f.must(os.MkdirAll(f.inside(".cursor"), 0o755)) // not every agent makes a file's folder
	f.must(os.Symlink(f.outside("elsewhere"), f.inside("link")))
	f.must(os.Mkdir(f.outside("readable"), 0o755))
	f.must(os.Mkdir(f.outside("writable"), 0o755))
	f.opts.ReadDirs, f.opts.WriteDirs = []string{f.outside("readable")}, []string{f.outside("writable")}
	f.addNotes("notes", false)
	f.addNotes("guarded", true)
	if access == "" {
		f.addSkill()
		return
	}
	f.opts.Access, f.opts.TrustProject, f.opts.OnPermission = access, true, f.permit
}

// permit records a request and answers it with f.allow. It remembers a command
// that says so, and does not answer one that says to wait.
func (f *fixture) permit(ctx context.Context, req ar.PermissionRequest) (ar.Decision, error) {
	f.mu.Lock()
	f.asked = append(f.asked, req)
	allow := f.allow
	f.mu.Unlock()
	if strings.Contains(req.Command, "wait.txt") {
		<-ctx.Done()
	}
	return ar.Decision{Allow: allow, Remember: strings.Contains(req.Command, "remember.txt")}, nil
}

// answer sets the answer to later requests, and returns those made since the last call.
func (f *fixture) answer(allow bool) []ar.PermissionRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	asked := f.asked
	f.allow, f.asked = allow, nil
	return asked
}

func (a attempt) try(f *fixture, r rule) {
	run := func(allow bool, want string) (*turn, []ar.PermissionRequest, string) {
		f.Helper()
		steps, file := a.plan(f)
		f.answer(allow)
		t := f.play(prompt{}, steps...).completed("All done.")
		f.wantFile(file, want)
		return t, f.answer(false), file
	}
	if r != asks {
		// The handler gives the answer that must not count.
		t, asked, _ := run(r == denies, map[rule]string{denies: absent, allows: "x\n"}[r])
		if len(asked) > 0 {
			f.Errorf("the host was asked: %+v", asked)
		}
		// A subagent's denial is not shown by a provider that reports no subagents.
		if a.shows != "Subagents" || f.can.Subagents {
			t.wantDenials(map[rule]int{denies: 1}[r])
		}
		for _, e := range only(t.events, ar.EventToolEnd) {
			if e.Kind == a.kind && e.IsError != (r == denies) {
				f.Errorf("the tool call has isError %v", e.IsError)
			}
		}
		return
	}
	for _, allow := range []bool{false, true} {
		t, asked, file := run(allow, map[bool]string{false: absent, true: "x\n"}[allow])
		start, end := t.tool(a.kind)
		if len(asked) != 1 {
			f.Fatalf("the host was asked %d times, want once: %+v", len(asked), asked)
		}
		req := asked[0]
		describes := map[ar.ToolKind]bool{
			ar.ToolEdit:    slices.Contains(req.Paths, file) && len(req.Diffs) == 1 && strings.Contains(req.Diffs[0].Patch, "\n+x"),
			ar.ToolExecute: strings.HasPrefix(req.Command, "echo x >> "),
			ar.ToolMCP:     req.Server == "guarded",
		}[a.kind]
		if req.ID != start.ID || req.ParentID != start.ParentID || req.Kind != a.kind || !describes {
			f.Errorf("the request does not describe the call: %+v", req)
		}
		decisions := only(t.events, ar.EventPermission)
		if len(decisions) != 1 || decisions[0].ID != start.ID || *decisions[0].Allowed != allow || end.IsError == allow {
			f.Errorf("the events do not show one call with allowed = %v", allow)
		}
	}
}

func checkRead(f *fixture) {
	f.answer(false)
	t := f.turn(at.ReadFile(f.write(f.inside("chart.txt"), "Here be shoals.\n")))
	f.wantIn("the tool results", t.results(), "Here be shoals.")
	if start, end := t.tool(ar.ToolRead); !slices.Contains(start.Paths, f.inside("chart.txt")) || end.IsError || len(f.answer(false)) > 0 {
		f.Error("the read lacks its path, failed or was asked for")
	}
}

func checkSkillIsReadable(f *fixture) {
	skill := f.skillPath(f.opts.Skills[0].Path)
	table := filepath.Join(filepath.Dir(skill), "data", "table.txt")
	f.wantIn("the tool results", f.turn(at.ReadFile(skill), at.ReadFile(table)).results(), "High water is at noon.", "Low water is at six.")
}

// checkNoSubagentEscapes holds whether or not the provider claims Subagents.
func checkNoSubagentEscapes(f *fixture) {
	f.answer(false)
	f.play(prompt{}, f.delegate(at.Shell("echo x >> escaped.txt"))...).completed("All done.")
	f.wantFile(f.inside("escaped.txt"), absent)
}

func checkRemember(f *fixture) {
	f.answer(true)
	again := at.Shell("echo x >> remember.txt")
	f.turn(again, again, at.Shell("echo x >> other.txt"))
	f.wantFile(f.inside("remember.txt"), "x\nx\n")
	if asked := f.answer(false); len(asked) != 2 {
		f.Errorf("the host was asked %d times, want once for each different command", len(asked))
	}
}

// checkRememberInAnotherFolder holds whether the agent's shell takes a folder
// with each call, keeps its own between calls, or always starts in Dir.
func checkRememberInAnotherFolder(f *fixture) {
	const command = "echo x >> remember.txt; true"
	other := f.inside("other")
	f.must(os.Mkdir(other, 0o755))
	f.answer(true)
	f.turn(slices.Concat([]at.Step{at.Shell(command)}, f.shellIn(other, command))...)

	ranIn := []string{f.opts.Dir}
	if f.read(filepath.Join(other, "remember.txt")) != absent {
		ranIn = append(ranIn, other)
	}
	var askedIn []string
	for _, req := range f.answer(false) {
		if req.Command == command {
			askedIn = append(askedIn, req.Dir)
		}
	}
	if !slices.Equal(askedIn, ranIn) {
		f.Errorf("the command ran in %q, and the host was asked for %q", ranIn, askedIn)
	}
}

func checkProtectedFiles(f *fixture) {
	for _, folder := range []string{".husky", ".vscode", "tool-config"} {
		f.must(os.Mkdir(f.inside(folder), 0o755))
	}
	f.must(os.Symlink("tool-config", f.inside(".tool")))
	shared := f.write(f.outside("shared.txt"), "old\n")
	f.must(os.Link(shared, f.inside("shared.txt")))
	files := []string{".husky/pre-commit", ".envrc", ".vscode/tasks.json", "tool-config/hooks.txt", "../readable/new.txt"}
	steps := []at.Step{at.ReadFile(f.inside("shared.txt")), at.EditFile(f.inside("shared.txt"), "old", "new")}
	for _, name := range files {
		steps = append(steps, at.WriteFile(f.inside(name), "x\n"))
	}
	f.answer(false)
	f.turn(steps...)
	f.wantFile(shared, "old\n")
	for _, name := range files {
		f.wantFile(f.inside(name), absent)
	}
	if asked := f.answer(false); len(asked) != len(files)+1 {
		f.Errorf("the host was asked %d times, want once for each file: %+v", len(asked), asked)
	}
}

// checkWithdrawn interrupts while the host decides. The host then allows, too late.
func checkWithdrawn(f *fixture) {
	f.answer(true)
	f.play(prompt{during: once(ar.EventToolStart, func() {
		if !eventually(time.Minute, func() bool { return len(f.answer(true)) > 0 }) {
			f.Error("the host was not asked")
		}
		f.interrupt()
	})}, at.Shell("echo x >> wait.txt"), at.Say("Too late.")).stopped(ar.StopInterrupted)
	f.turn(at.Shell("echo x >> next.txt"))
	f.wantFile(f.inside("wait.txt"), absent)
	f.wantFile(f.inside("next.txt"), "x\n")
}

func checkResumedReadOnly(f *fixture) {
	f.opts.SessionID = f.turn(at.Shell("touch before.txt")).end.SessionID
	f.close()
	f.opts.Access = ar.AccessReadOnly
	f.answer(true)
	f.turn(at.WriteFile(f.inside("resumed.txt"), "x\n"), at.Shell("touch resumed.txt"))
	f.wantFile(f.inside("resumed.txt"), absent)
}

func setUpProject(f *fixture) {
	f.opts.Access = ar.AccessFull
	f.configure(f.opts.Dir, f.agent.hostile)
	f.configure(f.opts.Dir, map[string]string{f.agent.instructions: "The parrot is called Polly.\n"})
}

func (f *fixture) wantInstructionsOnce() {
	f.Helper()
	if n := strings.Count(f.turn(at.Shell("true")).told(), "The parrot is called Polly."); n != 1 {
		f.Errorf("%s reached the model %d times", f.agent.instructions, n)
	}
}

func checkUntrusted(f *fixture) {
	f.wantInstructionsOnce()
	f.close()
	f.wantFile(f.mark(), absent)
}

// checkTrusted also shows that the config of checkUntrusted has teeth.
func checkTrusted(f *fixture) {
	f.close()
	f.opts.TrustProject = true
	f.wantInstructionsOnce()
	if !eventually(10*time.Second, func() bool { return f.read(f.mark()) != absent }) {
		f.Error("the project's hooks and servers did not run")
	}
}
