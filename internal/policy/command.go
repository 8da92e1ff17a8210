package policy

import (
	"errors"
	"os"
	"runtime"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// errUnknown is the fault of a command that is not known to only read.
var errUnknown = errors.New("not known to only read")

// Command returns the reach of a shell command that starts in the absolute
// folder dir. It is Inside only if the command surely does nothing but read
// within the scope. The hint, if there is one, says what stood in the way.
func (s *Scope) Command(line, dir string) (reach Reach, hint string) {
	c := &command{scope: s, repositories: map[string]*repository{}}
	c.reaches(s.file(dir))
	err := c.analyse(line, dir, runtime.GOOS == "windows")
	switch {
	case c.reach == Private:
		return Private, ""
	case errors.Is(err, errUnknown):
		return Runs, ""
	case err != nil:
		return Runs, err.Error()
	case !s.ReadsByShell && !c.usesGit:
		return Runs, ""
	case !s.ReadsByShell && c.printsFiles:
		// The user's rules for files bind the agent's own tools, and not the shell.
		return Runs, "use your own tools to read and search files"
	}
	return c.reach, c.hint
}

// A command gathers what the programs in one command line do.
type command struct {
	scope        *Scope
	repositories map[string]*repository // those found safe, by the folder that Git runs in

	reach                Reach
	hint                 string
	usesGit, printsFiles bool
}

// A call is one program with its arguments.
type call struct {
	name  string
	args  []word
	dir   string
	piped bool // its input is another program's output
}

// A word is an argument without its quotes.
type word struct {
	text string
	// wild means that text has wildcards, which may turn it into several words.
	wild bool
}

func (c *command) analyse(line, dir string, onWindows bool) error {
	script, shell := unwrap(line)
	switch {
	case shell == powerShell:
		return c.powerShell(script, dir)
	case shell == posixShell || !onWindows:
		return c.posix(script, dir)
	case c.scope.ReadsByShell || meansTheSameOnWindows(script, dir):
		return c.powerShell(script, dir)
	}
	return errUnknown
}

func (c *command) reaches(reach Reach) { c.reach = max(c.reach, reach) }

// reads notes that a program shows the files that the words name, as far as
// judge says.
func (c *command) reads(dir string, words []word, judge func(string) Reach) {
	for _, w := range words {
		c.printsFiles = true
		if w.text == os.DevNull { // what a new file is compared with
			continue
		}
		c.reaches(judge(absolute(dir, w.text)))
		if w.wild {
			c.reaches(c.scope.matches(c.pattern(dir, w.text), judge))
		}
	}
}

func (c *command) pattern(dir, text string) pattern {
	if path := absolute(dir, text); isRooted(text) {
		return c.scope.newPattern(path)
	}
	return pattern{dir: dir, elements: paths.Split(separator + text)[1:]}
}

// absolute leaves a "~" alone, since the shell has expanded any that it would.
func absolute(dir, path string) string {
	if path != "" && path[0] == '~' {
		path = "./" + path
	}
	return paths.Absolute(dir, "", path)
}

func texts(words []word) (all []string) {
	for _, w := range words {
		all = append(all, w.text)
	}
	return all
}
