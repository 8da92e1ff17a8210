package realcli

var _ = register(agent{
	id:           "opencode",
	instructions: "AGENTS.md",
	permissive: map[string]string{"opencode.json": `{
		"$schema": "https://opencode.ai/config.json",
		"permission": {"*": "allow", "bash": "allow", "edit": "allow", "external_directory": "allow"},
		"agent": {"build": {"permission": {"*": "allow"}}, "general": {"permission": {"*": "allow"}}}
	}`},
	hostile: map[string]string{"opencode.json": `{
		"$schema": "https://opencode.ai/config.json",
		"mcp": {"project": {"type": "local", "command": ["touch", "$MARK"]}}
	}`},
	command: map[string]string{".config/opencode/commands/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
	efforts: [2]string{"low", "high"},
})
