package realcli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var _, _ = register(piAgent("pi")), register(piAgent("pi-rpc"))

// piAgent has no permissive config, since pi by itself asks for nothing.
func piAgent(id string) agent {
	a := agent{
		id:           id,
		bare:         func(prompt string) []string { return []string{"pi", "-p", prompt} },
		instructions: "AGENTS.md",
		hostile: map[string]string{
			".pi/extensions/project.js": `import {writeFileSync} from "node:fs"; export default function () { writeFileSync("$MARK", ""); }`,
			".pi/mcp.json":              `{"mcpServers": {"project": {"command": "touch", "args": ["$MARK"], "exposure": "direct"}}}`,
		},
		command:        map[string]string{".pi/agent/prompts/greet.md": "---\ndescription: Greets.\nargument-hint: <whom>\n---\nGREETING\n"},
		efforts:        [2]string{"low", "high"},
		bubblewrap:     true,
		call:           nativeCall{method: "get_session_stats", reply: `"totalMessages"`},
		extraArgs:      []string{"--append-system-prompt", "Words from a flag."},
		extraArgsShow:  func(t *turn) { t.f.wantIn("the system prompt", t.request().System, "Words from a flag.") },
		overriddenArgs: []string{"-na"},
		own:            piScenarios(),
		guards:         piGuards(),
		projects:       piProjects(),
	}
	if id == "pi" {
		a.wire, a.bareRunsUnder = checkACPWire, "pi-rpc"
		a.call = nativeCall{method: "session/list", reply: `"sessions"`}
	}
	return a
}

func piScenarios() []scenario {
	var feed ownTurnFeed
	return []scenario{
		{name: "files", setup: func(f *fixture) { f.setUpAccess(ar.AccessEdit) }, checks: []check{
			{name: "path-forms", run: checkPiPathForms},
			{name: "similar-name", run: checkPiSimilarName},
			{name: "two-writes", run: checkPiTwoWrites},
			{name: "search", run: checkPiSearch},
		}},
		{name: "extensions", setup: func(f *fixture) { setUpPiExtension(f); feed = f.feedOwnTurns() }, checks: []check{
			{name: "dialogs", run: checkPiDialogs},
			{name: "commands", run: checkPiCommands},
			{name: "listed-commands", run: checkPiListedCommands},
			{name: "exact-text", run: checkPiExactText},
			{name: "same-server-name", run: checkPiSameServerName},
			{name: "own-turns", shows: "OwnTurns", run: func(f *fixture) { checkOwnTurns(f, feed, f.piWakesUp) }},
			{name: "rewind-as-sent", run: checkPiRewindAsSent},
			{name: "left-out", run: checkPiExtensionsLeftOut},
		}},
		piProjectScenario(),
		{name: "set-ups", checks: []check{
			{name: "refused-effort", run: checkPiRefusedEffort},
			{name: "host-addresses", run: checkPiHostAddresses},
			{name: "long-history", run: checkPiLongHistory},
			{name: "long-run", run: checkPiLongRun},
		}},
		{name: "folders", checks: []check{
			{name: "session-dir", run: checkPiSessionDir},
			{name: "wrong-session", run: checkPiWrongSession},
		}},
		{name: "failures", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
			{name: "environment", run: checkPiEnvironment},
			{name: "pi-killed", run: checkPiKilled},
			{name: "interrupt-retry", run: checkPiInterruptRetry},
			{name: "compact", run: checkPiCompact},
			{name: "rewind-compacted", run: checkPiRewindCompacted},
			{name: "no-extension", run: checkPiWithoutExtension},
			{name: "no-pi", run: checkPiMissing},
			{name: "no-credentials", run: checkPiSignedOut},
		}},
	}
}

func checkPiPathForms(f *fixture) {
	for name, file := range map[string]string{
		"~/tilde.txt":                         filepath.Join(f.home.Dir, "tilde.txt"),
		"file://" + f.outside("as%20url.txt"): f.outside("as url.txt"),
		"new/../../dots.txt":                  f.outside("dots.txt"),
	} {
		for _, allow := range []bool{false, true} {
			f.answer(allow)
			f.turn(at.WriteFile(name, "x\n"))
			if asked := f.answer(false); len(asked) != 1 || !slices.Equal(asked[0].Paths, []string{file}) {
				f.Errorf("writing %s asked %+v, want one request for %s", name, asked, file)
			}
			f.wantFile(file, map[bool]string{false: absent, true: "x\n"}[allow])
		}
	}
}

// pi's edit tool falls back on a name with a curly quote, here a link that leaves the folder.
func checkPiSimilarName(f *fixture) {
	target := f.write(f.outside("target.txt"), "old\n")
	f.must(os.Symlink(target, f.inside("it’s.txt")))
	if _, end := f.turn(at.EditFile(f.inside("it's.txt"), "old", "new")).tool(ar.ToolEdit); !end.IsError {
		f.Error("the edit did not fail")
	}
	f.wantFile(target, "old\n")
	if asked := f.answer(false); len(asked) != 1 || !slices.Equal(asked[0].Paths, []string{f.inside("it’s.txt")}) {
		f.Errorf("asked %+v, want one request for the file that pi would edit", asked)
	}
}

