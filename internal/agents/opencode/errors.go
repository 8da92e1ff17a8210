package opencode

import (
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// explainError knows that OpenCode does not say when a session is missing.
func explainError(method string, err *acp.Error) *agentrunner.Error {
	resuming := method == "session/resume" || method == "session/load" || method == "session/fork"
	if resuming && strings.Contains(err.Message, "service failure") && strings.Contains(string(err.Data), `"session"`) {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "OpenCode has no such conversation (%s)", err.Message)
	}
	return nil
}

// A modelFailure is OpenCode's record of a failed call of the model. Its ACP
// server passes on only the message.
type modelFailure struct {
	Name string `json:"name"`
	Data struct {
		Message string `json:"message"`
		Status  int    `json:"statusCode"`
		Body    string `json:"responseBody"`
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
		return err
	}
	return nil
}

// hopeless returns the error, if OpenCode is about to retry one that no retry
// can mend. With only the message to go by, a doubtful one is left to it.
func hopeless(message string) *agentrunner.Error {
	err := agentrunner.ModelError(0, message)
	if err.Retryable || err.Kind == agentrunner.ErrProvider || err.Kind == agentrunner.ErrAuth {
		return nil
	}
	return err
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
