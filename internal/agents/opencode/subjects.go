package opencode

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// The permissions that belong to no one tool.
const (
	externalDirectory = "external_directory"
	doomLoop          = "doom_loop"
	sandboxEscalation = "sandbox_escalation"
)

// A place is what OpenCode's rules take paths to be relative to.
type place struct {
	dir, home string
	// worktree is the root of the repository, or else of the file system.
	worktree string
	// spill holds the long output of tools, which is never external.
	spill string
}

// subjects returns what OpenCode would match its rules against for a call.
func (at place) subjects(req agentrunner.PermissionRequest, input toolInput) (all []subject) {
	switch req.Name {
	case "invalid":
		return nil
	case "bash":
		return at.commandSubjects(input)
	case "read":
		return at.fileSubjects("read", at.resolve(at.dir, input.FilePath))
	case "edit", "write", "apply_patch":
		for _, path := range req.Paths {
			all = append(all, at.fileSubjects("edit", path)...)
		}
		return all
	case "glob", "grep":
		return append(at.external(at.resolve(at.dir, input.Path)), subject{req.Name, input.Pattern})
	case "lsp":
		return append(at.external(at.resolve(at.dir, input.FilePath)), subject{req.Name, "*"})
	case "read_mcp_resource", "list_mcp_resources", "list_mcp_resource_templates":
		return []subject{{"read", "mcp:" + input.Server + ":" + cmp.Or(input.URI, "*")}}
	}
	texts := map[string]string{"webfetch": input.URL, "websearch": input.Query, "task": input.Subagent, "skill": input.Name}
	return []subject{{req.Name, cmp.Or(texts[req.Name], "*")}}
}

// resolve works as Node's path.resolve does, which knows no links and no "~".
func (place) resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (at place) fileSubjects(permission, path string) []subject {
	if relative, err := filepath.Rel(at.worktree, path); err == nil {
		return append(at.external(path), subject{permission, relative})
	}
	return append(at.external(path), subject{permission, path})
}

// external returns a subject for a path outside the project, and else none.
func (at place) external(path string) []subject {
	inRepository := at.worktree != filepath.Dir(at.worktree) && holds(at.worktree, path)
	if inRepository || holds(at.dir, path) || holds(at.spill, path) {
		return nil
	}
	return []subject{{externalDirectory, filepath.Join(nearestFolder(path), "*")}}
}

// holds reports whether path is written as being in dir.
func holds(dir, path string) bool {
	_, inside := paths.Below(dir, path)
	return inside
}

// nearestFolder returns path if it is a folder, and else its parent.
func nearestFolder(path string) string {
	if project.IsFolder(path) {
		return path
	}
	return filepath.Dir(path)
}

var (
	// No rule for "bash" applies to the commands that change folder.
	folderCommands = strings.Fields("cd chdir popd pushd push-location set-location")
	// The arguments of these count as paths.
	fileCommands = slices.Concat(folderCommands, strings.Fields(`rm cp mv mkdir touch chmod chown cat
		get-content set-content add-content copy-item move-item remove-item new-item rename-item`))
	commandSeparators = regexp.MustCompile("[;&|(){}`\n]+")
)

func (at place) commandSubjects(input toolInput) []subject {
	dir := at.resolve(at.dir, input.Workdir)
	all := at.external(dir)
	for _, c := range simpleCommands(input.Command) {
		program := strings.ToLower(c.words[0])
		if !slices.Contains(folderCommands, program) {
			all = append(all, subject{"bash", c.text})
		}
		for _, word := range c.words[1:] {
			if slices.Contains(fileCommands, program) && !strings.HasPrefix(word, "-") {
				all = append(all, at.external(at.resolve(dir, at.expandHome(strings.Trim(word, `"'`))))...)
			}
		}
	}
	return all
}

// A simpleCommand is one program with its arguments, as they are written.
type simpleCommand struct {
	text  string // with its redirections
	words []string
}

// simpleCommands returns every command in a line, also those in substitutions.
// A line that is not for Bash is cut at anything that may part two commands.
func simpleCommands(line string) (commands []simpleCommand) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		for _, text := range commandSeparators.Split(line, -1) {
			if words := strings.Fields(text); len(words) > 0 {
				commands = append(commands, simpleCommand{strings.TrimSpace(text), words})
			}
		}
		return commands
	}
	for node := range syntax.Preorder(file) {
		statement, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		call, ok := statement.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, line[word.Pos().Offset():word.End().Offset()])
		}
		end := call.End().Offset()
		for _, redirection := range statement.Redirs {
			end = max(end, redirection.Word.End().Offset())
		}
		commands = append(commands, simpleCommand{line[call.Pos().Offset():end], words})
	}
	return commands
}

// expandHome replaces a leading "~" or "$HOME".
func (at place) expandHome(path string) string {
	for _, name := range []string{"~", "$HOME"} {
		if path == name || strings.HasPrefix(path, name+"/") {
			return at.home + path[len(name):]
		}
	}
	return path
}
