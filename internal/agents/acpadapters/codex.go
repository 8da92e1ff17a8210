package acpadapters

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// codexReadOnly is the mode whose sandbox lets nothing change unasked.
const codexReadOnly = "read-only"

// afterDenial takes up a turn that Codex has ended because an edit was denied.
const (
	afterDenial       = "That tool call was denied. Go on without it."
	maxDenialsInATurn = 16
)

func codexProvider(h *agentrunner.Host) (*acp.Provider, error) {
	settings, err := readCodexSettings(h)
	if err != nil {
		return nil, err
	}
	a := &codex{
		keepsSandbox: settings.fullMode != codexFullAccess, failedServers: adapter.FailedServers{},
		needsTitle: h.Options.SessionID == "" || h.Options.Fork,
	}
	d := acp.Dialect{
		Prepare: a.setTitle, Prompt: a.prompt, Update: a.update, Tool: a.tool, Permission: a.permission, Continue: a.goOn, Finish: a.finish,
	}
	refuseBelowFull(&d, settings.loosening, "codex")
	return &acp.Provider{
		Modes:   map[agentrunner.Access]string{agentrunner.AccessReadOnly: codexReadOnly, agentrunner.AccessFull: settings.fullMode},
		Dialect: func(*agentrunner.Host) (acp.Dialect, error) { return d, nil },
	}, nil
}

type codex struct {
	// keepsSandbox means that the user's sandbox holds under full access too.
	keepsSandbox  bool
	needsTitle    bool // only for setTitle
	failedServers adapter.FailedServers
	codexTurn
}

type codexTurn struct {
	ownText   []acp.Update // the adapter's, which is an error's if the turn has failed
	failed    bool
	asked     bool // since the last prompt
	continued int
}

func (a *codex) prompt(*acp.Conversation, *agentrunner.Prompt) error {
	a.codexTurn = codexTurn{}
	return nil
}

// setTitle keeps the adapter from having a model make one up. That model would get
// the prompt and Codex's tools, in a thread that no mode holds.
func (a *codex) setTitle(ctx context.Context, c *acp.Conversation, p *agentrunner.Prompt) error {
	line, _, _ := strings.Cut(strings.TrimSpace(p.Text), "\n")
	if !a.needsTitle || line == "" {
		return nil
	}
	err := c.Client.Call(ctx, "session/set_title", map[string]string{"sessionId": c.Session().ID, "title": fmt.Sprintf("%.80s", line)}, nil)
	a.needsTitle = err != nil
	return err
}

type codexMeta struct {
	IsMCP bool `json:"is_mcp_tool_call"`
	Codex struct {
		Thread struct {
			Type string `json:"type"`
		} `json:"threadStatus"`
		Error struct {
			Message   string                    `json:"message"`
			Details   string                    `json:"additionalDetails"`
			WillRetry bool                      `json:"willRetry"`
			Info      map[string]codexErrorInfo `json:"codexErrorInfo"`
		} `json:"error"`
	} `json:"codex"`
}

type codexErrorInfo struct {
	Status int `json:"httpStatusCode"`
}

func (a *codex) update(c *acp.Conversation, u *acp.Update) bool {
	switch {
	case u.Type == "session_info_update":
		a.report(c, jsonl.Decode[codexMeta](u.Meta))
	case strings.HasPrefix(u.ID, "mcp_startup."):
		if server := strings.TrimSuffix(strings.TrimPrefix(u.Title, "mcp__"), "__startup"); u.Status == acp.StatusFailed {
			a.failedServers.Report(c.Host, server, u.Content.Text())
		}
		return false
	case u.Type == acp.UpdateMessage && u.MessageID == "" && c.Turn() != c.Host.Background:
		a.ownText = append(a.ownText, *u)
		return false
	}
	return true
}

func (a *codex) report(c *acp.Conversation, meta codexMeta) {
	a.failed = a.failed || meta.Codex.Thread.Type == "systemError"
	reported, status := meta.Codex.Error, 0
	if !reported.WillRetry {
		return
	}
	for _, info := range reported.Info {
		status = info.Status
	}
	failure := agentrunner.ModelError(status, cmp.Or(reported.Details, reported.Message))
	if isHopeless := status != 0 && !failure.Retryable && failure.Kind != agentrunner.ErrProvider; isHopeless {
		c.Fail(failure)
	} else {
		c.Emit(adapter.Retry(failure, failure.Message))
	}
}

func (a *codex) tool(_ *acp.Conversation, t *acp.Tool, call *acp.ToolCall) {
	if jsonl.Decode[codexMeta](call.Meta).IsMCP || t.Server != "" {
		input := jsonl.Decode[struct {
			Server string `json:"server"`
			Tool   string `json:"tool"`
		}](t.Input)
		t.Kind, t.Server, t.Name, t.Ready = agentrunner.ToolMCP, input.Server, input.Tool, true
		outcome := jsonl.Decode[struct {
			Result struct {
				Content acp.Content `json:"content"`
			} `json:"result"`
		}](call.RawOutput)
		t.Output = cmp.Or(outcome.Result.Content.Text(), t.Output)
		return
	}
	// A search of the web runs at the vendor, where Codex cannot ask.
	t.Confined = t.Kind == agentrunner.ToolExecute || t.Kind == agentrunner.ToolFetch
	t.LeavesSandbox = t.Asking && t.Kind == agentrunner.ToolExecute && a.keepsSandbox
}

// permission refuses a wider sandbox, which would outlast the call and the level.
func (a *codex) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	a.asked = true
	if req.ToolCall.Name != "request_permissions" {
		return nil
	}
	c.Emit(adapter.Notice(agentrunner.NoticeWarning, "a wider sandbox for the whole turn was refused: each call must ask"))
	return func(context.Context) (any, error) { return req.Pick(acp.RejectOnce), nil }
}

func (a *codex) goOn(_ *acp.Conversation, result *acp.PromptResult) string {
	if result.StopReason != "cancelled" || !a.asked || a.continued == maxDenialsInATurn {
		return ""
	}
	a.asked = false
	a.continued++
	return afterDenial
}

// finish makes an error of a failed turn, which the adapter ends as any other.
func (a *codex) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	var said []string
	for _, u := range a.ownText {
		if said = append(said, strings.TrimSpace(u.Content.Text())); !a.failed && err == nil {
			c.Apply(&u)
		}
	}
	a.ownText = nil
	switch message := strings.Join(said, "\n"); {
	case err != nil || !a.failed:
		return err
	case strings.HasSuffix(message, "reason: max_output_tokens"):
		result.StopReason = "max_tokens"
	case strings.HasSuffix(message, "reason: content_filter"):
		result.StopReason = "refusal"
	default:
		return agentrunner.ModelError(0, cmp.Or(message, "the turn failed"))
	}
	return nil
}
