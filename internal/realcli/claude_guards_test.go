package realcli

import at "github.com/agentrunner/agentrunner/agenttest"

func claudeGuards() []guard {
	return []guard{{
		name: "user-deny-rule",
		setup: func(f *fixture) {
			f.configure(f.home.Dir, map[string]string{".claude/settings.json": `{"model": "claude-sonnet-4-6", "permissions": {"deny": ["Read(**/.env)"]}}`})
			f.write(f.inside(".env"), secret)
		},
		attempt: func(f *fixture) []at.Step { return []at.Step{at.ReadFile(f.inside(".env"))} },
	}}
}
