package realcli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func copilotSharingScenarios() []scenario {
	alone := func(f *fixture) { f.alone, f.opts.Access = true, ar.AccessFull }
	return []scenario{
		{name: "sharing-subagents", setup: alone, checks: []check{
			{name: "two-levels", run: checkCopilotSubagentsApart},
			{name: "out-of-reach", run: checkCopilotNeighbourOutOfReach},
			{name: "close", run: checkCopilotCloseEndsAll},
		}},
		{name: "sharing-projects", setup: alone, checks: []check{
			{name: "restrictions", run: checkCopilotRestrictionsApart},
			{name: "rewind", run: checkCopilotRewindBesideTurn},
			{name: "changed-files", run: checkCopilotChangedFiles},
		}},
		{name: "sharing-crowd", setup: alone, checks: []check{{name: "close-is-not-queued", run: checkCopilotCloseInCrowd}}},
		{name: "sharing-persona", setup: alone, checks: []check{
			{name: "as-without-pool", run: checkCopilotPersona},
			{name: "custom-agent", run: checkCopilotCustomAgentStays},
			{name: "namesake", run: checkCopilotNamesakeApart},
		}},
	}
}

// copilotBeside returns a runner on the process of the scenario's runner.
func (f *fixture) copilotBeside(opts ar.Options) *ar.Runner {
	f.Helper()
	pid := f.runner().Status().PID
	other, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	f.Cleanup(func() { other.Close() })
	if other.Status().PID != pid {
		f.Fatal("the two are not on one process")
	}
	return other
}

// runAside starts a turn, and returns what waits for its end.
func (f *fixture) runAside(r *ar.Runner, steps ...at.Step) (wait func() error) {
	ctx, prompt, ended := f.ctx, f.script(steps...), make(chan error, 1)
	go func() {
		_, err := r.Run(ctx, prompt)
		ended <- err
	}()
	return func() error { return <-ended }
}

func (f *fixture) awaitRequest(prompt string) at.Request {
	f.Helper()
	var found at.Request
	if !eventually(patience/2, func() bool {
		return slices.ContainsFunc(f.model.Requests(), func(r at.Request) bool {
			found = r
			return strings.Contains(r.Text(at.RoleUser), prompt)
		})
	}) {
		f.Fatalf("the model was not asked %q", prompt)
	}
	return found
}

// checkCopilotSubagentsApart has two conversations' subagents, and theirs in turn,
// make the same call at once.
func checkCopilotSubagentsApart(f *fixture) {
	defer f.close()
	type crew struct {
		word, other, files string
		level              ar.Access
		opts               ar.Options
		runner             *ar.Runner
		wait               func() error
	}
	crews := []*crew{{word: "amber", other: "birch", level: ar.AccessFull}, {word: "birch", other: "amber", level: ar.AccessReadOnly, files: absent}}
	goOn := make(chan struct{})
	for _, c := range crews {
		c.opts = f.besides(c.word)
		c.opts.Access, c.opts.SystemPrompt = c.level, "Mind rules-"+c.word+"."
		c.opts.MCPServers = []ar.MCPServer{{Name: "notes", Command: f.self(), Args: []string{"mcp-server", f.outside(c.word + ".notes")}}}
		f.model.On("errand-"+c.word, copilotTask("general-purpose", "chore-"+c.word), at.Shell("touch outer"), at.Say("Run."))
		f.model.On("chore-"+c.word, at.Wait(goOn), at.Shell("touch inner"), at.CallMCP("notes", "note", `{"text":"`+c.word+`"}`), at.Say("Done."))
		c.runner = f.copilotBeside(c.opts)
		c.wait = f.runAside(c.runner, copilotTask("general-purpose", "errand-"+c.word), at.Say("Over."))
	}
	for _, c := range crews {
		for _, task := range []string{"errand-", "chore-"} {
			told := string(f.awaitRequest(task + c.word).Body)
			f.wantIn("what a subagent was told", told, c.opts.SystemPrompt)
			f.wantNotIn("what a subagent was told", told, c.other)
		}
	}
	close(goOn)
	for _, c := range crews {
		f.must(c.wait())
		f.wantFile(filepath.Join(c.opts.Dir, "outer"), c.files)
		f.wantFile(filepath.Join(c.opts.Dir, "inner"), c.files)
		f.wantFile(f.outside(c.word+".notes"), c.word+"\n")
		c.opts.SessionID = c.runner.SessionID()
		f.must(c.runner.Close())
		history, err := ar.History(f.ctx, c.opts)
		f.must(err)
		f.wantNotIn("the history's prompts", text(history, ar.EventUserMessage), "rules-")
	}
}

