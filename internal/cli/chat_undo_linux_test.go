package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/agentrunner/agentrunner/internal/cli/term"
)

func (s *shell) checkpointStore() string {
	return must(filepath.Glob(filepath.Join(s.home, ".local/state/agentrunner/chat-checkpoints/*")))[0]
}

func TestChatKeepsUndoAfterASecondCtrlC(t *testing.T) {
	t.Parallel()
	s := newShell(t).withGit()
	chat := s.openChat().press("!hang\r").see("hanging on")
	s.write("mess.txt", "x\n")
	lock := flock.New(filepath.Join(s.checkpointStore(), "lock")) // it holds up the next checkpoint
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	chat.press(term.KeyCtrlC).find("saving a checkpoint")
	chat.press("dropped\r" + term.KeyCtrlC).see("not sent: dropped")
	_ = lock.Close()
	chat.idle().press("/undo\r").see("added mess.txt").idle().press(term.KeyCtrlD).exits(0)
}

func TestChatSavesAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	s := newShell(t).withGit()
	chat := s.openChat("--access", "edit").press("one\r").see("done in").press("/diff\r").see("0 files").idle()
	label := filepath.Join(s.checkpointStore(), "store.json")
	if err := os.WriteFile(label, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	chat.press("two\r").see("will not cover files", "done in").press("/diff\r").see("were not saved").idle()
	if err := os.Remove(label); err != nil {
		t.Fatal(err)
	}
	chat.press("!write\r").see("done in").press("/diff\r").see("added note.txt").idle().press(term.KeyCtrlD).exits(0)
}
