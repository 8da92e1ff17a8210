package acpadapters

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// madeUpID matches the id of a message that Claude Code has written itself, such as an error's.
var madeUpID = regexp.MustCompile(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

const outputLimitText = "the model has reached its limit on output tokens"

func (a *claude) update(c *acp.Conversation, u *acp.Update) bool {
	u.ParentID = jsonl.Decode[claudeMeta](u.Meta).Claude.Parent
	if u.Type == acp.UpdateMessage || u.Type == acp.UpdateThought || u.Type == acp.UpdateToolCall {
		a.release(c)
	}
	if u.Type != acp.UpdateMessage {
		return true
	}
	isFirst := u.MessageID != a.message
	if a.message = u.MessageID; isFirst && madeUpID.MatchString(u.MessageID) && c.Turn() != c.Host.Background {
		a.held = new(*u)
		return false
	}
	return true
}

func (a *claude) release(c *acp.Conversation) {
	if held := a.held; held != nil {
		a.held = nil
		c.Apply(held)
	}
}

func (a *claude) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	if err == nil {
		a.release(c)
	}
	a.held = nil
	if failure, ok := errors.AsType[*agentrunner.Error](err); ok && failure.Message == outputLimitText {
		result.StopReason = "max_tokens"
		return nil
	}
	return err
}

func claudeError(_ string, reply *acp.Error) *agentrunner.Error {
	data := jsonl.Decode[struct {
		Kind string `json:"errorKind"`
	}](reply.Data)
	message := strings.TrimPrefix(reply.Message, "Internal error: ")
	switch data.Kind {
	case "":
		return nil
	case "max_output_tokens":
		return agentrunner.Errorf(agentrunner.ErrProvider, outputLimitText)
	case "model_not_found":
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "%s", message)
	case "authentication_failed":
		return agentrunner.Errorf(agentrunner.ErrAuth, "%s", message)
	case "billing_error":
		return &agentrunner.Error{Kind: agentrunner.ErrRateLimited, Message: message}
	}
	return agentrunner.ModelError(0, message)
}

// claudeSystem has the messages of Claude Code's own that we subscribe to.
type claudeSystem struct {
	Subtype string `json:"subtype"`
	Attempt int    `json:"attempt"`
	Status  int    `json:"error_status"`
	Error   string `json:"error"`
	Servers []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`
}

func (a *claude) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	if method != "_claude/sdkMessage" {
		return nil
	}
	m := jsonl.Decode[struct {
		Message claudeSystem `json:"message"`
	}](params).Message
	for _, server := range m.Servers {
		if server.Status == "failed" {
			a.failedServers.Report(c.Host, server.Name, "")
		}
	}
	if m.Subtype != "api_retry" {
		return nil
	}
	failure := agentrunner.ModelError(m.Status, fmt.Sprintf("the model's call failed with status %d: %s", m.Status, m.Error))
	if failure.Kind == agentrunner.ErrAuth && m.Attempt > 1 { // the first retry may have a fresh token
		c.Fail(failure)
	} else {
		c.Emit(adapter.Retry(failure, failure.Message))
	}
	return nil
}

type claudeHunk struct {
	OldStart int      `json:"oldStart"`
	OldLines int      `json:"oldLines"`
	NewStart int      `json:"newStart"`
	NewLines int      `json:"newLines"`
	Lines    []string `json:"lines"`
}

// patchOf gives an edit its true place in the file, which the adapter's diffs lack.
func patchOf(hunks []claudeHunk) string {
	var patch strings.Builder
	for _, h := range hunks {
		fmt.Fprintf(&patch, "@@ -%d,%d +%d,%d @@\n%s\n", h.OldStart, h.OldLines, h.NewStart, h.NewLines, strings.Join(h.Lines, "\n"))
	}
	return patch.String()
}
