package cli

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/agentrunner/agentrunner"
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
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) && runtime.GOOS == "windows" {
		base = os.Getenv("LocalAppData")
	}
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no folder for the chat's state (%w): set XDG_STATE_HOME", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	sum := sha256.Sum256([]byte(dir))
	return filepath.Join(base, "agentrunner", "chat", fmt.Sprintf("%x.json", sum[:16])), nil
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

// save replaces the file in one step, so that a crash leaves the old or the new.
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
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(append(data, '\n'))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
