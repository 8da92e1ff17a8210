package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// startUpFiles stands for the user's files that Codex takes in, wholly or in part, only as it starts.
func startUpFiles(h *agentrunner.Host) string {
	home := paths.Absolute(h.Options.Dir, environ.Home(h.Getenv), cmp.Or(h.Getenv("CODEX_HOME"), "~/.codex"))
	files := []string{filepath.Join(home, "auth.json"), filepath.Join(home, "config.toml"), filepath.Join(home, ".env")}
	rules, _ := project.ReadDir(filepath.Join(home, "rules")) // only the start warns of a broken one
	for _, entry := range rules {
		files = append(files, filepath.Join(home, "rules", entry.Name()))
	}
	return project.Digest(files...)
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

// seatEnvironment gives commands the variables by which they end with the conversation,
// also past the settings' list of those that they may have.
func (a *agent) seatEnvironment(config table) table {
	seat := a.host.Seat()
	if seat == nil {
		return nil
	}
	names, set := environ.Names(seat.Env), table{}
	for _, name := range names {
		set[name], _ = environ.Get(seat.Env, name)
	}
	policy := table{"set": set}
	if exclude, include := variableFilters(subtable(config, environmentPolicy)); len(include) > 0 {
		policy["exclude"], policy["include_only"] = union(exclude, nil), union(include, names)
	}
	return nested(policy, environmentPolicy)
}

// isForNeighbour reports whether a warning about settings is for another conversation on the
// process. It names none, but comes as one is opened.
func (f *feed) isForNeighbour(n *Notification) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return n.Method == "configWarning" && f.host.Seat() != nil && f.main != nil
}

func (a *agent) Leave(ctx context.Context, threadIDs []string) error {
	for _, id := range threadIDs {
		if err := a.endThread(ctx, id); err != nil {
			return err
		}
	}
	// The ids lack the subagents that were never named, and any spawned since the ids were taken.
	f := a.feed
	f.mu.Lock()
	main, mayHaveMore := f.main, f.lostSpawn || len(f.threads) > 1
	f.mu.Unlock()
	if main == nil || !mayHaveMore {
		return nil
	}
	return a.endSubagents(ctx, main.id, nil)
}

// endUnheard ends the subagents whose call was cut off before it named them. On a
// shared process nothing says whose they are, so nobody hears them or could stop them.
func (a *agent) endUnheard(ctx context.Context) error {
	f := a.feed
	f.mu.Lock()
	main, heard, lostSpawn := f.main, slices.Collect(maps.Keys(f.threads)), f.lostSpawn
	f.mu.Unlock()
	if !lostSpawn || a.host.Seat() == nil {
		return nil
	}
	if err := a.endSubagents(ctx, main.id, heard); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lostSpawn = false
	return nil
}

// endSubagents ends the loaded threads that descend from one, but for those to spare.
func (a *agent) endSubagents(ctx context.Context, threadID string, spare []string) error {
	ids, err := a.loadedSubagents(ctx, threadID)
	for _, id := range ids {
		if err == nil && !slices.Contains(spare, id) {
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
