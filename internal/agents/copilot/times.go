package copilot

import (
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// A timeline has the times of a stored conversation, which Copilot's replay leaves out.
type timeline struct {
	latest time.Time
	times  map[moment][]time.Time // oldest first
}

// A moment is a kind of update, with its text or the id of its call.
type moment struct{ kind, subject string }

func readTimeline(h *agentrunner.Host) *timeline {
	t := &timeline{times: map[moment][]time.Time{}}
	folder, err := storedFolder(h)
	if err != nil {
		return t
	}
	_ = readEvents(folder, func(e *storedEvent) { // a history is still good without its times
		var m moment
		switch e.Type {
		case "session.start":
			t.latest = e.Time
			return
		case "user.message":
			m = moment{acp.UpdateUserMessage, e.Data.Content}
		case "assistant.message":
			m = moment{acp.UpdateMessage, e.Data.Content}
		case "tool.execution_start":
			m = moment{acp.UpdateToolCall, e.Data.CallID}
		case "tool.execution_complete":
			m = moment{acp.UpdateTool, e.Data.CallID}
		default:
			return
		}
		t.times[m] = append(t.times[m], e.Time)
	})
	return t
}

// timeOf returns when the next update of the replay was stored, or else the one before it.
func (t *timeline) timeOf(u *acp.Update) time.Time {
	m := moment{u.Type, u.ID}
	if u.Type == acp.UpdateUserMessage || u.Type == acp.UpdateMessage {
		m.subject = u.Content.Text()
	}
	if times := t.times[m]; len(times) > 0 {
		t.latest, t.times[m] = times[0], times[1:]
	}
	return t.latest
}
