package agentrunner

import (
	"bytes"
	"context"
	"log/slog"
	"sync"

	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/redact"
)

// A tap shows the lines on an agent's pipes to Options.OnRaw and the debug log.
// A nil tap does nothing.
type tap struct {
	opts    *Options
	secrets *redact.Set
	debug   bool

	mu             sync.Mutex // guards the fields below, and keeps the lines in order
	prompt         string
	steers         *steering // nil before the first prompt
	sent, received []byte    // unfinished lines
}

// newTap returns nil if nobody is listening.
func newTap(opts *Options, secrets *redact.Set) *tap {
	debug := opts.Logger.Enabled(context.Background(), slog.LevelDebug)
	if !debug && opts.OnRaw == nil {
		return nil
	}
	return &tap{opts: opts, secrets: secrets, debug: debug}
}

// hidePrompt keeps the turn's prompt and steers out of the log.
func (t *tap) hidePrompt(text string, steers *steering) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prompt, t.steers = text, steers
}

func (t *tap) observe(sent bool, data []byte) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	line := &t.received
	if sent {
		line = &t.sent
	}
	for piece := range bytes.Lines(data) {
		if len(*line) <= jsonl.MaxLine {
			*line = append(*line, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			t.show(RawMessage{Sent: sent, Line: bytes.TrimRight(*line, "\r\n")})
			*line = nil
		}
	}
}

func (t *tap) show(m RawMessage) {
	defer recoverAndLog(t.opts.Logger)
	if t.debug {
		private := []string{t.prompt, t.opts.SystemPrompt}
		if t.steers != nil {
			private = append(private, t.steers.texts()...)
		}
		t.opts.Logger.Debug("wire", "sent", m.Sent, "line", t.secrets.Line(string(m.Line), private...))
	}
	if t.opts.OnRaw != nil {
		t.opts.OnRaw(m)
	}
}
