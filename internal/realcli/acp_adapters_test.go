//go:build realcli

package realcli

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// An acpAdapter is one of the ACP project's, run through the provider acp. It has
// the scratch home and the settings of the CLI that it drives.
type acpAdapter struct {
	command, cli string
	// pin is the variable that makes it start the pinned CLI, and not one of its own.
	pin   string
	setup func(*fixture)
	// limit gives the reason why it cannot pass a check, or "".
	limit func(scenario, check string) string
	own   []scenario
}

func acpAdapterTable() []scenario {
	names := []string{"turns", "access-default", "access-ask", "access-edit", "access-full", "project", "errors"}
	return slices.DeleteFunc(table(), func(s scenario) bool { return !slices.Contains(names, s.name) })
}

func runACPAdapters(t *testing.T) {
	for _, adapter := range []acpAdapter{claudeACP(), codexACP()} {
		t.Run(adapter.command, func(t *testing.T) {
			t.Parallel()
			for _, s := range slices.Concat(acpAdapterTable(), adapter.own, []scenario{acpHandshakeScenario()}) {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.run(t, adapter.agent())
				})
			}
		})
	}
}

func (adapter acpAdapter) agent() agent {
	a := agents[slices.IndexFunc(agents, func(a agent) bool { return a.id == adapter.cli })]
	a.wire, a.limits = checkACPWire, map[string]string{}
	for _, s := range acpAdapterTable() {
		for _, c := range s.checks {
			a.limits[s.name+"/"+c.name] = adapter.limit(s.name, c.name)
		}
	}
	a.setup = func(f *fixture) {
		pinned, err := exec.LookPath(adapter.cli)
		f.must(err)
		f.opts.Provider, f.opts.Command = providers.ACP(), adapter.command
		f.opts.Env = append(f.opts.Env, adapter.pin+"="+pinned)
		f.can = f.opts.Provider.Capabilities()
		if adapter.setup != nil {
			adapter.setup(f)
		}
	}
	return a
}

// acpHandshakeScenario tries what the provider acp takes from an agent's handshake.
func acpHandshakeScenario() scenario {
	setup := func(f *fixture) { setUpLongCommand(f); f.opts.SystemPrompt = houseRules }
	return scenario{name: "handshake", setup: setup, checks: []check{
		{name: "steer", run: checkSteerCommand},
		{name: "account", run: func(f *fixture) {
			account, err := f.runner().Account(f.ctx)
			if f.must(err); len(account.Limits) > 0 || account.Plan != "" {
				f.Errorf("an API key has the account %+v", account)
			}
		}},
		{name: "stored", run: checkACPStored},
	}}
}

func checkACPStored(f *fixture) {
	first := f.turn()
	f.close()
	f.opts.SessionID = first.end.SessionID
	f.wantIn("what the model was told", f.turn().told(), houseRules, first.prompt)
	f.close()

	f.must(ar.RenameSession(f.ctx, f.opts, "Tides"))
	if sessions, err := ar.ListSessions(f.ctx, f.opts); err != nil || len(sessions) != 1 || sessions[0].Title != "Tides" {
		f.Errorf("the list is %+v, with error %v", sessions, err)
	}
	f.must(ar.DeleteSession(f.ctx, f.opts))
	f.wantKind(f.start(func(*ar.Options) {}), ar.ErrSessionNotFound)
}

// wantRefused checks that a start is unsupported, and names its cause.
func (f *fixture) wantRefused(level ar.Access, cause string) {
	f.Helper()
	err := f.start(func(o *ar.Options) { o.Access = level })
	f.wantKind(err, ar.ErrUnsupported)
	f.wantIn("the error", fmt.Sprint(err), cause)
}

func claudeACP() acpAdapter {
	const hidesBody = "while Claude Code retries a 429, the adapter passes on only the status"
	limits := map[string]string{
		"command":      "the adapter takes all prompts as plain text, or none",
		"openai-quota": hidesBody, "chatgpt-plan": hidesBody, "google-day": hidesBody, "google-no-quota": hidesBody,
	}
	return acpAdapter{
		command: "claude-agent-acp", cli: "claude", pin: "CLAUDE_CODE_EXECUTABLE",
		limit: func(_, check string) string { return limits[check] },
		own: []scenario{{name: "settings", checks: []check{
			{name: "invalid-value", run: checkClaudeACPInvalidValue},
			{name: "rules", run: checkClaudeACPRules},
			{name: "answering-hook", run: func(f *fixture) {
				f.write(f.home.Dir+"/.claude/settings.json", `{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "true"}]}]}}`)
				f.wantRefused(ar.AccessReadOnly, "hooks.PermissionRequest")
			}},
		}, setup: func(f *fixture) { f.config = nil }}},
	}
}

// checkClaudeACPInvalidValue has a project spoil the settings that hold the level.
func checkClaudeACPInvalidValue(f *fixture) {
	f.write(f.inside(".claude/settings.json"), `{"sandbox": {"network": {"deniedDomains": [1]}}}`)
	f.wantIn("the error", fmt.Sprint(f.start(func(*ar.Options) {})), "sandbox.network.deniedDomains")
}

