package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// The standard error codes.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Error is an error reply.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Error returns the message, and the data, where agents often put the cause.
func (e *Error) Error() string {
	if !isSet(e.Data) {
		return e.Message
	}
	return e.Message + ": " + string(e.Data)
}

// Request is a call from the peer.
type Request struct {
	// ID is the request's id as JSON text.
	ID     string
	Method string
	Params json.RawMessage
}

// Handler gets what the peer sends. Its functions run on the read loop, in the
// order of the wire, and must not wait for a reply.
type Handler[P any] struct {
	// Notify gets a notification. P holds the fields of the frequent ones, so
	// that they cost one pass; [Params] decodes any other from line. Both params
	// and line are valid only during the call.
	Notify func(method string, params *P, line []byte)
	// Request returns what answers req, or nil for an unknown method.
	// An [*Error] of the responder's is sent as it is.
	Request func(req Request) Responder
	// Withdrawal is the notification whose requestId names a request that the
	// peer has withdrawn.
	Withdrawal string
	// Strict answers a line that is no message with an error, as a server must.
	// Without it, such a line is taken for noise.
	Strict bool
}

// Params decodes the parameters of the message in line.
func Params[T any](line []byte) T {
	return jsonl.Decode[struct {
		Params T `json:"params"`
	}](line).Params
}

// A Conn is a connection to a JSON-RPC peer. It is safe for concurrent use.
type Conn struct {
	*Peer
	withdrawal string // see Handler
}

type incoming[P any] struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params P               `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// outgoing is a request, a notification or a reply of ours.
type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  *any            `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// NewConn starts reading from rwc, which it owns. The logger may be nil.
func NewConn[P any](rwc io.ReadWriteCloser, logger *slog.Logger, h Handler[P]) *Conn {
	c := &Conn{NewPeer(rwc, logger), h.Withdrawal}
	if h.Strict {
		c.OnBadLine = func(reason error) { c.reject(nil, CodeParse, "cannot read the message: "+reason.Error()) }
	}
	Listen(c.Peer, func(m *incoming[P], line []byte) *Reply {
		switch {
		case m.Method == "" && isSet(m.Error):
			return &Reply{ID: strings.Trim(string(m.ID), `"`), Err: decodeError(m.Error)}
		case m.Method == "" && m.Result != nil:
			return &Reply{ID: strings.Trim(string(m.ID), `"`), Result: m.Result}
		case h.Strict && isSet(m.ID) && !isValidID(m.ID):
			c.reject(nil, CodeInvalidRequest, "an id is a string or a whole number")
		case h.Strict && m.Method == "":
			c.reject(m.ID, CodeInvalidRequest, "the message has no method")
		case m.Method == "": // such as a line of a log
		case isSet(m.ID):
			c.serve(Request{ID: string(m.ID), Method: m.Method, Params: Params[json.RawMessage](line)}, h.Request)
		case h.Notify != nil:
			if m.Method == h.Withdrawal {
				c.Withdraw(string(Params[map[string]json.RawMessage](line)["requestId"]))
			}
			h.Notify(m.Method, &m.Params, line)
		}
		return nil
	})
	return c
}

func isSet(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func isValidID(id json.RawMessage) bool {
	_, err := strconv.ParseInt(string(id), 10, 64)
	return err == nil || id[0] == '"'
}

// reject answers a message that is no request. Its id may be unknown.
func (c *Conn) reject(id json.RawMessage, code int64, message string) {
	if id == nil {
		id = json.RawMessage("null")
	}
	_ = c.Send(outgoing{Version: "2.0", ID: id, Error: &Error{Code: code, Message: message}})
}

// decodeError takes an error of any shape.
func decodeError(raw json.RawMessage) *Error {
	e := jsonl.Decode[Error](raw)
	e.Code, e.Message = cmp.Or(e.Code, CodeInternal), cmp.Or(e.Message, jsonl.Decode[string](raw), string(raw))
	return &e
}

// Call sends a request and waits for the reply, as [Pending.Wait] does. An error
// reply is an [*Error].
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	return c.Start(method, params, nil).Wait(ctx, result)
}

// CallOrWithdraw is Call, but withdraws the request if ctx ends before its reply.
func (c *Conn) CallOrWithdraw(ctx context.Context, method string, params, result any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	call := c.Start(method, params, nil)
	err := call.Wait(ctx, result)
	if err != nil && ctx.Err() != nil && call.Err == nil {
		_ = c.Notify(c.withdrawal, struct {
			RequestID json.RawMessage `json:"requestId"`
		}{json.RawMessage(call.ID)})
	}
	return err
}

// Start sends a request without waiting, as [Peer.Start] does.
func (c *Conn) Start(method string, params any, onReply func(result json.RawMessage, err *Error)) *Pending {
	return c.Peer.Start(func(id string) any {
		return outgoing{Version: "2.0", ID: json.RawMessage(id), Method: method, Params: params}
	}, func(result json.RawMessage, err error) {
		if onReply != nil {
			failure, _ := errors.AsType[*Error](err)
			onReply(result, failure)
		}
	})
}

// Notify sends a notification.
func (c *Conn) Notify(method string, params any) error {
	return c.Send(outgoing{Version: "2.0", Method: method, Params: params})
}

// serve answers a request. Each gets exactly one reply, even if it is withdrawn.
func (c *Conn) serve(req Request, accept func(Request) Responder) {
	frame := func(result any, err error) any {
		out := outgoing{Version: "2.0", ID: json.RawMessage(req.ID)}
		if err == nil {
			out.Result = &result
		} else if !errors.As(err, &out.Error) {
			out.Error = &Error{Code: CodeInternal, Message: err.Error()}
		}
		return out
	}
	var respond Responder
	if accept != nil {
		respond = accept(req)
	}
	if respond == nil {
		_ = c.Send(frame(nil, &Error{Code: CodeMethodNotFound, Message: "method not found: " + strconv.Quote(req.Method)}))
		return
	}
	c.Serve(req.ID, respond, frame)
}
