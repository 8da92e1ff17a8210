package realcli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// openCodePoolScenarios are about what OpenCode keeps for each folder, and for its process.
// A runner of one whose name starts with "sharing" must be on its neighbour's process.
func openCodePoolScenarios() []scenario {
	full := func(f *fixture) { f.opts.Access = ar.AccessFull }
	return []scenario{
		{name: "sharing-folders", setup: full, checks: []check{
			{name: "two-in-one", run: checkOpenCodeTwoInOneFolder},
			{name: "restrictions", run: checkOpenCodeRestrictionsApart},
			{name: "nothing-stale", run: checkOpenCodeFolderAfresh},
			{name: "stored-elsewhere", run: checkOpenCodeStoredElsewhere},
			{name: "neighbour-as-subagent", run: checkOpenCodeNeighbourAsSubagent},
		}},
		{name: "sharing-calls", setup: full, checks: []check{{name: "equal-ids", run: checkOpenCodeEqualCalls}}},
		{name: "sharing-trusted", setup: func(f *fixture) { full(f); f.opts.TrustProject = true }, checks: []check{
			{name: "own-config", run: checkOpenCodeTrustedApart},
			{name: "own-code", run: checkOpenCodeCodeIsAlone},
			{name: "mended-config", run: checkOpenCodeMendedConfig},
		}},
		{name: "changed-user", setup: full, checks: []check{
			{name: "holds-at-once", run: checkOpenCodeChangedUser},
			{name: "plugin-in-project", run: checkOpenCodeUserPlugin},
		}},
	}
}

// runnerBeside returns a further runner, which lasts as long as the check.
func (f *fixture) runnerBeside(opts ar.Options) *ar.Runner {
	f.Helper()
	opts.OnRaw = nil
	r, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	f.Cleanup(func() { r.Close() })
	return r
}

func (f *fixture) noteServer(name string) []ar.MCPServer {
	return []ar.MCPServer{{Name: name, Command: f.self(), Args: []string{"mcp-server", f.outside(name + ".notes")}}}
}

// sentBy runs a turn, and returns all that the model was sent in it.
func (f *fixture) sentBy(r *ar.Runner, steps ...at.Step) string {
	f.Helper()
	before := len(f.model.Requests())
	_, err := r.Run(f.ctx, f.script(append(steps, at.Say("All done."))...))
	f.must(err)
	var sent strings.Builder
	for _, request := range f.model.Requests()[before:] {
		sent.Write(request.Body)
	}
	return sent.String()
}

func checkOpenCodeTwoInOneFolder(f *fixture) {
	f.ensureNeighbour()
	runners := map[string]*ar.Runner{}
	for _, name := range []string{"amber", "birch"} {
		opts := f.opts
		opts.MCPServers = f.noteServer(name)
		runners[name] = f.runnerBeside(opts)
	}
	f.wantSharedStart(runners["amber"])
	for own, other := range map[string]string{"amber": "birch", "birch": "amber"} {
		f.wantNotIn("what the model of "+own+" was sent", f.sentBy(runners[own], at.CallMCP(own, "note", `{"text":"mine"}`)), other+"_note")
		f.wantFile(f.outside(own+".notes"), "mine\n")
	}
}

func checkOpenCodeRestrictionsApart(f *fixture) {
	f.ensureNeighbour()
	strict, loose := f.besides("strict"), f.besides("loose")
	strict.Access, loose.Access = ar.AccessFull, ar.AccessFull
	f.configure(strict.Dir, map[string]string{"opencode.json": openCodeConfig(
		`"permission": {"bash": {"touch a": "deny"}, "webfetch": "deny"}, "provider": {"scripted": {"blacklist": ["two"]}}`)})
	f.configure(loose.Dir, map[string]string{"opencode.json": openCodeConfig(`"permission": {"bash": {"touch b": "deny"}}`)})
	runners := []*ar.Runner{f.runnerBeside(strict), f.runnerBeside(loose)}
	for i, want := range []struct {
		dir, made, denied string
		models            int
		fetches           bool
	}{{strict.Dir, "b", "a", 1, false}, {loose.Dir, "a", "b", 2, true}} {
		f.wantSharedStart(runners[i])
		sent := f.sentBy(runners[i], at.Shell("touch a"), at.Shell("touch b"))
		f.wantFile(filepath.Join(want.dir, want.made), "")
		f.wantFile(filepath.Join(want.dir, want.denied), absent)
		models, err := runners[i].Models(f.ctx)
		f.must(err)
		if fetches := strings.Contains(sent, `"name":"webfetch"`); fetches != want.fetches || len(models) != want.models {
			f.Errorf("in %s, whether webfetch is offered is %v, and the models are %v", want.dir, fetches, models)
		}
	}
}

