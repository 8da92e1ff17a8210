// Package qwen holds all that is known of Qwen Code.
package qwen

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
	"github.com/agentrunner/agentrunner/internal/project"
)

//go:embed shim.mjs
var shimSource []byte

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "qwen", Name: "Qwen Code", Command: "qwen", Args: []string{"--acp"},
		Install: "npm install -g @qwen-code/qwen-code", Login: "qwen",
		Probe: detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, ListSessions: true, History: true,
			ListModels: true, SetModel: true, Effort: true,
			Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
			Questions: true, Subagents: true, LiveOutput: true, Plan: true, Usage: true,
		},
		Dialect: dialect,
	}
}

// mention matches what Qwen would attach to a prompt.
var mention = regexp.MustCompile(`(?i)@((?:ext|mcp):|(?:\\ |\S)+\.(?:avif|bmp|gif|hei[cf]|ico|jpe?g|png|svg|tiff?|webp)\b)`)

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	d, err := geminicore.Dialect(h, shimSource, "QWEN_CODE_NO_RELAUNCH")
	env, envErr := settingsEnv(h)
	d.Env, d.Flags = append(d.Env, env...), []string{"--approval-mode=default"}
	d.Configure = func(ctx context.Context, c *acp.Conversation, model, effort string) error {
		for _, choice := range c.Session().Option(acp.CategoryModel).Choices() {
			if strings.HasPrefix(choice.Value, model+"(") { // Qwen adds the kind of API
				return c.Configure(ctx, choice.Value, effort)
			}
		}
		return c.Configure(ctx, model, effort)
	}
	prompt := d.Prompt
	d.Prompt = func(c *acp.Conversation, p *agentrunner.Prompt) error {
		if !p.Command {
			p.Text = mention.ReplaceAllString(p.Text, "@\u200b$1")
		}
		return prompt(c, p)
	}
	return d, cmp.Or(err, envErr)
}

// overrides turns folder trust on, and turns off what acts outside a turn.
var overrides = map[string]bool{
	"security.folderTrust.enabled":   true,
	"memory.enableManagedAutoMemory": false, "memory.enableManagedAutoDream": false, "memory.enableAutoSkill": false,
	"memory.enableTeamMemory": false, "agents.crossSessionMessaging": false, "experimental.cron": false,
	"ui.enableFollowupSuggestions": false,
}

// settingsEnv gives Qwen a copy of the system's settings with our overrides, which
// so beat the user's and the project's, and a list of trusted folders of its own.
func settingsEnv(h *agentrunner.Host) ([]string, error) {
	system := cmp.Or(h.Getenv("QWEN_CODE_SYSTEM_SETTINGS_PATH"), map[string]string{
		"darwin": "/Library/Application Support/QwenCode/settings.json", "windows": `C:\ProgramData\qwen-code\settings.json`,
	}[runtime.GOOS], "/etc/qwen-code/settings.json")
	var settings map[string]any
	text, err := project.Settings(system)
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot add settings to a copy of %s: %v", system, err)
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
		"QWEN_CODE_SYSTEM_DEFAULTS_PATH=" + cmp.Or(h.Getenv("QWEN_CODE_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json")),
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
