package claude

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/agentrunner/agentrunner/internal/rpc"
)

// Handler takes what Claude Code sends. Its functions are called one at a time,
// in order, on the goroutine that reads, so they must not call [Client.Call] or
// [Client.Close]. Any may be nil.
type Handler struct {
	// Message gets each line that is not part of the control channel. The
	// message and its Raw are valid only during the call.
	Message func(*Message)
	// Request returns the function that answers a request, or nil to refuse it.
	// That function gets a goroutine of its own, and a context that ends if the
	// request is withdrawn or the client is closed.
	Request func(*Request) func(context.Context) (response any)
	// Logger is told of output that is not a message.
	Logger *slog.Logger
}

// A Client talks to one process that was started as
//
//	claude -p --input-format stream-json --output-format stream-json --verbose
//
// It is safe for concurrent use.
type Client struct {
	conn    *rpc.Peer
	handler Handler
}

// NewClient starts to read from conn, the process's stdin and stdout. The caller
// must call [Client.Close].
func NewClient(conn io.ReadWriteCloser, handler Handler) *Client {
	c := &Client{conn: rpc.NewPeer(conn, handler.Logger), handler: handler}
	rpc.Listen(c.conn, c.receive)
	return c
}

// UserMessage is a prompt, or text that joins the running turn.
type UserMessage struct {
	Content Content
	// Command lets a leading "/" run a command, and "@path" inline a file.
	Command bool
}

// Send queues a message. It returns the new id by which "command_lifecycle" and
// "result" messages refer to it.
func (c *Client) Send(m UserMessage) (uuid string, err error) {
	type body struct {
		Role    string `json:"role"`
		Content any    `json:"content"`
	}
	message := body{"user", m.Content}
	if len(m.Content) == 1 && m.Content[0].Type == "text" {
		message.Content = m.Content[0].Text
	}
	uuid = newUUID()
	return uuid, c.conn.Send(struct {
		Type     string `json:"type"`
		UUID     string `json:"uuid"`
		Composed bool   `json:"client_composed,omitempty"`
		Message  body   `json:"message"`
	}{"user", uuid, !m.Command, message})
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// ControlError is Claude Code's refusal of a control request.
type ControlError struct {
	Code    string `json:"error_code"` // such as "unsupported_request"
	Message string `json:"error"`
}

// Error returns the message.
func (e *ControlError) Error() string { return e.Message }

// Call sends a control request, which must encode as an object with a "subtype",
// and decodes the answer into response, unless that is nil. A refusal is a
// [*ControlError].
func (c *Client) Call(ctx context.Context, request, response any) error {
	return c.Start(request)(ctx, response)
}

// Start is the first half of [Client.Call], so that several requests can travel
// together. The function that it returns waits for the answer, once.
func (c *Client) Start(request any) func(ctx context.Context, response any) error {
	return c.post(request, nil).Wait
}

const idPrefix = "req_"

// post sends a control request. Its answer goes to onAnswer, which may be nil, in
// order with the messages.
func (c *Client) post(request any, onAnswer func(json.RawMessage, error)) *rpc.Pending {
	return c.conn.Start(func(id string) any {
		return struct {
			Type      string `json:"type"`
			RequestID string `json:"request_id"`
			Request   any    `json:"request"`
		}{"control_request", idPrefix + id, request}
	}, onAnswer)
}

func (c *Client) receive(m *Message, line []byte) (reply *rpc.Reply) {
	switch m.Type {
	case "control_response":
		if r := m.Response; r != nil {
			reply = &rpc.Reply{ID: strings.TrimPrefix(r.RequestID, idPrefix), Result: r.Response}
			if r.Subtype == "error" {
				reply.Err = &r.ControlError
			}
		}
	case "control_request":
		c.serve(m.RequestID, m.Request)
	case "control_cancel_request":
		c.conn.Withdraw(string(m.RequestID))
	default:
		if m.Raw = line; c.handler.Message != nil {
			c.handler.Message(m)
		}
	}
	return reply
}

// controlReply is the answer to a request of Claude Code.
type controlReply struct {
	Subtype   string          `json:"subtype"`
	RequestID json.RawMessage `json:"request_id"`
	Response  any             `json:"response,omitempty"`
	Error     string          `json:"error,omitempty"`
}

func (c *Client) serve(id json.RawMessage, request *Request) {
	if len(id) == 0 {
		return
	}
	var respond func(context.Context) any
	if request != nil && c.handler.Request != nil {
		respond = c.handler.Request(request)
	}
	c.conn.Serve(string(id), func(ctx context.Context) (any, error) {
		if respond == nil {
			return nil, errors.New("the host does not serve this request")
		}
		response := respond(ctx)
		return response, ctx.Err()
	}, func(response any, err error) any {
		reply := controlReply{Subtype: "success", RequestID: id, Response: response}
		if errors.Is(err, context.Canceled) {
			return nil // a request that was withdrawn gets no answer
		} else if err != nil {
			reply.Subtype, reply.Error = "error", err.Error()
		}
		return struct {
			Type     string       `json:"type"`
			Response controlReply `json:"response"`
		}{"control_response", reply}
	})
}

// Done returns a channel that closes when the connection has ended. At the end
// of the process's output, every message has been handled by then.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Err returns why the connection ended, or nil.
func (c *Client) Err() error { return c.conn.Err() }

// Close closes the connection and waits for the client's goroutines.
func (c *Client) Close() error { return c.conn.Close() }
