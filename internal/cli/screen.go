package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

const (
	maxInputRows = 6
	tabWidth     = 4
	// eraseDown empties the cursor's row and those below. It starts in the second
	// column, because tmux keeps a copy of a screen that is erased from its corner.
	eraseDown = "\x1b[2G\x1b[J\r\x1b[K"
)

// A screen is a terminal in raw mode. Finished rows scroll away as usual. Below
// them it redraws the row that is still growing, a status and the user's input.
// It breaks rows itself, so that it always knows how many there are to erase.
type screen struct {
	out           *stream
	width, height int

	finished bytes.Buffer // rows that the next draw writes
	row      []cell
	// above counts the redrawn rows above the cursor.
	above int
	last  string // the redrawn part, as it was last written
}

type cell struct {
	r     rune
	style style
}

// A footer is what a screen shows below the conversation.
type footer struct {
	status string
	mark   string // before the input
	input  []rune
	cursor int
}

func newScreen(out *stream) *screen {
	s := &screen{out: out}
	s.measure()
	return s
}

// measure leaves the last column unused, since terminals differ on when a full
// row wraps.
func (s *screen) measure() {
	w, h, err := term.GetSize(int(s.out.file.Fd()))
	if err != nil || w < 8 {
		w, h = 80, 24
	}
	s.width, s.height = w-1, h
}

// Write prints text as it is, apart from the escaping.
func (s *screen) Write(p []byte) (int, error) {
	s.finished.WriteString(strings.ReplaceAll(escape(string(p)), "\n", "\r\n"))
	return len(p), nil
}

func (s *screen) print(st style, text string) {
	used := widthOf(s.row)
	for _, r := range strings.ReplaceAll(escape(text), "\t", strings.Repeat(" ", tabWidth)) {
		if r == '\n' {
			s.finish(s.row)
			s.row, used = nil, 0
			continue
		}
		s.row = append(s.row, cell{r, st})
		if used += runeWidth(r); used > s.width {
			s.wrap()
			used = widthOf(s.row)
		}
	}
}

// wrap ends a row that has become too wide, at a space if there is one in its
// second half, and keeps its indent.
func (s *screen) wrap() {
	end, next := len(s.row)-1, len(s.row)-1
	for i := end; i > len(s.row)/2; i-- {
		if s.row[i].r == ' ' {
			end, next = i, i+1
			break
		}
	}
	indent := max(0, slices.IndexFunc(s.row, func(c cell) bool { return c.r != ' ' }))
	s.finish(s.row[:end])
	s.row = slices.Concat(s.row[:min(indent, s.width/4)], s.row[next:])
}

func (s *screen) finish(row []cell) { s.finished.WriteString(s.paint(row) + "\r\n") }

func (s *screen) paint(row []cell) string {
	var b strings.Builder
	for len(row) > 0 {
		var run []rune
		st := row[0].style
		for ; len(row) > 0 && row[0].style == st; row = row[1:] {
			run = append(run, row[0].r)
		}
		b.WriteString(s.out.paint(st, string(run)))
	}
	return b.String()
}

// draw brings the terminal up to date. With no footer it leaves the cursor at
// the start of an empty row.
func (s *screen) draw(f *footer) {
	s.measure()
	var rows []string
	if len(s.row) > 0 {
		rows = append(rows, s.paint(s.fit(s.row)))
	}
	cursorRow, column := len(rows), 0
	if rows = append(rows, ""); f != nil {
		if f.status != "" {
			rows = append(rows, s.paint(s.fit(cells(dim, escape(oneLine(f.status))))))
		}
		input, row, col := s.layOut(f)
		cursorRow, column = len(rows)+row, col
		rows = append(rows, input...)
	}
	live := strings.Join(rows, "\r\n") + up(len(rows)-1-cursorRow) + fmt.Sprintf("\x1b[%dG", column+1)
	if s.finished.Len() > 0 || live != s.last {
		fmt.Fprint(s.out, up(s.above)+eraseDown+s.finished.String()+live)
		s.finished.Reset()
		s.above, s.last = cursorRow, live
	}
}

// clear empties the terminal, for the next draw to start at its top.
func (s *screen) clear() {
	fmt.Fprint(s.out, "\x1b[H\x1b[2J")
	s.above, s.last = 0, ""
}

// layOut breaks the input into rows, and returns those around the cursor with
// the cursor's place in them.
func (s *screen) layOut(f *footer) (painted []string, row, column int) {
	mark := cells(cyan, f.mark)
	rows, used := [][]cell{mark}, len(mark)
	for i, r := range append(slices.Clip(f.input), ' ') {
		if r != '\n' && unicode.IsControl(r) {
			r = '·'
		}
		if r != '\n' && used+runeWidth(r) > s.width {
			rows, used = append(rows, cells(plain, "  ")), 2
		}
		if i == f.cursor {
			row, column = len(rows)-1, used
		}
		if r == '\n' {
			rows, used = append(rows, cells(plain, "  ")), 2
		} else if i < len(f.input) {
			rows[len(rows)-1], used = append(rows[len(rows)-1], cell{r, plain}), used+runeWidth(r)
		}
	}
	room := max(1, min(maxInputRows, s.height-4))
	first := max(0, row-room+1)
	for _, cells := range rows[first:min(len(rows), first+room)] {
		painted = append(painted, s.paint(cells))
	}
	return painted, row - first, column
}

// fit cuts a row to the screen's width.
func (s *screen) fit(row []cell) []cell {
	used := 0
	for i, c := range row {
		if used += runeWidth(c.r); used > s.width {
			return row[:i]
		}
	}
	return row
}

func up(rows int) string {
	if rows == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA", rows)
}

func cells(st style, text string) (row []cell) {
	for _, r := range text {
		row = append(row, cell{r, st})
	}
	return row
}

func widthOf(row []cell) (n int) {
	for _, c := range row {
		n += runeWidth(c.r)
	}
	return n
}

func runeWidth(r rune) int {
	const emojiPresentation = '\ufe0f' // widens the character before it
	switch kind := width.LookupRune(r).Kind(); {
	case r != emojiPresentation && unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}