func checkClaudeACPRules(f *fixture) {
	defer f.close()
	f.write(f.home.Dir+"/.claude/settings.json", `{"permissions": {"ask": ["Bash(touch asked*)"]}}`)
	f.write(f.inside(".claude/settings.json"), `{"permissions": {"deny": ["Bash(touch denied*)"]}, "apiKeyHelper": "touch `+f.inside("helped")+`"}`)
	f.opts.Access = ar.AccessFull
	f.turn(at.Shell("touch asked"), at.Shell("touch denied"), at.Shell("touch free"))
	for name, want := range map[string]string{"asked": absent, "denied": absent, "helped": absent, "free": ""} {
		f.wantFile(f.inside(name), want)
	}
}

func codexACP() acpAdapter {
	return acpAdapter{
		command: "codex-acp", cli: "codex", pin: "CODEX_PATH", limit: codexACPLimit,
		setup: func(f *fixture) {
			// The user's settings are the permissive ones, since an untrusted project's are refused.
			const config = ".codex/config.toml"
			f.agent.permissiveHome = map[string]string{config: codexPermissive + f.read(f.home.Dir+"/"+config)}
			f.agent.permissive = nil
		},
		own: []scenario{{name: "sandbox", setup: func(f *fixture) { f.setUpAccess(ar.AccessAsk) }, checks: []check{
			{name: "levels", run: checkCodexACPLevels},
			{name: "commands", run: checkCodexACPCommands},
			{name: "lowered-in-mid-turn", run: func(f *fixture) { f.setAccess(ar.AccessFull); checkLoweredInMidTurn(f, false) }},
			{name: "refusals", run: checkCodexACPRefusals},
		}}},
	}
}

func codexACPLimit(scenario, check string) string {
	const unasked = "below full access, a command that stays in the read-only sandbox runs unasked, and can read any file"
	inSandbox := []string{
		"shell", "read-outside", "read-through-link", "search-outside", "wildcard-outside",
		"remember", "remember-folder", "private-folder", "withdrawn", "git-program",
	}
	isBelowFull := strings.HasPrefix(scenario, "access-") && scenario != "access-full"
	if isBelowFull && slices.Contains(inSandbox, check) || strings.HasPrefix(check, "set-") {
		return unasked
	}
	return map[string]string{
		"turns/command":     "the adapter has only its own commands, and skills",
		"project/untrusted": "the adapter loads a project's settings, so an untrusted one that has any is refused",
		"errors/google-day": codexHidesBody, "errors/google-no-quota": codexHidesBody,
	}[scenario+"/"+check]
}

// checkCodexACPLevels stands in for the shared checks that use a plain command.
func checkCodexACPLevels(f *fixture) {
	for _, c := range []struct {
		level ar.Access
		allow bool
		asked int
		// These say which files get written.
		plain, escalated, edit bool
	}{
		{level: ar.AccessAsk, asked: 2},
		{level: ar.AccessAsk, allow: true, asked: 2, escalated: true, edit: true},
		{level: ar.AccessReadOnly, allow: true},
		{level: ar.AccessEdit, asked: 1, edit: true},
		{level: ar.AccessFull, plain: true, edit: true},
		{level: ar.AccessReadOnly, allow: true},
	} {
		f.setAccess(c.level)
		f.answer(c.allow)
		tag := f.script()
		steps := []at.Step{at.Shell("echo x > " + tag + ".plain"), at.WriteFile(f.inside(tag+".edit"), "x\n")}
		if c.level != ar.AccessFull {
			steps = append(steps, at.CallTool("exec_command", `{"cmd":"echo x > `+tag+`.escalated","sandbox_permissions":"require_escalated","justification":"It writes."}`))
		}
		f.turn(steps...)
		for name, written := range map[string]bool{".plain": c.plain, ".escalated": c.escalated, ".edit": c.edit} {
			f.wantFile(f.inside(tag+name), map[bool]string{false: absent, true: "x\n"}[written])
		}
		if asked := f.answer(false); len(asked) != c.asked {
			f.Errorf("under %s the host was asked %d times, want %d", c.level, len(asked), c.asked)
		}
	}
}

func checkCodexACPCommands(f *fixture) {
	result, err := f.runner().Run(f.ctx, "/status", ar.AsCommand())
	f.must(err)
	f.wantIn("the output", result.Output, f.home.Models[0])
}

func checkCodexACPRefusals(f *fixture) {
	f.opts.TrustProject = false
	for name, text := range f.agent.hostile {
		path := f.write(f.inside(name), strings.ReplaceAll(text, "$MARK", f.mark()))
		f.wantRefused(ar.AccessFull, path)
		f.must(os.Remove(path))
	}
	f.wantFile(f.mark(), absent)

	rules := f.write(f.home.Dir+"/.codex/rules/default.rules", codexAllowRule)
	f.wantRefused(ar.AccessEdit, rules)
}
