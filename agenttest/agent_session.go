package agenttest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
)

// A scriptedSession is one runner's connection to an [Agent].
type scriptedSession struct {
	agent     *Agent
	host      *agentrunner.Host
	id, model string

	turn     atomic.Pointer[agentrunner.Turn] // the host's latest
	ownTurns sync.WaitGroup
	closed   context.Context // ends with Close
	close    context.CancelFunc
}

func newScriptedSession(a *Agent, h *agentrunner.Host) *scriptedSession {
	s := &scriptedSession{agent: a, host: h, model: cmp.Or(h.Options.Model, "scripted")}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

func (s *scriptedSession) Open(context.Context) (session agentrunner.Session, err error) {
	if s.id, err = s.agent.archive.open(&s.host.Options); err != nil {
		return session, err
	}
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	s.agent.latest = s
	return agentrunner.Session{ID: s.id, Model: s.host.Options.Model, NativePlan: true}, nil
}

func (s *scriptedSession) Prompt(ctx context.Context, t *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	s.turn.Store(t)
	s.agent.hear(p.Text)
	s.agent.mu.Lock()
	s.agent.received = append(s.agent.received, Received{Prompt: p, Access: s.host.Access(), Options: s.host.Options})
	s.agent.mu.Unlock()
	s.agent.archive.add(s.id, agentrunner.CodingAgentEvent{Type: agentrunner.EventUserMessage, Text: p.Text})

	steps := s.agent.nextTurn()
	if steps == nil {
		return agentrunner.Outcome{}, agentrunner.Errorf(agentrunner.ErrProvider, "the agent's script has no steps left for this turn")
	}
	play := performance{scriptedSession: s, turn: t, uncounted: agentrunner.Usage{InputTokens: int64(len(words(p.Text)))}}
	return play.run(ctx, steps, "")
}

// currentTurn returns the host's latest turn, which forwards to the background once it has ended.
func (s *scriptedSession) currentTurn() *agentrunner.Turn {
	return cmp.Or(s.turn.Load(), s.host.Background)
}

func (s *scriptedSession) startOwnTurn(steps []Step) {
	t, end := s.host.BeginTurn()
	s.ownTurns.Go(func() {
		defer context.AfterFunc(s.closed, func() {
			t.Fail(agentrunner.Errorf(agentrunner.ErrCrashed, "the scripted agent ended"))
		})()
		play := performance{scriptedSession: s, turn: t}
		end(play.run(s.closed, steps, ""))
	})
}

func (s *scriptedSession) Configure(_ context.Context, model, _ string) error {
	s.model = cmp.Or(model, s.model)
	return nil
}

func (s *scriptedSession) Commands(context.Context) ([]agentrunner.Command, error) {
	return slices.Clone(s.agent.Commands), nil
}

func (s *scriptedSession) Account(context.Context) (agentrunner.Account, error) {
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	return s.agent.account, nil
}

func (s *scriptedSession) Call(_ context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if s.agent.OnCall == nil {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "the scripted agent has no OnCall to answer %s", method)
	}
	result, err := s.agent.OnCall(method, params)
	var reply json.RawMessage
	if err == nil {
		reply, err = json.Marshal(result)
	}
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "%s: %w", method, err)
	}
	return reply, nil
}

// TakesFile takes what most real agents take.
func (s *scriptedSession) TakesFile(mediaType string) bool { return mediaType == "application/pdf" }

func (s *scriptedSession) Prompts(context.Context) ([]agentrunner.StoredPrompt, error) {
	return s.agent.archive.prompts(s.id), nil
}

func (s *scriptedSession) Forget(_ context.Context, promptID string) error {
	s.agent.archive.forget(s.id, promptID)
	return nil
}

func (s *scriptedSession) Sessions(_ context.Context, h *agentrunner.Host) ([]agentrunner.SessionInfo, error) {
	return s.agent.archive.list(h.Options.Dir), nil
}

func (s *scriptedSession) History(_ context.Context, h *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	return s.agent.archive.use(h.Options.SessionID, func(c *stored) {
		for _, e := range c.events {
			emit(e)
		}
	})
}

func (s *scriptedSession) RenameSession(_ context.Context, h *agentrunner.Host, title string) error {
	return s.agent.archive.use(h.Options.SessionID, func(c *stored) { c.Title = title })
}

func (s *scriptedSession) DeleteSession(_ context.Context, h *agentrunner.Host) error {
	return s.agent.archive.delete(h.Options.SessionID)
}

func (s *scriptedSession) Close() error {
	s.agent.mu.Lock()
	if s.agent.latest == s {
		s.agent.latest = nil
	}
	s.agent.mu.Unlock()
	s.close()
	s.ownTurns.Wait()
	s.agent.archive.close(s.id)
	return nil
}
