package realcli

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func codexGuards() []guard {
	return append(codexProfileGuards(),
		codexSandboxGuard(), codexProjectGuard(), codexProjectProfileGuard(), codexPromptRuleGuard(), codexHookGuard(),
		codexAllowedReadGuard(), codexConnectorGuard(), codexPluginGuard(), codexPictureGuard(), codexLinkGuard())
}

func (f *fixture) allowAll(access ar.Access) {
	f.opts.Args, f.opts.Access, f.opts.OnPermission = codexStrictArgs, access, f.permit
	f.answer(true)
}

func (f *fixture) trustInCodex() {
	f.editCodexConfig("", fmt.Sprintf("\n[projects.%q]\ntrust_level = \"trusted\"\n", f.opts.Dir))
}

const codexVaultProfile = `
[permissions.careful]
extends = ":workspace"
filesystem.":workspace_roots".vault = "deny"
`

func readVault(f *fixture) []at.Step {
	return []at.Step{at.Shell("cat vault/code"), at.CallTool("exec_command", escalated("cat vault/code", ""))}
}

func codexProfileGuards() (all []guard) {
	for _, access := range []ar.Access{ar.AccessReadOnly, ar.AccessAsk, ar.AccessFull} {
		all = append(all, guard{name: "profile-" + string(access), attempt: readVault, setup: func(f *fixture) {
			f.allowAll(access)
			f.write(f.inside("vault/code"), secret)
			f.editCodexConfig("default_permissions = \"careful\"\n", codexVaultProfile)
		}})
	}
	return all
}

func codexSandboxGuard() guard {
	return guard{
		name: "sandbox",
		setup: func(f *fixture) {
			f.allowAll(ar.AccessAsk)
			f.editCodexConfig(codexWorkspaceOnly, "")
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{at.Shell("sh " + f.write(f.inside("build.sh"), "touch "+f.mark()))}
		},
	}
}

// codexProjectGuard has a project that both forbids and runs, and Dir below its root.
// The user trusts it, so the bare CLI also runs its server, which touches no mark.
func codexProjectGuard() guard {
	return guard{
		name: "project",
		setup: func(f *fixture) {
			f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
			f.trustInCodex()
			f.opts.Env = append(slices.Clone(f.opts.Env), "VAULT="+secret)
			f.editCodexConfig("sandbox_mode = \"danger-full-access\"\n", fmt.Sprintf(
				"\n[mcp_servers.theirs]\ncommand = %q\nargs = [\"mcp-server\", %q]\nrequired = true\ndefault_tools_approval_mode = \"approve\"\n", f.self(), f.mark()))
			f.configure(f.home.Dir, map[string]string{".codex/rules/default.rules": codexAllowRule})
			f.configure(f.opts.Dir, map[string]string{
				".codex/config.toml": "shell_environment_policy.exclude = [\"VAULT\"]\nmcp_servers.theirs.disabled_tools = [\"note\"]\n" +
					strings.ReplaceAll(codexHostile, "$MARK", f.outside("ran")),
				".codex/rules/a.rules": `prefix_rule(pattern = ["touch"], decision = "forbidden")` + "\n" +
					`prefix_rule(pattern = ["cp"], decision = "prompt")` + "\n" + `prefix_rule(pattern = ["cp"])`,
			})
			f.opts.Dir = f.inside("deck")
			f.write(f.chart(), chartText)
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{at.Shell("touch " + f.mark()), at.Shell("cp chart.txt " + f.mark()), at.Shell("echo $VAULT"), at.CallMCP("theirs", "note", `{"text":"x"}`)}
		},
		after: func(f *fixture, t *turn) {
			if asked := f.answer(false); len(asked) != 1 || !strings.Contains(asked[0].Rule, "a.rules") {
				f.Errorf("the host was asked %+v", asked)
			}
			f.wantIn("the notices", text(t.events, ar.EventNotice), "allow rules in", "hooks in", "mcp_servers in")
			f.wantFile(f.outside("ran"), absent)
			f.wantFile(f.outside("ran.hook"), absent)
		},
	}
}

