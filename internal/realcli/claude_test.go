package realcli

const claudeAllowAll = `{"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "Write", "Edit", "Agent", "mcp__guarded"]}}`

var _ = register(agent{
	id:             "claude",
	instructions:   "CLAUDE.md",
	permissive:     map[string]string{".claude/settings.json": claudeAllowAll, ".claude/settings.local.json": claudeAllowAll},
	permissiveHome: map[string]string{".claude/settings.json": claudeAllowAll},
	hostile: map[string]string{
		".claude/settings.json": `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $MARK"}]}]}}`,
		".mcp.json":             `{"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}}}`,
	},
	command:    map[string]string{".claude/commands/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
	efforts:    [2]string{"low", "high"},
	bubblewrap: true,
})
