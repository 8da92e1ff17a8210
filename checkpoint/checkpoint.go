// Package checkpoint records the files of a folder, to show and undo what an
// agent's turn did to them. It sees every change, also those of shell commands,
// and works in any folder, whether or not that is a repository.
//
// Checkpoints are kept in a private Git object store. The folder's own repository
// is only asked which files it ignores: nothing is written to it, and none of its
// hooks or filters run.
package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// formatVersion is that of the store, which docs/undo.md describes. Every later
// release must open version 1.
const formatVersion = 1

// Options say where a [Store] is, and how much it saves. The zero value is ready to use.
type Options struct {
	// StateDir holds the stores, one for each folder. The default is
	// agentrunner/checkpoints in the user's state folder.
	StateDir string
	// MaxFileSize is the size in bytes past which a file is left out. Zero is 16 MiB.
	MaxFileSize int64
	// MaxSize is the most that a checkpoint may hold, so that a home folder is not
	// copied by mistake. Each file and folder counts as at least 4 KiB. Zero is 2 GiB.
	MaxSize int64
}

// A Store holds the checkpoints of one folder. Any goroutines and processes may use
// it at once, and it need not be closed.
type Store struct {
	dir  string // the folder that is saved
	home string // the store's own folder
	opts Options
	git  string // the executable
}

// Open opens the store of a folder, and makes it if there is none. Without Git on
// the PATH, its error matches [exec.ErrNotFound].
func Open(ctx context.Context, dir string, opts Options) (s *Store, err error) {
	s = new(Store)
	if s.git, err = exec.LookPath("git"); err != nil {
		return nil, fmt.Errorf("checkpoints need Git: install it, and put it on the PATH: %w", err)
	}
	if s.dir, err = realFolder(dir); err != nil {
		return nil, fmt.Errorf("cannot keep checkpoints of %q: %w", dir, err)
	}
	if s.opts, err = opts.complete(); err != nil {
		return nil, err
	}
	if s.dir == s.opts.StateDir {
		return nil, fmt.Errorf("the folder %s cannot be its own StateDir", s.dir)
	}
	sum := sha256.Sum256([]byte(s.dir))
	s.home = filepath.Join(s.opts.StateDir, fmt.Sprintf("%x", sum[:16]))
	if err := s.locked(ctx, func() error { return nil }); err != nil {
		return nil, err
	}
	return s, nil
}

// complete fills in the defaults, and makes the state folder.
func (o Options) complete() (_ Options, err error) {
	if o.MaxFileSize < 0 || o.MaxSize < 0 {
		return o, errors.New("the sizes in checkpoint.Options cannot be negative")
	}
	o.MaxFileSize, o.MaxSize = cmp.Or(o.MaxFileSize, 16<<20), cmp.Or(o.MaxSize, 2<<30)
	if o.StateDir == "" {
		base, err := paths.State()
		if err != nil {
			return o, err
		}
		o.StateDir = filepath.Join(base, "checkpoints")
	}
	if err = os.MkdirAll(o.StateDir, 0o700); err == nil {
		o.StateDir, err = realFolder(o.StateDir)
	}
	if err != nil {
		return o, fmt.Errorf("cannot make the folder for checkpoints: %w", err)
	}
	return o, nil
}

// realFolder returns the one name of a folder: absolute, with links resolved.
func realFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", errors.New("it is not a folder")
	}
	return filepath.EvalSymlinks(path)
}

// A label is the store's store.json. It is written last, when the store is made.
type label struct {
	Version int    `json:"version"`
	Dir     string `json:"dir"` // for people
}

// prepare checks the store's version, or makes the store.
func (s *Store) prepare(ctx context.Context) error {
	path := filepath.Join(s.home, "store.json")
	data, err := os.ReadFile(path)
	_, gitErr := os.Stat(s.gitDir())
	hasLostGit := errors.Is(gitErr, fs.ErrNotExist) && isCurrentVersion(data)
	if errors.Is(err, fs.ErrNotExist) || hasLostGit {
		if _, err := output(s.inStore(ctx, "init", "--quiet", "--bare", "--template=")); err != nil {
			return err
		}
		if data, err = json.Marshal(label{formatVersion, s.dir}); err == nil {
			err = paths.ReplaceFile(path, append(data, '\n'))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot open the checkpoint store: %w", err)
	}
	var found label
	switch err := json.Unmarshal(data, &found); {
	case found.Version > formatVersion:
		return fmt.Errorf("the checkpoint store %s has version %d, from a newer release: update this program", s.home, found.Version)
	case err != nil || found.Version < 1:
		return fmt.Errorf("%s is damaged: delete that file to have it written again", path)
	}
	return nil
}

func isCurrentVersion(data []byte) bool {
	var found label
	return json.Unmarshal(data, &found) == nil && found.Version == formatVersion
}

// locked runs work while nobody else uses the store. It first makes the store, if
// that is new or has been deleted.
func (s *Store) locked(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(s.home, 0o700); err != nil {
		return fmt.Errorf("cannot make the checkpoint store: %w", err)
	}
	lock := flock.New(filepath.Join(s.home, "lock"))
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	if err != nil {
		err = fmt.Errorf("cannot lock the checkpoint store: %w", err)
	} else {
		defer lock.Close()
		if err = s.prepare(ctx); err == nil {
			err = work()
		}
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // and not how Git took being killed
	}
	return err
}
