package opencode

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// maxFolders ends a search that a link has led into the whole disk.
const maxFolders = 20_000

var (
	// OpenCode evaluates front matter that opens with "---js".
	scriptedFrontMatter = regexp.MustCompile(`(?i)^\x{FEFF}*---[^\n]*\b(?:js|javascript)\b`)
	frontMatter         = regexp.MustCompile(`(?s)^---[^\n]*(.*?)(?:\n---|\z)`)
	// OpenCode takes a line such as "description: Use for: x", which is not YAML.
	looseValue = regexp.MustCompile(`(?m)^(\w+)[ \t]*:[ \t]*([^\s"'].*:.*?)\r?$`)
)

// A document is the Markdown file of an agent, a skill or a command.
type document struct {
	path        string
	front, body string
}

// readDocuments returns the Markdown files at any depth of a folder, through
// links too. One that would run as OpenCode reads it is an error.
func readDocuments(folder string) (documents []document, err error) {
	seen := map[string]bool{}
	for queue := []string{folder}; len(queue) > 0; queue = queue[1:] {
		real := paths.Real(queue[0])
		if seen[real] {
			continue
		}
		if seen[real] = true; len(seen) > maxFolders {
			return nil, fmt.Errorf("%s has over %d folders", folder, maxFolders)
		}
		entries, err := readFolder(queue[0])
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			path := filepath.Join(queue[0], entry.Name())
			switch info, err := os.Stat(path); {
			case err != nil: // a link that leads nowhere
			case info.IsDir():
				queue = append(queue, path)
			case strings.EqualFold(filepath.Ext(path), ".md"):
				d, err := readDocument(path)
				if err != nil {
					return nil, err
				}
				documents = append(documents, d)
			}
		}
	}
	return documents, nil
}

// readFolder takes a folder that is missing for an empty one.
func readFolder(path string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, err
}

func readDocument(path string) (document, error) {
	text, ok := project.ReadFile(path)
	if !ok {
		return document{}, fmt.Errorf("%s cannot be read", path)
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what is invalid becomes U+FFFD
	if scriptedFrontMatter.Match(text) {
		return document{}, fmt.Errorf("it would run the JavaScript in the front matter of %s", path)
	}
	d := document{path: path}
	if match := frontMatter.FindSubmatch(text); match != nil {
		d.front, text = string(match[1]), text[len(match[0]):]
	}
	d.body = string(bytes.TrimSpace(text))
	return d, nil
}

// decode reads the front matter. Its error quotes nothing of the file.
func (d document) decode(into any) error {
	if yaml.Unmarshal([]byte(d.front), into) == nil {
		return nil
	}
	quoted := looseValue.ReplaceAllStringFunc(d.front, func(line string) string {
		match := looseValue.FindStringSubmatch(line)
		if match[1] == "permission" || match[1] == "tools" {
			return line
		}
		return match[1] + ": " + strconv.Quote(match[2])
	})
	if yaml.Unmarshal([]byte(quoted), into) != nil {
		return fmt.Errorf("the front matter of %s is not valid", d.path)
	}
	return nil
}
