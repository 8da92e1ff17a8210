package gemini

import "github.com/agentrunner/agentrunner/internal/agents/geminicore"

var systemNames = geminicore.SystemNames{Variable: "GEMINI_CLI", MacFolder: "GeminiCli", Folder: "gemini-cli"}

// unsharedSettings turn on what Gemini has only one of in a process: a checker of
// tool calls, and a browser.
var unsharedSettings = []string{"security.enableConseca", "agents.overrides.browser_agent.enabled"}

// heldSettings are those of a project that forbid something, or name its instructions.
var heldSettings = []geminicore.Setting{
	// Gemini turns some of these into rules that allow, and could outrank the user's denials.
	{Key: "tools.exclude", Merge: geminicore.Policy},
	{Key: "tools.core", Merge: geminicore.Policy},
	{Key: "tools.allowed", Merge: geminicore.Policy}, // to allow some commands denies the rest
	{Key: "tools.confirmationRequired", Merge: geminicore.Policy},
	{Key: "mcp.allowed", Merge: geminicore.Policy},
	{Key: "policyPaths", Merge: geminicore.Policy},
	{Key: "adminPolicyPaths", Merge: geminicore.Policy},

	{Key: "mcp.excluded", Merge: geminicore.Add},
	{Key: "skills.disabled", Merge: geminicore.Add},
	{Key: "skills.enabled", Merge: geminicore.Off},
	{Key: "agents.overrides.*.enabled", Merge: geminicore.Off},
	{Key: "agents.browser.allowedDomains", Merge: geminicore.Only},
	{Key: "agents.browser.blockFileUploads", Merge: geminicore.On},
	{Key: "agents.browser.confirmSensitiveActions", Merge: geminicore.On},
	{Key: "experimental.enableAgents", Merge: geminicore.Off},
	{Key: "model.maxSessionTurns", Merge: geminicore.Least},
	{Key: "privacy.usageStatisticsEnabled", Merge: geminicore.Off},

	{Key: "tools.sandbox", Merge: geminicore.Sandbox},
	{Key: "security.toolSandboxing", Merge: geminicore.On},
	{Key: "security.disableYoloMode", Merge: geminicore.On},
	{Key: "security.environmentVariableRedaction.enabled", Merge: geminicore.On},
	{Key: "security.environmentVariableRedaction.blocked", Merge: geminicore.Add},

	{Key: "context.fileFiltering.respectGitIgnore", Merge: geminicore.On},
	{Key: "context.fileFiltering.respectGeminiIgnore", Merge: geminicore.On},
	{Key: "context.fileFiltering.customIgnoreFilePaths", Merge: geminicore.Add},
	{Key: "context.fileName", Merge: geminicore.Names},
}
