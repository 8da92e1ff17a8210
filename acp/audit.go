package acp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// A change is a call that has run although no decision allowed it.
type change struct {
	agentrunner.PermissionRequest
	denied bool
}

func isChange(kind agentrunner.ToolKind) bool {
	return kind == agentrunner.ToolEdit || kind == agentrunner.ToolExecute || kind == agentrunner.ToolFetch || kind == agentrunner.ToolMCP
}

// noteChangeLocked keeps an ended call for the audit, unless it is harmless, has
// not run or was allowed. A call of no known kind counts only if the agent asked
// about it or shows a diff: to-do lists and the like have no kind either.
func (c *Conversation) noteChangeLocked(t *Tool) {
	ran := t.Status == StatusCompleted && !t.IsError || t.ExitCode != nil
	matters := t.changes || isChange(t.Kind) || len(t.Diffs) > 0 || t.asked && !t.switchesMode
	wasFree := (t.beganAtFull || t.Confined) && !t.asked // a lower level lets a running command go on
	if c.provider.Gated || !c.prompted || !ran || !matters || wasFree {
		return
	}
	req, allowed := t.request(), t.allowed.Load()
	if !isChange(req.Kind) && !t.changes && len(t.Diffs) > 0 {
		req.Kind = agentrunner.ToolEdit
	}
	if allowed != nil {
		// An edit can reach further than its request said.
		req.Diffs = nil
		req.Paths = slices.DeleteFunc(req.Paths, func(path string) bool {
			return slices.ContainsFunc(allowed.Paths, func(known string) bool { return c.sameFile(known, path) })
		})
		if req.Kind != agentrunner.ToolEdit || len(allowed.Paths) == 0 || len(req.Paths) == 0 {
			return
		}
	}
	c.unapproved = append(c.unapproved, change{req, t.Denied()})
}

func (c *Conversation) sameFile(a, b string) bool {
	dir := c.Host.Options.Dir
	return paths.Real(paths.Absolute(dir, "", a)) == paths.Real(paths.Absolute(dir, "", b))
}

// audit stops the turn if the change needed a decision. It reads the disk, so
// call it without the mutex.
func (c *Conversation) audit(turn *agentrunner.Turn, ch change) {
	if turn.Allows(ch.PermissionRequest) {
		return
	}
	how := "without asking"
	if ch.denied {
		how = "after it was denied"
	}
	what := cmp.Or(ch.Command, strings.Join(ch.Paths, ", "), ch.Title, ch.Name)
	err := agentrunner.Errorf(agentrunner.ErrUnsupported,
		"the agent does not keep to the access level %s: it ran a call of kind %s (%s) %s", c.Host.Access(), ch.Kind, what, how)
	if turn.Stopped() { // its end is settled
		c.Host.Notify(agentrunner.NoticeWarning, err.Message)
		return
	}
	turn.Fail(err)
}