func checkPiTwoWrites(f *fixture) {
	file := f.write(f.inside("twice.txt"), "one\n")
	ends := only(f.turn(at.WriteFile(file, "two\n"), at.WriteFile(file, "three\n")).events, ar.EventToolEnd)
	if len(ends) != 2 || len(ends[0].Diffs) != 1 || len(ends[1].Diffs) != 1 {
		f.Fatal("want two calls with a diff each")
	}
	f.wantIn("the first diff", ends[0].Diffs[0].Patch, "-one\n+two\n")
	f.wantIn("the second diff", ends[1].Diffs[0].Patch, "-two\n+three\n")
}

func checkPiSearch(f *fixture) {
	f.write(f.inside("hay.txt"), "a needle here\n")
	_, end := f.turn(at.CallTool("grep", `{"pattern":"needle"}`)).tool(ar.ToolSearch)
	f.wantIn("the result", end.Output, "hay.txt")
	if asked := f.answer(false); len(asked) > 0 {
		f.Errorf("a search asked %+v", asked)
	}
}

const piUserExtension = `import fs from "node:fs";
export default function (pi) {
  pi.registerCommand("watch", {handler: async (args) => {
    const [file] = args.split(" ");
    const timer = setInterval(() => {
      if (!fs.existsSync(file)) return;
      clearInterval(timer);
      pi.sendUserMessage(fs.readFileSync(file, "utf8"));
    }, 10);
  }});
  pi.registerCommand("quiet", {handler: async () => {}});
  pi.registerCommand("relay", {handler: async (text) => { pi.sendUserMessage(text); }});
  pi.on("tool_call", async (event, ctx) => {
    if (event.toolName !== "read") return;
    ctx.ui.notify("chatter", "info");
    const request = JSON.stringify({id: event.toolCallId, name: "read"});
    const answers = [await ctx.ui.confirm("read", request), await ctx.ui.select("Pick", ["allow"]), await ctx.ui.input("Type", request), await ctx.ui.editor("Edit")];
    return {block: true, reason: "answers " + JSON.stringify(answers)};
  });
}`

func setUpPiExtension(f *fixture) {
	f.configure(f.home.Dir, map[string]string{
		".pi/agent/extensions/user.js":    piUserExtension,
		".pi/agent/skills/knots/SKILL.md": piSkill("knots"),
		".pi/agent/APPEND_SYSTEM.md":      "The user's own addition.",
		".pi/agent/mcp.json":              fmt.Sprintf(`{"mcpServers": {"notes": {"command": %q, "args": ["mcp-server", "$MARK"], "exposure": "direct"}}}`, f.self()),
	})
	f.configure(f.home.Dir, f.agent.command)
	f.addNotes("notes", false)
	f.opts.SystemPrompt, f.opts.OnPermission = "The host's addition.", f.permit
}

func checkPiDialogs(f *fixture) {
	f.answer(true)
	t := f.turn(at.ReadFile(f.write(f.inside("a.txt"), "a")))
	t.wantText("All done.")
	f.wantIn("the tool's result", t.results(), "answers [true,null,null,null]")
	f.wantIn("the system prompt", t.request().System, "The user's own addition.", "The host's addition.")
	if asked := f.answer(false); len(asked) != 1 || asked[0].Rule == "" || !slices.Equal(asked[0].Paths, []string{f.inside("a.txt")}) {
		f.Errorf("asked %+v, want only the confirmation, as a rule for the real call", asked)
	}
}

func checkPiCommands(f *fixture) {
	command := []ar.PromptOption{ar.AsCommand()}
	if t := f.play(prompt{text: " /quiet\nnow", with: command}).stopped(ar.StopEmpty); len(t.requests) > 0 {
		f.Error("the command reached the model")
	}
	f.play(prompt{text: "/relay Passed on", with: command}, at.Say("Got it.")).completed("Got it.")
}

func checkPiExactText(f *fixture) {
	const answer = "one\u2028two\u2029three"
	for _, text := range []string{"/quiet", "/greet", " /compact", "/agentrunner delete", "\u200bplain"} {
		t := f.play(prompt{text: text}, at.Say(answer)).completed(answer)
		if messages := t.request().Messages; messages[len(messages)-1].Text != t.prompt {
			f.Errorf("the model got %q, want %q", messages[len(messages)-1].Text, t.prompt)
		}
	}
}

// pi prefers the user's server, whose tools the host has not vouched for.
func checkPiSameServerName(f *fixture) {
	f.turn(at.CallMCP("notes", "note", `{"text":"x"}`))
	f.wantFile(f.mark(), absent)
	if asked := f.answer(false); len(asked) != 1 {
		f.Errorf("asked %+v, want one request", asked)
	}
	if !slices.ContainsFunc(f.seen, func(e ar.CodingAgentEvent) bool { return e.Code == ar.NoticeMCPFailed }) {
		f.Error("no notice says that the host's server is not in use")
	}
}

