package realcli

import (
	"fmt"
	"maps"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func claudeProjects() []project {
	return []project{claudeMarkdownProject(), claudeFoldersProject(), claudeSkillsProject(), claudeSubfolderProject(), claudeAgentsFileProject()}
}

// markedFiles returns files that each hold a marker made of their name.
func markedFiles(names ...string) map[string]string {
	files := map[string]string{}
	for _, name := range names {
		isPunctuation := func(r rune) bool { return strings.ContainsRune("./ ", r) }
		files[name] = "marker-" + strings.Join(strings.FieldsFunc(strings.ToLower(name), isPunctuation), "-") + "\n"
	}
	return files
}

func claudeMarkdownProject() project {
	files := markedFiles("docs/my notes.md", "api.md", "dot.md", "bold.md", "bracket.md", "indented.md", "hidden.md", "span.md", "fenced.md",
		"id.pem", "Makefile", "shared/a.md", ".claude/rules/old/b.md", ".claude/rules/draft.md", "AGENTS.md")
	files["CLAUDE.md"] = "\uFEFF---\r\nnote: marker-front\r\n---\r\n" +
		"See @docs/my\\ notes.md and @api.md#usage, **@bold.md** (@bracket.md) `x @span.md y` @id.pem @Makefile @1.md and @dot.md.\r\n\r\n" +
		"    @indented.md\n\n<!-- marker-comment\n\n@hidden.md\n--> marker-after\n\nText <!-- marker-inline -->\n\n" +
		"```\n<!-- marker-code -->\n@fenced.md\n```\n"
	for depth := 1; depth <= 6; depth++ {
		files[fmt.Sprintf("%d.md", depth)] = fmt.Sprintf("marker-depth%d @%d.md", depth, depth+1)
	}
	files[claudeSettings] = `{"claudeMdExcludes": ["**/rules/old/**"]}`
	return project{
		name: "markdown", files: files, links: map[string]string{".claude/rules/linked": "../../shared"},
		setup:  func(f *fixture) { f.claudeUser(`"claudeMdExcludes": ["**/{draft,sketch}.md"]`) },
		arrive: []string{"marker-docs-my-notes-md", "marker-api-md", "marker-shared-a-md", "marker-depth4"},
	}
}

// claudeFoldersProject has instructions that wait for the model to reach a file.
func claudeFoldersProject() project {
	files := markedFiles("a/CLAUDE.local.md", "a/b/.claude/CLAUDE.md", "a/b/.claude/rules/r.md", "a/b/x.go", "a/more.md",
		"written/CLAUDE.md", "shown/CLAUDE.md", "shown/x", "searched/CLAUDE.md", "searched/x")
	maps.Copy(files, map[string]string{
		"a/CLAUDE.md":             "marker-start @more.md\n" + strings.Repeat("A long line of orders.\n", 1000) + "marker-end\n",
		".claude/rules/go.md":     "---\npaths:\n  - \"**/*.{go,mod}\"\n---\nmarker-go\n",
		".claude/rules/folder.md": "---\npaths: lib/**, a/b/**\n---\nmarker-folder\n",
		".claude/rules/rust.md":   "---\npaths: [\"**/*.rs\"]\n---\nmarker-rust\n",
	})
	return project{
		name: "folders", files: files,
		setup: func(f *fixture) { f.opts.Access = ar.AccessFull },
		steps: func(f *fixture) []at.Step {
			return []at.Step{
				at.Shell("cat shown/x"), at.CallTool("Grep", `{"pattern": "nothing", "path": "searched"}`),
				at.WriteFile(f.inside("written/x"), "x"), at.ReadFile(f.inside("a/b/x.go")),
			}
		},
		bareFlags: []string{"--allowedTools=Write,Grep"},
		arrive:    []string{"marker-end", "marker-go", "marker-folder", "marker-written-claude-md", "marker-shown-claude-md"},
	}
}

func claudeSkillsProject() project {
	return project{
		name: "skills",
		files: map[string]string{
			".claude/skills/tides/SKILL.md":   "---\ndescription: marker-tides: high, and low\nwhen_to_use: marker-when\n---\nmarker-body\n",
			".claude/skills/manual/SKILL.md":  "---\ndescription: marker-manual\ndisable-model-invocation: true\n---\nText.\n",
			".claude/skills/off/SKILL.md":     "---\ndescription: marker-off\n---\nText.\n",
			".claude/skills/rust/SKILL.md":    "---\ndescription: marker-rust\npaths: \"*.rs\"\n---\nText.\n",
			"shared/knots/SKILL.md":           "---\ndescription: >\n  marker-knots\n---\nText.\n",
			".claude/commands/git/fix.md":     "marker-command\nmarker-second\n",
			".claude/agents/mate.md":          "---\nname: mate\ndescription: marker-mate\ntools: Read, Grep\n---\nmarker-orders\n",
			"deck/.claude/skills/up/SKILL.md": "---\ndescription: marker-deck\n---\nText.\n",
			"deck/log.txt":                    "Calm.\n",
		},
		links: map[string]string{".claude/skills/knots": "../../shared/knots"},
		setup: func(f *fixture) { f.claudeUser(`"skillOverrides": {"off": "off"}`) },
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.ReadFile(f.inside("deck/log.txt")), claudeCall("Agent", map[string]any{
				"description": "d", "subagent_type": "mate", "prompt": f.script(at.Say("Aye."), at.EndTurn(), at.Say("Aye.")), "run_in_background": false,
			})}
		},
		arrive: []string{"marker-tides", "marker-knots", "marker-command", "marker-mate", "marker-orders", "marker-deck"},
	}
}

func claudeSubfolderProject() project {
	files := markedFiles("top.md", "app/own.md", "app/AGENTS.md", ".claude/rules/r.md", ".claude/commands/c.md", "other/CLAUDE.md")
	files["CLAUDE.md"] = "marker-root @top.md @app/own.md\n"
	return project{
		name: "subfolder", files: files,
		setup:  func(f *fixture) { f.opts.Dir = f.inside("app") },
		arrive: []string{"marker-root", "marker-app-own-md", "marker-claude-commands-c-md"},
	}
}

// claudeAgentsFileProject has no CLAUDE.md at its root, so that AGENTS.md counts.
func claudeAgentsFileProject() project {
	return project{
		name:  "agents-file",
		files: markedFiles("AGENTS.md", ".claude/AGENTS.md", "a/AGENTS.md", "a/b/AGENTS.md", "a/b/CLAUDE.md", "a/b/x"),
		steps: func(f *fixture) []at.Step { return []at.Step{at.ReadFile(f.inside("a/b/x"))} },

		arrive: []string{"marker-agents-md", "marker-a-agents-md", "marker-a-b-claude-md"},
	}
}
