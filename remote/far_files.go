package remote

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
)

// receivedFiles are the host's skills and attachments, in a folder that only the user can read.
type receivedFiles struct {
	mu   sync.Mutex // guards the fields below
	root *os.Root   // nil until the first file
	held []*sharedFolder
}

func (r *receivedFiles) folder() (*os.Root, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.root != nil {
		return r.root, nil
	}
	// The prefix keeps the agents of other conversations out.
	dir, err := os.MkdirTemp("", "agentrunner-sent-")
	if err != nil {
		return nil, err
	}
	if r.root, err = os.OpenRoot(dir); err != nil {
		_ = os.Remove(dir)
	}
	return r.root, err
}

// localName refuses a name that would lead out of the folder.
func localName(name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return "", agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the far side cannot hold a file named %q", name)
	}
	return local, nil
}

// path returns where the file with a name has been written.
func (r *receivedFiles) path(name string) (string, error) {
	local, err := localName(name)
	if err != nil {
		return "", err
	}
	root, err := r.folder()
	if err != nil {
		return "", err
	}
	return filepath.Join(root.Name(), local), nil
}

// skillPath is path for a SKILL.md, whose name starts with the folder of its upload.
func (r *receivedFiles) skillPath(name string) (string, error) {
	path, err := r.path(name)
	if err != nil {
		return "", err
	}
	upload, inUpload, _ := strings.Cut(name, "/")
	private, err := r.path(upload)
	if err != nil {
		return "", err
	}
	shared, err := shareSkill(private)
	if shared == nil {
		return path, err
	}
	r.releaseAtEnd(shared)
	return filepath.Join(shared.dir, filepath.FromSlash(inUpload)), nil
}

func (r *receivedFiles) releaseAtEnd(shared *sharedFolder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = append(r.held, shared)
}

func (r *receivedFiles) write(part filePart) error {
	local, err := localName(part.Name)
	if err != nil {
		return err
	}
	root, err := r.folder()
	if err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return err
	}
	mode := os.FileMode(0o600)
	if part.Executable {
		mode = 0o700
	}
	file, err := root.OpenFile(local, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(part.Data, part.Offset)
	return errors.Join(err, file.Close())
}

// remove is for when no request is being served any more.
func (r *receivedFiles) remove() {
	for _, shared := range r.held {
		shared.release()
	}
	if r.root != nil {
		_ = r.root.Close()
		_ = os.RemoveAll(r.root.Name())
	}
}
