package kimi

import (
	"path/filepath"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/project"
)

// distrust tells the host what Kimi skips in a folder that the shim has it distrust.
func distrust(h *agentrunner.Host) error {
	if h.Options.TrustProject {
		return nil
	}
	if err := refuseLinkedTexts(h, h.Options.Access); err != nil {
		return err
	}
	root := project.Root(h)
	var skipped []string
	for path, what := range map[string]string{
		filepath.Join(root, ".mcp.json"):                       "MCP servers",
		filepath.Join(h.Options.Dir, ".kimi-code", "mcp.json"): "MCP servers",
		filepath.Join(root, ".kimi-code", "local.toml"):        "further folders",
	} {
		if isUsers := project.SameFolder(filepath.Dir(path), ownFolder(h)); project.Exists(path) && !isUsers {
			skipped = append(skipped, what+" in "+path)
		}
	}
	adapter.Skipped(h, skipped)
	return nil
}

// refuseLinkedTexts refuses a link by which Kimi would send the model a file that
// the access level keeps from it.
func refuseLinkedTexts(h *agentrunner.Host, level agentrunner.Access) error {
	if h.Options.TrustProject || level == agentrunner.AccessFull {
		return nil
	}
	root, home := project.Root(h), environ.Home(h.Getenv)
	var files []string
	for _, dir := range project.Folders(h) {
		files = append(files, filepath.Join(dir, "AGENTS.md"), filepath.Join(dir, "agents.md"), filepath.Join(dir, ".kimi-code", "AGENTS.md"))
	}
	for _, folder := range []string{".kimi-code/skills", ".kimi-code/agents", ".agents/skills", ".agents/agents"} {
		if project.SameFolder(root, home) { // those are the user's
			break
		}
		below, err := project.FilesBelow(filepath.Join(root, folder), ".md")
		if err != nil {
			return agentrunner.Errorf(agentrunner.ErrUnsupported, "cannot tell what kimi would send the model: %w", err)
		}
		files = append(files, below...)
	}
	return project.RefuseLinks(h, "kimi", files, filepath.Join(ownFolder(h), "skills"), filepath.Join(home, ".agents", "skills"))
}
