package cline

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A manifest is what Cline stores about a conversation, beside its messages. It
// has what the protocol leaves out.
type manifest struct {
	Dir      string `json:"cwd"`
	Metadata struct {
		Title string `json:"title"`
		Usage usage  `json:"aggregateUsage"`
	} `json:"metadata"`
}

// usage is that of a whole conversation, with its subagents.
type usage struct {
	Input      int64   `json:"inputTokens"`
	Output     int64   `json:"outputTokens"`
	CacheRead  int64   `json:"cacheReadTokens"`
	CacheWrite int64   `json:"cacheWriteTokens"`
	Cost       float64 `json:"totalCost"`
}

func (u usage) since(before usage) agentrunner.Usage {
	return agentrunner.Usage{
		InputTokens: u.Input - before.Input, OutputTokens: u.Output - before.Output,
		CachedInputTokens: u.CacheRead - before.CacheRead, CacheWriteTokens: u.CacheWrite - before.CacheWrite,
		CostUSD: math.Round((u.Cost-before.Cost)*1e10) / 1e10,
	}
}

func sessionsFolder(h *agentrunner.Host) string {
	return cmp.Or(h.Getenv("CLINE_SESSION_DATA_DIR"), filepath.Join(dataFolder(h), "sessions"))
}

// readManifest returns an empty one for a conversation that is not stored.
func readManifest(h *agentrunner.Host, id string) manifest {
	m, _ := project.ReadSettings[manifest](filepath.Join(sessionsFolder(h), id, id+".json"))
	return m
}

func sessions(_ context.Context, c *acp.Conversation) (list []agentrunner.SessionInfo, err error) {
	folder := sessionsFolder(c.Host)
	entries, err := project.ReadDir(folder)
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "cannot list Cline's conversations: %w", err)
	}
	for _, entry := range entries {
		id := entry.Name()
		messages, err := os.Stat(filepath.Join(folder, id, id+".messages.json"))
		if m := readManifest(c.Host, id); err == nil && m.Dir != "" {
			list = append(list, agentrunner.SessionInfo{ID: id, Title: m.Metadata.Title, Dir: m.Dir, UpdatedAt: messages.ModTime()})
		}
	}
	return list, nil
}
