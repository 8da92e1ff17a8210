package acp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Handshake is an agent's answer to initialize.
type Handshake struct {
	ProtocolVersion int               `json:"protocolVersion"`
	Capabilities    AgentCapabilities `json:"agentCapabilities"`
	Agent           struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"agentInfo"`
	AuthMethods []struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"authMethods"`
	Meta json.RawMessage `json:"_meta"`
}

// AgentCapabilities are the optional parts of the protocol that an agent has.
type AgentCapabilities struct {
	LoadSession bool `json:"loadSession"`
	Prompt      struct {
		Image bool `json:"image"`
	} `json:"promptCapabilities"`
	MCP struct {
		HTTP bool `json:"http"`
	} `json:"mcpCapabilities"`
	// Session has a value for each of these methods that the agent has.
	Session struct {
		List   *struct{} `json:"list"`
		Resume *struct{} `json:"resume"`
		Fork   *struct{} `json:"fork"`
		Close  *struct{} `json:"close"`
		Title  *struct{} `json:"title"`
		Delete *struct{} `json:"delete"`
		// SystemPrompt is no method, but a field of those that open a conversation.
		SystemPrompt *struct{} `json:"systemPrompt"`
	} `json:"sessionCapabilities"`
	// Auth.Status and Quota have a value if the agent can tell its account and its limits.
	Auth struct {
		Status *struct{} `json:"status"`
	} `json:"auth"`
	Quota *struct{} `json:"quota"`
}

// SessionRequest says which conversation to open, and with what.
type SessionRequest struct {
	// ID is empty for a new conversation.
	ID string
	// Dir is an absolute path.
	Dir        string
	MCPServers []agentrunner.MCPServer
	// SystemPrompt is added to the agent's own. It is only for one that advertises it.
	SystemPrompt string
	// Meta is sent as _meta, unless it is nil.
	Meta any
}

type pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func pairs(m map[string]string) []pair {
	list := []pair{}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list = append(list, pair{name, m[name]})
	}
	return list
}

// MarshalJSON writes the request as the protocol has it, where an empty list is
// never null or absent.
func (r SessionRequest) MarshalJSON() ([]byte, error) {
	type server struct {
		Type    string   `json:"type,omitempty"`
		Name    string   `json:"name"`
		Command string   `json:"command,omitempty"`
		Args    []string `json:"args,omitzero"`
		Env     []pair   `json:"env,omitzero"`
		URL     string   `json:"url,omitempty"`
		Headers []pair   `json:"headers,omitzero"`
	}
	servers := []server{}
	for _, s := range r.MCPServers {
		if s.URL != "" {
			servers = append(servers, server{Type: "http", Name: s.Name, URL: s.URL, Headers: pairs(s.Headers)})
		} else {
			servers = append(servers, server{Name: s.Name, Command: s.Command, Args: append([]string{}, s.Args...), Env: pairs(s.Env)})
		}
	}
	type systemPrompt struct {
		Mode    string  `json:"mode"`
		Content []Block `json:"content"`
	}
	var system *systemPrompt
	if r.SystemPrompt != "" {
		system = &systemPrompt{"append", []Block{{Type: "text", Text: Text(r.SystemPrompt)}}}
	}
	return jsonl.Marshal(struct {
		ID      string        `json:"sessionId,omitempty"`
		Dir     string        `json:"cwd"`
		Servers []server      `json:"mcpServers"`
		System  *systemPrompt `json:"systemPrompt,omitempty"`
		Meta    any           `json:"_meta,omitempty"`
	}{r.ID, r.Dir, servers, system, r.Meta})
}

// Session is an open conversation and its settings.
type Session struct {
	ID      string         `json:"sessionId"`
	Options []ConfigOption `json:"configOptions"`
	// Modes and Models are what agents had before Options.
	Modes struct {
		Current   string `json:"currentModeId"`
		Available []struct {
			ID string `json:"id"`
		} `json:"availableModes"`
	} `json:"modes"`
	Models struct {
		Current   string `json:"currentModelId"`
		Available []struct {
			ID   string `json:"modelId"`
			Name string `json:"name"`
		} `json:"availableModels"`
	} `json:"models"`
	Meta json.RawMessage `json:"_meta"`
}

