package piagent

import (
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// The extension's commands, which are sent as prompts.
const (
	// SessionsCommand makes the extension report what [Process.Sessions] returns.
	SessionsCommand = "/agentrunner-sessions"
	// HistoryCommand makes it send the conversation to [Process.ReplayTo], one
	// message to a line.
	HistoryCommand = "/agentrunner-history"
)

// Process is what is known of one pi process across its runs.
type Process struct {
	host         *agentrunner.Host
	restrictions restrictions

	// Only the goroutine that translates uses these.
	contextSize int64
	failed      adapter.FailedServers

	mu       sync.Mutex // guards the fields below
	ready    *status
	sessions []agentrunner.SessionInfo
	replayer *Replayer // until the history has ended
}

func newProcess(h *agentrunner.Host, r restrictions) *Process {
	return &Process{host: h, restrictions: r, failed: adapter.FailedServers{}}
}

// Verify returns pi's version. It fails unless the extension has reported in,
// which it does before pi answers any command: pi alone runs every tool unasked.
func (p *Process) Verify() (version string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ready == nil {
		return "", agentrunner.Errorf(agentrunner.ErrProtocol,
			"pi did not load the extension that holds the access level; a wrapper must pass on all arguments and environment variables")
	}
	// pi also takes the start of an id, and makes a new session for a missing file.
	o := &p.host.Options
	forkedOther := o.Fork && p.ready.Parent != "" && !strings.HasSuffix(p.ready.Parent, "_"+o.SessionID+".jsonl")
	resumedOther := !o.Fork && o.SessionID != "" && p.ready.SessionID != "" && p.ready.SessionID != o.SessionID
	if forkedOther || resumedOther {
		return "", NoSession(o.SessionID)
	}
	return p.ready.Version, nil
}

// Sessions returns the answer to [SessionsCommand], and whether there was one.
func (p *Process) Sessions() ([]agentrunner.SessionInfo, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sessions, p.sessions != nil
}

// ReplayTo sets where the answer to [HistoryCommand] goes. The function that it
// returns reports whether all of that has come.
func (p *Process) ReplayTo(r *Replayer) (complete func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replayer = r
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.replayer == nil
	}
}

// report takes a status from the extension. It returns the session's id if a
// command has replaced the session.
func (p *Process) report(statusText string) (movedTo string) {
	var s status
	if jsonl.Unmarshal([]byte(statusText), &s) != nil {
		return ""
	}
	for _, name := range s.Servers {
		p.failed.Report(p.host, name, "it offers no tools: it failed, is slow to start, or has the name of a server in pi's own settings")
	}
	p.host.AllowReads(s.Readable...)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch s.Type {
	case "ready":
		p.contextSize = s.ContextWindow
		if p.ready != nil {
			return s.SessionID
		}
		p.ready = &s
	case "model":
		p.contextSize = s.ContextWindow
	case "sessions":
		p.sessions = s.Sessions
	case "stored":
		if p.replayer != nil && s.Message != nil {
			p.replayer.Add(s.Message)
		}
	case "stored-end":
		p.replayer = nil
	}
	return ""
}

// warn passes on an extension's warning. That of pi's MCP client has an
// indented line for each server.
func (p *Process) warn(message string) {
	list, aboutServers := strings.CutPrefix(message, "MCP servers need attention:\n")
	if !aboutServers {
		p.host.Notify(agentrunner.NoticeWarning, message)
		return
	}
	for line := range strings.Lines(list) {
		switch name, state, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case strings.HasPrefix(state, "failed"), strings.HasPrefix(state, "needs sign-in"):
			p.failed.Report(p.host, name, strings.TrimPrefix(state, "failed: "))
		case state != "":
			p.host.Notify(agentrunner.NoticeWarning, "MCP "+name+": "+state)
		}
	}
}
