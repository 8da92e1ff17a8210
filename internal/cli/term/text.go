// Package term is the chat's terminal: its keys, its line editor and its screen.
package term

import (
	"fmt"
	"strings"
	"unicode"
)

// A Style is the parameters of a terminal's "select graphic rendition" code.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Italic Style = "2;3"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint returns text in the style, if color is on.
func (s Style) Paint(text string, color bool) string {
	if !color || s == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Escape spells out the control characters, apart from tab and newline.
func Escape(text string) string {
	return spellOut(text, unicode.IsControl)
}

// EscapeInvisible also spells out what is invisible or reorders text. It is for
// what the user is asked to approve.
func EscapeInvisible(text string) string {
	return spellOut(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) })
}

func spellOut(text string, hidden func(rune) bool) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\t' || r == '\n' || !hidden(r):
			b.WriteRune(r)
		case r <= unicode.MaxLatin1:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}
