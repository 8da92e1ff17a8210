package term

import (
	"slices"
	"unicode"
)

// An Editor is the line that the user is typing. It does no input or output.
//
// The editor of x/term does not serve here: it drops what is typed past 4096
// characters, sends each line of a paste, and cannot go on after Ctrl-C.
type Editor struct {
	Line   []rune
	Cursor int

	history []string
	// back counts the steps into the history, and draft is the line before them.
	back  int
	draft string
}

// Press applies a key, with the bindings of readline.
func (e *Editor) Press(k Key) {
	switch k.Code {
	case "":
		e.insert(k.Text)
	case "\x1b\r": // Alt-Enter
		e.insert("\n")
	case "\x1b[D", "\x02": // Left, Ctrl-B
		e.Cursor = max(e.Cursor-1, 0)
	case "\x1b[C", "\x06": // Right, Ctrl-F
		e.Cursor = min(e.Cursor+1, len(e.Line))
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb": // Ctrl-Left, Alt-Left, Alt-B
		e.Cursor = e.wordStart()
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf": // Ctrl-Right, Alt-Right, Alt-F
		e.Cursor = e.wordEnd()
	case "\x1b[H", "\x1b[1~", "\x01": // Home, Ctrl-A
		e.Cursor = 0
	case "\x1b[F", "\x1b[4~", "\x05": // End, Ctrl-E
		e.Cursor = len(e.Line)
	case "\x7f", "\b": // Backspace
		e.remove(max(e.Cursor-1, 0), e.Cursor)
	case "\x1b[3~", KeyCtrlD:
		e.remove(e.Cursor, min(e.Cursor+1, len(e.Line)))
	case "\x17", "\x1b\x7f": // Ctrl-W, Alt-Backspace
		e.remove(e.wordStart(), e.Cursor)
	case "\x15": // Ctrl-U
		e.remove(0, e.Cursor)
	case "\x0b": // Ctrl-K
		e.remove(e.Cursor, len(e.Line))
	case "\x1b[A", "\x10": // Up, Ctrl-P
		e.recall(e.back + 1)
	case "\x1b[B", "\x0e": // Down, Ctrl-N
		e.recall(e.back - 1)
	}
}

func (e *Editor) insert(text string) {
	runes := []rune(text)
	e.Line = slices.Insert(e.Line, e.Cursor, runes...)
	e.Cursor += len(runes)
}

func (e *Editor) remove(from, to int) {
	e.Line, e.Cursor = slices.Delete(e.Line, from, to), from
}

func (e *Editor) wordStart() int {
	i := e.Cursor
	for _, space := range []bool{true, false} {
		for i > 0 && unicode.IsSpace(e.Line[i-1]) == space {
			i--
		}
	}
	return i
}

func (e *Editor) wordEnd() int {
	i := e.Cursor
	for _, space := range []bool{true, false} {
		for i < len(e.Line) && unicode.IsSpace(e.Line[i]) == space {
			i++
		}
	}
	return i
}

func (e *Editor) recall(back int) {
	if back < 0 || back > len(e.history) {
		return
	}
	if e.back == 0 {
		e.draft = string(e.Line)
	}
	if e.back = back; back == 0 {
		e.Set(e.draft)
	} else {
		e.Set(e.history[len(e.history)-back])
	}
}

// Set replaces the line.
func (e *Editor) Set(text string) {
	e.Line = []rune(text)
	e.Cursor = len(e.Line)
}

// Take returns the line and starts an empty one.
func (e *Editor) Take() string {
	text := string(e.Line)
	e.Line, e.Cursor, e.back = nil, 0, 0
	return text
}

// Remember adds a line to the history.
func (e *Editor) Remember(text string) {
	if n := len(e.history); n == 0 || e.history[n-1] != text {
		e.history = append(e.history, text)
	}
}
