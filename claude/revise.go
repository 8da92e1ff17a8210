package claude

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// RenameSession adds a title to the stored conversation h.Options.SessionID. It
// starts no process.
func (Provider) RenameSession(_ context.Context, h *agentrunner.Host, title string) error {
	path, err := findTranscript(h, h.Options.SessionID)
	if err != nil {
		return err
	}
	line, err := jsonl.Marshal(struct {
		Type      string `json:"type"`
		Title     string `json:"customTitle"`
		SessionID string `json:"sessionId"`
	}{"custom-title", title, h.Options.SessionID})
	if err != nil {
		return err
	}
	return appendLine(path, line)
}

// appendLine writes once, since Claude Code may be appending too.
func appendLine(path string, line []byte) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	last := []byte{'\n'}
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		_, _ = f.ReadAt(last, info.Size()-1)
	}
	if last[0] != '\n' { // a crash has cut the last line off
		line = append([]byte{'\n'}, line...)
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Close())
}

// DeleteSession deletes the stored conversation h.Options.SessionID, with its
// subagents' transcripts and its long outputs. It starts no process.
func (Provider) DeleteSession(_ context.Context, h *agentrunner.Host) error {
	path, err := findTranscript(h, h.Options.SessionID)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(strings.TrimSuffix(path, ".jsonl")); err != nil {
		return err
	}
	return os.Remove(path)
}
