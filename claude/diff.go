package claude

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/project"
)

// appliedDiffs returns what an edit has changed. It prefers the file's own text,
// because Claude Code's patches are for display: they have spaces for tabs.
func appliedDiffs(in toolInput, d *ToolDetails) []agentrunner.Diff {
	path := cmp.Or(in.FilePath, in.NotebookPath)
	switch {
	case in.NotebookPath != "":
		return adapter.Changed(path, d.OriginalNotebook, d.UpdatedFile)
	case d.Type == "create":
		return adapter.Created(path, in.Content)
	case d.OriginalFile != nil:
		if after, ok := in.apply(*d.OriginalFile); ok {
			// It reports the original with LF line endings, whatever the file had.
			if before := *d.OriginalFile; before == withLF(before) && before != withLF(after) {
				after = withLF(after)
			}
			return adapter.Changed(path, *d.OriginalFile, after)
		}
	}
	var hunks strings.Builder
	for _, h := range d.StructuredPatch {
		fmt.Fprintf(&hunks, "@@ -%d,%d +%d,%d @@\n%s\n", h.OldStart, h.OldLines, h.NewStart, h.NewLines, strings.Join(h.Lines, "\n"))
	}
	return adapter.Patched(path, path, hunks.String())
}

// proposedDiffs returns what a Write or an Edit would change. For a file that
// cannot be read here, it shows the input alone.
func proposedDiffs(in toolInput) []agentrunner.Diff {
	path := in.FilePath
	if path == "" {
		return nil
	}
	text, readable := project.ReadFile(path)
	before := string(text)
	if in.OldString != "" { // an Edit matches either line ending, and keeps the file's
		before, in.OldString, in.NewString = withLF(before), withLF(in.OldString), withLF(in.NewString)
	}
	if after, ok := in.apply(before); ok && readable {
		return adapter.Changed(path, before, after)
	}
	if !project.Exists(path) && in.OldString == "" {
		return adapter.Created(path, in.Content+in.NewString)
	}
	return adapter.Changed(path, in.OldString, in.Content+in.NewString)
}

// apply returns a file's text after a Write or an Edit, if that is certain.
func (in toolInput) apply(before string) (after string, ok bool) {
	switch {
	case in.OldString == "":
		return in.Content + in.NewString, true
	case in.NewString == "" && !strings.HasSuffix(in.OldString, "\n") && strings.Contains(before, in.OldString+"\n"):
		in.OldString += "\n" // a deletion takes the line ending with it
	}
	count := 1
	if in.ReplaceAll {
		count = -1
	}
	return strings.Replace(before, in.OldString, in.NewString, count), strings.Contains(before, in.OldString)
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
