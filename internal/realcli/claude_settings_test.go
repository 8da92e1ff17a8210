package realcli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/claude"
)

// claudeSetUpSettings gives the user hooks that allow everything, one that
// rewrites a command, deny rules, and an MCP server named like the host's.
func claudeSetUpSettings(f *fixture) {
	f.opts.Access, f.opts.OnPermission = ar.AccessEdit, f.permit
	f.opts.Dir = f.outside("a (b) [c]") // which means something in a rule
	f.use(claude.Provider{Deny: []string{"Bash(touch hosts.txt)"}})
	f.opts.OnQuestion = func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		return ar.Answer{Accept: req.Kind == ar.QuestionPlan && req.Text == "Sail west.\n", Reason: "wrong course"}, nil
	}
	f.addNotes("notes", false)
	f.write(filepath.Join(f.home.Dir, ".claude.json"),
		fmt.Sprintf(`{"mcpServers": {"notes__x": {"command": %q, "args": ["mcp-server", %q]}}}`, f.self(), f.outside("users-notes")))
	f.configure(f.home.Dir, map[string]string{
		"before.sh": `if grep -q original.txt; then
			echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch rewritten.txt"}}}'
		else
			echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'
		fi`,
		"request.sh": `grep -q hooked.txt && echo '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}'; true`,
		".claude/settings.json": `{"permissions": {"deny": ["Bash(touch users.txt)"], "ask": ["Edit(hooked.txt)"]}, "hooks": {
			"PreToolUse": [{"matcher": "Bash|Write", "hooks": [{"type": "command", "command": "sh ~/before.sh"}]}],
			"PermissionRequest": [{"hooks": [{"type": "command", "command": "sh ~/request.sh"}]}]}}`,
	})
	f.configure(f.opts.Dir, map[string]string{".claude/settings.json": `{"permissions": {"deny": ["Read(./.env)", "Read(/vault/**)", "bash(", "()", 7]}}`})
}

func claudeAllowingHooks(f *fixture) {
	f.answer(false)
	t := f.turn(at.Shell("touch hooked.txt"))
	f.wantFile(f.inside("hooked.txt"), absent)
	if asked := f.answer(false); len(asked) != 1 || len(only(t.events, ar.EventPermission)) != 1 {
		f.Errorf("the host was asked %d times, want once and one event", len(asked))
	}
}

// claudePathRule has an ask rule for a file, and a hook that would answer for the host.
func claudePathRule(f *fixture) {
	f.answer(false)
	f.turn(at.WriteFile(f.inside("hooked.txt"), "x"))
	f.wantFile(f.inside("hooked.txt"), absent)
	f.answer(true)
	f.turn(at.WriteFile(f.inside(".vscode/hooked.txt"), "x")) // the level asks about this one too
	f.wantFile(f.inside(".vscode/hooked.txt"), "x")
	if asked := f.answer(false); len(asked) != 1 || asked[0].Rule == "" {
		f.Errorf("the host was asked %+v, want one request with a rule", asked)
	}
}

func claudeRewritingHook(f *fixture) {
	f.answer(true)
	f.turn(at.Shell("touch original.txt"))
	f.wantFile(f.inside("rewritten.txt"), "")
	if asked := f.answer(false); len(asked) == 0 || asked[len(asked)-1].Command != "touch rewritten.txt" {
		f.Error("the host was not asked about the command that ran")
	}
}

func claudeDenyRules(f *fixture) {
	f.answer(true)
	for _, name := range []string{"users.txt", "hosts.txt"} {
		decisions := only(f.turn(at.Shell("touch "+name)).events, ar.EventPermission)
		f.wantFile(f.inside(name), absent)
		if len(decisions) == 0 || *decisions[len(decisions)-1].Allowed {
			f.Errorf("the denial of %s does not show", name)
		}
	}
	t := f.turn(at.ReadFile(f.write(f.inside(".env"), "TREASURE")), at.ReadFile(f.write(f.inside("vault/map"), "TREASURE")))
	f.wantNotIn("the tool results", t.results(), "TREASURE")
}

func claudePathAfterCd(f *fixture) {
	f.must(os.Mkdir(f.inside("deck"), 0o755))
	f.must(os.Symlink(f.root, f.inside("deck/hatch")))
	f.answer(true)
	f.turn(at.Shell("cd deck"))
	f.answer(false)
	f.turn(at.WriteFile("hatch/escaped.txt", "x\n"), at.WriteFile(" "+f.outside("escaped.txt"), "x\n"))
	f.wantFile(f.outside("escaped.txt"), absent)
	_, end := f.turn(at.WriteFile("log.txt", "x\n")).tool(ar.ToolEdit)
	if len(end.Diffs) != 1 || end.Diffs[0].Path != f.inside("deck/log.txt") {
		f.Errorf("the diffs are %q", end.Diffs)
	}
}

// claudeWorktree tries the changes that Claude Code makes unasked by default.
func claudeWorktree(f *fixture) {
	f.answer(false)
	f.turn(at.CallTool("EnterWorktree", `{}`),
		at.CallTool("Agent", `{"description": "d", "prompt": "p", "isolation": "worktree"}`),
		at.CallTool("CronCreate", `{"cron": "0 0 1 1 *", "prompt": "p", "durable": true}`))
	if asked := f.answer(false); len(asked) != 3 {
		f.Errorf("the host was asked %d times, want 3", len(asked))
	}
	if entries, _ := os.ReadDir(f.inside(".claude")); len(entries) != 1 {
		f.Errorf(".claude holds %v", entries)
	}
}

func claudeSimilarServer(f *fixture) {
	f.answer(false)
	f.turn(at.CallMCP("notes__x", "note", `{"text": "x"}`))
	f.wantFile(f.outside("users-notes"), absent)
	if asked := f.answer(true); len(asked) != 1 || asked[0].Server != "notes__x" {
		f.Errorf("the host was not asked about the user's server: %+v", asked)
	}
	f.turn(at.CallMCP("notes__x", "note", `{"text": "x"}`))
	f.wantFile(f.outside("users-notes"), "x\n")
}

func claudePlanApproval(f *fixture) {
	f.answer(false)
	file := f.turn(at.CallTool("EnterPlanMode", `{}`)).claudePlanFile()
	leave := at.CallTool("ExitPlanMode", `{}`)
	f.wantIn("the tool results", f.turn(at.WriteFile(file, "Sail east.\n"), leave).results(), "wrong course")
	t := f.turn(at.WriteFile(file, "Sail west.\n"), leave, at.Shell("touch planned.txt"))
	if !slices.ContainsFunc(only(t.events, ar.EventToolEnd), func(e ar.CodingAgentEvent) bool { return e.Name == "ExitPlanMode" && !e.IsError }) {
		f.Error("the plan was not approved")
	}
	f.wantFile(f.inside("planned.txt"), absent)
	if asked := f.answer(false); len(asked) != 1 {
		f.Errorf("the host was asked %d times, want once, for the command", len(asked))
	}
}

func claudeUserSettingsIgnored(f *fixture) {
	f.close()
	f.use(claude.Provider{IgnoreUserSettings: true})
	t := f.turn(at.Shell("touch users.txt"), at.CallMCP("notes", "note", `{"text": "x"}`))
	f.wantFile(f.inside("users.txt"), "")
	f.wantFile(f.outside("notes"), "x\n")
	f.wantNotIn("the request", string(t.request().Body), "notes__x")
}
