package realcli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"

	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/codex"
	"github.com/agentrunner/agentrunner/internal/environ"
)

// codexClient starts Codex with the low-level client, until the check ends.
func (f *fixture) codexClient(opts codex.ClientOptions) *codex.Client {
	cmd := exec.Command("codex", "app-server")
	cmd.Dir, cmd.Env = f.opts.Dir, environ.Merge(os.Environ(), f.home.Env)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	f.must(errors.Join(inErr, outErr, cmd.Start()))
	client := codex.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{out, in}, opts)
	f.Cleanup(func() {
		_ = client.Close()
		_ = cmd.Wait()
	})
	_, err := client.Initialize(f.ctx, codex.InitializeParams{ClientInfo: codex.ClientInfo{Name: "test", Version: "1"}})
	f.must(err)
	return client
}

// checkCodexHandOver resumes a conversation of ours as the user's own Codex would.
func checkCodexHandOver(f *fixture) {
	id := f.turn().end.SessionID
	f.close()
	_, err := f.codexClient(codex.ClientOptions{}).ResumeThread(f.ctx, id, codex.ThreadParams{})
	f.must(err)
}

// checkCodexThreads has the low-level client hold conversations that are all in
// mid-answer at once.
func checkCodexThreads(f *fixture) {
	const n = 4
	texts, ended, together := map[string]string{}, make(chan struct{}, n), make(chan struct{})
	client := f.codexClient(codex.ClientOptions{OnNotification: func(note *codex.Notification) {
		switch note.Method {
		case "item/agentMessage/delta":
			first := texts[note.ThreadID] == ""
			if texts[note.ThreadID] += string(note.Delta); first && len(texts) == n {
				close(together)
			}
		case "turn/completed":
			ended <- struct{}{}
		}
	}})

	var group errgroup.Group
	var ids [n]string
	for i := range ids {
		tag := f.script(at.Say("Boat "), at.Wait(together), at.Say(fmt.Sprint(i)))
		group.Go(func() error {
			opened, err := client.StartThread(f.ctx, codex.ThreadParams{Sandbox: "read-only"})
			if ids[i] = opened.Thread.ID; err == nil {
				_, err = client.StartTurn(f.ctx, codex.TurnParams{ThreadID: ids[i], Input: []codex.Input{{Type: "text", Text: tag}}})
			}
			return err
		})
	}
	f.must(group.Wait())
	for range n {
		select {
		case <-ended:
		case <-client.Done():
			f.Fatal(client.Err())
		}
	}
	for i, id := range ids {
		if want := fmt.Sprint("Boat ", i); texts[id] != want {
			f.Errorf("thread %d said %q, want %q", i, texts[id], want)
		}
	}
}