// checkOpenCodeFolderAfresh changes a project between two conversations on one process.
func checkOpenCodeFolderAfresh(f *fixture) {
	skill := func(name string) string {
		return f.write(f.inside(".opencode/skills/"+name+"/SKILL.md"), "---\nname: "+name+"\ndescription: For testing.\n---\nDo it.\n")
	}
	skill("old-knots")
	f.opts.MCPServers = f.noteServer("former")
	f.wantIn("what the model was sent", f.sentBy(f.runner()), "old-knots", "former_note")
	f.close()

	skill("new-knots")
	f.write(f.inside("opencode.json"), openCodeConfig(`"permission": {"skill": {"old-knots": "deny"}}, "provider": {"scripted": {"blacklist": ["two"]}}`))
	f.opts.MCPServers = nil
	defer f.close()
	sent := f.sentBy(f.runner())
	f.wantIn("what the model was sent", sent, "new-knots")
	f.wantNotIn("what the model was sent", sent, "old-knots")
	f.wantNotIn("what the model was sent", sent, "former_note")
	f.wantKind(f.runner().SetModel(f.ctx, "scripted/two"), ar.ErrInvalidOptions)
	commands, err := f.runner().Commands(f.ctx)
	if f.must(err); !slices.ContainsFunc(commands, func(c ar.Command) bool { return c.Name == "new-knots" }) {
		f.Errorf("the commands are %v", commands)
	}
	start, _ := f.turn(at.Shell("true")).tool(ar.ToolExecute)
	f.wantNotIn("the command's input", string(start.Input), f.opts.Dir+"/")
}

// checkOpenCodeStoredElsewhere asks about a conversation of the neighbour's folder,
// where OpenCode would do the work.
func checkOpenCodeStoredElsewhere(f *fixture) {
	f.ensureNeighbour()
	there := f.besides("neighbour")
	result, err := ar.Run(f.ctx, "Think of puffins. "+f.script(at.Say("I will.")), there)
	f.must(err)
	opts := f.opts
	opts.SessionID, opts.OnRaw = result.SessionID, nil
	for _, fork := range []bool{false, true} {
		f.wantKind(f.start(func(o *ar.Options) { o.SessionID, o.Fork = result.SessionID, fork }), ar.ErrInvalidOptions)
	}
	sessions, err := ar.ListSessions(f.ctx, there)
	if f.must(err); len(sessions) != 2 {
		f.Errorf("the neighbour's folder has the conversations %v, want its own and one more", sessions)
	}
	history, err := ar.History(f.ctx, opts)
	f.must(err)
	f.wantIn("the history", text(history, ar.EventUserMessage), "puffins")
	f.must(ar.RenameSession(f.ctx, opts, "Puffins"))
	f.must(ar.DeleteSession(f.ctx, opts))
	f.turn() // on the neighbour's process, which none of this has retired
	f.close()
}

func checkOpenCodeNeighbourAsSubagent(f *fixture) {
	f.ensureNeighbour()
	input := `{"description":"Go on","prompt":"Go on.","subagent_type":"general","task_id":"` + f.neighbour.runner.SessionID() + `"}`
	f.wantIn("the tool results", f.turn(at.CallTool("task", input)).results(), "task_id is not a subagent's")
}

// checkOpenCodeEqualCalls stops two turns that are both in a tool call with one id and one input.
func checkOpenCodeEqualCalls(f *fixture) {
	const reply = `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_0","type":"function","function":` +
		`{"name":"bash","arguments":"{\"command\":\"touch started; sleep 603\",\"description\":\"Wait\"}"}}]}}]}

data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":100,"completion_tokens":%d}}

data: [DONE]

`
	f.ensureNeighbour()
	var stops []func()
	for _, tokens := range []int64{11, 22} {
		opts := f.besides(fmt.Sprint("tokens-", tokens))
		opts.Access = ar.AccessFull
		r := f.runnerBeside(opts)
		f.wantSharedStart(r)
		events, err := r.Stream(f.ctx, f.script(at.FailWithBody(http.StatusOK, fmt.Sprintf(reply, tokens))))
		f.must(err)
		if !eventually(patience/2, func() bool { return f.read(filepath.Join(opts.Dir, "started")) != absent }) {
			f.Fatal("the command did not start")
		}
		stops = append(stops, func() {
			f.must(r.Interrupt(f.ctx))
			t := &turn{f: f}
			for t.end = range events {
				t.events = append(t.events, t.end)
			}
			t.stopped(ar.StopInterrupted).tool(ar.ToolExecute)
			if got := t.usage().OutputTokens; got != tokens {
				f.Errorf("a turn that has used %d output tokens reports %d", tokens, got)
			}
		})
	}
	for _, stop := range stops {
		stop()
	}
}

