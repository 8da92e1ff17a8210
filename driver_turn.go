package agentrunner

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/agentrunner/agentrunner/internal/redact"
)

// A Turn is where an [Agent] reports what happens after a prompt, and where it
// gets the host's decisions. It is safe for concurrent use.
//
// For adapters.
type Turn struct {
	conversation *conversation
	sink         sink
	// ctx ends, with the reason as its cause, when the turn must stop.
	ctx      context.Context
	steers   <-chan *Steer
	deciding atomic.Int32 // how many of the host's handlers are being waited for
}

// A sink takes what is reported to a Turn: a runningTurn or the background.
type sink interface {
	// record takes an event without waiting, and returns the outbox that it went to.
	record(CodingAgentEvent) *outbox
	// describe completes what is known of a tool call.
	describe(PermissionRequest) PermissionRequest
	noteProgress()
	fail(*Error)
}

// Interrupted returns a channel that closes when the agent must stop this turn.
func (t *Turn) Interrupted() <-chan struct{} { return t.ctx.Done() }

// Stopped reports whether the channel of [Turn.Interrupted] has closed.
func (t *Turn) Stopped() bool { return t.ctx.Err() != nil }

// Alive reports that the model is writing something that is no event, such as a
// tool's input. It resets the idle timeout, and holds off [Options.RetryTimeout].
func (t *Turn) Alive() { t.sink.noteProgress() }

// Fail stops the turn as an interrupt does, and ends it with err. It is for a
// failure that the agent would not stop for by itself. In the background, err
// becomes a notice.
func (t *Turn) Fail(err *Error) { t.sink.fail(err) }

// Emit reports an event. It blocks while the consumer is too far behind, so that
// reading from the agent pauses, unless the process is shared. After the turn, events
// go to the background.
//
// An agent reports what it knows, and Emit does the bookkeeping:
//
//   - A thinking_delta starts its thought, and text or a tool ends it. A message
//     or thought with no ID gets one.
//   - A second tool_start of a running call is dropped, and a missing one is
//     made up from the update or the end. Those inherit Name, Kind and ParentID.
//     Paths become absolute, and a non-zero ExitCode sets IsError.
//   - A tool_update with Replace is a snapshot: only what is new is passed on.
//   - A usage event is all that this call of [Agent.Prompt] has used so far.
//     [Options.Budget] needs one at the end of each model call, after its text.
//   - A retry notice has the failure as its Error, for [Options.RetryTimeout].
//   - A limits event has the whole Account, and is dropped if that is not new.
//   - A session event gives a new SessionID, and is dropped if that is not new.
//   - A permission event is for a call that the agent denied by itself.
//   - Done and error events are dropped: Prompt's return ends the turn.
func (t *Turn) Emit(e CodingAgentEvent) {
	switch e.Type {
	case EventDone, EventError, EventUserMessage:
	case EventSession:
		if t.conversation.info.Remote {
			t.conversation.followFarSession(e)
		} else {
			t.conversation.setSessionID(e.SessionID)
		}
	case EventLimits:
		if e.Account != nil && t.conversation.setAccount(*e.Account) {
			t.sink.record(CodingAgentEvent{Type: EventLimits, Account: new(e.Account.clone())}).wait()
		}
	default:
		if hasRoom := t.sink.record(e).wait(); !hasRoom && !t.Stopped() {
			t.Fail(Errorf(ErrCanceled, "the turn was stopped, since more than %d MiB of its events had not been read", maxUnread>>20))
		}
	}
}

// A recorder puts events in order and passes them on. Both sinks are built on it.
type recorder struct {
	out     *outbox
	secrets *redact.Set

	mu       sync.Mutex // guards the fields below, and those of the sink that say so
	seq      sequencer
	spent    Usage // by earlier prompts
	usage    Usage // spent, plus the running prompt's
	finished bool

	spentByModel, usageByModel map[string]Usage // likewise
}

func (rec *recorder) init(c *conversation, out *outbox) {
	rec.out, rec.secrets, rec.seq = out, &c.secrets, c.newSequencer(out.push)
}

// addLocked takes one event. An error means that the agent has passed a limit.
func (rec *recorder) addLocked(e CodingAgentEvent) *Error {
	switch e.Type {
	case EventNotice:
		e.Text, e.Error = rec.secrets.Redact(e.Text), nil
	case EventUsage:
		if e.UsageByModel != nil {
			rec.usageByModel = addByModel(rec.spentByModel, e.UsageByModel)
		}
		if e.Usage == nil || rec.spent.Add(*e.Usage) == rec.usage {
			return nil
		}
		rec.usage = rec.spent.Add(*e.Usage)
		e.Usage, e.UsageByModel = new(rec.usage), nil
	}
	return rec.seq.add(e)
}

func (rec *recorder) describe(req PermissionRequest) PermissionRequest {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.seq.describe(req)
}
