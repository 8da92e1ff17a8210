package serve

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/sent"
)

// A Conversation is one of the client's sessions.
type Conversation struct {
	// ID is the client's name for it: the runner's session id when it was opened.
	// ID, Runner and Reads are set before [Translator.Opened] is called.
	ID     string
	Runner *agentrunner.Runner
	Reads  sent.Reads
	// Translator is the one that [Dialect.Open] returned.
	Translator Translator
	// NoPermissions and NoQuestions may be set by [Dialect.Open], for a client that
	// answers none. The runner then has no such handler.
	NoPermissions, NoQuestions bool

	server    *Server
	life      context.Context
	end       context.CancelFunc
	announced chan struct{} // closes when the client has been sent the ID
	closing   sync.Once

	mu   sync.Mutex // guards turn
	turn *turn      // the latest
}

// Context ends when the conversation is being closed.
func (c *Conversation) Context() context.Context { return c.life }

// Conversation returns the one that the parameters of a request name.
func (s *Server) Conversation(params json.RawMessage) (*Conversation, error) {
	named, err := Decode[sessionParams](params)
	if err != nil {
		return nil, err
	}
	return s.find(named.SessionID)
}

func (s *Server) find(id string) (*Conversation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.conversations[id]; c != nil {
		return c, nil
	}
	return nil, agentrunner.Errorf(agentrunner.ErrSessionNotFound, "the conversation %q is not open", id)
}

// open serves session/new, load and resume.
func (s *Server) open(ctx context.Context, req rpc.Request) (any, error) {
	c := &Conversation{server: s, announced: make(chan struct{})}
	c.life, c.end = context.WithCancel(s.life)
	reply, err := c.start(ctx, req)
	if err != nil {
		c.close()
		return nil, err
	}
	return rpc.Followed{Result: reply, Then: func() {
		close(c.announced)
		c.Translator.Announce()
	}}, nil
}

func (c *Conversation) start(ctx context.Context, req rpc.Request) (any, error) {
	opts, translator, err := c.server.dialect.Open(ctx, c, req)
	if err != nil {
		return nil, err
	}
	c.Translator = translator
	opts.Pool = c.server.Defaults.Pool
	opts.OnPermission, opts.OnQuestion, opts.OnBackground = c.permit, c.ask, c.background
	if c.NoPermissions {
		opts.OnPermission = nil
	}
	if c.NoQuestions {
		opts.OnQuestion = nil
	}
	if c.Runner, err = agentrunner.NewRunner(sent.WithReads(ctx, &c.Reads), opts); err != nil {
		return nil, err
	}
	c.ID = c.Runner.SessionID()
	reply, err := translator.Opened(ctx)
	if err != nil {
		return nil, err
	}
	return reply, c.server.add(c)
}

func (s *Server) add(c *Conversation) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return agentrunner.Errorf(agentrunner.ErrCanceled, "the server is shutting down")
	case s.conversations[c.ID] != nil:
		return agentrunner.Errorf(agentrunner.ErrSessionBusy, "the conversation %q is already open", c.ID)
	}
	s.conversations[c.ID] = c
	return nil
}

func (s *Server) remove(c *Conversation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conversations[c.ID] == c {
		delete(s.conversations, c.ID)
	}
}

func (s *Server) closeAll() {
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.conversations))
	s.mu.Unlock()
	var wg sync.WaitGroup
	for _, c := range open {
		wg.Go(c.close)
	}
	wg.Wait()
}

// close ends the agent, also of a conversation that has only half started.
func (c *Conversation) close() {
	c.closing.Do(func() {
		c.end()
		if c.Runner != nil {
			_ = c.Runner.Close()
		}
		if t := c.latestTurn(); t != nil {
			<-t.done
		}
		if c.Translator != nil {
			c.Translator.Close()
		}
		c.server.remove(c)
	})
}

func (c *Conversation) background(e agentrunner.CodingAgentEvent) {
	select {
	case <-c.announced:
		c.Translator.Background(e)
	case <-c.life.Done():
	}
}

func (c *Conversation) permit(ctx context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error) {
	callID := ""
	if InTurn(ctx) { // the start of any other call is not among the turn's events
		callID = req.ID
	}
	if err := c.prepareToAsk(ctx, callID); err != nil {
		return agentrunner.Decision{}, err
	}
	return c.Translator.Permit(ctx, req)
}

func (c *Conversation) ask(ctx context.Context, req agentrunner.QuestionRequest) (agentrunner.Answer, error) {
	if err := c.prepareToAsk(ctx, ""); err != nil {
		return agentrunner.Answer{}, err
	}
	return c.Translator.Ask(ctx, req)
}

// prepareToAsk sends what led up to a request. Before the client knows the
// conversation it fails, since the start might be waiting for the answer.
func (c *Conversation) prepareToAsk(ctx context.Context, callID string) error {
	if t := c.latestTurn(); t != nil {
		t.flush(ctx, callID)
	} else if !isClosed(c.announced) {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "the conversation is not open yet")
	}
	return ctx.Err()
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