// The categories of a [ConfigOption].
const (
	CategoryModel  = "model"
	CategoryEffort = "thought_level"
	CategoryMode   = "mode"
)

// Option returns the first option of a category, or nil. It passes over a switch,
// such as one for thinking at all that stands before the effort.
func (s Session) Option(category string) *ConfigOption {
	for _, o := range s.Options {
		if inCategory := cmp.Or(o.Category, o.ID) == category; inCategory && !o.isSwitch() {
			return &o
		}
	}
	return nil
}

// ConfigOption is a setting of a conversation, with one value out of a list.
type ConfigOption struct {
	ID       string        `json:"id"`
	Type     string        `json:"type"`
	Category string        `json:"category"`
	Current  string        `json:"currentValue"`
	Values   []ConfigValue `json:"options"`
}

func (o ConfigOption) isSwitch() bool {
	return o.Type == "boolean" || o.Current == "true" || o.Current == "false"
}

// ConfigValue is a value of a [ConfigOption], or a group of them.
type ConfigValue struct {
	Value string        `json:"value"`
	Name  string        `json:"name"`
	Group []ConfigValue `json:"options"`
}

// Choices returns the option's values with their groups dissolved. A nil option
// has none.
func (o *ConfigOption) Choices() (values []ConfigValue) {
	if o == nil {
		return nil
	}
	for _, v := range o.Values {
		if v.Value != "" {
			values = append(values, v)
		}
		values = append(values, v.Group...)
	}
	return values
}

// Text is a piece of a stream. It may start or end with half of an emoji that
// the agent cut in two, and is then not valid UTF-8; a runner joins the halves.
type Text = jsonl.Text

// Block is a part of a prompt, a message or a tool's result.
type Block struct {
	// Type is "text", "image" or "resource", and in a tool's result "content" or "diff".
	Type string `json:"type"`
	Text Text   `json:"text,omitempty"`
	// MIMEType and Data, in base64, are an image.
	MIMEType string    `json:"mimeType,omitempty"`
	Data     string    `json:"data,omitempty"`
	Resource *Resource `json:"resource,omitempty"`
	// Content is the block that one of type "content" wraps.
	Content *Block `json:"content,omitempty"`
	// Path, OldText and NewText are a diff. OldText is nil for a new file.
	Path    string  `json:"path,omitempty"`
	OldText *string `json:"oldText,omitempty"`
	NewText string  `json:"newText,omitempty"`
}

// Resource is a file that is embedded in a prompt.
type Resource struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType,omitempty"`
	Blob     string `json:"blob"` // in base64
}

// Content is the one block of a chunk, or the blocks of a tool's result.
type Content []Block

// UnmarshalJSONFrom decodes either shape in one pass.
func (c *Content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return jsonv2.UnmarshalDecode(dec, (*[]Block)(c))
	}
	*c = make(Content, 1)
	return jsonv2.UnmarshalDecode(dec, &(*c)[0])
}

// Text returns the texts of the blocks, a line apart.
func (c Content) Text() string {
	texts := make([]string, 0, 2)
	for _, b := range c {
		if b.Content != nil {
			b = *b.Content
		}
		if b.Text != "" {
			texts = append(texts, string(b.Text))
		}
	}
	return strings.Join(texts, "\n")
}

// The types of [Update] that a runner translates.
const (
	UpdateMessage     = "agent_message_chunk"
	UpdateThought     = "agent_thought_chunk"
	UpdateUserMessage = "user_message_chunk"
	UpdateToolCall    = "tool_call"
	UpdateTool        = "tool_call_update"
	UpdatePlan        = "plan"
	UpdateUsage       = "usage_update"
	UpdateConfig      = "config_option_update"
	UpdateMode        = "current_mode_update"
	UpdateCommands    = "available_commands_update"
	UpdateNotice      = "notice"
	UpdateCompaction  = "compaction_update"
)

