package proc

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

// output is the host's end of a pipe that the process writes. It ends with the
// process, where a plain pipe ends with the last descendant that inherited it.
type output struct {
	file *os.File

	mu       sync.Mutex // held while reading
	finished bool
	left     int // once finished, the bytes that remain to be read
}

// finish tells the reader that the process has written all it will.
func (o *output) finish() { _ = o.file.SetReadDeadline(time.Unix(1, 0)) }

func (o *output) Read(b []byte) (n int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.finished {
		n, err = o.file.Read(b)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// What the process wrote is in the pipe by now, and comes first.
			o.finished, o.left, err = true, o.buffered(), nil
			_ = o.file.SetReadDeadline(time.Time{})
		}
	}
	if o.finished && n == 0 {
		if o.left == 0 {
			return 0, io.EOF
		}
		n, err = o.file.Read(b[:min(len(b), o.left)])
		o.left -= n
	}
	if errors.Is(err, os.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

// buffered returns how many bytes wait in the pipe.
func (o *output) buffered() (n int) {
	if conn, err := o.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n = pipeBuffered(fd) })
	}
	return n
}

const tailSize = 8 << 10

// tail keeps the last tailSize bytes written to it.
type tail struct {
	mu  sync.Mutex
	buf []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = append(t.buf, b...)
	if over := len(t.buf) - tailSize; over > 0 {
		t.buf = t.buf[:copy(t.buf, t.buf[over:])]
	}
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.buf), "\uFFFD")
}
