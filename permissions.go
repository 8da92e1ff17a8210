package agentrunner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/policy"
)

// The reasons for a denial. Most agents pass them on to the model.
const (
	reasonOutside = "it reads outside the working folder and the folders in ReadDirs"
	reasonPrivate = "it reaches a place that holds the host's secrets; name a narrower path"
)

const reasonRemembered = "allowed earlier for this runner"

// permissions are one runner's access level and what its host has allowed.
type permissions struct {
	servers []MCPServer
	ask     func(context.Context, PermissionRequest) (Decision, error)

	mu         sync.Mutex // guards the fields below
	chosen     Access     // by the host
	planning   bool       // the latest prompt was for a plan, which holds the level at read-only
	scope      policy.Scope
	remembered map[approvalKey]bool
}

// newPermissions takes options that are complete.
func newPermissions(o *Options) *permissions {
	return &permissions{chosen: o.Access, servers: o.MCPServers, ask: o.OnPermission, remembered: map[approvalKey]bool{}}
}

// newScope takes options that are complete, and the agent's environment.
func newScope(o *Options, env []string, home string) policy.Scope {
	scope := policy.Scope{
		Dir: paths.Real(o.Dir), ReadDirs: slices.Clone(o.ReadDirs), WriteDirs: o.WriteDirs,
		TempDir: paths.Real(absolute(os.TempDir())), Env: env,
	}
	if home != "" {
		scope.Home = paths.Real(absolute(home))
	}
	for _, skill := range o.Skills {
		scope.ReadDirs = append(scope.ReadDirs, paths.Real(filepath.Dir(skill.Path)), paths.Real(skill.Path))
	}
	return scope
}

// level returns the level that is in force.
func (p *permissions) level() Access {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.planning {
		return AccessReadOnly
	}
	return p.chosen
}

// choose sets the level. Its undo does nothing once another has been chosen.
func (p *permissions) choose(level Access) (earlier Access, undo func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	earlier, p.chosen = p.chosen, level
	return earlier, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.chosen == level {
			p.chosen = earlier
		}
	}
}

func (p *permissions) setPlanning(planning bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.planning = planning
}

