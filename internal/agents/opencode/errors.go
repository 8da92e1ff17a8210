package opencode

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// explainError knows that OpenCode does not say when a session is missing.
func (e *Edition) explainError(method string, err *acp.Error) *agentrunner.Error {
	resuming := method == "session/resume" || method == "session/load" || method == "session/fork"
	if resuming && strings.Contains(err.Message, "service failure") && strings.Contains(string(err.Data), `"session"`) {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "%s has no such conversation (%s)", e.Name, err.Message)
	}
	return nil
}

// A modelFailure is OpenCode's record of a failed call of the model. Its ACP
// server passes on only the message.
type modelFailure struct {
	Name string `json:"name"`
	Data struct {
		Message   string `json:"message"`
		Status    int    `json:"statusCode"`
		Body      string `json:"responseBody"`
		Retryable bool   `json:"isRetryable"`
	} `json:"data"`
}

// explain returns nil for a failure that says no more than its message.
func (f modelFailure) explain() *agentrunner.Error {
	switch f.Name {
	case "ContextOverflowError":
		return agentrunner.Errorf(agentrunner.ErrContextExceeded, "%s", f.Data.Message)
	case "APIError":
		err := agentrunner.ModelError(f.Data.Status, f.Data.Message+"\n"+f.Data.Body)
		err.Message = f.Data.Message
		if isUnanswered := f.Data.Status == 0 && err.Kind == agentrunner.ErrProvider; isUnanswered {
			err.Retryable = err.Retryable || f.Data.Retryable
		}
		return err
	}
	return nil
}

// retrying takes a failure that OpenCode is about to retry. One that no retry can
// mend ends the turn, and a doubtful one is left to OpenCode.
func retrying(c *acp.Conversation, m *pluginMessage) {
	byMessage := agentrunner.ModelError(0, string(m.Text))
	if isDoubtful := byMessage.Kind == agentrunner.ErrProvider || byMessage.Kind == agentrunner.ErrAuth; !byMessage.Retryable && !isDoubtful {
		c.Fail(byMessage)
		return
	}
	failure := cmp.Or(m.Failure.explain(), byMessage)
	failure.Retryable = failure.Retryable || failure.Kind == agentrunner.ErrProvider
	c.Emit(adapter.Retry(failure, fmt.Sprintf("attempt %d failed: %s", m.Attempt, m.Text)))
}

// overflows has the agents whose last request was too long, by their parents, and
// whether their history has been summarized since. OpenCode would summarize and
// try again without end.
type overflows map[string]bool

func (o overflows) stepped(parent string, isSummary bool) {
	if _, overflowed := o[parent]; overflowed && isSummary {
		o[parent] = true
	} else {
		delete(o, parent)
	}
}

// failed takes a failure, after which OpenCode may go on.
func (p *process) failed(c *acp.Conversation, m *pluginMessage) {
	err := m.Failure.explain()
	if m.Parent == "" {
		p.failure = err
	}
	if err == nil || err.Kind != agentrunner.ErrContextExceeded {
		return
	}
	if summarized := p.overflows[m.Parent]; summarized {
		c.Fail(err)
	}
	p.overflows[m.Parent] = false
}
