// Package mux lets several JSON-RPC clients use one connection to an agent. Each
// has a [Port], on which it sees the agent as if it were alone with it.
package mux

import (
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// Subjects returns the ids of the conversations that a message of the agent's
// names. For a reply, method is the call's and body is the result. For any other
// message, body is its parameters.
type Subjects func(method string, body json.RawMessage) []string

// A Router passes each message of the agent's to the port that it is for:
//
//   - A reply goes to the caller.
//   - Any other message goes to the owner of the first of its subjects that has one.
//   - That port then owns the message's other subjects, unless they have an owner.
//   - A message whose subjects have no owner is held until one does.
//   - A notification with no subject goes to all, and such a request is refused.
//
// It is safe for concurrent use.
type Router struct {
	conn     *jsonl.Conn
	subjects Subjects
	reading  sync.WaitGroup

	mu        sync.Mutex // guards the fields below, and those of each port that say so
	ports     map[*Port]bool
	owners    map[string]*Port // by subject
	calls     map[string]call  // by the id that the agent was given
	lastID    uint64
	handshake handshake
	held      heldMessages
}

// A message is any of JSON-RPC's.
type message struct {
	Version string          `json:"jsonrpc,omitempty"`
	ID      json.RawMessage `json:"id,omitzero"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitzero"`
	Result  json.RawMessage `json:"result,omitzero"`
	Error   json.RawMessage `json:"error,omitzero"`
}

func (m *message) hasID() bool { return len(m.ID) > 0 && string(m.ID) != "null" }

// line encodes a message that has been decoded, which cannot fail.
func (m *message) line() []byte {
	text, _ := jsonl.Marshal(m)
	return append(text, '\n')
}

// A call is a port's request that the agent has not answered.
type call struct {
	port   *Port
	id     json.RawMessage // that the port gave it
	method string
}

// NewRouter starts reading from rwc, which it owns.
func NewRouter(rwc io.ReadWriteCloser, subjects Subjects) *Router {
	r := &Router{
		conn: jsonl.NewConn(rwc, nil), subjects: subjects,
		ports: map[*Port]bool{}, owners: map[string]*Port{}, calls: map[string]call{},
	}
	r.reading.Go(r.read)
	return r
}

// Open returns a new port.
func (r *Router) Open() *Port {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := newPort(r)
	if err := r.conn.Err(); err != nil {
		p.inbox.end(err)
	}
	r.ports[p] = true
	return p
}

// HasOwner reports whether any port owns a subject.
func (r *Router) HasOwner(subject string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.owners[subject] != nil
}

// Done returns a channel that closes when the connection has ended.
func (r *Router) Done() <-chan struct{} { return r.conn.Done() }

// Close closes the connection, and waits for the router's goroutines. The ports
// can still read what they have been sent.
func (r *Router) Close() {
	_ = r.conn.Fail(jsonl.ErrClosed)
	r.endPorts()
	_ = r.conn.Close()
	r.reading.Wait()
}

func (r *Router) read() {
	defer r.endPorts()
	var m message
	for {
		line, err := jsonl.Read(r.conn, &m)
		if err != nil {
			return
		}
		var to *Port
		if m.Method == "" {
			to = r.routeReply(&m)
		} else {
			to = r.route(newDelivery(&m, line, r.subjects(m.Method, m.Params)))
		}
		if to != nil {
			to.inbox.awaitRoom()
		}
	}
}

func (r *Router) endPorts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held.clear()
	for p := range r.ports {
		p.inbox.end(r.conn.Err())
	}
}

// A delivery is a request or a notification of the agent's, on its way to a port.
type delivery struct {
	line      []byte
	requestID string // as JSON text; empty for a notification
	subjects  []string
}

func newDelivery(m *message, line []byte, subjects []string) delivery {
	d := delivery{line: slices.Concat(line, []byte("\n")), subjects: withoutEmpty(subjects)}
	if m.hasID() {
		d.requestID = string(m.ID)
	}
	return d
}

func withoutEmpty(subjects []string) []string {
	return slices.DeleteFunc(subjects, func(s string) bool { return s == "" })
}

// route returns the port that has got d, if just one has.
func (r *Router) route(d delivery) *Port {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch owner := r.ownerLocked(d.subjects); {
	case owner != nil:
		r.deliverLocked(owner, d)
		return owner
	case len(d.subjects) > 0:
		r.holdLocked(d)
	case d.requestID != "":
		r.refuse(d.requestID)
	default:
		r.handshake.noteAnnouncement(d.line)
		for p := range r.ports {
			p.inbox.add(d.line)
		}
	}
	return nil
}

func (r *Router) routeReply(m *message) *Port {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := strings.Trim(string(m.ID), `"`)
	c, known := r.calls[id]
	if !known {
		return nil // a line of a log, or its port has closed
	}
	delete(r.calls, id)
	if c.method == methodInitialize {
		r.handshake.answer(*m)
		return nil
	}
	r.handshake.over = true
	r.claimLocked(c.port, withoutEmpty(r.subjects(c.method, m.Result)))
	c.answer(*m)
	c.port.noteAnswerLocked()
	return c.port
}

func (c call) answer(reply message) {
	reply.ID = c.id
	c.port.inbox.add(reply.line())
}

func (r *Router) ownerLocked(subjects []string) *Port {
	for _, s := range subjects {
		if p := r.owners[s]; p != nil {
			return p
		}
	}
	return nil
}

func (r *Router) deliverLocked(p *Port, d delivery) {
	r.claimLocked(p, d.subjects)
	if d.requestID != "" {
		p.asked[d.requestID] = true
	}
	p.inbox.add(d.line)
}

// claimLocked gives p the subjects that have no owner, and what was held about them.
func (r *Router) claimLocked(p *Port, subjects []string) {
	before := len(p.subjects)
	for _, s := range subjects {
		if r.owners[s] == nil {
			r.owners[s], p.subjects = p, append(p.subjects, s)
		}
	}
	if len(p.subjects) == before {
		return
	}
	for _, d := range r.held.take(func(d delivery) bool { return r.ownerLocked(d.subjects) == p }) {
		r.deliverLocked(p, d)
	}
}

// refuse answers a request that no port will. Agents take an error as a denial.
func (r *Router) refuse(requestID string) {
	failure, _ := jsonl.Marshal(rpc.Error{Code: rpc.CodeInternal, Message: "the request is about no open conversation"})
	_ = r.conn.Send(message{Version: "2.0", ID: json.RawMessage(requestID), Error: failure})
}

// send passes on a message of a port's.
func (r *Router) send(p *Port, m message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.ports[p]:
		return jsonl.ErrClosed
	case m.Method == "":
		delete(p.asked, string(m.ID))
	case !r.handshake.isDue(p, &m):
		return r.conn.Err()
	case m.hasID():
		r.lastID++
		id := strconv.FormatUint(r.lastID, 10)
		if m.Method == methodInitialize { // which all ports wait for, so it outlasts this one
			r.calls[id] = call{method: m.Method}
		} else {
			r.calls[id] = call{p, m.ID, m.Method}
		}
		m.ID = json.RawMessage(id)
	}
	return r.conn.Send(m)
}
