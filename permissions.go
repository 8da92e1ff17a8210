package agentrunner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// likeness is equal for the requests that one remembered decision covers.
func (req PermissionRequest) likeness() string {
	switch {
	case req.Kind == ToolExecute && req.Command != "":
		return fmt.Sprintf("execute %q %q", req.Command, req.Paths)
	case req.Kind == ToolEdit && len(req.Paths) > 0:
		return fmt.Sprintf("edit %q", req.Paths)
	case req.Kind == ToolMCP:
		return fmt.Sprintf("mcp %q %q", req.Server, req.Name)
	}
	return fmt.Sprintf("%s %q %q %s", req.Kind, req.Name, req.Title, req.Input)
}

// permissions are one runner's access level and what its host has allowed.
type permissions struct {
	access     Access
	dir        string
	servers    []MCPServer
	ask        func(context.Context, PermissionRequest) (Decision, error)
	remembered sync.Map // of likenesses

	mu           sync.Mutex // guards the fields below
	agentFiles   []string
	privateDir   string
	readsByShell bool
}

func newPermissions(o *Options, _ string) *permissions {
	return &permissions{access: o.Access, dir: o.Dir, servers: o.MCPServers, ask: o.OnPermission}
}

// setProcess tells p of the process whose calls it decides from now on.
func (p *permissions) setProcess(privateDir string, readsByShell bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.privateDir, p.readsByShell = privateDir, readsByShell
}

// allows reports whether req may run without anyone being asked.
func (p *permissions) allows(req PermissionRequest) bool {
	if p.access == AccessFull {
		return true
	}
	switch req.Kind {
	case ToolRead, ToolSearch, ToolTask, ToolInternal:
		return true
	case ToolMCP:
		return slices.ContainsFunc(p.servers, func(s MCPServer) bool { return s.Name == req.Server && !s.Ask })
	case ToolEdit:
		return p.access == AccessEdit && len(req.Paths) > 0 && !slices.ContainsFunc(req.Paths, p.protects)
	}
	return false
}

// runnable matches the places where Git and the agents look for hooks, plugins
// and servers to run, so that an edit there is a command. It has every agent's,
// since the user may open the project with any of them.
var runnable = regexp.MustCompile(`(?i)/(?:\.(?:git|claude|codex|copilot|cursor|gemini|opencode|pi|qwen|claude\.json|mcp\.json)|opencode\.jsonc?|\.github/(?:copilot|extensions|hooks|lsp\.json|mcp\.json))/`)

// protects reports whether an edit of path needs a decision under AccessEdit.
func (p *permissions) protects(path string) bool {
	elements, inside := paths.Within(p.dir, path)
	return !inside || runnable.MatchString("/"+strings.Join(elements, "/")+"/")
}

// An outcome is what happens to a call.
type outcome int

const (
	outcomeDeny       outcome = iota
	outcomeAsk                // the host decides, through permissions.ask
	outcomeAllow              // it needs no decision
	outcomeRemembered         // the host has allowed the like of it
)

// judge decides req without asking anyone. It gives a reason for a call that is
// denied or remembered. It reads the disk, so call it with no lock held.
func (p *permissions) judge(req PermissionRequest) (_ outcome, reason string) {
	_, remembered := p.remembered.Load(req.likeness())
	switch {
	case p.allows(req) && req.Rule == "" && !req.LeavesSandbox:
		return outcomeAllow, ""
	case p.access == AccessReadOnly && !p.allows(req):
		return outcomeDeny, "access is read-only"
	case remembered:
		return outcomeRemembered, "allowed earlier for this runner"
	case p.ask == nil:
		return outcomeDeny, fmt.Sprintf("access is %s, and there is nobody to ask", p.access)
	}
	return outcomeAsk, ""
}

// forHost returns req as the host is shown it.
func (p *permissions) forHost(req PermissionRequest) PermissionRequest {
	if req.Kind == ToolInternal {
		req.Kind = ToolOther
	}
	return req
}

func (p *permissions) remember(req PermissionRequest) {
	p.remembered.Store(req.likeness(), true)
}

func (p *permissions) allowReads(paths []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.agentFiles = append(p.agentFiles, paths...)
}
