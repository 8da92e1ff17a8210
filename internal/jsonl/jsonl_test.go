package jsonl

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

type message struct {
	N     int    `json:"n"`
	Name  string `json:"name"`
	Delta Text   `json:"delta"`
	Inner struct {
		Name string `json:"name"`
	} `json:"inner"`
}

type pipe struct {
	io.Reader
	io.Writer
}

func (pipe) Close() error { return nil }

func readAll(r io.Reader) (messages []message, err error) {
	c := NewConn(pipe{r, io.Discard}, nil)
	defer c.Close()
	for {
		var m message
		if _, err := Read(c, &m); err != nil {
			return messages, c.Err()
		}
		messages = append(messages, m)
	}
}

func TestNoiseIsSkippedAndMessagesAreKept(t *testing.T) {
	input := strings.Join([]string{
		"\ufeff" + `{"n":1}`,
		"Welcome to the agent!",
		"",
		"[info] starting",
		`{"n":2}` + "\r",
		"\x1b[2K\x1b[1;32m" + `{"n":3}` + "\x1b[0m",
		"\x1b]0;a {title}\x07" + `{"n":4}`,
		`{"n":99,"cut":`,
		`[{"n":5},7,{"n":6}]`,
		`"a string"`,
		`{"n":7}`, // no line ending
	}, "\n")
	messages, err := readAll(iotest.OneByteReader(strings.NewReader(input)))
	var got []int
	for _, m := range messages {
		got = append(got, m.N)
	}
	if diff := cmp.Diff([]int{1, 2, 3, 4, 5, 6, 7}, got); diff != "" || !errors.Is(err, io.EOF) {
		t.Errorf("ended with %v; -want +got:\n%s", err, diff)
	}
}

func TestFieldOfAnotherTypeIsLeftOut(t *testing.T) {
	var m message
	if err := Unmarshal([]byte(`{"n":{"a":1},"inner":[1],"delta":5,"name":"kept"}`), &m); err != nil || m != (message{Name: "kept"}) {
		t.Errorf("got %+v, %v", m, err)
	}
	if err := Unmarshal([]byte(`{"n":"x","name":`), &m); err == nil {
		t.Error("bad syntax after a mismatch was accepted")
	}
}

func TestDeepNestingEndsTheConnection(t *testing.T) {
	deep := strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)
	for _, line := range []string{`{"x":` + deep + `}`, `{"n":"mismatch","x":` + deep + `}`, `{"delta":` + deep + `}`, deep} {
		if _, err := readAll(strings.NewReader(line + "\n")); !errors.Is(err, ErrTooDeep) {
			t.Errorf("%.20s: got %v", line, err)
		}
	}
}

type endless struct{}

func (endless) Read(b []byte) (int, error) {
	for i := range b {
		b[i] = 'x'
	}
	return len(b), nil
}

func TestLineLimit(t *testing.T) {
	if _, err := readAll(endless{}); !errors.Is(err, ErrTooLong) {
		t.Errorf("a line with no end: got %v", err)
	}
	size := MaxLine - len(`{"name":""}`)
	messages, _ := readAll(io.MultiReader(strings.NewReader(`{"name":"`), io.LimitReader(endless{}, int64(size)), strings.NewReader("\"}\n")))
	if len(messages) != 1 || len(messages[0].Name) != size {
		t.Errorf("a line of exactly the limit was not read whole")
	}
}

func TestSendNeverBlocksAndIsBounded(t *testing.T) {
	r, w := io.Pipe()
	c := NewConn(struct {
		io.Reader
		io.WriteCloser
	}{r, w}, nil)
	defer c.Close()
	chunk := strings.Repeat("x", maxUnsent/4)
	var err error
	for i := 0; i < 6 && err == nil; i++ {
		err = c.Send(chunk)
	}
	if !errors.Is(err, ErrNotRead) {
		t.Errorf("got %v", err)
	}
}

func TestTextCutAnywhereIsJoined(t *testing.T) {
	const want = `a😀😀é\ud83d"🎉`
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var joiner Joiner
		got := ""
		for units := utf16.Encode([]rune(want)); len(units) > 0; {
			n := 1 + random.IntN(min(3, len(units)))
			line := `{"delta":"`
			for _, u := range units[:n] {
				line += fmt.Sprintf(`\u%04x`, u)
			}
			units = units[n:]
			var m message
			if err := Unmarshal([]byte(line+`"}`), &m); err != nil {
				t.Fatal(err)
			}
			got += joiner.Join("s", string(m.Delta))
		}
		if got != want {
			t.Fatalf("got %q", got)
		}
	}
}

func TestTextThatOnlyLooksLikeAnEscape(t *testing.T) {
	var m message
	if err := Unmarshal([]byte(`{"delta":"\\ud83d"}`), &m); err != nil || m.Delta != `\ud83d` {
		t.Errorf("got %q, %v", m.Delta, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("banner\n{\"n\":1,\"delta\":\"a\\ud83d\"}\r\n\x1b[0m{\"delta\":\"\\ude00\"}\n[{\"inner\":{\"name\":3}}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, err := readAll(strings.NewReader(string(data)))
		if !errors.Is(err, io.EOF) && !errors.Is(err, ErrTooDeep) {
			t.Errorf("ended with %v", err)
		}
		var joiner Joiner
		for _, m := range messages {
			if text := joiner.Join("s", string(m.Delta)); !utf8.ValidString(text + m.Name) {
				t.Errorf("invalid UTF-8 in %q or %q", text, m.Name)
			}
		}
	})
}
