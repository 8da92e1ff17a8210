package cli

import (
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

// A printer shows text to a person. It escapes control characters, so the text
// may come from an agent.
type printer interface {
	Print(s term.Style, text string)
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
	s := &stream{file: f, terminal: term.IsTerminal(f)}
	s.capable = s.terminal && os.Getenv("TERM") != "dumb" && term.EnableEscapeCodes(f)
	s.color = s.capable && os.Getenv("NO_COLOR") == ""
	return s
}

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

func (s *stream) Print(st term.Style, text string) {
	fmt.Fprint(s, st.Paint(term.Escape(text), s.color))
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
