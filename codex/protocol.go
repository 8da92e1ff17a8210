package codex

import (
	"encoding/json"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// These types hold the part of the protocol that agentrunner uses, under Codex's
// own names. `codex app-server generate-json-schema` describes all of it.

// InitializeParams introduce a client.
type InitializeParams struct {
	ClientInfo   ClientInfo         `json:"clientInfo"`
	Capabilities ClientCapabilities `json:"capabilities"`
}

// ClientInfo names a client. It becomes part of Codex's user agent.
type ClientInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// ClientCapabilities say what a client wants.
type ClientCapabilities struct {
	ExperimentalAPI bool `json:"experimentalApi"`
	// OptOutNotificationMethods are exact names of notifications not to send.
	OptOutNotificationMethods []string `json:"optOutNotificationMethods,omitempty"`
}

// ServerInfo is Codex's side of the handshake.
type ServerInfo struct {
	UserAgent string `json:"userAgent"`
	CodexHome string `json:"codexHome"`
}

// ThreadParams are the settings of a conversation. What is empty comes from the
// stored conversation or config.toml.
type ThreadParams struct {
	Cwd   string `json:"cwd,omitempty"`
	Model string `json:"model,omitempty"`
	// ApprovalPolicy is "untrusted", "on-request" or "never".
	ApprovalPolicy string `json:"approvalPolicy,omitempty"`
	// ApprovalsReviewer is "user" for the client to get the approval requests.
	ApprovalsReviewer string `json:"approvalsReviewer,omitempty"`
	// Sandbox is "read-only", "workspace-write" or "danger-full-access".
	Sandbox string `json:"sandbox,omitempty"`
	// Permissions names a profile in the configuration, in place of Sandbox.
	Permissions string `json:"permissions,omitempty"`
	// RuntimeWorkspaceRoots are the folders that a profile takes for the workspace.
	RuntimeWorkspaceRoots []string `json:"runtimeWorkspaceRoots,omitempty"`
	DeveloperInstructions string   `json:"developerInstructions,omitempty"`
	// Config overlays config.toml, in that file's shape. It is not stored.
	Config map[string]any `json:"config,omitempty"`
	// DynamicTools are for a new conversation, and are stored with it.
	DynamicTools []DynamicTool `json:"dynamicTools,omitempty"`
}

// DynamicTool is a tool of the client's, which Codex calls with "item/tool/call".
type DynamicTool struct {
	// Type is "function".
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

// OpenedThread is a conversation that is ready for a turn, with the settings
// that are in effect.
type OpenedThread struct {
	Thread Thread `json:"thread"`
	Model  string `json:"model"`
	Cwd    string `json:"cwd"`
	Effort string `json:"reasoningEffort"`
	// Mode is that of the last turn, in a stored conversation.
	Mode CollaborationMode `json:"collaborationMode"`
	// ApprovalPolicy is a name, or an object for a policy of several parts.
	ApprovalPolicy    any    `json:"approvalPolicy"`
	ApprovalsReviewer string `json:"approvalsReviewer"`
}

// Thread is a conversation.
type Thread struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// ParentThreadID is set for a subagent.
	ParentThreadID string `json:"parentThreadId"`
	// Path is the conversation's file.
	Path string `json:"path"`
	// Preview is the start of the first prompt.
	Preview   string `json:"preview"`
	Cwd       string `json:"cwd"`
	UpdatedAt int64  `json:"updatedAt"` // in Unix seconds
}

// TurnParams are a prompt. All its settings but OutputSchema stay for later turns.
type TurnParams struct {
	ThreadID string  `json:"threadId"`
	Input    []Input `json:"input"`
	// ClientUserMessageID comes back as the ClientID of the userMessage item.
	ClientUserMessageID string            `json:"clientUserMessageId,omitempty"`
	Cwd                 string            `json:"cwd,omitempty"`
	Model               string            `json:"model,omitempty"`
	Effort              string            `json:"effort,omitempty"`
	Summary             string            `json:"summary,omitempty"`
	OutputSchema        json.RawMessage   `json:"outputSchema,omitempty"`
	SandboxPolicy       SandboxPolicy     `json:"sandboxPolicy,omitzero"`
	Mode                CollaborationMode `json:"collaborationMode,omitzero"`
}

// CollaborationMode says whether Codex plans or works. It needs ExperimentalAPI.
type CollaborationMode struct {
	// Mode is "plan" or "default".
	Mode     string       `json:"mode"`
	Settings ModeSettings `json:"settings"`
}

// ModeSettings replace a conversation's model and effort. An empty Effort is the model's default.
type ModeSettings struct {
	Model  string `json:"model"`
	Effort string `json:"reasoning_effort,omitempty"`
}

// SandboxPolicy replaces a conversation's sandbox.
type SandboxPolicy struct {
	// Type is "readOnly", "workspaceWrite" or "dangerFullAccess".
	Type string `json:"type"`
	// The rest is for "workspaceWrite".
	WritableRoots       []string `json:"writableRoots,omitempty"`
	NetworkAccess       bool     `json:"networkAccess,omitzero"`
	ExcludeTmpdirEnvVar bool     `json:"excludeTmpdirEnvVar,omitzero"`
	ExcludeSlashTmp     bool     `json:"excludeSlashTmp,omitzero"`
}

// SteerParams are input for a running turn.
type SteerParams struct {
	ThreadID            string  `json:"threadId"`
	ExpectedTurnID      string  `json:"expectedTurnId"`
	Input               []Input `json:"input"`
	ClientUserMessageID string  `json:"clientUserMessageId,omitempty"`
}

// Input is one block of a prompt: a "text" with Text, an "image" with a data
// URL, or a "skill" with its Name and the Path of its SKILL.md.
type Input struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	URL  string `json:"url,omitempty"`
	Name string `json:"name,omitempty"`
	Path string `json:"path,omitempty"`
}

