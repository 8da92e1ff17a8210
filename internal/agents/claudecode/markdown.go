package claudecode

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner/internal/project"
)

// A document is a Markdown file of instructions, a skill or a subagent.
type document struct {
	path   string
	fields map[string]any // of its front matter
	body   string
}

func parseDocument(path, text string) document {
	parsed := project.ParseDocument(path, text)
	if parsed.Front != "" && strings.TrimSpace(parsed.FirstLine) != "---" { // such as "--- A title ---"
		return document{path: path, body: text}
	}
	d := document{path: path, body: parsed.Body}
	_ = parsed.Decode(&d.fields) // Claude Code too goes on without them
	return d
}

func (d document) text(field string) string {
	switch value := d.fields[field].(type) {
	case string, bool, int, float64:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

func (d document) list(field string) []string { return project.Items(d.fields[field]) }

var (
	fenceLine    = regexp.MustCompile("^\\s*(```+|~~~+)")
	listLine     = regexp.MustCompile(`^\s*(?:[-*+]|\d+[.)])\s`)
	indentedLine = regexp.MustCompile(`^(?: {4}|\t)`)
	spanOrNote   = regexp.MustCompile("(?s)``.*?``|`[^`\n]*`|<!--.*?-->")
	importPath   = regexp.MustCompile(`(?:^|\s)\*{0,2}@((?:\\ |[^\s\\*])+)`)
)

// visible returns the body without the comments that start a line, which are notes
// for people, and the part of that which is not code.
func (d document) visible() (text, prose string) {
	var all, outsideCode strings.Builder
	fence, inList, inParagraph := "", false, false
	for rest := d.body; rest != ""; {
		if fence == "" && strings.HasPrefix(rest, "<!--") {
			if _, after, closed := strings.Cut(rest, "-->"); closed {
				rest = strings.TrimLeft(after, " \t")
				continue
			}
		}
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		all.WriteString(line + "\n")
		switch marks := fenceLine.FindStringSubmatch(line); {
		case fence != "":
			if marks != nil && strings.HasPrefix(marks[1], fence) {
				fence = ""
			}
		case marks != nil && !strings.Contains(line[len(marks[0]):], "`"):
			fence, inParagraph = marks[1], false
		case strings.TrimSpace(line) == "":
			inParagraph = false
		case indentedLine.MatchString(line) && !inList && !inParagraph:
		default:
			inList = listLine.MatchString(line) || inList && (inParagraph || line[0] == ' ' || line[0] == '\t')
			inParagraph = true
			outsideCode.WriteString(line + "\n")
		}
	}
	return strings.TrimSpace(all.String()), spanOrNote.ReplaceAllString(outsideCode.String(), " ")
}

// imports returns the paths that prose names as "@path".
func imports(prose string) (names []string) {
	for _, m := range importPath.FindAllStringSubmatch(prose, -1) {
		name, _, _ := strings.Cut(m[1], "#")
		if name = strings.TrimRight(strings.ReplaceAll(name, `\ `, " "), ".,;:!?)"); name != "" {
			names = append(names, name)
		}
	}
	return names
}
