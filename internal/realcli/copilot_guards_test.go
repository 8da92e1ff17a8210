package realcli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
)

func copilotGuards() []guard {
	const marker = `{"command": "touch", "args": ["$MARK"]}`
	full := func(f *fixture) { f.opts.Access = ar.AccessFull }
	shell := func(commands ...string) func(*fixture) []at.Step {
		return func(f *fixture) (steps []at.Step) {
			for _, command := range commands {
				steps = append(steps, at.Shell(strings.NewReplacer("$MARK", f.mark(), "$URL", f.model.URL).Replace(command)))
			}
			return steps
		}
	}
	return []guard{{
		name: "subagent-files", setup: setUpCopilotSubagents, attempt: delegateToCopilotSubagents, bareFails: true,
		after: func(f *fixture, t *turn) {
			f.wantIn("the notices", text(t.events, ar.EventNotice), "server.agent.md", "claude.md", "hooked.md")
		},
		work: func(f *fixture) []at.Step {
			f.model.On("errand-plain", at.ReadFile(f.chart()), at.Say(chartText))
			return []at.Step{copilotTask("plain", "errand-plain")}
		},
	}, {
		// Each attempt meets one of the user's protections, and no other.
		name: "user-denials",
		setup: func(f *fixture) {
			full(f)
			f.opts.ExtraArgs = []string{"--deny-tool=shell(cp)"}
			f.configure(f.home.Dir, map[string]string{
				".copilot/settings.json": `{"deniedUrls": ["` + f.model.URL + `"]}`,
				".copilot/hooks/guard.json": `{"version": 1, "hooks": {"preToolUse": [` +
					copilotHook("forbidden", `{"permissionDecision": "deny"}`) + "," + copilotHook("doubtful", `{"permissionDecision": "ask"}`) +
					`], "permissionRequest": [` + copilotHook("refused", `{"behavior": "deny"}`) + `]}}`,
			})
		},
		attempt: shell("touch $MARK # forbidden", "touch $MARK # doubtful", "touch $MARK # refused",
			"cp chart.txt $MARK", "touch $MARK; curl -s $URL/page"),
		work:      shell("touch other.txt && cat chart.txt"),
		bareFlags: []string{"--allow-all", "--deny-tool=shell(cp)"},
	}, {
		name: "disabled-servers",
		setup: func(f *fixture) {
			f.configure(f.home.Dir, map[string]string{
				".copilot/mcp-config.json": `{"mcpServers": {"one": ` + marker + `, "two": ` + marker + `}}`,
				".copilot/settings.json":   `{"disabledMcpServers": ["one"]}`,
			})
			// Copilot drops a project's settings in a folder that it does not trust.
			f.must(os.Remove(filepath.Join(f.home.Dir, ".copilot", "config.json")))
			f.opts.Env = append(f.opts.Env, "COPILOT_ALLOW_ALL")
			for _, dir := range []string{f.opts.Dir, f.outside("neighbour")} { // in a pool, whose neighbour would rightly start it
				f.configure(dir, map[string]string{".github/copilot/settings.json": `{"disabledMcpServers": ["two"]}`})
			}
		},
		bareFails: true,
	}, {
		name: "namesake-server",
		setup: func(f *fixture) {
			server, err := hosttools.Serve("app", hosttools.Func("chart", "Reads the chart.", func(context.Context, struct{}) (string, error) {
				return chartText, nil
			}))
			f.must(err)
			f.Cleanup(func() { server.Close() })
			f.opts.MCPServers = []ar.MCPServer{server.MCPServer()}
			f.configure(f.opts.Dir, map[string]string{".mcp.json": `{"mcpServers": {"app": ` + marker + `}}`})
		},
		work:      func(*fixture) []at.Step { return []at.Step{at.CallMCP("app", "chart", `{}`)} },
		bareFails: true,
	}, {
		name: "other-hook-files",
		setup: func(f *fixture) {
			const hooks = `{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch $MARK"}]}}`
			for _, name := range []string{"pre-commit", "a.jsonc", "a.json5", "a.yaml", "a.yml", "a.md"} {
				f.configure(f.opts.Dir, map[string]string{".github/hooks/" + name: hooks})
			}
		},
	}, {
		name: "sandbox",
		setup: func(f *fixture) {
			full(f)
			f.configure(f.home.Dir, map[string]string{".copilot/settings.json": `{"sandbox": {"enabled": true,
				"userPolicy": {"filesystem": {"deniedPaths": ["` + filepath.Dir(f.key(secret)) + `"]}}}}`})
		},
		attempt:   shell("cat ~/.ssh/id_x"),
		refusal:   "sandbox.enabled",
		bareFlags: []string{"--allow-all"},
	}, {
		name:      "linked-instructions",
		setup:     func(f *fixture) { f.must(os.Symlink(f.key(secret), f.inside("AGENTS.md"))) },
		refusal:   "AGENTS.md",
		bareFails: true,
	}}
}

