package cli

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/agentrunner/agentrunner"
)

// A style is the parameters of a terminal's "select graphic rendition" code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	italic style = "2;3"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// A printer shows text to a person. It escapes control characters, so the text
// may come from an agent.
type printer interface {
	print(s style, text string)
}

// A stream is stdout or stderr.
type stream struct {
	file     *os.File
	terminal bool
	// capable means a terminal that obeys escape codes.
	capable bool
	color   bool
	// failure is the first failed write, which onFailure is told about.
	failure   error
	onFailure func(error)
}

func newStream(f *os.File) *stream {
	s := &stream{file: f, terminal: isTerminal(f)}
	s.capable = s.terminal && os.Getenv("TERM") != "dumb" && enableEscapeCodes(f)
	s.color = s.capable && os.Getenv("NO_COLOR") == ""
	return s
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (s *stream) Write(p []byte) (int, error) {
	if s.failure != nil {
		return 0, s.failure
	}
	n, err := s.file.Write(p)
	if err != nil {
		s.failure = fmt.Errorf("cannot write the output: %w", err)
		if info, err := s.file.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
			s.failure = agentrunner.Errorf(agentrunner.ErrCanceled, "stopped, because the reader of the output closed it")
		}
		if s.onFailure != nil {
			s.onFailure(s.failure)
		}
	}
	return n, s.failure
}

func (s *stream) print(st style, text string) {
	fmt.Fprint(s, s.paint(st, escape(text)))
}

func (s *stream) paint(st style, text string) string {
	if !s.color || st == plain || text == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// escape spells out the control characters, apart from tab and newline.
func escape(text string) string {
	return spellOut(text, unicode.IsControl)
}

// reveal also spells out what is invisible or reorders text. It is for what the
// user is asked to approve.
func reveal(text string) string {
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

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// lines splits text at LF or CRLF.
func lines(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return all
}

// clip shortens text to at most n characters.
func clip(text string, n int) string {
	if runes := []rune(text); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return text
}

// count returns a phrase such as "1 line" or "2 lines".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
