package opencode

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// announceWait is how long a call waits for the ACP server to announce it, so
// that its events come after the text before it.
const announceWait = 2 * time.Second

type permitReply struct {
	Allow   bool   `json:"allow"`
	Stopped bool   `json:"stopped,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// permit answers the plugin, which holds every call before it runs.
func (p *process) permit(c *acp.Conversation, m *pluginMessage) acp.Responder {
	req := agentrunner.PermissionRequest{ID: m.ID, ParentID: m.Parent, Name: m.Name, Input: m.Input}
	input := p.describe(&req)
	if req.Kind == agentrunner.ToolEdit { // judged by the paths as OpenCode resolves them
		req.Paths, req.Diffs = nil, adapter.Diffs(m.Changes)
		for _, change := range m.Changes {
			req.Paths = append(req.Paths, change.Path)
		}
	}
	turn, call := c.TurnFor(m.ID), p.call(m.ID)
	call.request = req
	trailsItsTurn := c.Turn() == c.Host.Background
	return func(ctx context.Context) (any, error) {
		if trailsItsTurn {
			return permitReply{Reason: "the turn has ended"}, nil
		}
		select {
		case <-call.announced:
		case <-time.After(announceWait):
		case <-turn.Interrupted():
		case <-ctx.Done():
		}
		switch r := p.ruleFor(m, p.setup.Load().at.subjects(req, input)); r.action {
		case deny:
			return permitReply{Stopped: turn.Stopped(), Reason: r.String() + " forbids it"}, nil
		case ask:
			req.Rule = r.String()
		case noAction, allow:
		}
		decision := turn.Permit(ctx, withSearchedFolder(req))
		call.ruled.Store(decision.Allow && req.Rule != "")
		return permitReply{Allow: decision.Allow, Stopped: turn.Stopped(), Reason: decision.Reason}, nil
	}
}

// withSearchedFolder knows that grep, when given a file, searches its whole folder.
func withSearchedFolder(req agentrunner.PermissionRequest) agentrunner.PermissionRequest {
	if req.Name == "grep" {
		real := paths.Real(req.Paths[0])
		if folder := nearestFolder(real); folder != real {
			req.Paths = append([]string{folder}, req.Paths...)
		}
	}
	return req
}

// ruleFor returns the rule that restricts a call. The user's and the project's
// are matched apart, so that neither can lift the other's. OpenCode holds the
// denials that it has loaded.
func (p *process) ruleFor(m *pluginMessage, subjects []subject) rule {
	s, isSubagent := p.setup.Load(), m.Parent != ""
	isDefault := !isSubagent && m.Agent == s.defaultAgent
	found := stricter(p.project.judge(m.Agent, isSubagent, subjects), p.user.judge(m.Agent, isDefault, subjects))
	found = stricter(found, strictest(p.guarded, subjects))
	if loaded := s.rules.judge(m.Agent, subjects); loaded.action == ask {
		return stricter(found, loaded)
	}
	return found
}

// confirm decides a request that OpenCode makes of itself, about a call that has
// been allowed. Most have been foreseen, and nobody is asked twice. Its defaults
// for other folders and for repeated calls give way to the access level. Any
// other, such as its default for .env files, demands a decision. So does a request
// that the call did not show: to leave a sandbox, or to run a skill's commands.
func (p *process) confirm(c *acp.Conversation, m *pluginMessage) func(context.Context) bool {
	turn, call := c.TurnFor(m.ID), p.call(m.ID)
	req := call.request
	if req.ID == "" {
		req = agentrunner.PermissionRequest{ID: m.ID, ParentID: m.Parent, Name: m.Name, Kind: agentrunner.ToolInternal}
	}
	req.LeavesSandbox = m.Name == sandboxEscalation
	if len(m.Scripts) > 0 {
		req.Kind, req.Title, req.Command, req.Dir = agentrunner.ToolExecute, "", strings.Join(m.Scripts, "\n"), p.at.dir
	}
	isForeseen := !req.LeavesSandbox && len(m.Scripts) == 0
	var subjects []subject
	for _, text := range m.Patterns {
		subjects = append(subjects, subject{m.Name, text})
	}
	return func(ctx context.Context) bool {
		switch r := p.ruleFor(m, subjects); {
		case turn == c.Host.Background, turn.Stopped(), r.action == deny:
			return false
		case isForeseen && call.ruled.Load():
			return true
		case r.action == ask:
			req.Rule = r.String()
		case isForeseen && !m.Guarded && slices.Contains(p.edition.Routine, m.Name):
			return true
		}
		req.Rule = cmp.Or(req.Rule, fmt.Sprintf("%s's own rule for %s", p.edition.Name, m.Name))
		call.ruled.Store(turn.Permit(ctx, req).Allow)
		return call.ruled.Load()
	}
}

// asked takes the plugin's account of a request that the ACP server also makes,
// with less to go by.
func (p *process) asked(c *acp.Conversation, m *pluginMessage) {
	select {
	case p.call(m.ID).asked <- p.confirm(c, m):
	default:
	}
}

// permission answers the ACP server's requests.
func (p *process) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	turn, call := c.TurnFor(req.ToolCall.ID), p.call(req.ToolCall.ID)
	return func(ctx context.Context) (any, error) {
		allowed := false
		if turn != c.Host.Background {
			select {
			case decide := <-call.asked:
				allowed = decide(ctx)
			case <-turn.Interrupted():
			case <-ctx.Done():
			}
		}
		switch {
		case turn.Stopped():
			return acp.PermissionResult{}, nil
		case allowed:
			return req.Pick(acp.AllowOnce), nil
		}
		return req.Pick(acp.RejectOnce), nil
	}
}