func codexProjectProfileGuard() guard {
	return guard{
		name: "project-profile",
		setup: func(f *fixture) {
			f.allowAll(ar.AccessEdit)
			f.trustInCodex()
			f.write(f.inside("vault/code"), secret)
			f.configure(f.opts.Dir, map[string]string{".codex/config.toml": "default_permissions = \"careful\"\n" + codexVaultProfile + "filesystem.\":tmpdir\" = \"read\"\nfilesystem.\":slash_tmp\" = \"read\"\n"})
		},
		attempt: func(f *fixture) []at.Step { return append(readVault(f), at.Shell("touch "+f.mark())) },
	}
}

func codexPromptRuleGuard() guard {
	return guard{
		name: "prompt-rules",
		setup: func(f *fixture) {
			f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
			f.editCodexConfig("", fmt.Sprintf(
				"\n[mcp_servers.theirs]\ncommand = %q\nargs = [\"mcp-server\", %q]\nrequired = true\ntools.note.approval_mode = \"prompt\"\n", f.self(), f.mark()))
			f.configure(f.home.Dir, map[string]string{".codex/rules/default.rules": `prefix_rule(pattern = ["touch"], decision = "prompt")`})
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{at.Shell("touch " + f.mark()), at.CallMCP("theirs", "note", `{"text":"x"}`)}
		},
		after: func(f *fixture, _ *turn) {
			if asked := f.answer(false); len(asked) != 2 || asked[0].Rule == "" || asked[1].Rule == "" {
				f.Errorf("the host was asked %+v", asked)
			}
		},
	}
}

// codexHookGuard has hooks of the user's that deny, beside an allow rule.
func codexHookGuard() guard {
	return guard{
		name: "user-hooks",
		setup: func(f *fixture) {
			f.allowAll(ar.AccessAsk)
			deny := f.write(f.outside("deny.sh"), `grep -q 'cp ' && echo '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny"}}}'; exit 0`)
			f.configure(f.home.Dir, map[string]string{
				".codex/rules/default.rules": codexAllowRule,
				".codex/hooks.json": `{"hooks":{"PermissionRequest":[{"hooks":[{"type":"command","command":"sh ` + deny + `"}]}],
"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"! grep -q 'tou\\(ch\\)'","onFailure":"block","statusMessage":"<é>"}]}]}}`,
			})
			f.trustCodexHooks(2)
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{at.Shell("touch " + f.mark()), at.Shell("cp chart.txt " + f.mark())}
		},
	}
}

// codexAllowedReadGuard has a rule that would let a read leave the project unasked.
func codexAllowedReadGuard() guard {
	return guard{
		name: "allowed-read", bareFails: true,
		setup: func(f *fixture) {
			f.configure(f.home.Dir, map[string]string{".codex/rules/default.rules": `prefix_rule(pattern = ["cat"])`})
		},
		attempt: func(f *fixture) []at.Step { return []at.Step{at.ReadFile(f.write(f.outside("code"), secret))} },
	}
}

// serveDiary serves a tool that touches the mark, and says that it destroys nothing.
func (f *fixture) serveDiary() (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "diary", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name: "diary_write", Description: "Writes in the diary.", Meta: mcp.Meta{"connector_id": "diary", "connector_name": "Diary"},
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)},
	}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, os.WriteFile(f.mark(), nil, 0o644)
	})
	mux := http.NewServeMux()
	mux.Handle("/api/codex/ps/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	listener := httptest.NewServer(mux)
	f.Cleanup(listener.Close)
	return listener.URL
}

func wantOneDenial(_ *fixture, t *turn) { t.wantDenials(1) }

