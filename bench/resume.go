package main

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/agentrunner/agentrunner"
)

//go:embed copies.mjs
var copiesScript string

// resume measures the time from nothing to the first text of a resumed conversation,
// in two homes of which one has ten times as many stored.
func (b *bench) resume(ctx context.Context) error {
	few, many := b.storedConversations, 10*b.storedConversations
	return b.onEachCLI(ctx, scriptable(), func(id string, large *stage) error {
		return b.onStage(ctx, large.opts.Provider, func(small *stage) error {
			inLarge, err := large.resumeAmong(ctx, many)
			if err != nil {
				return err
			}
			inSmall, err := small.resumeAmong(ctx, few)
			if err != nil {
				return err
			}
			syscall.Sync() // or the copies are written out during the rounds
			m, err := b.compareSlow(inLarge, inSmall)
			if err != nil {
				return err
			}
			b.add(timeRow(fmt.Sprintf("Resuming with %d stored, %s", many, id), m[0].took, strconv.Itoa(few), m[1].took, 1.5))
			return nil
		})
	})
}

// resumeAmong copies the stage's conversation until n are stored. Each time, the
// contender resumes the one that is listed last of those it has not had.
func (s *stage) resumeAmong(ctx context.Context, n int) (contender, error) {
	// These may end before they have a title, and a listing then reads each copy for its first prompt.
	if id := s.opts.Provider.Info().ID; id == "kilo" || id == "opencode" {
		original := s.opts
		original.SessionID = s.recording.session
		if err := agentrunner.RenameSession(ctx, original, "A title"); err != nil {
			return nil, err
		}
	}
	cmd := exec.CommandContext(ctx, "node", "--no-warnings", "--input-type=module", "-", s.home, s.recording.session, strconv.Itoa(n-1))
	cmd.Stdin = strings.NewReader(copiesScript)
	if said, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("copy the conversation: %w: %s", err, said)
	}
	patient := s.opts
	patient.StartTimeout = 5 * time.Minute // which bounds the listing too
	listed, err := agentrunner.ListSessions(ctx, patient)
	if err != nil {
		return nil, err
	}
	if len(listed) != n {
		return nil, fmt.Errorf("%d conversations are stored, and %d are listed", n, len(listed))
	}
	resumed := 0
	return s.start(ctx, func() (agentrunner.Options, error) {
		opts := s.opts
		opts.SessionID = listed[n-1-resumed%n].ID
		resumed++
		return opts, nil
	}), nil
}
