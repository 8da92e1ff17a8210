package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

const (
	protocolVersion = 1
	maxListPages    = 1000
)

// The methods that more than one file names.
const (
	methodNew        = "session/new"
	methodLoad       = "session/load"
	methodResume     = "session/resume"
	methodFork       = "session/fork"
	methodRename     = "session/set_title"
	methodDelete     = "session/delete"
	methodPrompt     = "session/prompt"
	methodPermission = "session/request_permission"
	methodWithdraw   = "$/cancel_request"
)

// Error is an agent's error reply. Its fields are Code, Message and Data.
type Error = rpc.Error

// A Responder works out the reply to an agent's request, on a goroutine of its
// own. Its context ends when the agent withdraws the request or the connection
// ends. An [*Error] is sent as it is.
type Responder func(ctx context.Context) (result any, err error)

// Handler gets what an agent sends, for all its conversations. Any field may be
// nil. All but Permission run on the read loop, in the order of the wire, and
// must not wait for a reply from the agent.
type Handler struct {
	// Update gets a session/update. The pointer is valid only during the call.
	Update func(u *Update)
	// Notification gets any other notification.
	Notification func(method string, params json.RawMessage)
	// Request is offered every request. What it returns nil for goes to
	// Permission, or is answered as an unknown method.
	Request func(method string, params json.RawMessage) Responder
	// Permission decides a tool call, as a [Responder] would. Without it the
	// request is cancelled.
	Permission func(ctx context.Context, req *PermissionRequest) PermissionResult
	// Logger hears of output that is not a message.
	Logger *slog.Logger
}

// A Client is a connection to an agent, which may hold several conversations.
// It is safe for concurrent use. A call fails with an [*Error], its context's
// error, or the reason that the connection ended.
type Client struct {
	conn    *rpc.Conn
	handler Handler
}

// notification has the parameters of session/update, so that the frequent
// messages are decoded in one pass.
type notification struct {
	SessionID string `json:"sessionId"`
	Update    Update `json:"update"`
}

// NewClient starts reading from rwc, which it owns.
func NewClient(rwc io.ReadWriteCloser, h Handler) *Client {
	c := &Client{handler: h}
	c.conn = rpc.NewConn(rwc, h.Logger, rpc.Handler[notification]{Notify: c.notified, Request: c.requested, Withdrawal: methodWithdraw})
	return c
}

func (c *Client) notified(method string, n *notification, line []byte) {
	switch {
	case method == "session/update":
		if c.handler.Update != nil {
			n.Update.SessionID = n.SessionID
			c.handler.Update(&n.Update)
		}
	case method != methodWithdraw && c.handler.Notification != nil:
		c.handler.Notification(method, rpc.Params[json.RawMessage](line))
	}
}

func (c *Client) requested(req rpc.Request) rpc.Responder {
	var respond Responder
	if c.handler.Request != nil {
		respond = c.handler.Request(req.Method, req.Params)
	}
	if respond == nil && req.Method == methodPermission {
		respond = func(ctx context.Context) (any, error) {
			if c.handler.Permission == nil {
				return PermissionResult{}, nil
			}
			return c.handler.Permission(ctx, new(jsonl.Decode[PermissionRequest](req.Params))), nil
		}
	}
	return rpc.Responder(respond)
}

// Call sends any request, and decodes its reply into result unless that is nil.
func (c *Client) Call(ctx context.Context, method string, params, result any) error {
	return c.conn.Call(ctx, method, params, result)
}

// Notify sends any notification.
func (c *Client) Notify(method string, params any) error { return c.conn.Notify(method, params) }

// Initialize does the handshake, which comes before any other call. It sends
// capabilities as clientCapabilities; nil offers the agent nothing.
func (c *Client) Initialize(ctx context.Context, capabilities any) (Handshake, error) {
	return c.initialize(ctx, capabilities, nil)
}

func (c *Client) initialize(ctx context.Context, capabilities, meta any) (Handshake, error) {
	if capabilities == nil {
		capabilities = struct{}{}
	}
	var h Handshake
	err := c.Call(ctx, "initialize", struct {
		Version      int `json:"protocolVersion"`
		Capabilities any `json:"clientCapabilities"`
		Meta         any `json:"_meta,omitempty"`
	}{protocolVersion, capabilities, meta}, &h)
	if err == nil && h.ProtocolVersion != protocolVersion {
		err = fmt.Errorf("the agent did not agree to version %d of ACP: its handshake names version %d", protocolVersion, h.ProtocolVersion)
	}
	return h, err
}

