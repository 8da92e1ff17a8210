package kimi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const maxTitle = 200

// ownFolder returns the folder of the user's settings and conversations.
func ownFolder(h *agentrunner.Host) string {
	return cmp.Or(h.Getenv("KIMI_CODE_HOME"), filepath.Join(environ.Home(h.Getenv), ".kimi-code"))
}

// sessions gives a title to the conversations of `kimi -p`, which have none, and
// leaves out those that never had a prompt.
func sessions(ctx context.Context, c *acp.Conversation) ([]agentrunner.SessionInfo, error) {
	listed, err := c.Client.ListSessions(ctx, c.Host.Options.Dir)
	stored, empty := os.DirFS(filepath.Join(ownFolder(c.Host), "sessions")), map[string]bool{}
	for i, s := range listed {
		if s.Title == "" {
			prompt, err := firstPrompt(stored, s.ID)
			title := []rune(strings.Join(strings.Fields(prompt), " "))
			listed[i].Title, empty[s.ID] = string(title[:min(len(title), maxTitle)]), errors.Is(err, io.EOF)
		}
	}
	return slices.DeleteFunc(listed, func(s agentrunner.SessionInfo) bool { return empty[s.ID] }), err
}

// firstPrompt fails with io.EOF if the conversation has none.
func firstPrompt(stored fs.FS, id string) (string, error) {
	names, err := fs.Glob(stored, path.Join("*", id, "agents/main/wire.jsonl"))
	if len(names) == 0 {
		return "", cmp.Or(err, fs.ErrNotExist)
	}
	file, err := stored.Open(names[0])
	if err != nil {
		return "", err
	}
	defer file.Close()
	for records := json.NewDecoder(file); ; {
		var record struct {
			Type  string          `json:"type"`
			Input json.RawMessage `json:"input"`
		}
		if err := records.Decode(&record); err != nil {
			return "", err
		}
		if record.Type == "turn.prompt" {
			return jsonl.Decode[acp.Content](record.Input).Text(), nil
		}
	}
}
