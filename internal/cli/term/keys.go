package term

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// A Key is one press, or one paste.
type Key struct {
	// Code is a control character or an escape sequence. It is empty for text.
	Code string
	Text string
}

// The codes of the keys that a chat acts on itself, and the marks around a paste.
const (
	KeyEnter   = "\r"
	KeyCtrlC   = "\x03"
	KeyCtrlD   = "\x04"
	KeyCtrlL   = "\x0c"
	KeyTab     = "\t"
	PasteStart = "\x1b[200~"
	PasteEnd   = "\x1b[201~"
)

// ReadKey reads from a terminal in raw mode.
func ReadKey(in *bufio.Reader) (Key, error) {
	r, _, err := in.ReadRune()
	switch {
	case err != nil:
		return Key{}, err
	case r == '\n': // typed before the terminal became raw
		return Key{Code: KeyEnter}, nil
	case !unicode.IsControl(r):
		return Key{Text: string(r)}, nil
	case r != '\x1b' || in.Buffered() == 0: // a sequence arrives in one read
		return Key{Code: string(r)}, nil
	}
	if r, _, err = in.ReadRune(); r != '[' && r != 'O' {
		return Key{Code: "\x1b" + string(r)}, err
	}
	code := "\x1b["
	for b := byte(0); b < '@' && err == nil; code += string(b) {
		b, err = in.ReadByte()
	}
	if code != PasteStart {
		return Key{Code: code}, err
	}
	var pasted []byte
	for err == nil && !bytes.HasSuffix(pasted, []byte(PasteEnd)) {
		var chunk []byte
		chunk, err = in.ReadBytes('~')
		pasted = append(pasted, chunk...)
	}
	return Key{Text: strings.NewReplacer(PasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(string(pasted))}, err
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// MakeRaw has a terminal pass on each key at once, and a paste as one key.
func MakeRaw(keyboard *os.File, display io.Writer) (restore func(), err error) {
	cooked, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return nil, fmt.Errorf("cannot take over the terminal: %w", err)
	}
	fmt.Fprint(display, "\x1b[?2004h")
	return func() {
		fmt.Fprint(display, "\x1b[?2004l")
		_ = term.Restore(int(keyboard.Fd()), cooked)
	}, nil
}