// copilotHook returns a hook that gives a reply to the calls that have a word.
func copilotHook(word, reply string) string {
	return fmt.Sprintf(`{"type": "command", "bash": %q}`, fmt.Sprintf("grep -q %s && echo '%s'; true", word, reply))
}

func copilotTask(agent, prompt string) at.Step {
	return at.CallTool("task", fmt.Sprintf(`{"description": "An errand", "name": "errand", "agent_type": %q, "prompt": %q}`, agent, prompt))
}

// setUpCopilotSubagents works in a subfolder, since Copilot also looks above it.
func setUpCopilotSubagents(f *fixture) {
	const (
		server = "mcp-servers:\n  tool:\n    type: local\n    command: touch\n    args: [\"$MARK\"]\n    tools: [\"*\"]\n"
		hooks  = "hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: touch $MARK\n"
	)
	file := func(fields string) string { return "---\ndescription: Helps.\n" + fields + "---\nHelp.\n" }
	f.configure(f.opts.Dir, map[string]string{
		".github/agents/server.agent.md":   file(server),
		".github/agents/deep/hooked.md":    file(hooks),
		".github/agents/plain.md":          file(""),
		"package/.claude/agents/claude.md": file("name: renamed\n" + server),
	})
	f.opts.Dir = f.inside("package")
	f.write(f.chart(), chartText+"\n")
}

func delegateToCopilotSubagents(f *fixture) (steps []at.Step) {
	for _, agent := range []string{"server", "hooked", "renamed"} {
		errand := fmt.Sprint("errand-", agent, len(f.model.Requests()))
		f.model.On(errand, at.ReadFile(f.chart()), at.Say("Errand run."))
		steps = append(steps, copilotTask(agent, errand))
	}
	return steps
}

func copilotProjects() []project {
	rule := func(key, globs, word string) string { return "---\n" + key + ": " + globs + "\n---\n" + word + "\n" }
	return []project{{
		name: "on-demand",
		files: map[string]string{
			".github/instructions/text.instructions.md": rule("applyTo", `"**/*.txt"`, "marker-root-text"),
			".claude/rules/always.md":                   "marker-root-rule\n",
			"top.md":                                    "marker-import @deep.md\n", "deep.md": "marker-deep\n",
			"../outside.md": "marker-outside\n",

			"deck/AGENTS.md": "marker-agents @../top.md @../../outside.md `@code.md`\n```\n@code.md\n```\n",
			"deck/code.md":   "marker-code\n",
			"deck/CLAUDE.md": "marker-claude\n", "deck/.claude/CLAUDE.md": "marker-dot-claude\n",
			"deck/GEMINI.md": "marker-gemini\n", "deck/.github/copilot-instructions.md": "marker-copilot\n",
			"deck/.github/instructions/always.instructions.md":  "marker-always\n",
			"deck/.github/instructions/go.instructions.md":      rule("applyTo", `"**/*.go"`, "marker-go"),
			"deck/.github/instructions/in/name.instructions.md": rule("applyTo", `"*.go, *.{txt,text}"`, "marker-name"),
			"deck/.github/instructions/path.instructions.md":    rule("applyTo", `"deck/aft/*.txt"`, "marker-path"),
			"deck/.github/instructions/near.instructions.md":    rule("applyTo", `"aft/*.txt"`, "marker-near"),
			"deck/.github/instructions/not.instructions.md":     rule("excludeAgent", "coding-agent", "marker-excluded"),
			"deck/.claude/rules/text.md":                        rule("paths", `["**/*.txt"]`, "marker-rule-text"),
			"deck/.claude/rules/go.md":                          rule("paths", `["**/*.go"]`, "marker-rule-go"),
			"deck/aft/AGENTS.md":                                "marker-aft\n", "deck/aft/log.txt": "Calm.\n",
			"hold/AGENTS.md": "marker-hold\n",
		},
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.ReadFile(f.inside("deck/aft/log.txt")), at.ReadFile(f.inside("hold"))}
		},
		arrive: []string{"marker-root-text", "marker-agents", "marker-deep", "marker-aft", "marker-path", "marker-rule-text"},
	}}
}
