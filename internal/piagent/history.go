package piagent

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/diff"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// Entries is pi's answer to get_entries: the tree of a stored session, which
// keeps what compaction has taken from the model's view.
type Entries struct {
	Entries []entry `json:"entries"`
	LeafID  string  `json:"leafId"`
}

type entry struct {
	ID       string   `json:"id"`
	ParentID string   `json:"parentId"`
	Message  *Message `json:"message"`
}

// branch returns the entries that lead to the leaf, the oldest first.
func (e *Entries) branch() (branch []entry) {
	next := e.LeafID
	for _, entry := range slices.Backward(e.Entries) { // a parent is stored before its children
		if entry.ID == next {
			branch, next = append(branch, entry), entry.ParentID
		}
	}
	slices.Reverse(branch)
	return branch
}

// exitStatus matches the only trace of a command's status in a stored result.
var exitStatus = regexp.MustCompile(`(?:^|\n\n)Command exited with code (\d+)$`)

// Replay passes the conversation, which took place in dir, to emit.
func (e *Entries) Replay(dir string, emit func(event)) {
	edited := map[string]string{} // paths, by call
	for _, entry := range e.branch() {
		switch m := entry.Message; {
		case m == nil:
		case m.Role == "user":
			emit(event{Type: agentrunner.EventUserMessage, Text: text(m.Content)})
		case m.Role == "assistant" && m.StopReason != "error":
			for _, b := range m.Content {
				switch b.Type {
				case "thinking":
					emit(event{Type: agentrunner.EventThinkingDelta, Text: b.Thinking})
				case "text":
					emit(event{Type: agentrunner.EventTextDelta, ID: entry.ID, Text: b.Text})
				case "toolCall":
					start := describe(b.ID, b.Name, b.Arguments)
					if b.Name == "edit" && len(start.Paths) > 0 {
						edited[b.ID] = paths.Absolute(dir, "~", start.Paths[0])
					}
					emit(start)
				}
			}
		case m.Role == "toolResult":
			emit(storedResult(m, edited[m.ToolCallID]))
		}
	}
}

func storedResult(m *Message, edited string) event {
	end := event{Type: agentrunner.EventToolEnd, ID: m.ToolCallID, Name: m.ToolName, Kind: kindOf(m.ToolName), Output: text(m.Content), IsError: m.IsError}
	if edited != "" {
		end.Diffs = diffs(edited, diff.FromHunks(edited, edited, m.Details.Patch))
	}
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
