package codex

import (
	"context"
	"io"
	"log/slog"
	"strings"

	"github.com/agentrunner/agentrunner/internal/rpc"
)

// RPCError is an error reply. Codex gives nearly all of them the same code, so
// only the message tells them apart.
type RPCError = rpc.Error

// Request is a call from Codex, such as one for an approval. The turn waits
// until it is answered.
type Request = rpc.Request

// A Responder works out the reply to a [Request], on a goroutine of its own. Its
// context ends when Codex has resolved the request or the connection ends.
type Responder = rpc.Responder

// ClientOptions say who gets what Codex sends. Both functions run on the
// client's one reading goroutine, in the order of the wire, for all threads.
// They must not wait for a reply.
type ClientOptions struct {
	// OnNotification must copy the notification, and its Line, to keep them.
	OnNotification func(*Notification)
	// OnRequest returns what answers the request. If it is nil or returns nil,
	// Codex gets an error, which it takes as a refusal.
	OnRequest func(Request) Responder
	// Logger may be nil.
	Logger *slog.Logger
}

// A Client speaks the app-server protocol. It can run any number of threads, as
// Codex calls conversations, at once, and is safe for concurrent use.
type Client struct {
	conn *rpc.Conn
}

// NewClient starts reading from rwc, which it owns. Call [Client.Initialize] first.
func NewClient(rwc io.ReadWriteCloser, opts ClientOptions) *Client {
	return &Client{conn: rpc.NewConn(rwc, opts.Logger, rpc.Handler[Notification]{
		Request: opts.OnRequest, Withdrawal: "serverRequest/resolved",
		Notify: func(method string, n *Notification, line []byte) {
			if opts.OnNotification != nil {
				n.Method, n.Line = method, line
				opts.OnNotification(n)
			}
		},
	})}
}

// Call sends any request, and decodes the reply into result unless that is nil.
// An error is an [*RPCError], the context's, or why the connection ended.
func (c *Client) Call(ctx context.Context, method string, params, result any) error {
	if params == nil {
		params = struct{}{} // Codex insists on parameters
	}
	return c.conn.Call(ctx, method, params, result)
}

func call[T any](ctx context.Context, c *Client, method string, params any) (result T, err error) {
	err = c.Call(ctx, method, params, &result)
	return result, err
}

// Initialize does the handshake.
func (c *Client) Initialize(ctx context.Context, p InitializeParams) (ServerInfo, error) {
	info, err := call[ServerInfo](ctx, c, "initialize", p)
	if err == nil {
		err = c.conn.Notify("initialized", nil)
	}
	return info, err
}

// Version returns the version of Codex, such as "0.177.4".
func (s ServerInfo) Version() string {
	product, _, _ := strings.Cut(s.UserAgent, " (")
	return product[strings.LastIndexByte(product, '/')+1:]
}

// StartThread starts a conversation. With a Cwd and a sandbox that can write,
// Codex may record the folder as trusted in the user's config.toml.
func (c *Client) StartThread(ctx context.Context, p ThreadParams) (OpenedThread, error) {
	return call[OpenedThread](ctx, c, "thread/start", p)
}

type storedThreadParams struct {
	ThreadParams
	ThreadID     string `json:"threadId"`
	ExcludeTurns bool   `json:"excludeTurns"`
}

// ResumeThread opens a stored conversation, which only one process can have open.
func (c *Client) ResumeThread(ctx context.Context, threadID string, p ThreadParams) (OpenedThread, error) {
	return call[OpenedThread](ctx, c, "thread/resume", storedThreadParams{p, threadID, true})
}

// ForkThread opens a copy of a stored conversation.
func (c *Client) ForkThread(ctx context.Context, threadID string, p ThreadParams) (OpenedThread, error) {
	return call[OpenedThread](ctx, c, "thread/fork", storedThreadParams{p, threadID, true})
}

type turnReply struct {
	Turn Turn `json:"turn"`
}

