package copilot

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

const (
	maxImportDepth       = 5
	instructionsVariable = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
)

// hostInstructions puts the host's instructions in Copilot's system prompt, which
// it builds afresh at each start. It returns the variable that does so, or ""
// where they must travel with the prompt.
func hostInstructions(h *agentrunner.Host) (env string, err error) {
	text := h.Instructions()
	if text == "" || skipsInstructions(h) {
		return "", nil
	}
	// The heading keeps the start of the text from being read as front matter.
	file, err := h.WriteFile("instructions/host.instructions.md", []byte("# Instructions for this conversation\n\n"+text), false)
	if err != nil || strings.Contains(file, ",") { // the list has no way to escape one
		return "", err
	}
	return instructionsVariable + "=" + strings.TrimPrefix(h.Getenv(instructionsVariable)+","+filepath.Dir(file), ","), nil
}

// instructionFiles returns the files of instructions that a folder has.
func instructionFiles(dir string) (files []string, err error) {
	for _, name := range []string{".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"} {
		if file := filepath.Join(dir, name); project.Exists(file) {
			files = append(files, file)
		}
	}
	own, err := project.FilesBelow(filepath.Join(dir, ".github", "instructions"), ".instructions.md")
	if err != nil {
		return nil, err
	}
	claudes, err := project.FilesBelow(filepath.Join(dir, ".claude", "rules"), ".md")
	return slices.Concat(files, own, claudes), err
}

// userInstructionFiles returns those that hold in every project. Some may not exist.
func userInstructionFiles(h *agentrunner.Host) (files []string, err error) {
	own := ownFolder(h)
	files = []string{filepath.Join(own, "copilot-instructions.md")}
	named := strings.FieldsFunc(h.Getenv(instructionsVariable), func(r rune) bool { return r == ',' })
	for _, dir := range append(named, filepath.Join(own, "instructions")) {
		dir = paths.Absolute(h.Options.Dir, "", strings.TrimSpace(dir))
		found, err := project.FilesBelow(dir, ".instructions.md")
		if err != nil {
			return nil, err
		}
		files = append(append(files, filepath.Join(dir, "AGENTS.md")), found...)
	}
	return files, nil
}

// nestedInstructions are those that come into force when the model views a file.
// Copilot finds them by itself in a terminal, but not over ACP.
type nestedInstructions struct {
	root, dir string

	mu    sync.Mutex // guards given
	given map[delivery]bool
}

// A delivery is a file that has gone to the main agent or to a subagent.
type delivery struct{ agent, file string }

func newNestedInstructions(h *agentrunner.Host) *nestedInstructions {
	if skipsInstructions(h) {
		return nil
	}
	return &nestedInstructions{root: project.Root(h), dir: h.Options.Dir, given: map[delivery]bool{}}
}

// forget is for a compaction, after which the model may have lost them.
func (n *nestedInstructions) forget() {
	if n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		clear(n.given)
	}
}

// forFile returns the instructions for a viewed file that an agent has not had.
func (n *nestedInstructions) forFile(agent, viewed string) string {
	if n == nil {
		return ""
	}
	viewed = paths.Real(viewed)
	elements, inside := paths.Below(n.root, viewed)
	if info, err := os.Stat(viewed); !inside || err != nil || info.IsDir() {
		return ""
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var parts []string
	for _, dir := range project.Lineage(filepath.Dir(viewed))[:len(elements)] {
		_, loadedAtStart := paths.Below(dir, n.dir)
		files, _ := instructionFiles(dir) // what cannot be listed, Copilot could not load either
		for _, file := range files {
			text, ok := project.ReadInside(n.root, file)
			if ok && applies(text, path.Join(elements...), loadedAtStart) {
				parts = n.appendLocked(parts, delivery{agent, file}, text, 0)
			}
		}
	}
	return strings.Join(parts, "\n\n")
}

var (
	codeInMarkdown = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	importedFile   = regexp.MustCompile(`(?:^|\s)@([^\s/~]\S*)`)
)

// imports returns the files that the text of a file of instructions names with "@".
func imports(file, text string) (files []string) {
	for _, match := range importedFile.FindAllStringSubmatch(codeInMarkdown.ReplaceAllString(text, ""), -1) {
		files = append(files, filepath.Join(filepath.Dir(file), strings.TrimRight(match[1], ".,;:!?)")))
	}
	return files
}

// withImports returns files of instructions, and all that they import.
func withImports(files []string) (all []string) {
	seen := map[string]bool{}
	for range maxImportDepth + 1 {
		var imported []string
		for _, file := range files {
			if !seen[file] {
				text, _ := project.ReadFile(file)
				seen[file], all, imported = true, append(all, file), append(imported, imports(file, string(text))...)
			}
		}
		files = imported
	}
	return all
}

// appendLocked adds a file's text and what it imports, unless they have been given.
func (n *nestedInstructions) appendLocked(parts []string, d delivery, text string, depth int) []string {
	key := delivery{d.agent, paths.Real(d.file)}
	if n.given[key] || depth > maxImportDepth {
		return parts
	}
	n.given[key] = true
	parts = append(parts, "The project's instructions in "+paths.Short(n.root, d.file)+" apply to your work here:\n\n"+text)
	for _, file := range imports(d.file, text) {
		if imported, ok := project.ReadInside(n.root, file); ok {
			parts = n.appendLocked(parts, delivery{d.agent, file}, imported, depth+1)
		}
	}
	return parts
}

// applies reports whether instructions are due for a file, whose path is from the
// root. At its start Copilot loads those of its own folders that hold for all files.
func applies(text, file string, loadedAtStart bool) bool {
	var fields struct {
		ApplyTo any `yaml:"applyTo"`
		Paths   any `yaml:"paths"`
		Exclude any `yaml:"excludeAgent"`
	}
	_ = yaml.Unmarshal([]byte(frontMatter(text)), &fields) // with broken front matter it holds for all files
	globs := append(project.Items(fields.ApplyTo), project.Items(fields.Paths)...)
	if slices.Contains(project.Items(fields.Exclude), "coding-agent") {
		return false
	}
	if len(globs) == 0 || slices.Contains(globs, "**") || slices.Contains(globs, "**/*") {
		return !loadedAtStart
	}
	return slices.ContainsFunc(globs, func(glob string) bool {
		return project.MatchesGlob(glob, file) || project.MatchesGlob(glob, path.Base(file))
	})
}

func skipsInstructions(h *agentrunner.Host) bool {
	return slices.Contains(slices.Concat(h.Options.Args, h.Options.ExtraArgs), "--no-custom-instructions")
}
