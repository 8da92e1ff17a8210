package claudecode

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A document is a Markdown file of instructions, a skill or a subagent.
type document struct {
	path   string
	fields map[string]any // of its front matter
	body   string
}

var (
	frontMatter = regexp.MustCompile(`(?s)\A---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\z)`)
	// plainField is a line whose value YAML would refuse for a colon or a star in it.
	plainField = regexp.MustCompile(`(?m)^([\w-]+): +([^\s"'|>\[].*)$`)
)

func parseDocument(path, text string) document {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	d := document{path: path, body: text}
	m := frontMatter.FindStringSubmatch(text)
	if m == nil {
		return d
	}
	d.body = text[len(m[0]):]
	if yaml.Unmarshal([]byte(m[1]), &d.fields) != nil { // Claude Code too tries again with quotes
		quoted := plainField.ReplaceAllStringFunc(m[1], func(line string) string {
			field := plainField.FindStringSubmatch(line)
			return fmt.Sprintf("%s: %q", field[1], field[2])
		})
		_ = yaml.Unmarshal([]byte(quoted), &d.fields) // and then goes on without
	}
	return d
}

func (d document) text(field string) string {
	switch value := d.fields[field].(type) {
	case string, bool, int, float64:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

// listItem is one of several that commas part, outside braces and brackets.
var listItem = regexp.MustCompile(`(?:\{[^}]*\}|\([^)]*\)|[^,])+`)

// list returns a field that is a list, or a text with commas.
func (d document) list(field string) (items []string) {
	for _, text := range append(stringsIn(d.fields[field]), d.text(field)) {
		for _, item := range listItem.FindAllString(text, -1) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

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
