package term

import (
	"strings"
	"testing"
)

const family = "👩\u200d👩\u200d👧"

func TestRowsBreakByWidthAndKeepCharactersWhole(t *testing.T) {
	for _, c := range []struct {
		character string
		inARow    int
	}{{"x", 6}, {"e\u0301", 6}, {"漢", 3}, {family, 3}, {"🇨🇭", 3}} {
		s := &Screen{width: 6}
		for _, r := range strings.Repeat(c.character, c.inARow+1) + "\n" {
			s.Print(Plain, string(r)) // as a model may stream it
		}
		want := strings.Repeat(c.character, c.inARow) + "\r\n" + c.character + "\r\n"
		if got := s.finished.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCursorFollowsWideCharacters(t *testing.T) {
	s := &Screen{width: 6, height: 24}
	input := []rune(family + "漢字\tx")
	rows, row, column := s.layOut(&Footer{Mark: "> ", Input: input, Cursor: len(input) - 1})
	if got := strings.Join(rows, "|"); got != "> "+family+"漢|  字·x|  " || row != 1 || column != 5 {
		t.Errorf("the rows are %q, with the cursor at row %d, column %d", got, row, column)
	}
}
