package opencode

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// OpenCode evaluates front matter that opens with "---js".
var scriptedFrontMatter = regexp.MustCompile(`(?i)^\x{FEFF}*---[^\n]*\b(?:js|javascript)\b`)

// readDocuments returns the Markdown files at any depth of a folder that OpenCode
// parses. One that would run as OpenCode reads it is an error.
func readDocuments(folder string, isParsed func(file string) bool) (documents []project.Document, err error) {
	files, err := project.FilesBelow(folder, ".md")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if !isParsed(file) {
			continue
		}
		d, err := project.ReadDocument(file)
		if err != nil {
			return nil, err
		}
		if scriptedFrontMatter.MatchString(d.FirstLine) {
			return nil, fmt.Errorf("it would run the JavaScript in the front matter of %s", file)
		}
		documents = append(documents, d)
	}
	return documents, nil
}

func anyFile(string) bool { return true }

// parseAgent reads the file of an agent, which is below dir.
func parseAgent(dir string, d project.Document) (agent agentConfig, err error) {
	err = d.Decode(&agent)
	agent.Name = cmp.Or(agent.Name, filepath.ToSlash(strings.TrimSuffix(paths.Short(dir, d.Path), filepath.Ext(d.Path))))
	agent.Prompt = strings.TrimSpace(d.Body)
	if strings.HasPrefix(filepath.Base(dir), "mode") {
		agent.Mode = "primary"
	}
	return agent, err
}