// NewSession starts a conversation.
func (c *Client) NewSession(ctx context.Context, req SessionRequest) (Session, error) {
	return c.open(ctx, methodNew, req, nil)
}

// LoadSession opens a stored conversation, which the agent replays as updates.
func (c *Client) LoadSession(ctx context.Context, req SessionRequest) (Session, error) {
	return c.open(ctx, methodLoad, req, nil)
}

// ResumeSession opens a stored conversation without a replay.
func (c *Client) ResumeSession(ctx context.Context, req SessionRequest) (Session, error) {
	return c.open(ctx, methodResume, req, nil)
}

// ForkSession opens a copy of a stored conversation.
func (c *Client) ForkSession(ctx context.Context, req SessionRequest) (Session, error) {
	return c.open(ctx, methodFork, req, nil)
}

// open calls opened, if it is not nil, before any later message is handled.
func (c *Client) open(ctx context.Context, method string, req SessionRequest, opened func(Session)) (Session, error) {
	parse := func(result json.RawMessage) Session {
		s := jsonl.Decode[Session](result)
		if method == methodLoad || method == methodResume {
			s.ID = cmp.Or(s.ID, req.ID)
		}
		return s
	}
	var result json.RawMessage
	err := c.conn.Start(method, req, func(result json.RawMessage, err *Error) {
		if err == nil && opened != nil {
			opened(parse(result))
		}
	}).Wait(ctx, &result)
	if err != nil {
		return Session{}, err
	}
	s := parse(result)
	if s.ID == "" {
		return s, fmt.Errorf("the reply to %s names no session", method)
	}
	return s, nil
}

// ListSessions returns the stored conversations of a folder, or with "" those
// of any.
func (c *Client) ListSessions(ctx context.Context, dir string) ([]agentrunner.SessionInfo, error) {
	var sessions []agentrunner.SessionInfo
	params := struct {
		Dir    string `json:"cwd,omitempty"`
		Cursor string `json:"cursor,omitempty"`
	}{Dir: dir}
	for range maxListPages {
		var page struct {
			Sessions []struct {
				ID        string `json:"sessionId"`
				Dir       string `json:"cwd"`
				Title     string `json:"title"`
				UpdatedAt string `json:"updatedAt"`
			} `json:"sessions"`
			Next string `json:"nextCursor"`
		}
		if err := c.Call(ctx, "session/list", params, &page); err != nil {
			return nil, err
		}
		for _, s := range page.Sessions {
			updated, _ := time.Parse(time.RFC3339, s.UpdatedAt) // it is optional
			sessions = append(sessions, agentrunner.SessionInfo{ID: s.ID, Title: s.Title, Dir: s.Dir, UpdatedAt: updated})
		}
		if page.Next == "" || page.Next == params.Cursor {
			return sessions, nil
		}
		params.Cursor = page.Next
	}
	return nil, fmt.Errorf("the list of sessions has more than %d pages", maxListPages)
}

// sessionParams are the parameters of the calls about one conversation.
type sessionParams struct {
	SessionID string          `json:"sessionId"`
	Prompt    []Block         `json:"prompt,omitempty"`
	ConfigID  string          `json:"configId,omitempty"`
	Value     string          `json:"value,omitempty"`
	ModeID    string          `json:"modeId,omitempty"`
	ModelID   string          `json:"modelId,omitempty"`
	Title     string          `json:"title,omitempty"`
	Meta      json.RawMessage `json:"_meta,omitempty"`
}

// SetOption changes a setting of a conversation, and returns all of them.
func (c *Client) SetOption(ctx context.Context, sessionID, optionID, value string) ([]ConfigOption, error) {
	var s Session
	err := c.Call(ctx, "session/set_config_option", sessionParams{SessionID: sessionID, ConfigID: optionID, Value: value}, &s)
	return s.Options, err
}

// Prompt runs a turn, whose updates go to the [Handler]. To stop the turn, call
// [Client.Cancel] and go on waiting: the end of ctx only ends the wait.
func (c *Client) Prompt(ctx context.Context, sessionID string, prompt ...Block) (PromptResult, error) {
	var result PromptResult
	err := c.Call(ctx, methodPrompt, sessionParams{SessionID: sessionID, Prompt: prompt}, &result)
	return result, err
}

// Cancel asks the agent to stop a conversation's turn. The caller must answer
// that turn's open permission requests, with the zero [PermissionResult].
func (c *Client) Cancel(sessionID string) error {
	return c.Notify("session/cancel", sessionParams{SessionID: sessionID})
}

// Done returns a channel that closes when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Close closes the pipes and waits for the client's goroutines. It must not be
// called from a [Handler].
func (c *Client) Close() error { return c.conn.Close() }
