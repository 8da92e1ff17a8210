package codex

import (
	"context"
	"time"

	"github.com/agentrunner/agentrunner"
)

// The three levels below full share their settings, under which Codex asks about
// every call. Only the sandbox differs, and a turn can bring its own. Full access
// has tools that never ask, such as web search. Codex takes those only as it opens
// a conversation, so between full and the rest it is reopened in the same process.

// closeWait bounds the wait for a thread to close. Codex gives up after 10 s.
const closeWait = 15 * time.Second

// SetAccess leaves the change to the next prompt, when nothing runs.
func (a *agent) SetAccess(ctx context.Context, level agentrunner.Access) (bindsRunningTurn bool, err error) {
	f := a.feed
	f.mu.Lock()
	leavesFull := f.level == agentrunner.AccessFull
	f.mu.Unlock()
	if leavesFull {
		if _, err := a.setupFor(ctx, level); err != nil { // the settings may allow no lower level
			return false, callError(err)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.level = level
	mayHoldGrant := f.run != nil && f.run.mayHoldGrant || f.own != nil && f.own.mayHoldGrant
	return !f.unbound && !mayHoldGrant, nil
}

// followLevel brings the conversation to the level that was last set.
func (a *agent) followLevel(ctx context.Context) error {
	f := a.feed
	var level agentrunner.Access
	var reopens bool
	err := a.withoutOwnTurn(ctx, func() {
		level = f.level
		wasFull, full := a.setup.held.full, level == agentrunner.AccessFull
		f.readOnlySandbox = a.setup.sandboxes.tightensAt(level)
		// What a higher level only gains by it can wait until that ends no command.
		gains := full && !wasFull || f.confinesSubagents && !f.readOnlySandbox
		reopens = a.mustReopen || wasFull && !full || gains && !f.hasCommandsLocked()
		f.unbound = f.unbound || full && reopens
	})
	switch {
	case err != nil:
		return err
	case reopens:
		return a.reopen(ctx, level)
	}
	return a.changeSandbox(ctx, a.setup.sandboxes.at(level))
}

func (a *agent) changeSandbox(ctx context.Context, policy SandboxPolicy) error {
	if policy.Type == a.sandbox {
		return nil
	}
	if policy.Type == writesNowhere.Type && a.setup.sandboxes.needsProfile {
		if err := a.updateSettings(ctx, threadSettings{Permissions: ownProfile}); err != nil {
			return err
		}
	}
	a.sandbox, a.next.SandboxPolicy = policy.Type, policy
	return nil
}

// threadSettings are for a conversation's later turns.
type threadSettings struct {
	ThreadID      string        `json:"threadId"`
	Model         string        `json:"model,omitempty"`
	Effort        string        `json:"effort,omitempty"`
	Permissions   string        `json:"permissions,omitempty"`
	SandboxPolicy SandboxPolicy `json:"sandboxPolicy,omitzero"`
}

func (a *agent) updateSettings(ctx context.Context, settings threadSettings) error {
	settings.ThreadID = a.next.ThreadID
	return a.client.Call(ctx, "thread/settings/update", settings, nil)
}

// reopen closes the conversation with its subagents, commands and MCP servers, and
// resumes it at a level. After an error, the next prompt tries again.
func (a *agent) reopen(ctx context.Context, level agentrunner.Access) error {
	f, id := a.feed, a.next.ThreadID
	s, err := a.setupFor(ctx, level)
	if err != nil {
		return err
	}
	f.mu.Lock()
	endsCommands := f.hasCommandsLocked()
	f.mu.Unlock()
	a.mustReopen = true
	if err := a.closeConversation(ctx); err != nil {
		return err
	}
	if endsCommands {
		a.host.Notify(agentrunner.NoticeWarning, "the commands in the background were ended, since codex had to reopen the conversation")
	}
	f.mu.Lock()
	f.held, f.unbound = s.held, true // until Codex has confirmed the settings
	f.readOnlySandbox, f.confinesSubagents = s.sandboxes.tightensAt(level), false
	f.mu.Unlock()

	params, stamp := s.params, a.stamp
	if params.Model != "" {
		params.Model = a.model
	}
	opened, err := a.client.ResumeThread(ctx, id, params)
	if err != nil {
		return err
	}
	if err := a.adopt(s, level, opened); err != nil {
		return err
	}
	f.mu.Lock()
	f.unbound = s.held.full
	f.mu.Unlock()
	if a.rewound || a.stamp != stamp {
		if err := a.renewInstructions(ctx); err != nil {
			return err
		}
	}
	a.mustReopen, a.rewound = false, false
	return nil
}

func (a *agent) closeConversation(ctx context.Context) error {
	if a.unstored {
		// Codex stores a conversation at its first turn, or when it is filed. Null
		// is the section that it is in already.
		err := a.client.Call(ctx, "thread/section/move", struct {
			ThreadID string  `json:"threadId"`
			Section  *string `json:"sectionId"`
		}{ThreadID: a.next.ThreadID}, nil)
		if err != nil {
			return err
		}
		a.unstored = false
	}
	if err := a.closeSubagents(ctx); err != nil {
		return err
	}
	return a.closeThread(ctx, a.next.ThreadID)
}

// closeSubagents has Codex load each again, with its parent's settings, when the
// model next gives it work.
func (a *agent) closeSubagents(ctx context.Context) error {
	ids, err := a.loadedSubagents(ctx, a.next.ThreadID)
	for _, id := range ids {
		if err == nil {
			err = a.closeThread(ctx, id)
		}
	}
	return err
}

// closeThread waits until a thread is gone. Codex would ignore the settings with
// which one is resumed before that.
func (a *agent) closeThread(ctx context.Context, id string) error {
	if seat := a.host.Seat(); seat != nil {
		seat.Claim(id)
	}
	closed := a.feed.whenClosed(id)
	reply, err := call[struct {
		Status string `json:"status"`
	}](ctx, a.client, "thread/unsubscribe", threadRef{id})
	if err != nil || reply.Status == "notLoaded" {
		return err
	}
	select {
	case <-closed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-a.client.Done():
		return a.client.Err()
	case <-time.After(closeWait):
		return agentrunner.Errorf(agentrunner.ErrProtocol, "codex did not close the conversation within %v, which a change of its settings needs", closeWait)
	}
}
