package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// reasonStopped is the library's reason for a call that came after its turn was
// stopped. No rule has denied it, and no flag would allow it.
const reasonStopped = "the turn was stopped"

// A denial is a tool call that was not allowed.
type denial struct {
	call   agentrunner.CodingAgentEvent // its tool_start
	reason string
}

// explainDenials says which flags allow the tool calls that were denied in dir.
func explainDenials(opts agentrunner.Options, dir string, denied []denial) string {
	access := cmp.Or(opts.Access, agentrunner.AccessReadOnly)
	writable := append([]string{dir}, opts.WriteDirs...)
	if !isRemote(opts) {
		for i, folder := range writable {
			if resolved, err := resolveDir(folder); err == nil {
				writable[i] = resolved
			}
		}
	}
	var remedies []string
	for _, d := range denied {
		if remedy := d.remedy(access, writable); !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	denier := string(access) + " access"
	if slices.ContainsFunc(denied, denial.byPlan) {
		denier = "planning"
	} else if !slices.ContainsFunc(denied, denial.byLevel) {
		denier = "the agent's own rules"
	}
	return fmt.Sprintf("%s denied %s: %s", denier, count(len(denied), "tool call"), strings.Join(remedies, "; "))
}

// needsPerson reports whether the user's settings want the call put to someone,
// at any access level.
func (d denial) needsPerson() bool {
	return strings.Contains(d.reason, "a decision is demanded") || strings.Contains(d.reason, "leave the sandbox")
}

func (d denial) byPlan() bool { return strings.HasPrefix(d.reason, "this turn only plans") }

func (d denial) byLevel() bool {
	byLibrary := strings.HasPrefix(d.reason, "access is ") || strings.Contains(d.reason, "the host's secrets")
	return byLibrary && !d.needsPerson()
}

func (d denial) remedy(access agentrunner.Access, writable []string) string {
	isEdit := d.call.Kind == agentrunner.ToolEdit
	isOutside := func(path string) bool {
		return !slices.ContainsFunc(writable, func(dir string) bool { return isInside(dir, path) })
	}
	switch {
	case d.needsPerson():
		return d.reason + ` ("agentrunner chat" can ask you)`
	case !d.byLevel():
		return d.reason
	case strings.Contains(d.reason, "ReadDirs"):
		return "--read-dir DIR allows reads in another folder"
	case strings.Contains(d.reason, "WriteDirs"):
		return "--write-dir DIR allows edits in another folder"
	case isEdit && access != agentrunner.AccessEdit && slices.ContainsFunc(d.call.Paths, isOutside):
		return "--access edit with --write-dir DIR allows edits in another folder"
	case isEdit && access != agentrunner.AccessEdit:
		return "--access edit allows edits inside the folder"
	}
	return "--access full allows anything"
}

func isInside(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
