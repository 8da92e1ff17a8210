package cli

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const terminalWidth = 80

// A terminal is the command in a pty, and what a person would see there.
type terminal struct {
	*shell
	cmd           *exec.Cmd
	master, slave *os.File
	changed       chan struct{}
	closed        chan struct{}

	mu       sync.Mutex
	rows     [][]rune
	row, col int
	// faults are what no output of ours should do to a terminal.
	faults []string
	// seen is the place in the text after the last match.
	seen int
}

// open starts the command with a new pty as its controlling terminal.
func (s *shell) open(args ...string) *terminal { return s.attach(s.command(args...)) }

func (s *shell) attach(cmd *exec.Cmd) *terminal {
	s.Helper()
	t := &terminal{shell: s, cmd: cmd, rows: [][]rune{nil}, changed: make(chan struct{}, 1), closed: make(chan struct{})}
	t.master = must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	fd := int(t.master.Fd())
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		s.Fatal(err)
	}
	if err := unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: terminalWidth}); err != nil {
		s.Fatal(err)
	}
	t.slave = must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(fd, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	if cmd.Stdout == nil {
		cmd.Stdout = t.slave
	}
	cmd.Stdin, cmd.Stderr = t.slave, t.slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	go t.emulate()
	s.Cleanup(func() {
		t.slave.Close()
		t.master.Close()
	})
	return t
}

// emulate is a terminal of endless height that knows the codes which we send.
func (t *terminal) emulate() {
	defer close(t.closed)
	for in := bufio.NewReader(t.master); ; {
		r, _, err := in.ReadRune()
		if err != nil {
			return
		}
		code := ""
		for r == '\x1b' && err == nil && (len(code) < 2 || code[len(code)-1] < '@') {
			var b byte
			b, err = in.ReadByte()
			code += string(b)
		}
		t.mu.Lock()
		t.apply(r, code)
		t.mu.Unlock()
		if in.Buffered() == 0 {
			select {
			case t.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (t *terminal) apply(r rune, code string) {
	n, _ := strconv.Atoi(strings.Trim(code, "[AG"))
	switch {
	case r == '\r':
		t.col = 0
	case r == '\n':
		if t.row++; t.row == len(t.rows) {
			t.rows = append(t.rows, nil)
		}
	case strings.HasSuffix(code, "A") && n <= t.row:
		t.row -= n
	case strings.HasSuffix(code, "G"):
		t.col = n - 1
	case code == "[J":
		t.rows = t.rows[:t.row+1]
		fallthrough
	case code == "[K":
		t.rows[t.row] = t.rows[t.row][:min(t.col, len(t.rows[t.row]))]
	case strings.HasSuffix(code, "m"), strings.HasPrefix(code, "[?2004"):
	case r < ' ' || 0x7f <= r && r <= 0x9f:
		t.faults = append(t.faults, fmt.Sprintf("%q", string(r)+code))
	default:
		for len(t.rows[t.row]) <= t.col {
			t.rows[t.row] = append(t.rows[t.row], ' ')
		}
		t.rows[t.row][t.col] = r
		t.col++
	}
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b strings.Builder
	for _, row := range t.rows {
		b.WriteString(string(row) + "\n")
	}
	return b.String()
}

// see waits for each text in turn, further down than the one before.
func (t *terminal) see(texts ...string) *terminal {
	t.Helper()
	for _, want := range texts {
		t.seen = t.find(want) + len(want)
	}
	return t
}

// find waits for a text that may be redrawn or erased later.
func (t *terminal) find(want string) int {
	t.Helper()
	for deadline := time.After(patience); ; {
		text := t.text()
		if i := strings.Index(text[min(t.seen, len(text)):], want); i >= 0 {
			return t.seen + i
		}
		select {
		case <-t.changed:
		case <-deadline:
			t.Fatalf("%q did not appear after byte %d of:\n%s", want, t.seen, text)
		}
	}
}

// idle waits until a turn has ended and the status line is gone.
func (t *terminal) idle() *terminal {
	t.Helper()
	atPrompt := func(text string) bool { // the text is shorter in the middle of a redraw
		return len(text) >= t.seen && !strings.Contains(text[t.seen:], "Ctrl-C stops\n") && strings.HasSuffix(text, "\n"+promptMark+"\n")
	}
	for deadline := time.After(patience); !atPrompt(t.text()); {
		select {
		case <-t.changed:
		case <-deadline:
			t.Fatalf("the chat did not come back to its prompt:\n%s", t.text())
		}
	}
	return t
}

func (t *terminal) press(keys string) *terminal {
	must(t.master.WriteString(keys))
	return t
}

// exits waits for the command, checks that it left the terminal as it found it,
// and returns all that is on the screen.
func (t *terminal) exits(code int) string {
	t.Helper()
	_ = t.cmd.Wait()
	const cooked = unix.ICANON | unix.ECHO | unix.ISIG
	if must(unix.IoctlGetTermios(int(t.master.Fd()), unix.TCGETS)).Lflag&cooked != cooked {
		t.Error("the terminal was left in raw mode")
	}
	t.slave.Close()
	<-t.closed
	if got := t.cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("exit code %d, want %d:\n%s", got, code, t.text())
	}
	if len(t.faults) > 0 {
		t.Errorf("the terminal got the control codes %s", t.faults)
	}
	return t.text()
}
