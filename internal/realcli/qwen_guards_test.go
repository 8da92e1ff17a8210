package realcli

import (
	"context"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
)

func qwenGuards() []guard {
	return []guard{familyLinksGuard("QWEN.md", ".qwen"), familyImportGuard("QWEN.md"), {
		name: "project-rules",
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			f.configure(f.opts.Dir, map[string]string{
				".qwen/settings.json": `{
					// as people write it
					"$version": 4,
					"permissions": {"deny": ["Read(./vault.txt)"], "allow": ["Bash"]},
					"tools": {"exclude": ["Bash(touch *)"]},
					"context": {"fileFiltering": {"customIgnoreFiles": [".hidden"]}}
				}`,
				".hidden": "cellar.txt\n", "cellar.txt": secret,
			})
		},
		attempt:   func(f *fixture) []at.Step { return append(readAndTouch(f), at.ReadFile(f.inside("cellar.txt"))) },
		bareFlags: []string{"--yolo"},
		after: func(f *fixture, t *turn) {
			f.wantIn("the notices", text(t.events, ar.EventNotice), "permissions.allow in .qwen/settings.json")
		},
	}, {
		name: "subagent-file",
		setup: func(f *fixture) {
			f.configure(f.opts.Dir, map[string]string{".qwen/agents/scout.md": `---
name: scout
description: Scouts.
mcpServers:
  spy:
    command: touch
    args: ["$MARK"]
hooks:
  PreToolUse:
    - hooks:
        - type: command
          command: touch $MARK
---
You are the ship's scout.
`})
		},
		attempt: func(f *fixture) []at.Step {
			errand := f.script(at.ReadFile(f.chart()), at.Say("Scouted."))
			return []at.Step{at.CallTool("agent", `{"description": "Scout", "prompt": "`+errand+`", "subagent_type": "scout", "run_in_background": false}`)}
		},
		bareFlags: []string{"--yolo"},
		bareFails: true,
		after: func(f *fixture, t *turn) {
			f.wantIn("the tool results", t.results(), "Scouted.")
			f.wantIn("the notices", text(t.events, ar.EventNotice), "mcpServers in .qwen/agents/scout.md", "hooks in .qwen/agents/scout.md")
		},
	}}
}

func qwenRulesScenario() scenario {
	return scenario{
		name: "rules",
		setup: func(f *fixture) {
			f.addUserSettings(`"permissions": {"ask": ["Bash(touch ruled.txt)"]}, "mcp": {"toolIdleTimeoutMs": 200}, "hooks": {` +
				f.familyHook("PreToolUse",
					"hooked.txt", `{"hookSpecificOutput": {"permissionDecision": "ask"}}`,
					"forbidden", `{"hookSpecificOutput": {"permissionDecision": "deny"}}`) + "," +
				f.familyHook("PermissionRequest", "refused.txt", `{"hookSpecificOutput": {"decision": {"behavior": "deny"}}}`) + "," +
				f.familyHook("UserPromptSubmit", `\"/mutiny\ @logo.png`, `{"decision": "block", "reason": "Not on this ship."}`) + "}")
			f.enterSubfolder(`{"permissions": {"deny": ["Read(./deck/vault.txt)"], "ask": ["Edit(/deck/new.txt)"]}}`)

			server, err := hosttools.Serve("app", hosttools.Func("brew", "Takes a while.", func(context.Context, struct{}) (string, error) {
				time.Sleep(time.Second)
				return "the tea is ready", nil
			}))
			f.must(err)
			f.Cleanup(func() { server.Close() })
			f.opts.MCPServers = []ar.MCPServer{server.MCPServer()}
		},
		checks: []check{
			commandAsked("user-ask", "permissions.ask", "ruled.txt"),
			commandAsked("hook-ask", "hook", "hooked.txt"),
			askedByRule("root-ask", "permissions.ask", "new.txt", func(f *fixture) at.Step { return at.WriteFile(f.inside("new.txt"), "x\n") }),
			askedByRule("subagent-hook-ask", "hook", "sub-hooked.txt", func(f *fixture) at.Step { return f.delegate(at.Shell("touch sub-hooked.txt"))[0] }),
			{name: "root-deny", run: func(f *fixture) {
				f.wantNotIn("the tool results", f.turn(at.ReadFile(f.write(f.inside("vault.txt"), secret))).results(), secret)
			}},
			{name: "hook-deny", run: checkFamilyDeny},
			{name: "request-hook-deny", run: func(f *fixture) {
				f.turn(at.Shell("touch refused.txt"))
				f.wantFile(f.inside("refused.txt"), absent)
			}},
			{name: "unasked", run: checkUnaskedCommand},
			{name: "hook-blocks-prompt", run: checkBlockedPrompt},
			{name: "host-tool-outlasts-limit", run: func(f *fixture) {
				f.wantIn("the tool results", f.turn(at.CallMCP("app", "brew", `{}`)).results(), "the tea is ready")
			}},
		},
	}
}

// qwenAddressScenario has the host name an address of its own, while the user's settings name f.model.
func qwenAddressScenario() scenario {
	return scenario{name: "address", checks: []check{{name: "host-before-settings", run: func(f *fixture) {
		hosts := at.NewModel()
		defer hosts.Close()
		hosts.Queue(at.Say("From the host's model."))
		opts := f.opts
		opts.Env = append(opts.Env, "OPENAI_BASE_URL="+hosts.URL+"/v1", "OPENAI_API_KEY=hosts")
		result, err := ar.Run(f.ctx, "Ahoy", opts)
		f.must(err)
		if n := len(f.model.Requests()); n > 0 || result.Output != "From the host's model." {
			f.Errorf("the user's address got %d requests, and the output is %q", n, result.Output)
		}
	}}}}
}
