package claude

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
)

const (
	// Claude Code writes to its transcript a moment after the fact. These bound the
	// wait for a prompt, which a hook may have kept out, and for a rewind.
	promptLag, rewindLag = time.Second, 10 * time.Second
	maxSentCommands      = 4096
)

// A thread is the part of a conversation that can be rewound: all since the last
// compaction. Claude Code would go back further, but a resume would undo that.
type thread struct {
	prompts []agentrunner.StoredPrompt
	// lastTyped is the uuid of the last prompt, steer or command.
	lastTyped string
	// stored has the uuids of the conversation's current branch.
	stored map[string]bool
	// inherited means that it is that of a fork's source. A fork is stored with its first prompt.
	inherited bool
}

// noteCommandLocked keeps a command as the host wrote it. The transcript has no
// aliases, and has commands that nobody sent, such as for a change of the model.
func (a *agent) noteCommandLocked(uuid, text string) {
	if len(a.sentCommands) < maxSentCommands {
		a.sentCommands[uuid] = text
	}
}

func (a *agent) readThread(ctx context.Context) (t thread, err error) {
	a.mu.Lock()
	sessionID, sentCommands, forkEnd := a.sessionID, maps.Clone(a.sentCommands), a.forkEnd
	a.mu.Unlock()
	path, err := findTranscript(a.host, sessionID)
	if errors.Is(err, agentrunner.ErrSessionNotFound) && a.host.Options.Fork && sessionID == a.session.ID {
		path, err = findTranscript(a.host, a.host.Options.SessionID)
		t.inherited = true
	}
	if errors.Is(err, agentrunner.ErrSessionNotFound) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	if t.stored, err = currentBranch(ctx, path); err != nil {
		return t, err
	}
	unread := maps.Clone(t.stored)
	err = scan(ctx, path, 0, func(r *record) bool {
		if r.Subtype == "compact_boundary" && !r.IsSidechain { // which can lie beside the branch
			t.prompts = nil
		}
		if t.inherited && forkEnd != "" && r.UUID == forkEnd {
			return false
		}
		if !unread[r.UUID] {
			return true
		}
		delete(unread, r.UUID) // a record can be stored twice
		text, isPrompt := r.prompt()
		if command, isSent := sentCommands[r.UUID]; isSent {
			text, isPrompt = command, true
		}
		switch {
		case isPrompt && r.isSteer():
			t.lastTyped = r.Attachment.SentUUID
		case isPrompt:
			t.prompts, t.lastTyped = append(t.prompts, agentrunner.StoredPrompt{ID: r.UUID, Text: text}), r.UUID
		case r.Type == "user" && strings.HasPrefix(r.Message.Content.Text(), "<command-name>"):
			t.lastTyped = r.UUID
		}
		return true
	})
	return t, err
}

// awaitThread reads the thread until it is as wanted, or the time is up.
func (a *agent) awaitThread(ctx context.Context, limit time.Duration, wanted func(thread) bool) (thread, error) {
	for deadline := time.Now().Add(limit); ; {
		t, err := a.readThread(ctx)
		if err != nil || wanted(t) || time.Now().After(deadline) {
			return t, err
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return t, ctx.Err()
		}
	}
}

func (a *agent) Prompts(ctx context.Context) ([]agentrunner.StoredPrompt, error) {
	a.mu.Lock()
	last := a.lastPrompt
	a.mu.Unlock()
	t, err := a.awaitThread(ctx, promptLag, func(t thread) bool { return last == "" || t.stored[last] })
	return t.prompts, unreadable(err)
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrProvider, "cannot read Claude Code's transcript: %w", err)
}

func (a *agent) Forget(ctx context.Context, id string) error {
	t, err := a.readThread(ctx)
	if err != nil {
		return unreadable(err)
	}
	var reply struct {
		Rewound bool   `json:"rewound"`
		Error   string `json:"error"`
	}
	err = a.client.Call(ctx, struct {
		Subtype  string `json:"subtype"`
		Target   string `json:"target_message_uuid"`
		LastSeen string `json:"last_seen_user_message_uuid"`
	}{"rewind_conversation", id, t.lastTyped}, &reply)
	if err != nil {
		return refused(err, agentrunner.ErrProvider, "Claude Code did not rewind")
	}
	if !reply.Rewound {
		return agentrunner.Errorf(agentrunner.ErrProvider, "Claude Code did not rewind: %s", reply.Error)
	}
	a.forgetInstructions()
	a.mu.Lock()
	a.lastPrompt, a.forkEnd = "", id
	a.mu.Unlock()
	if t.inherited {
		return nil
	}

	t, err = a.awaitThread(ctx, rewindLag, func(t thread) bool { return !t.stored[id] })
	if err == nil && t.stored[id] {
		a.host.Restart() // the next process is as the transcript is
		return agentrunner.Errorf(agentrunner.ErrProvider, "Claude Code did not store the rewind")
	}
	return unreadable(err)
}
