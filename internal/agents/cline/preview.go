package cline

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// preview returns the diffs of an edit that has not run. Cline sends none.
func preview(dir, tool string, input json.RawMessage) []agentrunner.Diff {
	if tool == "apply_patch" {
		return adapter.Diffs(patchChanges(dir, patchIn(input)))
	}
	path, text := absolute(dir, field[string](input, "path")), field[string](input, "new_text")
	before := adapter.FileText(path)
	if before == nil {
		return adapter.Created(path, text)
	}
	if line := field[int](input, "insert_line"); line > 0 {
		lines := strings.Split(*before, "\n")
		return adapter.Changed(path, *before, strings.Join(slices.Insert(lines, min(line-1, len(lines)), text), "\n"))
	}
	return adapter.Diffs(replaced(path, []replacement{{field[string](input, "old_text"), text}}))
}

func patchIn(input json.RawMessage) string {
	return cmp.Or(jsonl.Decode[string](input), field[string](input, "input"))
}

type replacement struct{ old, new string }

// replaced returns a file's change. Where a text is not in the file just once,
// Cline has its own way to find the place, so the change is that of the texts alone.
func replaced(path string, all []replacement) []adapter.FileChange {
	before := cmp.Or(adapter.FileText(path), new(""))
	after, placed := *before, true
	var old, fresh string
	for _, r := range all {
		placed = placed && strings.Count(after, r.old) == 1
		after, old, fresh = strings.Replace(after, r.old, r.new, 1), old+r.old, fresh+r.new
	}
	if !placed {
		before, after = &old, fresh
	}
	return []adapter.FileChange{{Path: path, Before: before, After: &after}}
}

// patchChanges reads the input of apply_patch.
func patchChanges(dir, patch string) (changes []adapter.FileChange) {
	for _, section := range strings.Split("\n"+strings.ReplaceAll(patch, "\r\n", "\n"), "\n*** ")[1:] {
		header, body, _ := strings.Cut(section, "\n")
		action, name, _ := strings.Cut(header, ":")
		path := absolute(dir, strings.TrimSpace(name))
		switch action {
		case "Add File":
			changes = append(changes, adapter.FileChange{Path: path, Before: adapter.FileText(path), After: &hunks(body)[0].new})
		case "Delete File":
			changes = append(changes, adapter.FileChange{Path: path, Before: adapter.FileText(path)})
		case "Update File":
			changes = append(changes, replaced(path, hunks(body))...)
		case "Move to": // its hunks are those of the file before it
			if last := len(changes) - 1; last >= 0 {
				from := changes[last].Path
				moved := adapter.FileChange{Path: path, Before: adapter.FileText(path), After: replaced(from, hunks(body))[0].After}
				changes = append(changes[:last], adapter.FileChange{Path: from, Before: adapter.FileText(from)}, moved)
			}
		}
	}
	return changes
}

// hunks returns at least one, which may be empty.
func hunks(body string) []replacement {
	all := []replacement{{}}
	for line := range strings.Lines(body) {
		last, text := &all[len(all)-1], strings.TrimSuffix(line[1:], "\n")+"\n"
		switch line[0] {
		case '@':
			if *last != (replacement{}) {
				all = append(all, replacement{})
			}
		case '-':
			last.old += text
		case '+':
			last.new += text
		default:
			last.old, last.new = last.old+text, last.new+text
		}
	}
	return all
}
