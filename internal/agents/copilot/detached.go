package copilot

import (
	"regexp"

	"github.com/agentrunner/agentrunner/acp"
)

// detachedShells are the running commands that no turn waits for, by id. Copilot
// names them only in what it tells the model.
type detachedShells map[string]bool

var (
	shellStarted = regexp.MustCompile(`^<command started in detached background with shellId: ([^>\n]+)>`)
	shellEnded   = regexp.MustCompile(`<(?:detached )?command with (?:shellId|id): (\S+) (?:completed|stopped|exited)[^>\n]*>\s*$`)
)

// note takes a tool call that has ended.
func (shells detachedShells) note(t *acp.Tool) {
	if m := shellStarted.FindStringSubmatch(t.Output); m != nil {
		shells[m[1]] = true
	} else if m := shellEnded.FindStringSubmatch(t.Output); m != nil {
		delete(shells, m[1])
	}
}
