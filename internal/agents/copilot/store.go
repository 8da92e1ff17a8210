package copilot

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// Over ACP, Copilot has no request to rename, delete or rewind, and its /rename
// is not kept. So these work on the files in a conversation's folder.
const (
	eventsFile    = "events.jsonl"
	workspaceFile = "workspace.yaml"
	planFile      = "plan.md"
)

func sessionFolder(h *agentrunner.Host, id string) string {
	return filepath.Join(ownFolder(h), "session-state", id)
}

// plainID matches an id that names one folder and no other path.
var plainID = regexp.MustCompile(`^[A-Za-z0-9][\w-]*$`)

// storedFolder returns the folder of the conversation in the host's options.
func storedFolder(h *agentrunner.Host) (string, error) {
	id := h.Options.SessionID
	if folder := sessionFolder(h, id); plainID.MatchString(id) && project.Exists(filepath.Join(folder, workspaceFile)) {
		return folder, nil
	}
	return "", agentrunner.Errorf(agentrunner.ErrSessionNotFound, "copilot has no conversation %q in %s", id, sessionFolder(h, ""))
}

// storedDir returns the folder that the conversation in the host's options works in, or "".
func storedDir(h *agentrunner.Host) string {
	folder, err := storedFolder(h)
	if err != nil {
		return ""
	}
	var workspace struct {
		Dir string `yaml:"cwd"`
	}
	if text, ok := project.ReadFile(filepath.Join(folder, workspaceFile)); !ok || yaml.Unmarshal(text, &workspace) != nil {
		return ""
	}
	return workspace.Dir
}

func storeError(action string, err error) error {
	if err == nil {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrProvider, "cannot %s Copilot's conversation: %w", action, err)
}

func deleteSession(_ context.Context, c *acp.Conversation) error {
	folder, err := storedFolder(c.Host)
	if err != nil {
		return err
	}
	return storeError("delete", os.RemoveAll(folder))
}

func renameSession(_ context.Context, c *acp.Conversation, title string) error {
	folder, err := storedFolder(c.Host)
	if err != nil {
		return err
	}
	return storeError("rename", setName(filepath.Join(folder, workspaceFile), title))
}

// setName replaces the file in one step, since a running Copilot may read it.
func setName(path, name string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fields := map[string]yaml.Node{}
	if err := yaml.Unmarshal(text, &fields); err != nil {
		return err
	}
	fields["name"] = yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: name}
	fields["user_named"] = yaml.Node{Kind: yaml.ScalarNode, Value: "true"} // or Copilot would replace it
	draft, err := os.CreateTemp(filepath.Dir(path), workspaceFile)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	encoder := yaml.NewEncoder(draft)
	if err := errors.Join(encoder.Encode(fields), encoder.Close(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// A storedEvent is a line of a conversation's log.
type storedEvent struct {
	Type  string    `json:"type"`
	ID    string    `json:"id"`
	Time  time.Time `json:"timestamp"`
	Agent string    `json:"agentId"`
	Data  struct {
		Content   string `json:"content"`
		CallID    string `json:"toolCallId"`
		AgentName string `json:"agentName"`
		Source    string `json:"source"`
		Continues bool   `json:"isAutopilotContinuation"`
	} `json:"data"`
	offset int64
}

// isPrompt leaves out what skills, schedules and subagents store as the user's message.
func (e *storedEvent) isPrompt() bool {
	return e.Type == "user.message" && e.Agent == "" && e.Data.Source == "" && !e.Data.Continues
}

// readEvents passes on the log of a conversation, which has none before its first prompt.
func readEvents(folder string, take func(*storedEvent)) error {
	file, err := os.Open(filepath.Join(folder, eventsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	for lines, offset := bufio.NewReader(file), int64(0); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		e := jsonl.Decode[storedEvent](line)
		e.offset, offset = offset, offset+int64(len(line))
		take(&e)
	}
}

// storedPrompts names each prompt by its place in the log.
func storedPrompts(_ context.Context, c *acp.Conversation) (prompts []agentrunner.StoredPrompt, err error) {
	err = readEvents(sessionFolder(c.Host, c.Session().ID), func(e *storedEvent) {
		if e.isPrompt() {
			prompts = append(prompts, agentrunner.StoredPrompt{ID: strconv.FormatInt(e.offset, 10), Text: e.Data.Content})
		}
	})
	return prompts, storeError("read", err)
}

// forget cuts the log short once Copilot has stopped adding to it. The next
// process resumes from what is left.
func forget(ctx context.Context, c *acp.Conversation, id string) error {
	offset, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return storeError("rewind", err)
	}
	c.Host.Restart()
	session := c.Session().ID
	if err := closeSession(ctx, c, session); err != nil {
		return err
	}
	return storeError("rewind", os.Truncate(filepath.Join(sessionFolder(c.Host, session), eventsFile), offset))
}
