package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// startUpFiles stands for the user's files that Codex takes in, wholly or in part, only as it starts.
func startUpFiles(h *agentrunner.Host) string {
	home := cmp.Or(h.Getenv("CODEX_HOME"), filepath.Join(environ.Home(h.Getenv), ".codex"))
	return project.Digest(filepath.Join(home, "auth.json"), filepath.Join(home, "config.toml"), filepath.Join(home, ".env"))
}

// subjects returns the threads that a message names, the one that it is about first.
func subjects(method string, body json.RawMessage) []string {
	if method == "thread/start" || method == "thread/resume" || method == "thread/fork" {
		return []string{jsonl.Decode[OpenedThread](body).Thread.ID}
	}
	m := jsonl.Decode[struct {
		ThreadID string `json:"threadId"`
		Item     struct {
			Receivers []string `json:"receiverThreadIds"`
			Agent     string   `json:"agentThreadId"`
		} `json:"item"`
	}](body)
	return append([]string{m.ThreadID, m.Item.Agent}, m.Item.Receivers...)
}

func (a *agent) Leave(ctx context.Context, threadIDs []string) error {
	for _, id := range threadIDs {
		if err := a.endThread(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// closeUnheard ends the subagents whose call was cut off before it named them. On a
// shared process nothing says whose they are, so nobody hears them or could stop them.
func (a *agent) closeUnheard(ctx context.Context) error {
	f := a.feed
	f.mu.Lock()
	main := f.main.id
	f.mu.Unlock()
	ids, err := a.loadedSubagents(ctx, main)
	for _, id := range ids {
		f.mu.Lock()
		isHeard := f.threads[id] != nil
		f.mu.Unlock()
		if !isHeard && err == nil {
			err = a.endThread(ctx, id)
		}
	}
	return err
}

// endThread stops a thread first, since Codex unloads none that is at work. Codex
// refuses some of the steps for one that is idle, or that it does not have.
func (a *agent) endThread(ctx context.Context, id string) error {
	return cmp.Or(optional(a.client.Interrupt(ctx, id, "")), optional(a.client.KillCommands(ctx, id)), optional(a.closeThread(ctx, id)))
}
