package remote

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentrunner/agentrunner/internal/sent"
)

// farAttachments gives each file that a runner attaches the same path on all its
// connections, since the model may be told that path. One turn at a time uses it.
type farAttachments struct {
	files     *receivedFiles
	runnerKey string
	reads     *sent.Reads

	shared *sharedFolder     // nil until the first file
	latest map[string]string // the paths of the latest prompt's files, by name
}

// receive lets the agent read the earlier files, and returns the paths of the prompt's own.
func (a *farAttachments) receive(params promptParams) (paths []string, err error) {
	for _, file := range params.Earlier {
		path, err := a.place(file)
		if err != nil {
			return nil, err
		}
		a.reads.Allow([]string{path})
	}
	a.latest = map[string]string{}
	for _, file := range params.Files {
		path, err := a.place(file)
		if err != nil {
			return nil, err
		}
		a.latest[file.Name], paths = path, append(paths, path)
	}
	return paths, nil
}

// unreferred names those of the latest prompt's files that the host need not send again,
// such as a picture that went in the prompt itself.
func (a *farAttachments) unreferred() (names []string) {
	for name, path := range a.latest {
		if !a.reads.IsAllowed(path) {
			names = append(names, name)
		}
	}
	return names
}

// place moves a file to the runner's shared folder, and returns its path. If that
// cannot be done, the file stays where it serves this connection.
func (a *farAttachments) place(file attachment) (string, error) {
	private, err := a.files.path(file.SentAs)
	if err != nil {
		return "", err
	}
	name, err := localName(file.Name)
	if err != nil {
		return "", err
	}
	if !a.holdShared() {
		return private, nil
	}
	path := filepath.Join(a.shared.dir, name)
	if isMoved := os.MkdirAll(filepath.Dir(path), 0o700) == nil && os.Rename(private, path) == nil; !isMoved {
		return private, nil
	}
	return path, nil
}

// holdShared reports whether a.shared can be used.
func (a *farAttachments) holdShared() bool {
	if a.shared != nil {
		return true
	}
	digest := sha256.Sum256([]byte(a.runnerKey))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("agentrunner-attached-%x", digest[:12]))
	a.shared = holdFolder(dir, func() error { return os.Mkdir(dir, 0o700) }, func() bool { return true })
	if a.shared != nil {
		a.files.releaseAtEnd(a.shared)
	}
	return a.shared != nil
}
