package pi

import (
	"context"
	"encoding/json"
	"io"

	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// Command is a command of pi's RPC mode. Type says which other fields it takes.
type Command struct {
	// Type is the command's name, such as "prompt", "abort" or "get_state".
	Type string `json:"type"`

	// Message and Images are for prompt, steer and follow_up.
	Message string  `json:"message,omitempty"`
	Images  []Image `json:"images,omitempty"`
	// Provider and ModelID are for set_model.
	Provider string `json:"provider,omitempty"`
	ModelID  string `json:"modelId,omitempty"`
	// Level is for set_thinking_level.
	Level string `json:"level,omitempty"`
	// CustomInstructions is for compact.
	CustomInstructions string `json:"customInstructions,omitempty"`

	// Extra, if not nil, is a struct or a map with any further fields.
	Extra any `json:"-"`
}

// Image is a picture in a [Command].
type Image struct {
	Type     string `json:"type"` // always "image"
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

// Event is a line from pi that is not the response to a command.
type Event struct {
	// Type is the event's name, such as "message_update" or "agent_settled".
	Type string
	// ID is set on an extension_ui_request; see [Client.Respond].
	ID string
	// JSON is the whole line. It is valid only until the handler returns.
	JSON json.RawMessage
}

// Response answers an extension's dialog. The zero value cancels it.
type Response struct {
	// Value answers select, input and editor.
	Value *string `json:"value,omitempty"`
	// Confirmed answers confirm.
	Confirmed *bool `json:"confirmed,omitempty"`
}

// CommandError is pi's refusal of a command.
type CommandError struct {
	Command, Message string
}

// Error returns the command's name and pi's words.
func (e *CommandError) Error() string { return "pi: " + e.Command + ": " + e.Message }

// A Client talks to one "pi --mode rpc". It adds no policy: unlike a [Provider],
// it leaves pi to run every tool unasked. It is safe for concurrent use.
type Client struct {
	conn *rpc.Peer
}

// NewClient returns a client that owns rwc, which is pi's stdout and stdin.
// Events go to handle in order, on the goroutine that reads, so handle must not
// wait for Call or Close. It may be nil.
func NewClient(rwc io.ReadWriteCloser, handle func(Event)) *Client {
	c := &Client{conn: rpc.NewPeer(rwc, nil)}
	c.listen(func(l *piagent.Line, raw []byte) {
		if handle != nil {
			handle(Event{Type: l.Type, ID: l.ID, JSON: raw})
		}
	})
	return c
}

func (c *Client) listen(handle func(l *piagent.Line, raw []byte)) {
	rpc.Listen(c.conn, func(l *piagent.Line, raw []byte) *rpc.Reply {
		switch {
		case l.Type != "response":
			handle(l, raw)
			return nil
		case l.Success:
			return &rpc.Reply{ID: l.ID, Result: l.Data}
		}
		return &rpc.Reply{ID: l.ID, Err: &CommandError{Command: l.Command, Message: l.Error}}
	})
}

// start writes a command. Unless it is nil, onReply gets the response on the
// goroutine that reads, in order with the events.
func (c *Client) start(cmd Command, onReply func(json.RawMessage, error)) *rpc.Pending {
	return c.conn.Start(func(id string) any {
		line := struct {
			ID string `json:"id"`
			Command
		}{id, cmd}
		if cmd.Extra != nil {
			return merged{cmd.Extra, line}
		}
		return line
	}, onReply)
}

// merged encodes as one object with the fields of all. The later ones win.
type merged []any

func (objects merged) MarshalJSON() ([]byte, error) {
	var fields map[string]json.RawMessage
	for _, object := range objects {
		data, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &fields); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// Call sends a command, waits for its response and, unless result is nil,
// decodes the response's data into it. A refusal is a [*CommandError].
//
// The response to a prompt only says that it was accepted. The run is over at
// the event "agent_settled".
func (c *Client) Call(ctx context.Context, cmd Command, result any) error {
	return c.start(cmd, nil).Wait(ctx, result)
}

// Respond answers the extension_ui_request with an id. It does not wait, so a
// handler may call it. pi blocks on a dialog that nobody answers.
func (c *Client) Respond(id string, r Response) error { return c.conn.Send(r.line(id)) }

func (r Response) line(id string) any {
	return struct {
		Type string `json:"type"`
		ID   string `json:"id"`
		Response
		Cancelled bool `json:"cancelled,omitempty"`
	}{"extension_ui_response", id, r, r == Response{}}
}

// Done returns a channel that closes when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Err returns why the connection ended, or nil while it lasts.
func (c *Client) Err() error { return c.conn.Err() }

// Close closes the connection and waits for the handler to return.
func (c *Client) Close() error { return c.conn.Close() }