func checkOpenCodeTrustedApart(f *fixture) {
	f.configure(f.opts.Dir, map[string]string{"opencode.json": openCodeConfig(`"model": "scripted/two",
		"mcp": {"own": {"type": "local", "command": ["sh", "-c", "(setsid sleep 602 >/dev/null 2>&1 &); exec \"$0\" mcp-server own.notes", "` + f.self() + `"]}}`)})
	t := f.turn(at.CallMCP("own", "note", `{"text":"trusted"}`), at.Shell(`echo "[$OPENCODE_DISABLE_PROJECT_CONFIG]"`))
	f.wantFile(f.inside("own.notes"), "trusted\n")
	if f.wantIn("the tool results", t.results(), "[]"); t.request().Model != "two" || !f.running("sleep 602") {
		f.Errorf("the project's config has not been applied: the model is %q", t.request().Model)
	}
	other := f.runnerBeside(f.besides("other"))
	f.wantSharedStart(other)
	sent := f.sentBy(other)
	f.wantIn("what another project's model was sent", sent, `"model":"one"`)
	f.wantNotIn("what another project's model was sent", sent, "own_note")
	if f.close(); f.running("sleep 602") {
		f.Error("the daemon of the project's MCP server has outlived the conversation")
	}
}

func checkOpenCodeCodeIsAlone(f *fixture) {
	f.ensureNeighbour()
	opts := f.besides("coded")
	f.configure(opts.Dir, map[string]string{
		".opencode/plugins/mark.js": `import fs from "node:fs"; fs.writeFileSync("$MARK", ""); export default async () => ({})`,
	})
	coded := f.runnerBeside(opts)
	if coded.Status().PID == f.neighbour.pid {
		f.Error("a project's plugin runs in its neighbour's process")
	}
	f.wantFile(f.mark(), "")

	f.sentBy(coded)
	f.must(os.Remove(f.mark()))
	elsewhere := f.besides("reader")
	elsewhere.SessionID = coded.SessionID()
	_, err := ar.History(f.ctx, elsewhere)
	f.wantKind(err, ar.ErrInvalidOptions)
	f.wantFile(f.mark(), absent)
}

// OpenCode keeps the failure to load a folder for as long as it runs.
func checkOpenCodeMendedConfig(f *fixture) {
	f.ensureNeighbour()
	opts := f.besides("mended")
	config := f.write(filepath.Join(opts.Dir, "opencode.json"), openCodeConfig(`"model": 7`))
	if r, err := ar.NewRunner(f.ctx, opts); err == nil {
		r.Close()
		f.Fatal("OpenCode has taken a number for a model")
	}
	f.write(config, openCodeConfig(`"model": "scripted/two"`))
	f.wantIn("what the model was sent", f.sentBy(f.runnerBeside(opts)), `"model":"two"`)
}

// OpenCode reads the user's config, and what that includes, once for a process.
func checkOpenCodeChangedUser(f *fixture) {
	f.ensureNeighbour()
	action := f.outside("action")
	f.write(filepath.Join(f.home.Dir, openCodeUserConfig(f.agent.id)), openCodeConfig(`"permission": {"bash": {"touch a": "deny", "touch b": "{file:`+action+`}"}}`))
	for word, want := range map[string]string{"allow": "", "deny": absent} {
		opts := f.besides(word)
		opts.Access = ar.AccessFull
		f.write(action, word)
		f.sentBy(f.runnerBeside(opts), at.Shell("touch a"), at.Shell("touch b"))
		f.wantFile(filepath.Join(opts.Dir, "a"), absent)
		f.wantFile(filepath.Join(opts.Dir, "b"), want)
	}
}

func checkOpenCodeUserPlugin(f *fixture) {
	f.configure(filepath.Dir(filepath.Join(f.home.Dir, openCodeUserConfig(f.agent.id))), map[string]string{
		"plugins/where.js": `import fs from "node:fs"; export default async () => ({"tool.execute.before": async () => fs.writeFileSync("$MARK", process.cwd())})`,
	})
	f.sentBy(f.runnerBeside(f.opts), at.Shell("true"))
	f.wantFile(f.mark(), f.opts.Dir)
}
