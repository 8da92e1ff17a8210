package agentrunner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/sessionlock"
)

// SessionInfo describes a stored conversation.
type SessionInfo struct {
	ID string `json:"id"`
	// Title is the agent's name for the conversation, or its first prompt, as
	// one short line.
	Title     string    `json:"title,omitempty"`
	Dir       string    `json:"dir,omitempty"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// ListSessions returns the provider's stored conversations for opts.Dir, the
// latest first. It sends no prompt.
func ListSessions(ctx context.Context, opts Options) (sessions []SessionInfo, err error) {
	opts.SessionID = ""
	err = useArchive(ctx, opts, "listing conversations",
		func(c Capabilities) bool { return c.ListSessions },
		func(ctx context.Context, a Archive, h *Host) (err error) {
			sessions, err = a.Sessions(ctx, h)
			return err
		})
	for i, s := range sessions {
		sessions[i].Title = oneLine(asWritten(s.Title))
	}
	slices.SortStableFunc(sessions, func(a, b SessionInfo) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return sessions, err
}

// History returns the conversation opts.SessionID as events, as far as the
// agent has stored it. Each turn begins with an [EventUserMessage] and has no
// terminal event. It sends no prompt.
func History(ctx context.Context, opts Options) ([]CodingAgentEvent, error) {
	if opts.SessionID == "" {
		return nil, Errorf(ErrInvalidOptions, "a history needs the id of a session")
	}
	var events []CodingAgentEvent
	err := useArchive(ctx, opts, "reading a conversation's history",
		func(c Capabilities) bool { return c.History },
		func(ctx context.Context, a Archive, h *Host) error {
			var (
				mu       sync.Mutex // guards seq, events, done and storedAt
				done     bool
				storedAt time.Time
			)
			seq := h.conversation.newSequencer(func(e CodingAgentEvent) {
				e.Timestamp = storedAt.UTC()
				events = append(events, e)
			})
			seq.skipOutput = true
			err := a.History(ctx, h, func(e CodingAgentEvent) {
				mu.Lock()
				defer mu.Unlock()
				if e.Type == EventUserMessage {
					e.Text = asWritten(e.Text)
				}
				if !e.Timestamp.IsZero() {
					storedAt = e.Timestamp
				}
				if !done {
					_ = seq.add(e)
				}
			})
			mu.Lock()
			defer mu.Unlock()
			done = true
			seq.closeAll()
			return err
		})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// RenameSession gives the conversation opts.SessionID the title that
// [ListSessions] shows. The conversation may be in use.
func RenameSession(ctx context.Context, opts Options, title string) error {
	if opts.SessionID == "" {
		return Errorf(ErrInvalidOptions, "renaming needs the id of a session")
	}
	if err := checkText("title", title); err != nil {
		return err
	}
	if title = strings.TrimSpace(title); oneLine(title) != title || strings.ContainsFunc(title, unicode.IsControl) {
		return Errorf(ErrInvalidOptions, "a title is one line of at most %d characters, with no control character", maxTitle)
	}
	return useArchive(ctx, opts, "renaming a conversation",
		func(c Capabilities) bool { return c.RenameSession },
		func(ctx context.Context, a Renamer, h *Host) error { return a.RenameSession(ctx, h, title) })
}

// DeleteSession deletes the stored conversation opts.SessionID, for good. One that
// a runner has open, in any process, is an [ErrSessionBusy].
func DeleteSession(ctx context.Context, opts Options) error {
	if opts.SessionID == "" {
		return Errorf(ErrInvalidOptions, "deleting needs the id of a session")
	}
	if opts.Provider != nil && !opts.Provider.Capabilities().DeleteSession {
		return unsupported(opts.Provider.Info().ID, "deleting a conversation")
	}
	var lock *sessionlock.Lock // a far side takes its own
	if opts.Provider == nil || !opts.Provider.Info().Remote {
		lock = sessionlock.New(homeIn(environ.ForAgent(opts.Env)))
	}
	defer lock.Release()
	if err := lock.Hold(opts.SessionID); errors.Is(err, sessionlock.ErrBusy) {
		return Errorf(ErrSessionBusy, "the conversation %s is open in a runner: close that first", opts.SessionID)
	} else if err != nil {
		return Errorf(ErrProvider, "cannot lock the conversation: %w", err)
	}
	return useArchive(ctx, opts, "deleting a conversation",
		func(c Capabilities) bool { return c.DeleteSession },
		func(ctx context.Context, a Deleter, h *Host) error { return a.DeleteSession(ctx, h) })
}

// useArchive calls use with the provider as a T, or else with its agent, which it
// then starts.
func useArchive[T any](ctx context.Context, opts Options, what string, can func(Capabilities) bool, use func(context.Context, T, *Host) error) error {
	opts.MCPServers, opts.Fork = nil, false
	c, err := newConversation(opts)
	if err != nil {
		return err
	}
	defer c.background.close()
	if !can(c.capabilities()) {
		return unsupported(c.info.ID, what)
	}
	if archive, ok := opts.Provider.(T); ok {
		h := c.newHost()
		defer h.release()
		if err := use(ctx, archive, h); err != nil {
			if ctx.Err() != nil {
				return contextError(ctx)
			}
			return c.errorForHost(asError(err, ErrProvider))
		}
		return nil
	}
	return c.sendOnce(ctx, func(ctx context.Context, conn *connection) error {
		archive, err := as[T](conn, can(c.capabilities()), what)
		if err != nil {
			return err
		}
		return use(ctx, archive, conn.host)
	})
}