// Turn is a prompt and what followed it.
type Turn struct {
	ID string `json:"id"`
	// Status is "inProgress", "completed", "interrupted" or "failed".
	Status    string     `json:"status"`
	Error     *TurnError `json:"error"`
	StartedAt int64      `json:"startedAt"` // in Unix seconds
	// Items is complete only in the result of [Client.Turns].
	Items []Item `json:"items"`
}

// TurnError is why a model call failed.
type TurnError struct {
	Message string `json:"message"`
	// Info is a name such as "contextWindowExceeded", or an object with one such key.
	Info    json.RawMessage `json:"codexErrorInfo"`
	Details string          `json:"additionalDetails"`
}

// Model is an entry of Codex's catalogue.
type Model struct {
	ID          string `json:"id"`
	DisplayName string `json:"displayName"`
	IsDefault   bool   `json:"isDefault"`
	Efforts     []struct {
		Effort string `json:"reasoningEffort"`
	} `json:"supportedReasoningEfforts"`
}

// Notification is something that Codex reports. It has the parameters of the
// frequent methods; decode any others from Line.
type Notification struct {
	Method string `json:"-"`
	// Line is the whole message.
	Line []byte `json:"-"`

	ThreadID string `json:"threadId"`
	// TurnID is empty in "turn/started" and "turn/completed", which have Turn.
	TurnID string `json:"turnId"`
	Turn   *Turn  `json:"turn"`
	// Item is set in "item/started" and "item/completed".
	Item *Item `json:"item"`

	// ItemID and Delta are new text of a message, a thought or a command's output.
	ItemID string `json:"itemId"`
	Delta  Delta  `json:"delta"`
	// SummaryIndex counts the parts of a thought.
	SummaryIndex int `json:"summaryIndex"`
}

// Delta is a string of streamed text.
type Delta = jsonl.Text

// Item is a message, a thought or a tool call. Type says which fields are set.
type Item struct {
	Type string `json:"type"`
	ID   string `json:"id"`
	// Status is "inProgress", "completed", "failed" or "declined", for a tool.
	Status string `json:"status"`

	// StartedAt and CompletedAt are in Unix milliseconds, or 0 if they were not stored.
	StartedAt   int64 `json:"startedAtMs"`
	CompletedAt int64 `json:"completedAtMs"`

	// Text is that of an agentMessage or a plan.
	Text string `json:"text"`
	// Content is a list of [Input] in a userMessage, and of strings in a reasoning.
	Content  json.RawMessage `json:"content"`
	ClientID string          `json:"clientId"`
	Summary  []string        `json:"summary"`

	// Command is a commandExecution's whole argument list, quoted as for a shell.
	Command        string `json:"command"`
	CommandActions []struct {
		Type string `json:"type"`
		Path string `json:"path"`
	} `json:"commandActions"`
	Cwd              string `json:"cwd"`
	ProcessID        string `json:"processId"`
	AggregatedOutput string `json:"aggregatedOutput"`
	ExitCode         *int   `json:"exitCode"`

	// Changes are those of a fileChange.
	Changes []FileChange `json:"changes"`

	// Server, Tool, Arguments, Result and Error describe an mcpToolCall.
	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Result    struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
	} `json:"result"`
	Error struct {
		Message string `json:"message"`
	} `json:"error"`

	// Prompt and ReceiverThreadIDs, with Tool, describe a collabAgentToolCall.
	Prompt            string   `json:"prompt"`
	ReceiverThreadIDs []string `json:"receiverThreadIds"`
	// Kind, AgentThreadID and AgentPath describe a subAgentActivity.
	Kind          string `json:"kind"`
	AgentThreadID string `json:"agentThreadId"`
	AgentPath     string `json:"agentPath"`

	// Model is that of the subagent that either of the two starts.
	Model string `json:"model"`

	// Query is a webSearch's, and Path an imageView's.
	Query string `json:"query"`
	Path  string `json:"path"`
}

// FileChange is what a patch does to one file.
type FileChange struct {
	Path string `json:"path"`
	Kind struct {
		// Type is "add", "delete" or "update".
		Type     string `json:"type"`
		MovePath string `json:"move_path,omitempty"`
	} `json:"kind"`
	// Diff is the file's content for an add or a delete, and hunks for an update.
	Diff string `json:"diff"`
}
