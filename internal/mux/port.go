package mux

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// A Port is one client's end of a [Router], with a message to a line. One
// goroutine at a time may read it, and one may write.
type Port struct {
	router *Router
	inbox  inbox
	unsent []byte // an unfinished line

	// These are guarded by the router's mu.
	subjects []string        // that it owns
	asked    map[string]bool // the agent's requests that it has not answered
	answered chan struct{}   // is closed and replaced at each reply that it gets
}

func newPort(r *Router) *Port {
	p := &Port{router: r, asked: map[string]bool{}, answered: make(chan struct{})}
	p.inbox.changed.L = &p.inbox.mu
	return p
}

func (p *Port) Read(b []byte) (int, error) { return p.inbox.read(b) }

// Write never waits for the agent.
func (p *Port) Write(b []byte) (int, error) {
	for piece := range bytes.Lines(b) {
		if p.unsent = append(p.unsent, piece...); piece[len(piece)-1] != '\n' {
			break
		}
		var m message
		err := jsonl.Unmarshal(p.unsent, &m)
		if p.unsent = nil; err == nil {
			err = p.router.send(p, m)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

// Claim makes the port the owner of a subject that has none. What the agent has
// said of it before was meant for an earlier owner.
func (p *Port) Claim(subject string) {
	r := p.router
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ports[p] {
		return
	}
	for _, d := range r.held.take(func(d delivery) bool { return slices.Contains(d.subjects, subject) }) {
		r.giveUp(d)
	}
	r.claimLocked(p, []string{subject})
}

// Subjects returns those that the port owns, or did until it closed, in the order in which it got them.
func (p *Port) Subjects() []string {
	p.router.mu.Lock()
	defer p.router.mu.Unlock()
	return slices.Clone(p.subjects)
}

// AwaitReplies waits until the agent has answered all the port's calls, and
// reports whether it has.
func (p *Port) AwaitReplies(ctx context.Context) bool {
	r := p.router
	for {
		r.mu.Lock()
		answered, isWaiting := p.answered, p.isWaitingLocked()
		r.mu.Unlock()
		if !isWaiting {
			return true
		}
		select {
		case <-answered:
		case <-ctx.Done():
			return false
		case <-r.Done():
			return false
		}
	}
}

func (p *Port) isWaitingLocked() bool {
	for _, c := range p.router.calls {
		if c.port == p {
			return true
		}
	}
	return false
}

func (p *Port) noteAnswerLocked() {
	close(p.answered)
	p.answered = make(chan struct{})
}

// Close gives up the port's subjects, and refuses the requests that it has not answered.
// It reports whether the agent had yet to answer a call of the port's.
func (p *Port) Close() (wasWaiting bool) {
	r := p.router
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ports[p] {
		return false
	}
	delete(r.ports, p)
	wasWaiting = p.isWaitingLocked()
	maps.DeleteFunc(r.calls, func(_ string, c call) bool { return c.port == p })
	for _, s := range p.subjects {
		delete(r.owners, s)
	}
	for id := range p.asked {
		r.refuse(id)
	}
	p.inbox.end(jsonl.ErrClosed)
	return wasWaiting
}

// maxInbox is how many bytes may wait in an inbox before the router does.
const maxInbox = jsonl.MaxLine

// An inbox holds a port's lines, so that a reader that is slow for a while holds up no other.
type inbox struct {
	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	lines   [][]byte
	size    int
	err     error // follows the lines
}

func (in *inbox) add(line []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err == nil {
		in.lines, in.size = append(in.lines, line), in.size+len(line)
		in.changed.Broadcast()
	}
}

func (in *inbox) end(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err == nil {
		in.err = err
		in.changed.Broadcast()
	}
}

func (in *inbox) awaitRoom() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.size > maxInbox && in.err == nil {
		in.changed.Wait()
	}
}

func (in *inbox) read(b []byte) (n int, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.lines) == 0 {
		if in.err != nil {
			return 0, in.err
		}
		in.changed.Wait()
	}
	n = copy(b, in.lines[0])
	if in.lines[0] = in.lines[0][n:]; len(in.lines[0]) == 0 {
		in.lines[0], in.lines = nil, in.lines[1:]
	}
	in.size -= n
	in.changed.Broadcast()
	return n, nil
}
