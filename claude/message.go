package claude

import (
	"encoding/json"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Message is one line from Claude Code. Type and Subtype say which fields are
// set. A field whose value has an unexpected type is left out.
type Message struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	// ParentToolUseID is set on what a subagent does: the call that started it.
	ParentToolUseID string `json:"parent_tool_use_id"`
	// Raw is the whole line, for the fields that are not decoded here.
	Raw []byte `json:"-"`

	// Event is the body of a "stream_event", and APIMessageID its message.
	Event        StreamEvent `json:"event"`
	APIMessageID string      `json:"api_message_id"`
	// Abandoned is set on the last event of a stream that broke.
	Abandoned *struct {
		FromBlockIndex int `json:"from_block_index"`
	} `json:"abandoned_blocks"`

	// Message is the body of an "assistant" or "user" message. An assistant
	// message comes once for each block of its content.
	Message ModelMessage `json:"message"`
	// ToolUseResult has the details of the tool result in a "user" message.
	ToolUseResult ToolDetails `json:"tool_use_result"`
	// ToolResultMeta says who refused a call that did not run, such as "rule".
	ToolResultMeta []struct {
		ID        string `json:"id"`
		RefusedBy string `json:"refused_by"`
	} `json:"tool_result_meta"`

	// RequestID, Request and Response belong to the control channel, which
	// [Client] serves.
	RequestID json.RawMessage `json:"request_id"`
	Request   *Request        `json:"request"`
	Response  *struct {
		Subtype   string          `json:"subtype"`
		RequestID string          `json:"request_id"`
		Response  json.RawMessage `json:"response"`
		ControlError
	} `json:"response"`
}

// StreamEvent is a server-sent event of the Messages API.
type StreamEvent struct {
	Type    string        `json:"type"`
	Index   int           `json:"index"`
	Message *ModelMessage `json:"message"` // of message_start
	Usage   *Tokens       `json:"usage"`   // of message_delta
	Delta   struct {
		// Text and Thinking can begin or end with half a surrogate pair.
		Text       jsonl.Text `json:"text"`
		Thinking   jsonl.Text `json:"thinking"`
		StopReason string     `json:"stop_reason"`
	} `json:"delta"`
}

// ModelMessage is a message of the Messages API.
type ModelMessage struct {
	ID      string  `json:"id"`
	Model   string  `json:"model"`
	Content Content `json:"content"`
	Usage   Tokens  `json:"usage"`
}

// Tokens are the counts of the Messages API. Input leaves out the cached ones.
type Tokens struct {
	Input         int64 `json:"input_tokens"`
	CacheRead     int64 `json:"cache_read_input_tokens"`
	CacheCreation int64 `json:"cache_creation_input_tokens"`
	Output        int64 `json:"output_tokens"`
}

// Block is a piece of a message: "text", "thinking", "tool_use", "tool_result"
// or, in a prompt, "image" or "document".
type Block struct {
	Type     string  `json:"type"`
	Text     string  `json:"text,omitempty"`
	Thinking string  `json:"thinking,omitempty"`
	Source   *Source `json:"source,omitempty"`
	Title    string  `json:"title,omitempty"` // of a document

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string  `json:"tool_use_id,omitempty"`
	Content   Content `json:"content,omitempty"`
	IsError   bool    `json:"is_error,omitempty"`
}

// Source holds the file of an "image" or a "document" block. Its Type is "base64".
type Source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

// Content is a list of blocks. A bare string decodes as one "text" block.
type Content []Block

// UnmarshalJSONFrom decodes a string or a list, and ignores any other value.
func (c *Content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '"':
		*c = Content{{Type: "text"}}
		return jsonv2.UnmarshalDecode(dec, &(*c)[0].Text)
	case '[':
		return jsonv2.UnmarshalDecode(dec, (*[]Block)(c))
	}
	return dec.SkipValue()
}

// Text returns the text blocks, each on its own lines.
func (c Content) Text() string {
	var texts []string
	for _, b := range c {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// ToolDetails is what a built-in tool reports beside its text for the model.
type ToolDetails struct {
	// Stdout, which includes the command's stderr, is set by a shell.
	Stdout *string `json:"stdout"`
	// BackgroundTaskID is set if the command is still running.
	BackgroundTaskID string `json:"backgroundTaskId"`
	// BackgroundOutputPath is where that command writes, and OutputFile where a
	// subagent in the background does.
	BackgroundOutputPath string `json:"backgroundOutputPath"`
	OutputFile           string `json:"outputFile"`
	// ReturnCodeInterpretation is set for a non-zero exit status that is no
	// error, such as grep's for no match.
	ReturnCodeInterpretation string `json:"returnCodeInterpretation"`

	// Type is "create" for a new file, whose StructuredPatch is empty.
	Type            string `json:"type"`
	StructuredPatch []struct {
		OldStart int      `json:"oldStart"`
		OldLines int      `json:"oldLines"`
		NewStart int      `json:"newStart"`
		NewLines int      `json:"newLines"`
		Lines    []string `json:"lines"`
	} `json:"structuredPatch"`
	// OriginalFile is the file before an edit, unless it is new or large.
	OriginalFile *string `json:"originalFile"`
	// UpdatedFile is a notebook after an edit, and OriginalNotebook before.
	UpdatedFile      string `json:"updated_file"`
	OriginalNotebook string `json:"original_file"`

	// Status is "async_launched" for a subagent that is still running.
	Status string `json:"status"`
	// Content is a subagent's report, or the text of a file that was written.
	Content Content `json:"content"`
}

// UnmarshalJSONFrom ignores the strings and lists of errors and MCP tools, which
// repeat the text for the model.
func (d *ToolDetails) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	type plain ToolDetails
	return jsonv2.UnmarshalDecode(dec, (*plain)(d))
}

// Request is something that Claude Code asks its host.
type Request struct {
	// Subtype is "can_use_tool", "hook_callback", "elicitation" or another.
	Subtype   string `json:"subtype"`
	ToolUseID string `json:"tool_use_id"`
	ToolName  string `json:"tool_name"`
	// AgentID is the task id of the subagent that asks, if one does.
	AgentID string `json:"agent_id"`
	// Input is that of the tool, or of the hook.
	Input     json.RawMessage `json:"input"`
	MCPServer struct {
		Name string `json:"name"`
	} `json:"mcp_server"`

	// These say why "can_use_tool" is asked. ReasonType is such as "rule" or "hook".
	Reason     string `json:"decision_reason"`
	ReasonType string `json:"decision_reason_type"`
	ReasonCode string `json:"decision_reason_code"`
	RuleSource string `json:"decision_reason_rule_source"`
	// HookAsked and MatchedRule are a hook and an ask rule beside that reason.
	HookAsked   bool   `json:"hook_asked"`
	HookReason  string `json:"hook_ask_reason"`
	MatchedRule *struct {
		Source string `json:"source"`
		Tool   string `json:"tool_name"`
	} `json:"matched_ask_rule"`

	// The rest describe an elicitation.
	MCPServerName   string          `json:"mcp_server_name"`
	Message         string          `json:"message"`
	URL             string          `json:"url"`
	RequestedSchema json.RawMessage `json:"requested_schema"`
}
