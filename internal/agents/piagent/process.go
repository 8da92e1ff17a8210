package piagent

import (
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Process is what is known of one pi process across its runs.
type Process struct {
	host         *agentrunner.Host
	restrictions restrictions

	// Only the goroutine that translates uses these.
	model       string
	contextSize int64
	failed      adapter.FailedServers

	mu       sync.Mutex // guards the fields below
	ready    *status
	reply    *status
	replayer *Replayer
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

// takeReply returns the extension's reply to a request, if one has come since the last call.
func (p *Process) takeReply() *status {
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := p.reply
	p.reply = nil
	return reply
}

// replayTo sets where the stored messages go that the extension sends.
func (p *Process) replayTo(r *Replayer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replayer = r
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
		p.model, p.contextSize = s.Model, s.ContextWindow
		if p.ready != nil {
			return s.SessionID
		}
		p.ready = &s
	case "model":
		p.model, p.contextSize = s.Model, s.ContextWindow
	case "reply":
		p.reply = &s
	case "stored":
		if p.replayer != nil && s.Message != nil {
			p.replayer.Add(s.Message)
		}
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
