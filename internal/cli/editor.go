package cli

import (
	"slices"
	"unicode"
)

// An editor is the line that the user is typing. It does no input or output.
//
// The editor of x/term does not serve here: it drops what is typed past 4096
// characters, sends each line of a paste, and cannot go on after Ctrl-C.
type editor struct {
	line   []rune
	cursor int

	history []string
	// back counts the steps into the history, and draft is the line before them.
	back  int
	draft string
}

// press applies a key, with the bindings of readline.
func (e *editor) press(k key) {
	switch k.code {
	case "":
		e.insert(k.text)
	case "\x1b\r": // Alt-Enter
		e.insert("\n")
	case "\x1b[D", "\x02": // Left, Ctrl-B
		e.cursor = max(e.cursor-1, 0)
	case "\x1b[C", "\x06": // Right, Ctrl-F
		e.cursor = min(e.cursor+1, len(e.line))
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb": // Ctrl-Left, Alt-Left, Alt-B
		e.cursor = e.wordStart()
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf": // Ctrl-Right, Alt-Right, Alt-F
		e.cursor = e.wordEnd()
	case "\x1b[H", "\x1b[1~", "\x01": // Home, Ctrl-A
		e.cursor = 0
	case "\x1b[F", "\x1b[4~", "\x05": // End, Ctrl-E
		e.cursor = len(e.line)
	case "\x7f", "\b": // Backspace
		e.remove(max(e.cursor-1, 0), e.cursor)
	case "\x1b[3~", keyCtrlD: // Delete
		e.remove(e.cursor, min(e.cursor+1, len(e.line)))
	case "\x17", "\x1b\x7f": // Ctrl-W, Alt-Backspace
		e.remove(e.wordStart(), e.cursor)
	case "\x15": // Ctrl-U
		e.remove(0, e.cursor)
	case "\x0b": // Ctrl-K
		e.remove(e.cursor, len(e.line))
	case "\x1b[A", "\x10": // Up, Ctrl-P
		e.recall(e.back + 1)
	case "\x1b[B", "\x0e": // Down, Ctrl-N
		e.recall(e.back - 1)
	}
}

func (e *editor) insert(text string) {
	runes := []rune(text)
	e.line = slices.Insert(e.line, e.cursor, runes...)
	e.cursor += len(runes)
}

func (e *editor) remove(from, to int) {
	e.line, e.cursor = slices.Delete(e.line, from, to), from
}

func (e *editor) wordStart() int {
	i := e.cursor
	for _, space := range []bool{true, false} {
		for i > 0 && unicode.IsSpace(e.line[i-1]) == space {
			i--
		}
	}
	return i
}

func (e *editor) wordEnd() int {
	i := e.cursor
	for _, space := range []bool{true, false} {
		for i < len(e.line) && unicode.IsSpace(e.line[i]) == space {
			i++
		}
	}
	return i
}

func (e *editor) recall(back int) {
	if back < 0 || back > len(e.history) {
		return
	}
	if e.back == 0 {
		e.draft = string(e.line)
	}
	if e.back = back; back == 0 {
		e.set(e.draft)
	} else {
		e.set(e.history[len(e.history)-back])
	}
}

func (e *editor) set(text string) {
	e.line = []rune(text)
	e.cursor = len(e.line)
}

// take returns the line and starts an empty one.
func (e *editor) take() string {
	text := string(e.line)
	e.line, e.cursor, e.back = nil, 0, 0
	return text
}

func (e *editor) remember(text string) {
	if n := len(e.history); n == 0 || e.history[n-1] != text {
		e.history = append(e.history, text)
	}
}