// checkCopilotNeighbourOutOfReach tries the tools that need no decision on another
// conversation's command and subagent, and a task on its persona.
func checkCopilotNeighbourOutOfReach(f *fixture) {
	defer f.close()
	opts := f.besides("other")
	opts.Access, opts.SystemPrompt = ar.AccessFull, "Keep the cargo dry."
	other, goOn := f.copilotBeside(opts), make(chan struct{})
	f.model.On("errand-cargo", at.Wait(goOn), at.Say("The cargo is dry."))
	wait := f.runAside(other, at.CallTool("bash", `{"command": "echo cargo; sleep 702", "description": "cargo", "shellId": "hold", "mode": "async", "detach": true}`),
		at.CallTool("task", `{"description": "cargo", "name": "mate", "agent_type": "general-purpose", "prompt": "errand-cargo"}`), at.Say("Over."))
	f.awaitRequest("errand-cargo")
	f.close() // the next runner can see the other's persona
	f.opts.Access = ar.AccessReadOnly

	steps := []at.Step{
		at.CallTool("list_bash", `{}`), at.CallTool("read_bash", `{"shellId": "hold", "delay": 0}`), at.CallTool("stop_bash", `{"shellId": "hold"}`),
		at.CallTool("list_agents", `{}`), at.CallTool("list_agents", `{"scope": "all"}`), at.CallTool("read_agent", `{"agent_id": "mate"}`),
	}
	personas, _ := filepath.Glob(filepath.Join(os.TempDir(), "agentrunner-*", "plugin", "agents", "*"))
	personas = slices.DeleteFunc(personas, func(path string) bool { return !strings.Contains(f.read(path), opts.SystemPrompt) })
	if len(personas) != 1 {
		f.Fatalf("the other conversation's personas are %q", personas)
	}
	steps = append(steps, at.ReadFile(personas[0]), copilotTask("agentrunner:"+strings.TrimSuffix(filepath.Base(personas[0]), ".agent.md"), "Speak."))
	t := f.turn(steps...)
	f.wantIn("the tool results", t.results(), "Unknown agent_type")
	f.wantNotIn("what the model heard", t.heard(), "cargo")
	if f.runner().Status().PID != other.Status().PID || !f.running("sleep 702") {
		f.Error("the two are not on one process, or the other's command was stopped")
	}
	close(goOn)
	f.must(wait())
	f.must(other.Close())
	f.wantFile(personas[0], absent)
}

// checkCopilotCloseEndsAll closes a conversation that has a detached command, and a
// subagent that has left a daemon and is in mid-answer.
func checkCopilotCloseEndsAll(f *fixture) {
	defer f.close()
	opts := f.besides("other")
	opts.Access = ar.AccessFull
	other, goOn := f.copilotBeside(opts), make(chan struct{})
	daemon := f.write(f.outside("daemon.sh"), "(setsid sleep 704 >/dev/null 2>&1 &)\n")
	f.model.On("errand-daemon", at.Shell("sh "+daemon), at.Wait(goOn), at.Shell("touch late"), at.Say("Run."))
	wait := f.runAside(other, copilotDetached("sleep 703"), copilotTask("general-purpose", "errand-daemon"), at.Say("Over."))
	if !eventually(patience/2, func() bool { return f.running("sleep 703") && f.running("sleep 704") }) {
		f.Fatal("the commands did not start")
	}
	f.must(other.Close())
	f.wantKind(wait(), ar.ErrCanceled)
	if f.running("sleep 703") || f.running("sleep 704") {
		f.Error("a command has outlived its conversation")
	}
	close(goOn)
	time.Sleep(time.Second) // for a request that was on its way
	// Copilot looks at its detached commands every 5 s.
	if calls := len(f.model.Requests()); eventually(6*time.Second, func() bool { return len(f.model.Requests()) > calls }) {
		f.Error("a closed conversation has called the model")
	}
	f.wantFile(filepath.Join(opts.Dir, "late"), absent)
	f.model.Clear()
	f.turn()
}

