package project

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Document is a Markdown file of instructions, a skill, a command or a subagent.
type Document struct {
	Path string
	// FirstLine may name the language of the front matter, as "---yaml" does.
	FirstLine string
	// Front is the YAML between the two lines of "---" at the start, and Body is
	// what follows. With no closing line, agents differ, so both have all the text.
	Front, Body string
}

var (
	openingLine = regexp.MustCompile(`\A---(?:[^-\n].*)?\n`)
	closingLine = regexp.MustCompile(`(?m)^---[ \t]*(?:\n|\z)`)
	// plainField is a line with a value that is not quoted and opens no block or list.
	plainField = regexp.MustCompile(`(?m)^([\w-]+)[ \t]*:[ \t]*([^\s"'|>\[{].*)$`)
)

// ParseDocument splits the text of the file at path. It may have a byte-order mark and CRLF.
func ParseDocument(path, text string) Document {
	text = strings.ReplaceAll(string(withoutBOM([]byte(text))), "\r\n", "\n")
	d := Document{Path: path, Body: text}
	d.FirstLine, _, _ = strings.Cut(text, "\n")
	opening := openingLine.FindString(text)
	if opening == "" {
		return d
	}
	parts := closingLine.Split(text[len(opening):], 2)
	d.Front = parts[0]
	if len(parts) == 2 {
		d.Body = parts[1]
	}
	return d
}

// Decode reads the front matter. As agents do, it takes lines that are not quite
// YAML, such as "description: Use for: x". Its error quotes nothing of the file.
func (d Document) Decode(into any) error {
	front := d.Front
	if !isYAML(front) {
		front = plainField.ReplaceAllStringFunc(front, quoteInvalidValue)
	}
	if yaml.Unmarshal([]byte(front), into) != nil {
		return fmt.Errorf("the front matter of %s is not valid", d.Path)
	}
	return nil
}

func isYAML(text string) bool { return yaml.Unmarshal([]byte(text), new(yaml.Node)) == nil }

func quoteInvalidValue(line string) string {
	if yaml.Unmarshal([]byte(line), new(map[string]any)) == nil {
		return line
	}
	field := plainField.FindStringSubmatch(line)
	return field[1] + ": " + strconv.Quote(field[2])
}

// listItem is one of several that commas part, outside braces and parentheses.
var listItem = regexp.MustCompile(`(?:\{[^}]*\}|\([^)]*\)|[^,])+`)

// Items reads a value of front matter that is a list, or a text with commas.
func Items(value any) (items []string) {
	switch value := value.(type) {
	case string:
		for _, item := range listItem.FindAllString(value, -1) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	case []any:
		for _, item := range value {
			items = append(items, Items(item)...)
		}
	}
	return items
}
