package qwen

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
	"github.com/agentrunner/agentrunner/internal/project"
)

// heldSettings are those of a project that forbid something, or name its instructions.
var heldSettings = []geminicore.Setting{
	{Key: "permissions.deny", Merge: geminicore.Add},
	{Key: "permissions.ask", Merge: geminicore.Add},
	{Key: "tools.exclude", Merge: geminicore.Add},
	{Key: "tools.disabled", Merge: geminicore.Add},
	{Key: "tools.core", Merge: geminicore.Only},
	{Key: "tools.sandbox", Merge: geminicore.Sandbox},
	{Key: "tools.webSearch.enabled", Merge: geminicore.Off},
	{Key: "tools.workflowsEnabled", Merge: geminicore.Off},
	{Key: "mcp.excluded", Merge: geminicore.Add},
	{Key: "mcp.allowed", Merge: geminicore.Only},
	{Key: "skills.disabled", Merge: geminicore.Add},
	{Key: "skills.disabledLevels", Merge: geminicore.Add},
	{Key: "slashCommands.disabled", Merge: geminicore.Add},
	{Key: "model.maxSessionTurns", Merge: geminicore.Least},
	{Key: "model.sessionTokenLimit", Merge: geminicore.Least},
	{Key: "privacy.usageStatisticsEnabled", Merge: geminicore.Off},

	{Key: "context.fileFiltering.respectGitIgnore", Merge: geminicore.On},
	{Key: "context.fileFiltering.respectQwenIgnore", Merge: geminicore.On},
	{Key: "context.fileFiltering.customIgnoreFiles", Merge: geminicore.Add, Default: []string{".agentignore", ".aiignore"}},
	{Key: "context.fileName", Merge: geminicore.Names},

	// Qwen still takes the keys of its first format.
	{Key: "excludeTools", As: "tools.exclude", Merge: geminicore.Add},
	{Key: "coreTools", As: "tools.core", Merge: geminicore.Only},
	{Key: "excludeMCPServers", As: "mcp.excluded", Merge: geminicore.Add},
	{Key: "allowMCPServers", As: "mcp.allowed", Merge: geminicore.Only},
	{Key: "contextFileName", As: "context.fileName", Merge: geminicore.Names},
	{Key: "sandbox", Merge: geminicore.Sandbox},
}

// overrides turns folder trust on, and turns off what acts outside a turn.
var overrides = map[string]bool{
	"security.folderTrust.enabled":   true,
	"memory.enableManagedAutoMemory": false, "memory.enableManagedAutoDream": false, "memory.enableAutoSkill": false,
	"memory.enableTeamMemory": false, "agents.crossSessionMessaging": false, "experimental.cron": false,
	"ui.enableFollowupSuggestions": false,
}

var systemNames = geminicore.SystemNames{Variable: "QWEN_CODE", MacFolder: "QwenCode", Folder: "qwen-code"}

// settingsEnv gives Qwen a copy of the system's settings with our overrides, which
// so beat the user's and the project's, and a list of trusted folders of its own.
// The shim adds the folders of further conversations to that.
func settingsEnv(h *agentrunner.Host) ([]string, error) {
	system, defaults := systemNames.Paths(h)
	var settings map[string]any
	text, err := project.Settings(system)
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot add settings to a copy of %s: %w", system, err)
	}
	for key, value := range overrides {
		settings = withSetting(settings, key, value)
	}
	trust := map[string]string{h.Options.Dir: "DO_NOT_TRUST"}
	if h.Options.TrustProject {
		trust[h.Options.Dir] = "TRUST_FOLDER"
	}
	settingsPath, settingsErr := adapter.WriteJSON(h, "qwen/settings.json", settings)
	trustPath, trustErr := adapter.WriteJSON(h, "qwen/trustedFolders.json", trust)
	return []string{
		"QWEN_CODE_SYSTEM_SETTINGS_PATH=" + settingsPath, "QWEN_CODE_TRUSTED_FOLDERS_PATH=" + trustPath,
		"QWEN_CODE_SYSTEM_DEFAULTS_PATH=" + defaults,
	}, cmp.Or(settingsErr, trustErr)
}

// withSetting sets a key with dots in it, making the sections that are missing.
func withSetting(section map[string]any, key string, value any) map[string]any {
	if section == nil {
		section = map[string]any{}
	}
	name, rest, nested := strings.Cut(key, ".")
	if nested {
		inner, _ := section[name].(map[string]any)
		value = withSetting(inner, rest, value)
	}
	section[name] = value
	return section
}
