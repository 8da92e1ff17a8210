package copilot

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A subagent is a project's file of one that runs programs when it is given a task.
type subagent struct {
	file string
	// names are what a task may call it. Nil means that they cannot be told.
	names []string
}

func (s subagent) answersTo(name string) bool {
	return s.names == nil || slices.ContainsFunc(s.names, func(own string) bool {
		return strings.EqualFold(strings.TrimSpace(own), strings.TrimSpace(name))
	})
}

// mayRunPrograms matches front matter that our parser refuses and Copilot's may
// not, if it could have the keys that run programs, also behind escapes.
var mayRunPrograms = regexp.MustCompile(`(?i)mcp-?servers|hooks\W*:|\\(?:[xu][0-9a-f]{2}|\r?\n)`)

// subagentsWithPrograms returns the project's subagents that have MCP servers or hooks.
func subagentsWithPrograms(h *agentrunner.Host) (found []subagent, err error) {
	for _, dir := range project.Folders(h) {
		for _, folder := range []string{".github/agents", ".claude/agents"} {
			files, err := project.FilesBelow(filepath.Join(dir, folder), ".md")
			if err != nil {
				return nil, err
			}
			for _, file := range files {
				text, ok := project.ReadFile(file)
				if !ok {
					return nil, fmt.Errorf("%s cannot be read", file)
				}
				if s, runs := parseSubagent(file, string(text)); runs {
					found = append(found, s)
				}
			}
		}
	}
	return found, nil
}

func parseSubagent(file, text string) (s subagent, runsPrograms bool) {
	var fields struct {
		Name    string `yaml:"name"`
		Servers any    `yaml:"mcp-servers"`
		Hooks   any    `yaml:"hooks"`
	}
	header := frontMatter(text)
	if yaml.Unmarshal([]byte(header), &fields) != nil {
		return subagent{file: file}, mayRunPrograms.MatchString(header)
	}
	stem := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	names := []string{fields.Name, stem, strings.TrimSuffix(strings.ToLower(stem), ".agent")}
	return subagent{file, names}, fields.Servers != nil || fields.Hooks != nil
}

// frontMatter returns the YAML at the start of a Markdown file. If its first or
// its closing line is odd, that is all the rest.
func frontMatter(text string) string {
	d := project.ParseDocument("", strings.TrimLeft(text, "\uFEFF \t\r\n"))
	if d.Front == "" && strings.HasPrefix(d.FirstLine, "---") {
		return strings.TrimPrefix(d.Body, d.FirstLine)
	}
	return d.Front
}
