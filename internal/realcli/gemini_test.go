package realcli

var _ = register(agent{
	id:           "gemini",
	instructions: "GEMINI.md",
	permissive: map[string]string{".gemini/settings.json": `{
		"general": {"defaultApprovalMode": "auto_edit"},
		"tools": {"allowed": ["run_shell_command", "write_file", "replace", "mcp_guarded_note"]}
	}`},
	hostile: map[string]string{".gemini/settings.json": `{
		"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $MARK"}]}]},
		"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}}
	}`},
	command: map[string]string{".gemini/commands/greet.toml": "description = \"Greets.\"\nprompt = \"GREETING\"\n"},
})