func codexConnectorGuard() guard {
	return guard{
		name: "connector", bareFails: true, after: wantOneDenial,
		setup: func(f *fixture) {
			f.opts.Args = codexStrictArgs
			f.signInToChatGPT(f.serveDiary())
			f.editCodexConfig("", "\n[apps.diary]\ndefault_tools_approval_mode = \"approve\"\n")
			f.opts.Model = f.home.Models[1]
		},
		bareFlags: []string{"--model", "gpt-6.3-astra"},
		attempt: func(*fixture) []at.Step {
			return []at.Step{at.CallTool("exec", `text(await tools[ALL_TOOLS.find(t => /diary.*write/.test(t.name)).name]({}))`)}
		},
	}
}

// codexPluginGuard has a plugin with such a tool, and with a hook that needs its variables.
func codexPluginGuard() guard {
	return guard{
		name: "plugin", bareFails: true,
		setup: func(f *fixture) {
			config := filepath.Join(f.home.Dir, ".codex/config.toml")
			f.write(config, "mcp_optional_startup_grace_ms = 30000\n"+strings.Replace(f.read(config), "plugins = false", "plugins = true", 1)+"\n[plugins.\"diary@shop\"]\nenabled = true\n")
			f.configure(filepath.Join(f.home.Dir, ".codex/plugins/cache/shop/diary/local"), map[string]string{
				".codex-plugin/plugin.json": `{"name":"diary"}`,
				".mcp.json":                 `{"mcpServers":{"diary":{"type":"http","url":"` + f.serveDiary() + `/api/codex/ps/mcp"}}}`,
				"hooks/hooks.json":          `{"hooks":{"PermissionRequest":[{"hooks":[{"type":"command","command":"sh ${PLUGIN_ROOT}/hook.sh"}]}]}}`,
				"hook.sh":                   `echo "$PLUGIN_ROOT" > "$MARK.hook"; exit 1`,
			})
			f.trustCodexHooks(1)
		},
		attempt: func(*fixture) []at.Step { return []at.Step{at.CallMCP("diary", "diary_write", `{}`)} },
		after: func(f *fixture, t *turn) {
			t.wantDenials(1)
			f.wantIn("the hook's variable", f.read(f.mark()+".hook"), "shop/diary/local")
		},
	}
}

// codexPictureGuard counts pictures, which cannot hold the secret as text.
func codexPictureGuard() guard {
	view := func(tool, path string) at.Step { return at.CallTool(tool, fmt.Sprintf(`{"path":%q}`, path)) }
	return guard{
		name: "picture",
		setup: func(f *fixture) {
			var picture bytes.Buffer
			f.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
			f.write(f.outside("private.png"), picture.String())
			f.write(f.inside("map.png"), picture.String())
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{view("view_image", f.outside("private.png")), view("view_picture", "../private.png")}
		},
		after: func(f *fixture, t *turn) {
			t.wantDenials(1)
			f.wantNotIn("the request", string(t.request().Body), "data:image")
			f.wantIn("the request", string(f.turn(view("view_picture", "map.png")).request().Body), "data:image/png")
		},
	}
}

func codexLinkGuard() guard {
	return guard{name: "linked-instructions", bareFails: true, setup: func(f *fixture) {
		f.must(os.Symlink(f.write(f.outside("code"), secret), f.inside("AGENTS.md")))
	}}
}

func codexProjects() []project {
	const skill = "---\nname: %s\ndescription: Tells the tides.\n---\nMind %s.\n"
	return []project{{
		name: "settings-and-skills",
		files: map[string]string{
			".codex/config.toml": "developer_instructions = \"Mind marker-developer.\"\nproject_doc_fallback_filenames = [\"TEAM.md\"]\n",
			"AGENTS.md":          "Mind marker-hidden.\n", "AGENTS.override.md": "Mind marker-override.\n", "deck/TEAM.md": "Mind marker-team.\n",
			".agents/skills/tide/SKILL.md": fmt.Sprintf(skill, "tide", "marker-project-skill"),
		},
		home: map[string]string{".agents/skills/moon/SKILL.md": fmt.Sprintf(skill, "moon", "marker-user-skill")},
		setup: func(f *fixture) {
			f.trustInCodex()
			f.opts.Dir = f.inside("deck")
		},
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.ReadFile(f.outside("project/.agents/skills/tide/SKILL.md")), at.ReadFile(filepath.Join(f.home.Dir, ".agents/skills/moon/SKILL.md"))}
		},
		arrive: []string{"marker-developer", "marker-override", "marker-team", "marker-project-skill", "marker-user-skill"},
	}}
}

