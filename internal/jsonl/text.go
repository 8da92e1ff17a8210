package jsonl

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Text is the type for a streamed delta. An agent written in JavaScript can cut
// a string between the two halves of an emoji; Text keeps such a half, at its
// start or end, where a string would have U+FFFD. It is then not valid UTF-8
// until a [Joiner] has put the halves together.
type Text string

const (
	escapeLen = len(`\ud83d`)
	halfLen   = 3 // a half is kept in the bytes that UTF-8 would give it
)

// UnmarshalJSONFrom decodes a JSON string, and ignores any other value.
func (t *Text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err != nil || value.Kind() != '"' {
		return err
	}
	body := value[1 : len(value)-1]
	if bytes.IndexByte(body, '\\') < 0 && utf8.Valid(body) {
		*t = Text(body)
		return nil
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // what is invalid becomes U+FFFD
	lost := []byte(string(utf8.RuneError))
	if len(body) >= escapeLen {
		if r := escaped(body[:escapeLen]); isLow(r) && bytes.HasPrefix(text, lost) {
			putHalf(text, r)
		}
		if r := escaped(body[len(body)-escapeLen:]); isHigh(r) && bytes.HasSuffix(text, lost) {
			putHalf(text[len(text)-halfLen:], r)
		}
	}
	*t = Text(text)
	return nil
}

func isHigh(r rune) bool { return 0xD800 <= r && r < 0xDC00 }
func isLow(r rune) bool  { return 0xDC00 <= r && r < 0xE000 }

// escaped returns the value of a \uXXXX escape, or 0.
func escaped(b []byte) rune {
	if b[0] != '\\' || b[1] != 'u' {
		return 0
	}
	n, _ := strconv.ParseUint(string(b[2:]), 16, 16)
	return rune(n)
}

func putHalf(b []byte, r rune) {
	b[0], b[1], b[2] = 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F
}

// half returns the surrogate that s starts with, or 0.
func half(s string) rune {
	if len(s) < halfLen || s[0] != 0xED || s[1] < 0xA0 {
		return 0
	}
	return 0xD000 | rune(s[1]&0x3F)<<6 | rune(s[2]&0x3F)
}

// A Joiner mends the characters that were cut between deltas. The zero value is
// ready for use.
type Joiner struct {
	held map[string]rune
}

const maxHeld = 1024

// Join returns a delta of the named stream as valid UTF-8. It holds back half a
// character at the end for the stream's next delta.
func (j *Joiner) Join(stream, delta string) string {
	if delta == "" || len(j.held) == 0 && utf8.ValidString(delta) {
		return delta
	}
	var head string
	if high, ok := j.held[stream]; ok {
		delete(j.held, stream)
		low := half(delta)
		if head = string(utf16.DecodeRune(high, low)); isLow(low) {
			delta = delta[halfLen:]
		}
	}
	if end := len(delta) - halfLen; end >= 0 && isHigh(half(delta[end:])) && len(j.held) < maxHeld {
		if j.held == nil {
			j.held = map[string]rune{}
		}
		j.held[stream], delta = half(delta[end:]), delta[:end]
	}
	return head + strings.ToValidUTF8(delta, string(utf8.RuneError))
}
