package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner/checkpoint"
	"github.com/agentrunner/agentrunner/internal/cli/term"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// checkpointAge is how long a folder's checkpoints are kept.
const checkpointAge = 7 * 24 * time.Hour

// An undoLog has the turns of one conversation, with the checkpoints around each.
type undoLog struct {
	store *checkpoint.Store
	// failure is why a checkpoint was last not saved. The chat goes on without it.
	failure error
	// hasSaved means that the folder can be saved, so a failure may pass.
	hasSaved bool
	turns    []loggedTurn
}

type loggedTurn struct {
	before, after checkpoint.ID // empty if it could not be saved
	// undone means that its changes are taken back, but that the model remembers it.
	undone bool
}

// checkpoint saves the folder. It returns no id if it cannot, and a warning the first time.
func (c *conversation) checkpoint(ctx context.Context) (id checkpoint.ID, warning string) {
	log := &c.undoLog
	if c.noUndo {
		log.failure = errors.New("--no-undo turns checkpoints off")
	} else if c.request.isRemote() {
		log.failure = errors.New("with --via the files are on the far side")
	}
	if log.failure != nil && !log.hasSaved {
		return "", ""
	}
	id, err := log.save(ctx, c.opts.Dir)
	log.hasSaved = log.hasSaved || err == nil
	if err == nil || ctx.Err() != nil {
		return id, ""
	}
	isRepeated := log.failure != nil && log.failure.Error() == err.Error()
	log.failure = err
	if isRepeated || errors.Is(err, exec.ErrNotFound) { // that would come in every chat
		return "", ""
	}
	return "", "/diff and /undo will not cover files: " + err.Error()
}

func (log *undoLog) save(ctx context.Context, dir string) (checkpoint.ID, error) {
	if log.store == nil {
		base, err := paths.State()
		if err != nil {
			return "", err
		}
		// A folder of the chat's own, so that it prunes no other program's checkpoints.
		store, err := checkpoint.Open(ctx, dir, checkpoint.Options{StateDir: filepath.Join(base, "chat-checkpoints")})
		if err != nil {
			return "", err
		}
		if err := store.Prune(ctx, time.Now().Add(-checkpointAge)); err != nil {
			return "", err
		}
		log.store = store
	}
	return log.store.Save(ctx)
}

// endTurn saves the folder after the turn that has just ended.
func (c *conversation) endTurn(ctx context.Context) (warning string) {
	turns := c.undoLog.turns
	turns[len(turns)-1].after, warning = c.checkpoint(ctx)
	return warning
}

// latest returns the index of the last turn that is not undone, and its changes.
func (log *undoLog) latest(ctx context.Context) (int, []checkpoint.Change, error) {
	for i, turn := range slices.Backward(log.turns) {
		switch {
		case turn.undone:
		case turn.before != "" && turn.after != "":
			changes, err := log.store.Changes(ctx, turn.before, turn.after)
			return i, changes, err
		case log.failure != nil:
			return i, nil, invalid("that turn's files were not saved: %v", log.failure)
		default:
			return i, nil, invalid("that turn's files were not saved, since the saving was stopped")
		}
	}
	return 0, nil, invalid("this chat has no turn to go back over")
}

func (c *conversation) diff(ctx context.Context, _ string) (string, error) {
	_, changes, err := c.undoLog.latest(ctx)
	text := "The last turn changed " + count(len(changes), "file") + "."
	for _, change := range changes {
		text += "\n\n" + describeChange(change)
		if _, hunks, found := strings.Cut(change.Diff, "\n@@"); found {
			text += "\n" + term.EscapeInvisible(strings.Join(lines("@@"+hunks), "\n"))
		}
	}
	return text, err
}

func describeChange(change checkpoint.Change) string {
	text := string(change.Kind) + " " + strings.ReplaceAll(term.EscapeInvisible(change.Path), "\n", `\n`)
	switch {
	case change.Unsaved:
		text += " (not saved, so /undo leaves it)"
	case change.Kind == checkpoint.Changed && change.OldMode != change.NewMode:
		text += fmt.Sprintf(" (%v to %v)", change.OldMode, change.NewMode)
	}
	return text
}

// undo takes back the files first, since that can be refused with nothing lost.
func (c *conversation) undo(ctx context.Context, _ string) (string, error) {
	log := &c.undoLog
	i, changes, err := log.latest(ctx)
	if err == nil {
		err = log.store.Undo(ctx, log.turns[i].before, log.turns[i].after)
	}
	if err != nil {
		return "", err
	}
	text := "Took back the last turn, which changed " + count(len(changes), "file") + "."
	for _, change := range changes {
		text += "\n  " + describeChange(change)
	}
	if err := c.runner.Rewind(context.WithoutCancel(ctx), len(log.turns)-i); err != nil {
		log.turns[i].undone = true
		return text + "\nThe model still remembers it: " + asError(err).Message, nil
	}
	log.turns = log.turns[:i]
	return text + "\nThe model has forgotten it.", nil
}
