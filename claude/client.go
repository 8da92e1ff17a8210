package claude

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"sync"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// maxServing bounds the requests of Claude Code that wait for an answer.
const maxServing = 4096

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
	conn    *jsonl.Conn
	handler Handler
	wg      sync.WaitGroup

	mu      sync.Mutex
	lastID  int
	calls   map[string]func(json.RawMessage, error)
	serving map[string]context.CancelFunc
}

// NewClient starts to read from conn, the process's stdin and stdout. The caller
// must call [Client.Close].
func NewClient(conn io.ReadWriteCloser, handler Handler) *Client {
	c := &Client{
		conn: jsonl.NewConn(conn, handler.Logger), handler: handler,
		calls: map[string]func(json.RawMessage, error){}, serving: map[string]context.CancelFunc{},
	}
	jsonl.Serve(c.conn, c.dispatch)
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
	var (
		body     json.RawMessage
		refusal  error
		answered = make(chan struct{})
	)
	forget, err := c.post(request, func(b json.RawMessage, err error) {
		body, refusal = b, err
		close(answered)
	})
	return func(ctx context.Context, response any) error {
		defer forget()
		if err != nil {
			return err
		}
		if err := c.wait(ctx, answered); err != nil {
			return err
		}
		if refusal != nil || response == nil || len(body) == 0 {
			return refusal
		}
		return jsonl.Unmarshal(body, response)
	}
}

// wait returns nil if done closes before the connection or ctx has ended.
func (c *Client) wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-c.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-done:
		return nil
	default:
		return c.Err()
	}
}

// post sends a control request. Until forget is called, its answer goes to
// answer, which may be nil, in order with the messages.
func (c *Client) post(request any, answer func(json.RawMessage, error)) (forget func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	id := "req_" + strconv.Itoa(c.lastID)
	err = c.conn.Send(struct {
		Type      string `json:"type"`
		RequestID string `json:"request_id"`
		Request   any    `json:"request"`
	}{"control_request", id, request})
	if err == nil && answer != nil {
		c.calls[id] = answer
	}
	return func() { take(&c.mu, c.calls, id) }, err
}

// take removes a key from a map that mu guards, and returns its value.
func take[V any](mu *sync.Mutex, m map[string]V, key string) V {
	mu.Lock()
	defer mu.Unlock()
	v := m[key]
	delete(m, key)
	return v
}

func (c *Client) dispatch(m *Message, line []byte) {
	switch m.Type {
	case "control_response":
		if m.Response == nil {
			return
		}
		var refusal error
		if m.Response.Subtype == "error" {
			refusal = &m.Response.ControlError
		}
		if answer := take(&c.mu, c.calls, m.Response.RequestID); answer != nil {
			answer(m.Response.Response, refusal)
		}
	case "control_request":
		c.serve(m.RequestID, m.Request)
	case "control_cancel_request":
		if withdraw := take(&c.mu, c.serving, string(m.RequestID)); withdraw != nil {
			withdraw()
		}
	default:
		if m.Raw = line; c.handler.Message != nil {
			c.handler.Message(m)
		}
	}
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
	c.mu.Lock()
	defer c.mu.Unlock()
	if respond == nil || len(c.serving) >= maxServing || c.serving[string(id)] != nil || c.Err() != nil {
		_ = c.reply(controlReply{Subtype: "error", RequestID: id, Error: "the host does not serve this request"})
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.serving[string(id)] = cancel
	c.wg.Go(func() {
		defer cancel()
		response := respond(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		delete(c.serving, string(id))
		if err := c.reply(controlReply{Subtype: "success", RequestID: id, Response: response}); err != nil {
			_ = c.reply(controlReply{Subtype: "error", RequestID: id, Error: err.Error()})
		}
	})
}

func (c *Client) reply(r controlReply) error {
	return c.conn.Send(struct {
		Type     string       `json:"type"`
		Response controlReply `json:"response"`
	}{"control_response", r})
}

// Done returns a channel that closes when the connection has ended. At the end
// of the process's output, every message has been handled by then.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Err returns why the connection ended, or nil.
func (c *Client) Err() error { return c.conn.Err() }

// Close closes the connection and waits for the client's goroutines.
func (c *Client) Close() error {
	err := c.conn.Close()
	c.mu.Lock()
	for _, withdraw := range c.serving {
		withdraw()
	}
	c.mu.Unlock()
	c.wg.Wait()
	return err
}
