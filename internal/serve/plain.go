package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"runtime/debug"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// The methods that only plain ACP has.
const (
	methodList       = "session/list"
	methodSetMode    = "session/set_mode"
	methodSetOption  = "session/set_config_option"
	methodUpdate     = "session/update"
	methodPermission = "session/request_permission"
	methodElicit     = "elicitation/create"
)

// The error codes that the protocol adds to those of JSON-RPC.
const (
	codeAuthRequired = -32000
	codeNotFound     = -32002
	codeCanceled     = -32800
)

// plain is the dialect of a client that knows only the protocol. It offers one
// agent, that of the server's defaults.
type plain struct {
	server *Server
	// showsForms and showsNotices are what the client has said that it can do.
	showsForms, showsNotices bool
}

// A flag is a capability. The protocol writes one as an empty object, or leaves it out.
type flag = *struct{}

func flagIf(has bool) flag {
	if has {
		return &struct{}{}
	}
	return nil
}

type initializeRequest struct {
	Client struct {
		Elicitation struct {
			Form flag `json:"form"`
		} `json:"elicitation"`
		Session struct {
			Notices flag `json:"notices"`
		} `json:"session"`
	} `json:"clientCapabilities"`
}

type initializeResponse struct {
	ProtocolVersion int `json:"protocolVersion"`
	Capabilities    struct {
		LoadSession bool `json:"loadSession"`
		Prompt      struct {
			Image           bool `json:"image"`
			EmbeddedContext bool `json:"embeddedContext"`
		} `json:"promptCapabilities"`
		MCP struct {
			HTTP bool `json:"http"`
		} `json:"mcpCapabilities"`
		Session struct {
			List                  flag `json:"list,omitempty"`
			Resume                flag `json:"resume,omitempty"`
			Close                 flag `json:"close"`
			AdditionalDirectories flag `json:"additionalDirectories"`
			SystemPrompt          flag `json:"systemPrompt"`
		} `json:"sessionCapabilities"`
	} `json:"agentCapabilities"`
	// AuthMethods is empty, since people sign in with the agent's own CLI.
	AuthMethods [0]struct{} `json:"authMethods"`
	Agent       struct {
		Name    string `json:"name"`
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"agentInfo"`
}

// Plain is the [Greeter] that takes any client, so it goes last.
func Plain(s *Server, params json.RawMessage) (Dialect, any, error) {
	p := &plain{server: s}
	req, err := Decode[initializeRequest](params)
	if err != nil {
		return nil, nil, p.Error(err)
	}
	provider := s.Defaults.Provider
	if provider == nil {
		return nil, nil, p.Error(invalid(`the server has no agent: start it with one, as in "agentrunner serve --provider claude"`))
	}
	p.showsForms, p.showsNotices = req.Client.Elicitation.Form != nil, req.Client.Session.Notices != nil

	reply := initializeResponse{ProtocolVersion: ProtocolVersion}
	can, offered := provider.Capabilities(), &reply.Capabilities
	offered.LoadSession = can.Resume && can.History
	offered.Prompt.Image, offered.Prompt.EmbeddedContext = can.Images, true
	offered.MCP.HTTP = can.MCPHTTP
	offered.Session.List, offered.Session.Resume = flagIf(can.ListSessions), flagIf(can.Resume)
	offered.Session.Close, offered.Session.AdditionalDirectories, offered.Session.SystemPrompt = flagIf(true), flagIf(true), flagIf(true)
	reply.Agent.Name, reply.Agent.Version = "agentrunner", moduleVersion()
	reply.Agent.Title = cmp.Or(provider.Info().Name, provider.Info().ID) + " through agentrunner"
	return p, reply, nil
}

// moduleVersion returns the version of this library in the running program.
func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/agentrunner/agentrunner" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

func (p *plain) Request(req rpc.Request) rpc.Responder {
	switch req.Method {
	case methodList:
		return func(ctx context.Context) (any, error) { return p.list(ctx, req.Params) }
	case methodSetMode:
		return p.queueChange(req.Params, (*plainConversation).setMode)
	case methodSetOption:
		return p.queueChange(req.Params, (*plainConversation).setOption)
	}
	return nil
}

// queueChange makes a change to the conversation that params name, after those that
// came before it on the wire. It starts at once, as the responder may never be run.
func (p *plain) queueChange(params json.RawMessage, change func(*plainConversation, context.Context, json.RawMessage) (any, error)) rpc.Responder {
	c, err := p.server.Conversation(params)
	if err != nil {
		return Reply(nil, err)
	}
	t := c.Translator.(*plainConversation)
	t.mu.Lock()
	earlier, done := t.lastChange, make(chan struct{})
	t.lastChange = done
	t.mu.Unlock()
	var reply any
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		reply, err = change(t, c.Context(), params)
	}()
	return func(context.Context) (any, error) {
		<-done
		return reply, err
	}
}

func (*plain) Notification(string, []byte) {}

// Error keeps the library's whole error, with its kind, as the data.
func (*plain) Error(err error) error {
	e, ok := errors.AsType[*agentrunner.Error](err)
	if !ok {
		return err
	}
	reply := &rpc.Error{Code: rpc.CodeInternal, Message: e.Message}
	reply.Data, _ = jsonl.Marshal(e)
	switch e.Kind {
	case agentrunner.ErrInvalidOptions, agentrunner.ErrUnsupported:
		reply.Code = rpc.CodeInvalidParams
	case agentrunner.ErrAuth:
		reply.Code = codeAuthRequired
	case agentrunner.ErrSessionNotFound:
		reply.Code = codeNotFound
	case agentrunner.ErrCanceled:
		reply.Code = codeCanceled
	}
	return reply
}

func invalid(format string, args ...any) error {
	return agentrunner.Errorf(agentrunner.ErrInvalidOptions, format, args...)
}

type listRequest struct {
	Dir string `json:"cwd"`
}

type listResponse struct {
	Sessions []listedSession `json:"sessions"`
}

type listedSession struct {
	ID        string    `json:"sessionId"`
	Dir       string    `json:"cwd"`
	Title     string    `json:"title,omitempty"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// list returns one folder's conversations, since that is how agents store them.
func (p *plain) list(ctx context.Context, params json.RawMessage) (any, error) {
	req, err := Decode[listRequest](params)
	if err != nil {
		return nil, err
	}
	opts, err := p.optionsIn(req.Dir)
	if err != nil {
		return nil, err
	}
	stored, err := agentrunner.ListSessions(ctx, opts)
	if err != nil {
		return nil, err
	}
	reply := listResponse{Sessions: []listedSession{}}
	for _, s := range stored {
		reply.Sessions = append(reply.Sessions, listedSession{ID: s.ID, Dir: opts.Dir, Title: s.Title, UpdatedAt: s.UpdatedAt})
	}
	return reply, nil
}