// Update is one session/update. Type says which of the other fields are set.
type Update struct {
	SessionID string `json:"-"`
	Type      string `json:"sessionUpdate"`
	MessageID string `json:"messageId"`
	// ToolCall also holds the Content of a chunk, the Title of a notice, the
	// Status of a compaction, and the Meta of any update.
	ToolCall

	Entries []PlanEntry `json:"entries"`
	// Used and Size are the tokens in the context window, and Cost that of the
	// whole conversation.
	Used int64 `json:"used"`
	Size int64 `json:"size"`
	Cost *struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost"`
	Options     []ConfigOption     `json:"configOptions"`
	Mode        string             `json:"currentModeId"`
	Description string             `json:"description"`
	Severity    string             `json:"severity"` // of a notice
	Commands    []AvailableCommand `json:"availableCommands"`
	// Time is not in the protocol. A [Dialect] sets it in a replay, to when the
	// update was stored.
	Time time.Time `json:"-"`
}

// AvailableCommand is one of an agent's slash commands.
type AvailableCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       struct {
		Hint string `json:"hint"`
	} `json:"input"`
}

// PlanEntry is an item of an agent's to-do list.
type PlanEntry struct {
	Content string `json:"content"`
	Status  string `json:"status"`
}

// The statuses of a [ToolCall].
const (
	StatusPending    = "pending"
	StatusInProgress = "in_progress"
	StatusCompleted  = "completed"
	StatusFailed     = "failed"
)

// ToolCall is what one message says about a tool call. A field that it leaves
// out is unchanged.
type ToolCall struct {
	ID        string          `json:"toolCallId"`
	Name      string          `json:"name"`
	Title     string          `json:"title"`
	Kind      string          `json:"kind"`
	Status    string          `json:"status"`
	Content   Content         `json:"content"`
	Locations []Location      `json:"locations"`
	RawInput  json.RawMessage `json:"rawInput"`
	RawOutput json.RawMessage `json:"rawOutput"`
	Meta      json.RawMessage `json:"_meta"`
	// ParentID is not in the protocol. A [Dialect] sets it on what a subagent
	// says and does, to the ID of the call that started the subagent.
	ParentID string `json:"-"`
}

// Location is a file that a tool call is about.
type Location struct {
	Path string `json:"path"`
}

// PermissionRequest is an agent asking whether a tool call may run.
type PermissionRequest struct {
	SessionID string             `json:"sessionId"`
	ToolCall  ToolCall           `json:"toolCall"`
	Options   []PermissionOption `json:"options"`
}

// PermissionOption is an answer on offer.
type PermissionOption struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// The kinds of [PermissionOption] that decide one call and no other.
const (
	AllowOnce  = "allow_once"
	RejectOnce = "reject_once"
)

// Pick returns the first option of a kind, or cancels if there is none.
func (r *PermissionRequest) Pick(kind string) PermissionResult {
	for _, o := range r.Options {
		if o.Kind == kind {
			return PermissionResult{OptionID: o.ID}
		}
	}
	return PermissionResult{}
}

// PermissionResult answers a [PermissionRequest]. The zero value cancels it.
type PermissionResult struct {
	OptionID string
}

// MarshalJSON writes the result as the protocol has it.
func (r PermissionResult) MarshalJSON() ([]byte, error) {
	var result struct {
		Outcome struct {
			Outcome  string `json:"outcome"`
			OptionID string `json:"optionId,omitempty"`
		} `json:"outcome"`
	}
	result.Outcome.Outcome, result.Outcome.OptionID = "selected", r.OptionID
	if r.OptionID == "" {
		result.Outcome.Outcome = "cancelled"
	}
	return jsonl.Marshal(result)
}

// PromptResult is how a prompt ended.
type PromptResult struct {
	// StopReason is "end_turn", "cancelled", "max_tokens", "max_turn_requests"
	// or "refusal".
	StopReason string          `json:"stopReason"`
	Usage      *TokenUsage     `json:"usage"`
	Meta       json.RawMessage `json:"_meta"`
}

// TokenUsage is the tokens that a prompt used. Agents differ in whether Input
// includes the cached ones and Output the thoughts; Total tells.
type TokenUsage struct {
	Total       int64 `json:"totalTokens"`
	Input       int64 `json:"inputTokens"`
	Output      int64 `json:"outputTokens"`
	Thought     int64 `json:"thoughtTokens"`
	CachedRead  int64 `json:"cachedReadTokens"`
	CachedWrite int64 `json:"cachedWriteTokens"`
}
