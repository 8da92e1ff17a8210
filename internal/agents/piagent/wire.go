package piagent

import (
	"encoding/json"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Line is any line that pi writes in RPC mode. It leaves out the copies of
// earlier lines that many events carry, so that the decoder skips them.
type Line struct {
	Type string `json:"type"`
	ID   string `json:"id"`

	// response
	Command string          `json:"command"`
	Success bool            `json:"success"`
	Data    json.RawMessage `json:"data"`
	Error   string          `json:"error"`

	// message_update
	Update struct {
		Type  string     `json:"type"`
		Delta jsonl.Text `json:"delta"`
	} `json:"assistantMessageEvent"`
	// Message is a [Message] in message_end, and text in extension_ui_request.
	Message json.RawMessage `json:"message"`

	// tool_execution_start, _update and _end
	ToolCallID string          `json:"toolCallId"`
	ParentID   string          `json:"parentToolCallId"`
	ToolName   string          `json:"toolName"`
	Args       json.RawMessage `json:"args"`
	Partial    *result         `json:"partialResult"`
	Result     *result         `json:"result"` // also of compaction_end
	IsError    bool            `json:"isError"`

	// auto_retry_start, summarization_retry_scheduled and compaction_end
	Attempt      int    `json:"attempt"`
	MaxAttempts  int    `json:"maxAttempts"`
	ErrorMessage string `json:"errorMessage"`
	WillRetry    bool   `json:"willRetry"`

	// agent_settled
	Aborted bool `json:"aborted"`

	// extension_ui_request
	Method      string   `json:"method"`
	Title       string   `json:"title"`
	Placeholder string   `json:"placeholder"`
	Options     []string `json:"options"`
	NotifyType  string   `json:"notifyType"`
	StatusKey   string   `json:"statusKey"`
	StatusText  string   `json:"statusText"`
}

// Message is one message of a conversation.
type Message struct {
	Role         string  `json:"role"`
	Content      content `json:"content"`
	StopReason   string  `json:"stopReason"`
	ErrorMessage string  `json:"errorMessage"`
	Usage        usage   `json:"usage"`
	Provider     string  `json:"provider"`
	Model        string  `json:"model"`
	Time         int64   `json:"timestamp"` // in milliseconds since 1970

	// of a toolResult
	ToolCallID string  `json:"toolCallId"`
	ToolName   string  `json:"toolName"`
	IsError    bool    `json:"isError"`
	Details    details `json:"details"`
}

// content is a list of blocks, which pi may also write as one string.
type content []block

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// UnmarshalJSON accepts both forms.
func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return jsonl.Unmarshal(data, &(*c)[0].Text)
	}
	return jsonl.Unmarshal(data, (*[]block)(c))
}

func text(blocks []block) string {
	var texts []string
	for _, b := range blocks {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

type result struct {
	Content    []block `json:"content"`
	Details    details `json:"details"`
	Structured struct {
		Output   string `json:"output"`
		ExitCode *int   `json:"exit_code"`
	} `json:"structuredContent"`
	Usage usage `json:"usage"`
}

type details struct {
	Patch string `json:"patch"`
}

// usage is that of one model call.
type usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
	Reasoning  int64 `json:"reasoning"`
	Cost       struct {
		Total float64 `json:"total"`
	} `json:"cost"`
}

func (u usage) spent() agentrunner.Usage {
	spent := adapter.Tokens(u.Input, u.CacheRead, u.CacheWrite, u.Output)
	spent.ReasoningTokens, spent.CostUSD = u.Reasoning, u.Cost.Total
	return spent
}

// status is a report from the extension.
type status struct {
	Type          string   `json:"type"`
	Version       string   `json:"version"`
	SessionID     string   `json:"sessionId"`
	Parent        string   `json:"parent"` // the file that the session was forked from
	Model         string   `json:"model"`
	ContextWindow int64    `json:"contextWindow"`
	Servers       []string `json:"servers"`
	Readable      []string `json:"readable"` // pi's own files and the skills that it has loaded
	Message       *Message `json:"message"`
	// Result and Error are those of a reply to a [Control].
	Result json.RawMessage `json:"result"`
	Error  string          `json:"error"`
}

// request is the extension's question about a tool call.
type request struct {
	ID       string          `json:"id"`
	ParentID string          `json:"parentId"`
	Name     string          `json:"name"`
	Input    json.RawMessage `json:"input"`
	// Server and UserServer name the MCP server that is called: the host's, or another.
	Server     string `json:"server"`
	UserServer string `json:"userServer"`
	File       *file  `json:"file"`
}

// file is the file or folder that a call names. The target of an edit or a write
// is also described as it was before the call.
type file struct {
	Path string  `json:"path"`
	New  bool    `json:"new"`
	Text *string `json:"text"` // nil if it is new or cannot be diffed
}