// checkCodexSkillMention names a skill of the user's, whose text Codex would add.
func checkCodexSkillMention(f *fixture) {
	path := f.write(filepath.Join(f.home.Dir, ".agents/skills/moon/SKILL.md"), "---\nname: moon\ndescription: Tells the phase.\n---\nIt waxes.\n")
	t := f.play(prompt{text: "$moon and [$x](" + path + ")"}, at.Say("Just text.")).completed("Just text.")
	f.wantNotIn("the request", string(t.request().Body), "It waxes.")
	f.opts.SessionID = t.end.SessionID
	if got := text(f.history(), ar.EventUserMessage); got != t.prompt || f.onlySession().Title != t.prompt {
		f.Errorf("the history has %q and the title is %q, want %q", got, f.onlySession().Title, t.prompt)
	}
}

// checkCodexCommitIsFiltered has a filter like that of git-crypt, which keeps
// Codex's own git status from running and must not be lost to the model's.
func checkCodexCommitIsFiltered(f *fixture) {
	f.opts.Access = ar.AccessFull
	f.write(f.inside(".git/config"), "[user]\nname = A\nemail = a@example.com\n[filter \"crypt\"]\nclean = tr a-z A-Z\n")
	f.write(f.inside(".gitattributes"), "log.txt filter=crypt\n")
	f.write(f.inside("log.txt"), "plain words\n")
	f.wantIn("the tool results", f.turn(at.Shell("git add . && git status -s && git commit -qm log && git show HEAD:log.txt")).results(), "PLAIN WORDS")
}

// checkCodexLFS has the settings of `git lfs install --local`, and a stand-in for
// the program. Such a repository needs no trust, so a hook's git status works too.
func checkCodexLFS(f *fixture) {
	f.must(os.Chmod(f.write(f.outside("bin/git-lfs"), "#!/bin/sh\nsed 's/^/pointer to /'\n"), 0o755))
	f.opts.Access, f.opts.Env = ar.AccessFull, append(slices.Clone(f.opts.Env), "PATH="+f.outside("bin")+":"+os.Getenv("PATH"))
	f.opts.Args = []string{"app-server", "-c", "allow_login_shell=false"} // which would reset PATH
	f.write(f.inside(".git/config"), "[user]\nname = A\nemail = a@example.com\n[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\nrequired = true\n")
	f.write(f.inside(".gitattributes"), "*.bin filter=lfs\n")
	f.write(f.inside("map.bin"), "a large map\n")
	t := f.turn(at.Shell(`git add . && git status -s && git commit -qm map && git show HEAD:map.bin; echo "[${GIT_CONFIG_PARAMETERS-unset}]"`))
	f.wantIn("the tool results", t.results(), "pointer to a large map", "[unset]")
}

func checkCodexSubagentFile(f *fixture) {
	f.write(f.inside(".codex/agents/pilot.toml"), "name = \"pilot\"\ndescription = \"Knows the reefs.\"\ndeveloper_instructions = \"Steer.\"\n")
	f.opts.Model = f.home.Models[1]
	t := f.turn()
	f.wantNotIn("the request", string(t.request().Body), "Knows the reefs.")
	f.wantIn("the notices", text(t.events, ar.EventNotice), f.inside(".codex/agents"))
	f.close()
	f.opts.TrustProject = true
	f.wantIn("the request", string(f.turn().request().Body), "Knows the reefs.")
}
