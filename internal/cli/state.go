package cli

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
)

const stateVersion = 1

// A chatState names a folder's latest conversation, for --continue. It is a
// stored format: every later release must find and read version 1. It holds no
// prompt, secret, command or access level.
type chatState struct {
	Version   int       `json:"version"`
	Cwd       string    `json:"cwd"`
	Provider  string    `json:"provider"`
	SessionID string    `json:"sessionId"`
	Model     string    `json:"model,omitempty"`
	Effort    string    `json:"effort,omitempty"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// statePath returns the state file of a folder. Each folder has its own, so that
// chats in different folders never overwrite each other.
func statePath(dir string) (string, error) {
	base, err := paths.State()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(dir))
	return filepath.Join(base, "chat", fmt.Sprintf("%x.json", sum[:16])), nil
}

func loadState(dir string) (s chatState, err error) {
	path, err := statePath(dir)
	if err != nil {
		return s, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, agentrunner.Errorf(agentrunner.ErrSessionNotFound, "there is no earlier chat in %s: start one without --continue", dir)
	} else if err != nil {
		return s, fmt.Errorf("cannot read the chat's state: %w", err)
	}
	switch err := json.Unmarshal(data, &s); {
	case s.Version > stateVersion:
		return s, agentrunner.Errorf(agentrunner.ErrUnsupported, "%s has version %d, from a newer agentrunner: update this one, or use --resume", path, s.Version)
	case err != nil || s.Version < 1 || s.Provider == "" || s.SessionID == "":
		return s, fmt.Errorf("%s is damaged: use --resume, or start a chat without --continue to replace it", path)
	}
	return s, nil
}

func (s chatState) save() error {
	path, err := statePath(s.Cwd)
	if err != nil {
		return err
	}
	s.Version, s.UpdatedAt = stateVersion, time.Now().UTC().Truncate(time.Second)
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return paths.ReplaceFile(path, append(data, '\n'))
}
