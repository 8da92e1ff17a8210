package copilot

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// newSharing returns nil outside a pool, and if what Copilot would keep cannot be read.
func newSharing(h *agentrunner.Host, r rules, common *plugin) *agentrunner.Sharing {
	if !h.MayShare() {
		return nil
	}
	user, userErr := userDigest(h)
	folder, folderErr := folderDigest(h, r)
	if userErr != nil || folderErr != nil {
		return nil
	}
	return &agentrunner.Sharing{
		Key: user, Cached: map[string]string{h.Options.Dir: folder}, Common: common,
		InFolder: hasRelativePaths(h) || slices.ContainsFunc(project.Folders(h), shapesProcess),
	}
}

// bookkeeping are the keys of config.json that Copilot writes by itself, and that
// change nothing in a conversation.
var bookkeeping = []string{
	"appTipShown", "askedSetupTerminals", "autoFeedbackLastPromptedAt", "firstLaunchAt", "recentModelIds",
	"sandboxCredentialProxyCaDeclined", "sandboxOnboardingShown",
}

// userDigest stands for the user's settings, login and instructions, which a process reads once.
func userDigest(h *agentrunner.Host) (string, error) {
	own := ownFolder(h)
	config, err := project.ReadSettings[map[string]any](filepath.Join(own, "config.json"))
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(config, func(key string, _ any) bool { return slices.Contains(bookkeeping, key) })
	files := []string{h.Getenv(providersVariable)}
	for _, name := range []string{"settings.json", "providers.json", "mcp-config.json", "lsp-config.json"} {
		files = append(files, filepath.Join(own, name))
	}
	instructions, err := userInstructionFiles(h)
	return fmt.Sprint(config, project.Digest(append(files, withImports(instructions)...)...)), err
}

// folderDigest stands for what a process may keep of a project. It reads a folder's
// instructions only once.
func folderDigest(h *agentrunner.Host, r rules) (string, error) {
	files := inProjectFolders(h, slices.Concat(projectSettings, otherSettings))
	for _, s := range r.subagents {
		files = append(files, s.file)
	}
	for _, dir := range project.Folders(h) {
		instructions, instructionsErr := instructionFiles(dir)
		hooks, hooksErr := project.FilesBelow(filepath.Join(dir, ".github", "hooks"), ".json")
		if err := errors.Join(instructionsErr, hooksErr); err != nil {
			return "", err
		}
		files = slices.Concat(files, withImports(instructions), hooks)
	}
	return project.Digest(files...), nil
}

const providersVariable = "COPILOT_PROVIDERS_CONFIG"

// hasRelativePaths reports whether the environment names Copilot's files from the working folder.
func hasRelativePaths(h *agentrunner.Host) bool {
	named := slices.Concat([]string{h.Getenv("COPILOT_HOME"), h.Getenv(providersVariable)},
		strings.Split(h.Getenv(instructionsVariable), ","), strings.Split(h.Getenv("COPILOT_SKILLS_DIRS"), ","))
	return slices.ContainsFunc(named, func(path string) bool { return path != "" && !filepath.IsAbs(path) })
}

// shapesProcess reports whether a folder has what Copilot may load only if it starts
// there: code, or any setting but those that [rules] hold.
func shapesProcess(dir string) bool {
	return refuseCode(dir) != nil || slices.ContainsFunc(projectSettings, func(name string) bool {
		settings, _ := project.ReadSettings[map[string]any](filepath.Join(dir, name)) // refuseCode has read it
		for _, key := range []string{"$schema", "deniedUrls", "disabledSkills", "disabledMcpServers"} {
			delete(settings, key)
		}
		return len(settings) > 0
	})
}
