package diff

import "strings"

// A Hunk is one changed part of a file, with the lines around it.
type Hunk struct{ Before, After string }

// Hunks takes one file's unified diff apart, and reports whether it creates the file.
// A diff that is only a header has one empty hunk.
func Hunks(patch string) (hunks []Hunk, created bool) {
	created = strings.HasPrefix(patch, "--- "+Null+"\n")
	for _, text := range strings.Split("\n"+patch, "\n@@")[1:] {
		_, body, _ := strings.Cut(text, "\n")
		hunks = append(hunks, readHunk(strings.Split(strings.TrimSuffix(body, "\n"), "\n")))
	}
	if hunks == nil && patch != "" {
		hunks = []Hunk{{}}
	}
	return hunks, created
}

func readHunk(lines []string) Hunk {
	isNote := func(i int) bool { return i < len(lines) && strings.HasPrefix(lines[i], `\`) }
	var before, after strings.Builder
	for i, line := range lines {
		if isNote(i) {
			continue
		}
		mark, text := line[:min(1, len(line))], line[min(1, len(line)):]
		if !isNote(i + 1) { // "\ No newline at end of file"
			text += "\n"
		}
		if mark != "+" {
			before.WriteString(text)
		}
		if mark != "-" {
			after.WriteString(text)
		}
	}
	return Hunk{before.String(), after.String()}
}
