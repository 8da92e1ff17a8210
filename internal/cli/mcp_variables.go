package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
)

// The forms of a variable. A second "$" in front keeps one as text.
const bracedForms = `\$?\$\{[^}]*\}|\{(?:env|file):[^}]*\}`

var (
	// An argument may be a shell's script, whose $NAME is the shell's to expand.
	bracedVariable = regexp.MustCompile(bracedForms)
	// In a variable's or a header's value, "Bearer $TOKEN" has one and "pa$Sword" has none.
	valueVariable = regexp.MustCompile(bracedForms + `|\B\$?\$[A-Z_][A-Z0-9_]*\b`)
	// In most agents' settings.json, $name is expanded anywhere.
	anyVariable = regexp.MustCompile(bracedForms + `|\$?\$[A-Za-z_]\w*`)

	variableName = regexp.MustCompile(`^[\w().-]+$`)
)

// variables expands the variables in one file of MCP servers.
type variables struct {
	env             []string
	home, workspace string
	// inValues finds the variables in "env" and "headers", and elsewhere all others.
	inValues, elsewhere *regexp.Regexp
	// problems are the variables that could not be expanded.
	problems []string
}

func newVariables(file, dir string, env []string) (v *variables, err error) {
	v = &variables{env: environ.Merge(os.Environ(), env), inValues: valueVariable, elsewhere: bracedVariable}
	v.home, _ = os.UserHomeDir() // its absence matters only to a file that names it
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	owner, folder := filepath.Dir(filepath.Dir(file)), filepath.Base(filepath.Dir(file))
	if filepath.Base(file) == "settings.json" && folder != ".vscode" && folder != ".claude" {
		v.inValues, v.elsewhere = anyVariable, anyVariable
	}
	if inProjectsToolFolder := strings.HasPrefix(folder, ".") && owner != v.home; inProjectsToolFolder {
		dir = owner
	}
	v.workspace, err = filepath.Abs(dir)
	return v, err
}

// projectKey returns the name under which Claude Code keeps the workspace's settings.
func (v *variables) projectKey() string { return filepath.ToSlash(v.workspace) }

func (v *variables) expand(text string) string {
	return v.elsewhere.ReplaceAllStringFunc(text, v.replace)
}

func (v *variables) expandValues(tables ...map[string]scalar) map[string]string {
	expanded := map[string]string{}
	for _, table := range tables {
		for key, value := range table {
			expanded[key] = v.inValues.ReplaceAllStringFunc(string(value), v.replace)
		}
	}
	return expanded
}

// expandPath also makes a path absolute, unless it is empty.
func (v *variables) expandPath(path string) string {
	if strings.HasPrefix(filepath.ToSlash(path)+"/", "~/") {
		path = "${userHome}" + path[1:]
	}
	if path = v.expand(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.workspace, path)
}

// replace returns the value of a variable as it is written, such as "${env:HOME}".
func (v *variables) replace(written string) string {
	if strings.HasPrefix(written, "$$") {
		return written[1:]
	}
	inner := strings.TrimSuffix(strings.TrimLeft(written, "${"), "}")
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	value, set := v.lookup(name)
	name = strings.TrimPrefix(name, "env:")
	switch {
	case strings.Contains(fallback, "${"):
		v.addProblem("the default of %s holds another variable, which is not supported", name)
	case !set && !variableName.MatchString(name):
		v.addProblem("only the program that wrote the file can fill in %s: write ${NAME}, and set NAME in the environment", written)
	case hasFallback:
		return cmp.Or(value, fallback)
	case !set:
		v.addProblem("the variable %s is not set: set it, or write $$ for a plain $", name)
	}
	return value
}

func (v *variables) lookup(name string) (value string, set bool) {
	switch name {
	case "workspaceFolder", "workspaceRoot", "cwd":
		return v.workspace, true
	case "workspaceFolderBasename":
		return filepath.Base(v.workspace), true
	case "userHome":
		return v.home, v.home != ""
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	}
	value, set = environ.Get(v.env, strings.TrimPrefix(name, "env:"))
	if !set && name == "CLAUDE_PROJECT_DIR" {
		return v.workspace, true
	}
	return value, set
}

func (v *variables) addProblem(format, name string) {
	if problem := fmt.Sprintf(format, name); !slices.Contains(v.problems, problem) {
		v.problems = append(v.problems, problem)
	}
}
