package remote

import (
	"encoding/json"
	"net/http"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// This file has the messages that the two sides add to the Agent Client Protocol.
// Once both have named them in the handshake, session/new and session/prompt take
// the forms here too. The debug log masks a field whose name ends in Base64.

// wireVersion changes when one side could misread the other, as by passing over an
// option that limits the agent.
const wireVersion = 1

// What the host asks of the far side. Those of the first group name a conversation.
const (
	methodSteer     = "_agentrunner/steer"
	methodSetAccess = "_agentrunner/set_access"
	methodConfigure = "_agentrunner/configure"
	methodModels    = "_agentrunner/models"
	methodCommands  = "_agentrunner/commands"
	methodAccount   = "_agentrunner/account"
	methodRewind    = "_agentrunner/rewind"
	methodCall      = "_agentrunner/call"

	methodListModels    = "_agentrunner/list_models"
	methodListSessions  = "_agentrunner/list_sessions"
	methodHistory       = "_agentrunner/history"
	methodRenameSession = "_agentrunner/rename_session"
	methodDeleteSession = "_agentrunner/delete_session"
	methodDetect        = "_agentrunner/detect"
	methodWriteFile     = "_agentrunner/write_file"
)

// What the far side asks of the host.
const (
	methodPermit = "_agentrunner/permit"
	methodAsk    = "_agentrunner/ask"
	methodHTTP   = "_agentrunner/http"
)

// methodHTTPPart is a request of the host's, during a methodHTTP.
const methodHTTPPart = "_agentrunner/http_part"

// The notifications. Both sides ping, and the rest come from the far side.
const (
	methodPing       = "_agentrunner/ping"
	methodEvent      = "_agentrunner/event"
	methodState      = "_agentrunner/state"
	methodUnreferred = "_agentrunner/unreferred"
)

// codeFailure is the code of an error reply whose data is an [agentrunner.Error].
const codeFailure = -32000

// A handshake is the parameters of initialize, and its result.
type handshake struct {
	ProtocolVersion int `json:"protocolVersion"`
	Meta            struct {
		// Version is the wireVersion, or 0 from a peer that speaks only the plain protocol.
		Version int `json:"agentrunner/remote"`
	} `json:"_meta"`
}

// agentOptions are the [agentrunner.Options] that cross. Durations are in nanoseconds.
type agentOptions struct {
	Agent           string                  `json:"agent,omitempty"`
	Dir             string                  `json:"dir,omitempty"`
	Model           string                  `json:"model,omitempty"`
	Effort          string                  `json:"effort,omitempty"`
	SystemPrompt    string                  `json:"systemPrompt,omitempty"`
	MCPServers      []agentrunner.MCPServer `json:"mcpServers,omitempty"`
	OutputSchema    json.RawMessage         `json:"outputSchema,omitempty"`
	SessionID       string                  `json:"sessionId,omitempty"`
	Fork            bool                    `json:"fork,omitempty"`
	Access          agentrunner.Access      `json:"access"`
	ReadDirs        []string                `json:"readDirs,omitempty"`
	WriteDirs       []string                `json:"writeDirs,omitempty"`
	TrustProject    bool                    `json:"trustProject,omitempty"`
	Command         string                  `json:"command,omitempty"`
	Args            []string                `json:"args,omitzero"` // empty is not nil
	ExtraArgs       []string                `json:"extraArgs,omitempty"`
	Wrapper         []string                `json:"wrapper,omitempty"`
	Env             []string                `json:"env,omitempty"`
	KeepDescendants bool                    `json:"keepDescendants,omitempty"`
	StartTimeout    int64                   `json:"startTimeout,omitempty"`
	IdleTimeout     int64                   `json:"idleTimeout,omitempty"`
	RetryTimeout    int64                   `json:"retryTimeout,omitempty"`
	Budget          agentrunner.Budget      `json:"budget,omitzero"`
}

type openParams struct {
	Options agentOptions `json:"options"`
	// Skills have as their Path the name of a file that has been sent.
	Skills []agentrunner.Skill `json:"skills,omitempty"`
	// RunnerKey is the same on each connection of the host's runner, and on no other.
	RunnerKey string `json:"runnerKey"`
	// HostServers are the MCP servers that are reached through the connection.
	HostServers []hostServer `json:"hostServers,omitempty"`
	// Permissions and Questions say which handlers the host has.
	Permissions bool `json:"permissions,omitempty"`
	Questions   bool `json:"questions,omitempty"`
}

// A hostServer is all that the far side learns of an MCP server on the host's loopback.
type hostServer struct {
	Name string `json:"name"`
	Ask  bool   `json:"ask,omitempty"`
}

type openResult struct {
	SessionID    string                   `json:"sessionId"`
	Capabilities agentrunner.Capabilities `json:"capabilities"`
}

// The reply to a prompt is the last event of its turn.
type promptParams struct {
	SessionID string       `json:"sessionId"`
	Text      string       `json:"text,omitempty"`
	Images    [][]byte     `json:"images,omitempty"`
	Files     []attachment `json:"files,omitempty"`
	// Earlier are files that the model was referred to on an earlier connection.
	Earlier []attachment `json:"earlier,omitempty"`
	Plan    bool         `json:"plan,omitempty"`
	Command bool         `json:"command,omitempty"`
}

// An attachment is a file that has been sent for a prompt. Its names are relative, with slashes.
type attachment struct {
	SentAs string `json:"sentAs"`
	// Name is the same each time that a runner sends the file.
	Name string `json:"name"`
}

// conversationParams serve all other requests about an open conversation.
type conversationParams struct {
	SessionID string `json:"sessionId"`

	Text   string             `json:"text,omitempty"`   // steer
	Access agentrunner.Access `json:"access,omitempty"` // set_access
	Model  string             `json:"model,omitempty"`  // configure
	Effort string             `json:"effort,omitempty"` // configure
	Count  int                `json:"count,omitempty"`  // rewind
	Turns  []sentTurn         `json:"turns,omitempty"`  // rewind
	Method string             `json:"method,omitempty"` // call
	Params json.RawMessage    `json:"params,omitzero"`  // call
}

// A sentTurn is a sent.Turn, whose opening need not be valid text.
type sentTurn struct {
	Opening  []byte `json:"openingBase64"`
	Prompted bool   `json:"prompted,omitempty"`
	Answered bool   `json:"answered,omitempty"`
}

type steerResult struct {
	// Taken means that the turn will deliver the text, or list it as undelivered.
	Taken bool `json:"taken"`
}

// archiveParams serve the requests that need no open conversation.
type archiveParams struct {
	Options agentOptions `json:"options"`
	Title   string       `json:"title,omitempty"` // rename_session
}

type detectParams struct {
	Env       []string `json:"env,omitempty"`
	Timeout   int64    `json:"timeout,omitempty"`
	Providers []string `json:"providers,omitempty"`
}

type detectResult struct {
	Agents []providers.Agent `json:"agents"`
}

// A filePart is a piece of a file. Parts may be written in any order.
type filePart struct {
	Name       string `json:"name"` // relative, with slashes
	Offset     int64  `json:"offset,omitempty"`
	Data       []byte `json:"dataBase64,omitempty"`
	Executable bool   `json:"executable,omitempty"`
}

// An origin says where an event or a request comes from. The zero value is the host's turn.
type origin string

const (
	fromTurn       origin = ""
	fromBackground origin = "background"
	fromHistory    origin = "history"
)

// A notification has the parameters of any that the far side sends.
type notification struct {
	Event  agentrunner.CodingAgentEvent `json:"event,omitzero"`
	Origin origin                       `json:"origin,omitempty"`
	State  farState                     `json:"state,omitzero"`
	// Unreferred names the attachments of a prompt whose paths the model was not given.
	Unreferred []string `json:"unreferred,omitempty"`
}

// farState is what the host must know of the far side's runner between turns.
type farState struct {
	SessionID string `json:"sessionId"`
	Asleep    bool   `json:"asleep,omitempty"`
	Working   bool   `json:"working,omitempty"`
	// Ending means that the server is shutting down, so the next work needs a new connection.
	Ending bool `json:"ending,omitempty"`
}

// handlerParams are a request for one of the host's handlers.
type handlerParams[Request any] struct {
	Request Request `json:"request"`
	Origin  origin  `json:"origin,omitempty"`
}

// An httpRequest is one that the agent has made of a hostServer. The host sends the
// response in parts, and then replies.
type httpRequest struct {
	Exchange uint64      `json:"exchange"`
	Server   string      `json:"server"`
	Method   string      `json:"method"`
	Headers  http.Header `json:"headers,omitempty"`
	Body     []byte      `json:"bodyBase64,omitempty"`
}

// An httpPart is the head of a response, or else a piece of its body.
type httpPart struct {
	Exchange uint64      `json:"exchange"`
	Status   int         `json:"status,omitempty"`
	Headers  http.Header `json:"headers,omitempty"`
	Body     []byte      `json:"bodyBase64,omitempty"`
}

// nothing is the parameters or the result of a message that has none.
type nothing struct{}