// StartTurn sends a prompt and returns the turn's id at once. The turn ends with
// the "turn/completed" notification of that thread and id. If a turn is already
// running on the thread, the prompt joins it.
func (c *Client) StartTurn(ctx context.Context, p TurnParams) (turnID string, err error) {
	reply, err := call[turnReply](ctx, c, "turn/start", p)
	return reply.Turn.ID, err
}

// Steer adds input to a running turn. It has been taken in when a userMessage
// item with its ClientUserMessageID comes; an interrupt before that drops it.
func (c *Client) Steer(ctx context.Context, p SteerParams) error {
	return c.Call(ctx, "turn/steer", p, nil)
}

// Interrupt stops a turn that has sent "turn/started", or with an empty turnID
// whichever is running. Its commands live on: see [Client.KillCommands].
func (c *Client) Interrupt(ctx context.Context, threadID, turnID string) error {
	return c.Call(ctx, "turn/interrupt", struct {
		ThreadID string `json:"threadId"`
		TurnID   string `json:"turnId"`
	}{threadID, turnID}, nil)
}

type threadRef struct {
	ThreadID string `json:"threadId"`
}

func (c *Client) readThread(ctx context.Context, threadID string) (Thread, error) {
	reply, err := call[OpenedThread](ctx, c, "thread/read", threadRef{threadID})
	return reply.Thread, err
}

// KillCommands ends all of a thread's running commands. It needs ExperimentalAPI.
func (c *Client) KillCommands(ctx context.Context, threadID string) error {
	return c.Call(ctx, "thread/backgroundTerminals/clean", threadRef{threadID}, nil)
}

// Models returns the models in Codex's catalogue.
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	return collect[Model](ctx, c, "model/list", listParams{})
}

// Threads returns the stored conversations of a folder that have had a turn.
func (c *Client) Threads(ctx context.Context, cwd string) ([]Thread, error) {
	return collect[Thread](ctx, c, "thread/list", listParams{
		Cwd: cwd, Limit: 100, ModelProviders: []string{}, SourceKinds: []string{"cli", "vscode", "exec", "appServer"},
	})
}

// Turns returns a stored conversation with all its items, oldest first.
func (c *Client) Turns(ctx context.Context, threadID string) ([]Turn, error) {
	// A page is one line, and a turn can hold megabytes of output.
	return collect[Turn](ctx, c, "thread/turns/list", listParams{ThreadID: threadID, Limit: 5, ItemsView: "full", SortDirection: "asc"})
}

// listParams are the parameters of all the methods that reply with a page.
type listParams struct {
	Cursor        string `json:"cursor,omitempty"`
	Limit         int    `json:"limit,omitempty"`
	Cwd           string `json:"cwd,omitempty"`
	ThreadID      string `json:"threadId,omitempty"`
	ItemsView     string `json:"itemsView,omitempty"`
	SortDirection string `json:"sortDirection,omitempty"`
	// SourceKinds leaves out `codex exec` when it is empty.
	SourceKinds []string `json:"sourceKinds,omitempty"`
	// ModelProviders means the current one when it is nil, and all when it is empty.
	ModelProviders []string `json:"modelProviders,omitzero"`
}

type page[T any] struct {
	Data       []T    `json:"data"`
	NextCursor string `json:"nextCursor"`
}

func collect[T any](ctx context.Context, c *Client, method string, p listParams) (all []T, err error) {
	for {
		reply, err := call[page[T]](ctx, c, method, p)
		if err != nil {
			return nil, err
		}
		all = append(all, reply.Data...)
		if reply.NextCursor == "" || reply.NextCursor == p.Cursor {
			return all, nil
		}
		p.Cursor = reply.NextCursor
	}
}

// Done returns a channel that closes when the connection has ended. At the end
// of the input, every message has been handled by then.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Err returns why the connection ended, or nil.
func (c *Client) Err() error { return c.conn.Err() }

// Close closes the connection and waits for the client's goroutines. It must
// not be called from a function of [ClientOptions].
func (c *Client) Close() error { return c.conn.Close() }
