package term

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

const (
	maxInputRows = 6
	tabWidth     = 4
	// eraseDown empties the cursor's row and those below. It starts in the second
	// column, because tmux keeps a copy of a screen that is erased from its corner.
	eraseDown = "\x1b[2G\x1b[J\r\x1b[K"
)

// A Screen is a terminal in raw mode. Finished rows scroll away as usual. Below
// them it redraws the row that is still growing, a status and the user's input.
// It breaks rows itself, so that it always knows how many there are to erase.
type Screen struct {
	out           io.Writer
	file          *os.File // the terminal that out leads to
	color         bool
	width, height int

	finished bytes.Buffer // rows that the next draw writes
	row      []cell
	// above counts the redrawn rows above the cursor.
	above int
	last  string // the redrawn part, as it was last written
}

// A cell is what a reader takes for one character, such as a letter with its accent.
type cell struct {
	text  string
	width int
	style Style
}

// A Footer is what a screen shows below the conversation.
type Footer struct {
	Status string // one line
	Mark   string // before the input
	Input  []rune
	Cursor int
}

// NewScreen returns a screen that writes to the terminal file through out.
func NewScreen(out io.Writer, file *os.File, color bool) *Screen {
	s := &Screen{out: out, file: file, color: color}
	s.measure()
	return s
}

// measure leaves the last column unused, since terminals differ on when a full
// row wraps.
func (s *Screen) measure() {
	w, h, err := term.GetSize(int(s.file.Fd()))
	if err != nil || w < 8 {
		w, h = 80, 24
	}
	s.width, s.height = w-1, h
}

// Write prints text as it is, apart from the escaping.
func (s *Screen) Write(p []byte) (int, error) {
	s.finished.WriteString(strings.ReplaceAll(Escape(string(p)), "\n", "\r\n"))
	return len(p), nil
}

// Print adds text to the conversation, escaped and wrapped.
func (s *Screen) Print(st Style, text string) {
	text = strings.ReplaceAll(Escape(text), "\t", strings.Repeat(" ", tabWidth))
	if last := len(s.row) - 1; last >= 0 && s.row[last].style == st {
		s.row, text = s.row[:last], s.row[last].text+text // a character can come in two pieces
	}
	used := widthOf(s.row)
	for _, c := range cells(st, text) {
		if c.text == "\n" {
			s.finish(s.row)
			s.row, used = nil, 0
			continue
		}
		s.row = append(s.row, c)
		if used += c.width; used > s.width {
			s.wrap()
			used = widthOf(s.row)
		}
	}
}

// wrap ends a row that has become too wide, at a space if there is one in its
// second half, and keeps its indent.
func (s *Screen) wrap() {
	end, next := len(s.row)-1, len(s.row)-1
	for i := end; i > len(s.row)/2; i-- {
		if s.row[i].text == " " {
			end, next = i, i+1
			break
		}
	}
	indent := max(0, slices.IndexFunc(s.row, func(c cell) bool { return c.text != " " }))
	s.finish(s.row[:end])
	s.row = slices.Concat(s.row[:min(indent, s.width/4)], s.row[next:])
}

func (s *Screen) finish(row []cell) { s.finished.WriteString(s.paint(row) + "\r\n") }

func (s *Screen) paint(row []cell) string {
	var b strings.Builder
	for len(row) > 0 {
		var run strings.Builder
		st := row[0].style
		for ; len(row) > 0 && row[0].style == st; row = row[1:] {
			run.WriteString(row[0].text)
		}
		b.WriteString(st.Paint(run.String(), s.color))
	}
	return b.String()
}

// Draw brings the terminal up to date. With no footer it leaves the cursor at
// the start of an empty row.
func (s *Screen) Draw(f *Footer) {
	s.measure()
	var rows []string
	if len(s.row) > 0 {
		rows = append(rows, s.paint(s.fit(s.row)))
	}
	cursorRow, column := len(rows), 0
	rows = append(rows, "")
	if f != nil {
		if f.Status != "" {
			rows = append(rows, s.paint(s.fit(cells(Dim, Escape(f.Status)))))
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

// Clear empties the terminal, for the next draw to start at its top.
func (s *Screen) Clear() {
	fmt.Fprint(s.out, "\x1b[H\x1b[2J")
	s.above, s.last = 0, ""
}

// layOut breaks the input into rows, and returns those around the cursor with
// the cursor's place in them.
func (s *Screen) layOut(f *Footer) (painted []string, row, column int) {
	input := slices.Clone(f.Input)
	for i, r := range input {
		if r != '\n' && unicode.IsControl(r) {
			input[i] = '·'
		}
	}
	mark, indent := cells(Cyan, f.Mark), slices.Clip(cells(Plain, "  "))
	rows, used, runes := [][]cell{mark}, widthOf(mark), 0
	for _, c := range append(cells(Plain, string(input)), cell{width: 1}) { // the last is room for the cursor
		if used+c.width > s.width {
			rows, used = append(rows, indent), len(indent)
		}
		if runes <= f.Cursor {
			row, column = len(rows)-1, used
		}
		runes += utf8.RuneCountInString(c.text)
		if c.text == "\n" {
			rows, used = append(rows, indent), len(indent)
		} else {
			rows[len(rows)-1], used = append(rows[len(rows)-1], c), used+c.width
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
func (s *Screen) fit(row []cell) []cell {
	used := 0
	for i, c := range row {
		if used += c.width; used > s.width {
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

func cells(st Style, text string) (row []cell) {
	for g := uniseg.NewGraphemes(text); g.Next(); {
		row = append(row, cell{g.Str(), g.Width(), st})
	}
	return row
}

func widthOf(row []cell) (n int) {
	for _, c := range row {
		n += c.width
	}
	return n
}
