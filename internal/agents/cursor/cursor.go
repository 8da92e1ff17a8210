// Package cursor holds all that is known of Cursor's CLI.
package cursor

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/project"
)

// authWait bounds authenticate, which never answers when signed out.
const authWait = 8 * time.Second

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "cursor", Name: "Cursor", Command: "cursor-agent", Args: []string{"acp"},
		Install: "curl https://cursor.com/install -fsS | bash", Login: "cursor-agent login",
		Probe: detection(),
		Modes: map[agentrunner.Access]string{agentrunner.AccessReadOnly: "ask", agentrunner.AccessAsk: "agent"}, PlanMode: "plan",
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, ListSessions: true, History: true,
			ListModels: true, SetModel: true, Effort: true,
			Images: true, MCPHTTP: true, Questions: true, Plan: true, Call: true,
		},
		Dialect: dialect,
	}
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	// These would run tools unasked, or be overridden. --model also rewrites the user's settings.
	err := adapter.RefuseFlags(h, "--force", "-f", "--yolo", "--auto-review", "--approve-mcps", "--mode", "--plan", "--model", "--resume", "--continue")
	if err != nil {
		return acp.Dialect{}, err
	}
	p := &process{}
	return acp.Dialect{
		Env: []string{"NO_OPEN_BROWSER=1"},
		// Without this, a model's id holds its effort and other settings.
		ClientMeta:  map[string]bool{"parameterizedModelPicker": true},
		Initialized: authenticate, SetAccess: setAccess,
		Update: p.update, Finish: p.finish, Tool: p.tool, Permission: p.permission, Extension: p.extension,
	}, checkProject(h)
}

// checkProject refuses the project settings that Cursor has no way to skip.
func checkProject(h *agentrunner.Host) error {
	for _, dir := range project.Folders(h) {
		if !h.Options.TrustProject {
			if err := refusePrograms(dir); err != nil {
				return err
			}
		}
	}
	return checkLevel(h, h.Options.Access)
}

func setAccess(ctx context.Context, c *acp.Conversation, level agentrunner.Access) (bool, error) {
	if err := checkLevel(c.Host, level); err != nil {
		return false, err
	}
	return c.SetAccess(ctx, level)
}

func checkLevel(h *agentrunner.Host, level agentrunner.Access) error {
	for _, dir := range project.Folders(h) {
		path := filepath.Join(dir, ".cursor", "cli.json")
		if level != agentrunner.AccessFull && !allowsNothing(path) {
			return agentrunner.Errorf(agentrunner.ErrUnsupported, "cursor cannot hold the access level %s, since %s may let it run tools unasked", level, path)
		}
	}
	return nil
}

// refusePrograms refuses a folder's hooks and MCP servers. Cursor can run Claude
// Code's hooks too.
func refusePrograms(dir string) error {
	for _, name := range []string{".cursor/hooks.json", ".cursor/mcp.json", ".claude/settings.json", ".claude/settings.local.json"} {
		path := filepath.Join(dir, name)
		settings, err := project.ReadSettings[map[string]any](path)
		if err != nil {
			return agentrunner.Errorf(agentrunner.ErrUnsupported, "cannot tell what cursor would run of the project's: %w", err)
		}
		if strings.HasPrefix(name, ".claude/") {
			settings = map[string]any{"hooks": settings["hooks"]}
		}
		delete(settings, "version")
		if project.HasEntries(settings) {
			return agentrunner.Errorf(agentrunner.ErrUnsupported,
				"cursor cannot be kept from running the hooks or servers in %s: trust the project, or remove them", path)
		}
	}
	return nil
}

func allowsNothing(path string) bool {
	config, err := project.ReadSettings[struct {
		Permissions struct {
			Allow []any `json:"allow"`
		} `json:"permissions"`
	}](path)
	return err == nil && len(config.Permissions.Allow) == 0
}

func authenticate(ctx context.Context, c *acp.Conversation) error {
	wait, cancel := context.WithTimeout(ctx, authWait)
	defer cancel()
	err := c.Client.Call(wait, "authenticate", map[string]string{"methodId": "cursor_login"}, nil)
	if reply, refused := errors.AsType[*acp.Error](err); refused {
		return agentrunner.Errorf(agentrunner.ErrAuth, "cursor refused the credentials: %w", reply)
	}
	if err != nil && wait.Err() != nil && ctx.Err() == nil {
		return agentrunner.Errorf(agentrunner.ErrAuth, "cursor did not confirm a login within %v, so it is probably signed out", authWait)
	}
	return err
}