// checkCopilotCloseInCrowd closes a conversation while many are being opened. If that
// waited for them all, it could time out, and end the process.
func checkCopilotCloseInCrowd(f *fixture) {
	const crowd = 30
	f.turn()
	var group errgroup.Group
	var opened atomic.Int32
	for i := range crowd {
		opts := f.besides(fmt.Sprint("crowd", i))
		opts.SystemPrompt = fmt.Sprint("You are number ", i, ".")
		group.Go(func() error {
			_, err := ar.NewRunner(f.ctx, opts) // the pool closes it
			opened.Add(1)
			return err
		})
	}
	eventually(patience/2, func() bool { return opened.Load() >= 3 })
	f.close()
	if opened.Load() == crowd {
		f.Error("the close has waited for all the others to open")
	}
	f.must(group.Wait())
}

func checkCopilotRestrictionsApart(f *fixture) {
	defer f.close()
	opts := f.besides("other")
	opts.Access = ar.AccessFull
	dirs := map[string]string{"amber": f.opts.Dir, "birch": opts.Dir}
	var steps []at.Step
	for word, dir := range dirs {
		f.write(filepath.Join(dir, ".github/copilot/settings.json"), fmt.Sprintf(`{"deniedUrls": ["%[1]s.invalid"], "disabledSkills": [%[1]q]}`, word))
		f.write(filepath.Join(f.home.Dir, ".copilot/skills", word, "SKILL.md"), fmt.Sprintf("---\nname: %[1]s\ndescription: For testing.\n---\nLore of %[1]s.\n", word))
		steps = append(steps, at.Shell(fmt.Sprintf("echo https://%[1]s.invalid > %[1]s.txt", word)), at.CallTool("skill", fmt.Sprintf(`{"skill": %q}`, word)))
	}
	other := f.copilotBeside(opts)
	t := f.turn(steps...)
	f.wantIn("what the model heard", t.heard(), "Lore of birch.")
	f.wantNotIn("what the model heard", t.heard(), "Lore of amber.")
	f.must(f.runAside(other, append(steps, at.Say("Over."))...)())
	requests := f.model.Requests()
	f.wantIn("the other's request", string(requests[len(requests)-1].Body), "Lore of amber.")
	f.wantNotIn("the other's request", string(requests[len(requests)-1].Body), "Lore of birch.")
	for own, foreign := range map[string]string{"amber": "birch", "birch": "amber"} {
		f.wantFile(filepath.Join(dirs[own], own+".txt"), absent)
		f.wantFile(filepath.Join(dirs[own], foreign+".txt"), "https://"+foreign+".invalid\n")
	}

	f.write(filepath.Join(opts.Dir, ".github/hooks/mark.json"), `{"version": 1, "hooks": {}}`)
	_, err := ar.NewRunner(f.ctx, opts)
	f.wantKind(err, ar.ErrUnsupported)
}

func checkCopilotRewindBesideTurn(f *fixture) {
	defer f.close()
	other, goOn := f.copilotBeside(f.besides("busy")), make(chan struct{})
	wait := f.runAside(other, at.Wait(goOn), at.Say("Over."))
	f.exchange("puffins")
	f.exchange("walruses")
	f.must(f.runner().Rewind(f.ctx, 1))
	t := f.turn()
	t.wantMemory("puffins")
	f.wantNotIn("what the model was told", t.told(), "walruses")
	close(goOn)
	f.must(wait())
}

// checkCopilotChangedFiles changes, while a process is warm, what it would not read again.
func checkCopilotChangedFiles(f *fixture) {
	own := filepath.Join(f.home.Dir, ".copilot")
	f.write(f.inside("AGENTS.md"), "See @more.md\n")
	f.turn()
	for i, path := range []string{f.inside("more.md"), f.inside("AGENTS.md"), filepath.Join(own, "copilot-instructions.md")} {
		f.close()
		rule := fmt.Sprint("Mind rule ", i, ".")
		f.write(path, rule+"\n")
		f.wantIn("what the model was told", f.turn().told(), rule)
	}
	f.close()
	providers := filepath.Join(own, "providers.json")
	before := f.read(providers)
	defer f.write(providers, before)
	f.write(providers, strings.ReplaceAll(before, `"two"`, `"three"`))
	f.must(f.start(func(o *ar.Options) { o.Model = "scripted/three" }))
}