// setProcess tells p of the process whose calls it decides from now on.
func (p *permissions) setProcess(privateDir string, readsByShell bool) {
	if privateDir != "" {
		privateDir = paths.Real(privateDir)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scope.PrivateDir, p.scope.ReadsByShell = privateDir, readsByShell
}

func (p *permissions) allowReads(files []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, file := range files {
		real := paths.Real(paths.Absolute(p.scope.Dir, p.scope.Home, file))
		if file != "" && !slices.Contains(p.scope.AgentFiles, real) {
			p.scope.AgentFiles = append(p.scope.AgentFiles, real)
		}
	}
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
	key := p.keyOf(req)
	p.mu.Lock()
	scope, remembered, level, planning := p.scope, p.remembered[key], p.chosen, p.planning
	p.mu.Unlock()
	if planning {
		level = AccessReadOnly
	}

	byLevel, cause := p.judgeByLevel(level, &scope, req)
	switch {
	case byLevel == outcomeDeny:
		return outcomeDeny, cause
	case byLevel == outcomeAsk && planning:
		return outcomeDeny, withCause("this turn only plans, so it is read-only", cause)
	case byLevel == outcomeAsk && level == AccessReadOnly:
		return outcomeDeny, withCause("access is read-only", cause)
	case req.Rule != "":
		cause = "a decision is demanded by " + req.Rule
	case req.LeavesSandbox:
		cause = "it would leave the sandbox"
	case byLevel == outcomeAllow:
		return outcomeAllow, ""
	}
	switch {
	case remembered:
		return outcomeRemembered, reasonRemembered
	case p.ask == nil:
		return outcomeDeny, withCause(fmt.Sprintf("access is %s, and there is nobody to ask", level), cause)
	}
	return outcomeAsk, ""
}

func withCause(reason, cause string) string {
	if cause == "" {
		return reason
	}
	return reason + ": " + cause
}

// judgeByLevel says whether the level allows req, leaves it to a decision, or
// denies it whatever the host would say. It gives the cause where the kind of
// the call does not explain it.
func (p *permissions) judgeByLevel(level Access, scope *policy.Scope, req PermissionRequest) (_ outcome, cause string) {
	if level == AccessFull {
		return outcomeAllow, ""
	}
	isRead := req.Kind == ToolRead || req.Kind == ToolSearch
	reach := policy.Runs
	switch {
	case slices.ContainsFunc(req.Paths, scope.IsPrivate):
		reach = policy.Private
	case req.Kind == ToolExecute, isRead && req.Command != "":
		reach, cause = scope.Command(req.Command, req.workingDir(scope))
	case req.Kind == ToolRead:
		reach = furthest(req.Paths, scope.Read)
	case req.Kind == ToolSearch && len(req.Paths) == 0:
		reach = scope.Search(req.workingDir(scope))
	case req.Kind == ToolSearch:
		reach = furthest(req.Paths, scope.Search)
	case req.Kind == ToolEdit && len(req.Paths) > 0:
		return judgeEdit(level, furthest(req.Paths, scope.Edit))
	case req.Kind == ToolTask, req.Kind == ToolInternal, req.Kind == ToolMCP && p.trustsServer(req.Server):
		reach = policy.Inside
	}
	switch {
	case reach == policy.Inside:
		return outcomeAllow, ""
	case reach == policy.Private:
		return outcomeDeny, reasonPrivate
	case reach == policy.Outside && cause != "":
		return outcomeAsk, reasonOutside + "; " + cause
	case reach == policy.Outside:
		return outcomeAsk, reasonOutside
	}
	return outcomeAsk, cause
}

func judgeEdit(level Access, reach policy.Reach) (_ outcome, cause string) {
	switch {
	case reach == policy.Private:
		return outcomeDeny, reasonPrivate
	case level != AccessEdit:
		return outcomeAsk, ""
	case reach == policy.Outside:
		return outcomeAsk, "it writes outside the working folder and the folders in WriteDirs"
	case reach == policy.Runs:
		return outcomeAsk, "the file can make a program run, or has another hard link"
	}
	return outcomeAllow, ""
}

func furthest(files []string, judge func(string) policy.Reach) (reach policy.Reach) {
	for _, file := range files {
		reach = max(reach, judge(file))
	}
	return reach
}

func (p *permissions) trustsServer(name string) bool {
	return slices.ContainsFunc(p.servers, func(s MCPServer) bool { return s.Name == name && !s.Ask })
}

// workingDir returns the absolute folder that the call runs in.
func (req PermissionRequest) workingDir(scope *policy.Scope) string {
	return paths.Absolute(scope.Dir, scope.Home, req.Dir)
}

// forHost returns req as the host is shown it.
func (p *permissions) forHost(req PermissionRequest) PermissionRequest {
	if req.Kind == ToolInternal {
		req.Kind = ToolOther
	}
	if req.Kind == ToolExecute || req.Dir != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		req.Dir = req.workingDir(&p.scope)
	}
	return req
}

func (p *permissions) remember(key approvalKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remembered[key] = true
}

func (p *permissions) remembers(key approvalKey) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.remembered[key]
}

// keyOf returns the key of a call on this machine.
func (p *permissions) keyOf(req PermissionRequest) approvalKey {
	if req = p.forHost(req); req.Dir != "" {
		req.Dir = paths.Real(req.Dir)
	}
	return newApprovalKey(req)
}

// An approvalKey is equal for the requests that one remembered decision covers.
type approvalKey struct {
	kind            ToolKind
	call, dir, rule string
	leavesSandbox   bool
}

// newApprovalKey takes a request whose Dir has no links.
func newApprovalKey(req PermissionRequest) approvalKey {
	key := approvalKey{kind: req.Kind, dir: req.Dir, rule: req.Rule, leavesSandbox: req.LeavesSandbox}
	switch {
	case req.Command != "" && req.Kind == ToolExecute:
		key.call = fmt.Sprintf("command %q %q", req.Command, req.Paths)
	case len(req.Paths) > 0 && (req.Kind == ToolEdit || req.Kind == ToolRead):
		key.call = fmt.Sprintf("files %q %q", req.Command, req.Paths)
	case req.Kind == ToolMCP:
		key.call = fmt.Sprintf("tool %q %q", req.Server, req.Name)
	default:
		key.call = fmt.Sprintf("input %q %q %q %s", req.Name, req.Title, req.Paths, req.Input)
	}
	return key
}