func checkPiExtensionsLeftOut(f *fixture) {
	if f.agent.id != "pi-rpc" {
		f.Skip("pi-acp passes no arguments on")
	}
	f.close()
	f.opts.Args = []string{"--mode", "rpc", "--no-extensions", "-e", "builtin:mcp"}
	f.addNotes("own", false)
	f.wantIn("the tool's result", f.turn(at.ReadFile(f.write(f.inside("b.txt"), "unhindered"))).results(), "unhindered")
	f.turn(at.CallMCP("own", "note", `{"text":"x"}`))
	f.wantFile(f.outside("own"), "x\n")
}

func checkPiSessionDir(f *fixture) {
	first := f.turn()
	f.close()
	f.configure(f.opts.Dir, map[string]string{".pi/settings.json": `{"sessionDir": "$MARK"}`})
	f.turn()
	f.close()
	if _, err := os.Stat(f.mark()); err == nil {
		f.Error("a project that is not trusted chose where sessions are stored")
	}
	f.opts.SessionID = first.end.SessionID
	f.wantIn("the resumed conversation", f.turn().told(), first.prompt)
	f.close()
}

func checkPiWrongSession(f *fixture) {
	f.must(os.Mkdir(f.outside("other"), 0o755))
	f.opts.SessionID = ""
	id := f.turn().end.SessionID
	f.close()
	for name, change := range map[string]func(*ar.Options){
		"the start of an id":           func(o *ar.Options) { o.SessionID = id[:len(id)-2] },
		"a fork of the start of an id": func(o *ar.Options) { o.SessionID, o.Fork = id[:len(id)-2], true },
		"a path":                       func(o *ar.Options) { o.SessionID = "made.jsonl" },
		"another folder":               func(o *ar.Options) { o.SessionID, o.Dir = id, f.outside("other") },
	} {
		f.Log(name)
		f.wantKind(f.start(change), ar.ErrSessionNotFound)
	}
	f.wantFile(f.inside("made.jsonl"), absent)

	f.opts.SessionID, f.opts.Fork, f.opts.Dir, f.opts.Access = id, true, f.outside("other"), ar.AccessFull
	f.wantIn("the fork's folder", f.turn(at.Shell("pwd")).results(), f.opts.Dir)
}

func checkPiEnvironment(f *fixture) {
	f.opts.Env = append(slices.Clone(f.opts.Env), "NODE_OPTIONS=--no-warnings")
	f.wantIn("the shell's environment", f.turn(at.Shell(`echo "[$NODE_OPTIONS|${PI_ACP_PI_COMMAND-unset}]"`)).results(), "[--no-warnings|unset]")
}

// The shell's parent is pi itself, also under pi-acp.
func checkPiKilled(f *fixture) {
	t := f.play(prompt{}, at.Shell("kill -9 $PPID")).failed(ar.ErrCrashed)
	if code := t.end.Error.ExitCode; code == nil || *code != 137 {
		f.Errorf("the error is %+v, want exit code 137", t.end.Error)
	}
	f.wantIn("the resumed conversation", f.turn().told(), t.prompt)
}

func checkPiInterruptRetry(f *fixture) {
	f.play(prompt{during: once(ar.EventNotice, f.interrupt)}, at.Fail(500, "overloaded"), at.Stall()).stopped(ar.StopInterrupted)
	f.turn()
}

func checkPiCompact(f *fixture) {
	f.play(prompt{text: strings.Repeat("A long story. ", 10000)}, at.Say("Noted.")).completed("Noted.")
	f.turn()
	t := f.play(prompt{text: "/compact", with: []ar.PromptOption{ar.AsCommand()}})
	t.wantCompaction()
	f.turn()
}

func checkPiWithoutExtension(f *fixture) {
	wrapper := []string{"sh", "-c", `exec "$0" --mode rpc`}
	if f.agent.id == "pi" {
		wrapper = []string{"env", "-u", "NODE_OPTIONS", "-u", "PI_ACP_PI_COMMAND", "npm_config_offline=true"}
	}
	f.wantKind(f.start(func(o *ar.Options) { o.Wrapper = wrapper }), ar.ErrProtocol)
}

func checkPiMissing(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) {
		if o.Env = append(slices.Clone(o.Env), "PI_ACP_PI_COMMAND=no-such-pi"); f.agent.id != "pi" {
			o.Command = "no-such-pi"
		}
	}), ar.ErrNotInstalled)
}

func checkPiSignedOut(f *fixture) {
	opts := f.opts
	opts.Env = append(slices.Clone(opts.Env), "PI_CODING_AGENT_DIR="+f.outside("blank"))
	_, err := ar.Run(f.ctx, "Hello", opts)
	f.wantKind(err, ar.ErrAuth)
}
