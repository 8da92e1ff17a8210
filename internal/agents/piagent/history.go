package piagent

import (
	"regexp"
	"strconv"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// exitStatus matches the only trace of a command's status in a stored result.
var exitStatus = regexp.MustCompile(`(?:^|\n\n)Command exited with code (\d+)$`)

// A Replayer turns stored messages into events.
type Replayer struct {
	dir    string
	sink   func(event)
	stored time.Time // of the message at hand
	count  int
	edited map[string]string // paths, by running call
}

// NewReplayer returns a replayer for a conversation that took place in dir.
func NewReplayer(dir string, emit func(agentrunner.CodingAgentEvent)) *Replayer {
	return &Replayer{dir: dir, sink: emit, edited: map[string]string{}}
}

// Add takes the next message. One that failed is left out, as pi asks for it again.
func (r *Replayer) Add(m *Message) {
	r.count++
	if m.Time > 0 {
		r.stored = time.UnixMilli(m.Time)
	}
	id := "stored-" + strconv.Itoa(r.count)
	switch {
	case m.Role == "user":
		r.emit(event{Type: agentrunner.EventUserMessage, ID: id, Text: text(m.Content)})
	case m.Role == "assistant" && m.StopReason != "error":
		for _, b := range m.Content {
			r.block(id, b)
		}
	case m.Role == "toolResult":
		r.emit(storedResult(m, r.edited[m.ToolCallID]))
		delete(r.edited, m.ToolCallID)
	}
}

func (r *Replayer) emit(e event) {
	e.Timestamp = r.stored
	r.sink(e)
}

func (r *Replayer) block(messageID string, b block) {
	switch b.Type {
	case "thinking":
		r.emit(event{Type: agentrunner.EventThinkingDelta, Text: b.Thinking})
	case "text":
		r.emit(event{Type: agentrunner.EventTextDelta, ID: messageID, Text: b.Text})
	case "toolCall":
		start := describe(b.ID, b.Name, b.Arguments)
		if b.Name == "edit" && len(start.Paths) > 0 {
			r.edited[b.ID] = paths.Absolute(r.dir, "~", start.Paths[0])
		}
		r.emit(start)
	}
}

func storedResult(m *Message, edited string) event {
	end := event{Type: agentrunner.EventToolEnd, ID: m.ToolCallID, Name: m.ToolName, Kind: kindOf(m.ToolName), Output: text(m.Content), IsError: m.IsError}
	end.Diffs = adapter.Patched(edited, edited, m.Details.Patch)
	if end.Kind != agentrunner.ToolExecute {
		return end
	}
	if !m.IsError {
		end.ExitCode = new(0)
	} else if at := exitStatus.FindStringSubmatchIndex(end.Output); at != nil {
		code, _ := strconv.Atoi(end.Output[at[2]:at[3]])
		end.Output, end.ExitCode = end.Output[:at[0]], &code
	}
	return end
}
