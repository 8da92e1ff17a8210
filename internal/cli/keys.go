package cli

import (
	"bufio"
	"bytes"
	"strings"
	"unicode"
)

// A key is one press, or one paste.
type key struct {
	// code is a control character or an escape sequence. It is empty for text.
	code string
	text string
}

const (
	keyEnter   = "\r"
	keyCtrlC   = "\x03"
	keyCtrlD   = "\x04"
	keyCtrlL   = "\x0c"
	keyTab     = "\t"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// readKey reads from a terminal in raw mode.
func readKey(in *bufio.Reader) (key, error) {
	r, _, err := in.ReadRune()
	switch {
	case err != nil:
		return key{}, err
	case r == '\n': // typed before the terminal became raw
		return key{code: keyEnter}, nil
	case !unicode.IsControl(r):
		return key{text: string(r)}, nil
	case r != '\x1b' || in.Buffered() == 0: // a sequence arrives in one read
		return key{code: string(r)}, nil
	}
	if r, _, err = in.ReadRune(); r != '[' && r != 'O' {
		return key{code: "\x1b" + string(r)}, err
	}
	code := "\x1b["
	for b := byte(0); b < '@' && err == nil; code += string(b) {
		b, err = in.ReadByte()
	}
	if code != pasteStart {
		return key{code: code}, err
	}
	var pasted []byte
	for err == nil && !bytes.HasSuffix(pasted, []byte(pasteEnd)) {
		var chunk []byte
		chunk, err = in.ReadBytes('~')
		pasted = append(pasted, chunk...)
	}
	return key{text: strings.NewReplacer(pasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(string(pasted))}, err
}