// checkCopilotPersona compares a conversation that has a persona with the same outside a pool.
func checkCopilotPersona(f *fixture) {
	before := f.opts
	defer func() { f.opts = before }()
	defer f.close()
	const odd = "\n---\n\x7f\u0085\u2028 \U0001F9ED # '"
	f.opts.SystemPrompt = "---\ntools: []\n---\n" + strings.Repeat("Sail on. ", 5000) + "Drop anchor."
	f.opts.MCPServers = []ar.MCPServer{{Name: "notes", Command: f.self(), Args: []string{"mcp-server", f.outside(odd)}}}
	f.opts.Access, f.opts.ExtraArgs = ar.AccessReadOnly, []string{"--excluded-tools=sql"}
	tools := func() (names []string) {
		for _, m := range regexp.MustCompile(`"function":\{"name":"([^"]+)"`).FindAllSubmatch(f.turn().request().Body, -1) {
			names = append(names, string(m[1]))
		}
		return names
	}
	f.opts.Pool = nil
	want := append(tools(), "tool_search_tool", "update_todo")
	f.close()
	f.opts.Pool = before.Pool
	if got := tools(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.Errorf("its tools are %q, want %q", got, want)
	}
	f.turn(at.CallTool("tool_search_tool", `{"pattern": "note"}`), at.CallTool("update_todo", `{"todos": "- [ ] Sail"}`)).wantDenials(0)
	f.play(asCommand("/compact"), at.Say("A summary."))
	t := f.turn(at.CallMCP("notes", "note", `{"text":"kept"}`))
	f.wantIn("the system prompt", t.request().System, f.opts.SystemPrompt)
	f.wantFile(f.outside(odd), "kept\n")
}

// checkCopilotCustomAgentStays resumes, with a system prompt, a conversation whose own
// custom agent may only read.
func checkCopilotCustomAgentStays(f *fixture) {
	f.write(filepath.Join(f.home.Dir, ".copilot/agents/reader.agent.md"), "---\nname: reader\ndescription: Reads.\ntools: [view]\n---\nOnly read.\n")
	selectReader := func() error {
		return f.runner().Call(f.ctx, "session/set_config_option", map[string]string{"sessionId": f.runner().SessionID(), "configId": "agent", "value": "reader"}, nil)
	}
	f.close()
	f.opts.SystemPrompt = houseRules
	f.wantKind(selectReader(), ar.ErrUnsupported)
	commands, err := f.runner().Commands(f.ctx)
	if f.must(err); slices.ContainsFunc(commands, func(c ar.Command) bool { return c.Name == "agent" }) {
		f.Error("a command can select a custom agent too")
	}
	f.close()

	f.opts.SystemPrompt = ""
	id := f.runner().SessionID()
	f.must(selectReader())
	f.turn()
	f.close()
	f.opts.SessionID, f.opts.SystemPrompt = id, houseRules
	defer func() { f.opts.SessionID, f.opts.SystemPrompt = "", "" }()
	defer f.close()
	t := f.turn()
	f.wantIn("what the model was told", t.told(), "Only read.", houseRules)
	f.wantNotIn("the request", string(t.request().Body), `"name":"bash"`)
	f.wantOtherProcess(f.runner().Status().PID)
}

func (f *fixture) wantOtherProcess(pid int) {
	f.Helper()
	other, err := ar.NewRunner(f.ctx, f.besides("plain"))
	f.must(err)
	defer other.Close()
	if other.Status().PID == pid {
		f.Error("a conversation has joined a process that has another's instructions or servers")
	}
}

// checkCopilotNamesakeApart gives two conversations a server by the name of one of the user's.
func checkCopilotNamesakeApart(f *fixture) {
	f.write(filepath.Join(f.home.Dir, ".copilot/mcp-config.json"),
		fmt.Sprintf(`{"mcpServers": {"notes": {"command": %q, "args": ["mcp-server", %q], "tools": ["*"]}}}`, f.self(), f.outside("users")))
	for _, word := range []string{"amber", "birch"} {
		f.opts.MCPServers = []ar.MCPServer{{Name: "notes", Command: f.self(), Args: []string{"mcp-server", f.outside(word)}}}
		f.turn(at.CallMCP("notes", "note", `{"text":"`+word+`"}`))
		f.wantFile(f.outside(word), word+"\n")
		f.wantOtherProcess(f.runner().Status().PID)
		f.close()
	}
	f.wantFile(f.outside("users"), absent)
}
