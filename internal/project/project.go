// Package project reads the settings and instructions of a project, which may be
// hostile.
package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
)

const (
	maxFile = 16 << 20
	// maxBrackets bounds the nesting that hujson, which has no limit, could meet.
	maxBrackets = 20_000
)

// Lineage returns dir and the folders above it, nearest first.
func Lineage(dir string) []string {
	dirs := []string{dir}
	for ; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Dir(dir))
	}
	return dirs
}

// Folders returns the folders in which an agent looks for a project's
// settings: its own and the parents, up to the root of a repository. The home
// folder's settings are the user's.
func Folders(h *agentrunner.Host) (folders []string) {
	home := environ.Home(h.Getenv)
	for _, dir := range Lineage(h.Options.Dir) {
		if SameFolder(dir, home) {
			break
		}
		if folders = append(folders, dir); Exists(filepath.Join(dir, ".git")) {
			break
		}
	}
	return folders
}

// Root returns the root of the repository among [Folders], or else the working folder.
func Root(h *agentrunner.Host) string {
	for _, dir := range Folders(h) {
		if Exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return h.Options.Dir
}

// ReadFile reads only a plain file of a sane size: opening any other kind can
// block. It follows any link, so text for the model comes from [ReadInside].
func ReadFile(path string) (text []byte, ok bool) {
	text, err := read(path)
	return text, err == nil
}

func read(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", path, maxFile>>20)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFile))
}

// ReadDocument is [ReadFile] for a [Document], with an error that names the cause.
func ReadDocument(path string) (Document, error) {
	text, err := read(path)
	return ParseDocument(path, string(text)), err
}

// ReadInside is [ReadFile] for instructions that we pass to the model. Neither
// the path nor a link may leave root, which has no links in it, so that a project
// cannot have the user's other files sent.
func ReadInside(root, path string) (text string, ok bool) {
	if !paths.Within(root, path) {
		return "", false
	}
	data, ok := ReadFile(path)
	return string(data), ok
}

// Settings returns a file of JSON settings as plain JSON. The file may have a
// byte-order mark, comments and trailing commas. One that is missing or blank
// gives "{}". Any other that cannot be read is an error, which names the file and
// quotes nothing of it.
func Settings(path string) ([]byte, error) {
	text, err := read(path)
	missing := isMissing(err) && !Exists(path)
	if err != nil && !missing {
		return nil, err
	}
	return ParseSettings(path, text)
}

// ParseSettings is [Settings] for a text, which an error calls by name.
func ParseSettings(name string, text []byte) ([]byte, error) {
	text = withoutBOM(text)
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return []byte("{}"), nil
	case json.Valid(text):
		return text, nil
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets:
		return nil, fmt.Errorf("%s is not plain JSON, and has over %d lists and objects", name, maxBrackets)
	}
	text, err := hujson.Standardize(append(text, '\n')) // a last comment needs its line's end
	if err != nil {
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
		return nil, fmt.Errorf("%s is not JSON at %s", name, position)
	}
	return text, nil
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// withoutBOM returns UTF-8, also for text that is marked as UTF-16.
func withoutBOM(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what is invalid becomes U+FFFD
	return text
}

// ReadSettings decodes the [Settings] at path. A value of another type than its
// field's is left out.
func ReadSettings[T any](path string) (settings T, err error) {
	text, err := Settings(path)
	if err == nil {
		err = jsonl.Unmarshal(text, &settings)
	}
	return settings, err
}

// Exists reports whether there is anything at path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// SameFolder reports whether two paths lead to one folder.
func SameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
