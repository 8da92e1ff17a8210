// Package jsonl carries one JSON value per line over an agent's pipes.
package jsonl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// MaxLine is the length of the longest line, in bytes.
	MaxLine = 64 << 20
	// maxUnsent bounds what waits for an agent that does not read.
	maxUnsent  = 2 * MaxLine
	bufferSize = 32 << 10
	// lastWords is how long reading goes on after a write has failed, since
	// an agent that exits usually says why.
	lastWords = time.Second
)

// Why a connection ends, other than its own errors and io.EOF.
var (
	ErrClosed  = errors.New("the connection is closed")
	ErrTooLong = fmt.Errorf("a line is longer than %d MiB", MaxLine>>20)
	ErrTooDeep = errors.New("a message is nested too deeply")
	ErrNotRead = errors.New("the agent does not read what it is sent")
)

// A Conn reads lines on one goroutine at a time, and sends from any. Sending
// never blocks, so a reader can reply without a risk of deadlock.
type Conn struct {
	// OnBadLine, if set before the first read, is told of each line that is no
	// message. One that is too long or too deep then does not end the connection.
	OnBadLine func(reason error)

	rwc    io.ReadWriteCloser
	reader *bufio.Reader
	logger *slog.Logger
	batch  [][]byte // the unread messages of a JSON array
	done   chan struct{}
	wg     sync.WaitGroup

	mu      sync.Mutex
	err     error
	unsent  [][]byte
	size    int
	writing bool
	written chan struct{} // closes after the next write; nil unless somebody waits
}

// NewConn returns a connection that owns rwc. The logger may be nil.
func NewConn(rwc io.ReadWriteCloser, logger *slog.Logger) *Conn {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &Conn{rwc: rwc, reader: bufio.NewReaderSize(rwc, bufferSize), logger: logger, done: make(chan struct{})}
}

// Read decodes the next JSON object into message, as [Unmarshal] does, and
// returns its text, which is valid until the next call. Banners, terminal
// escapes and other noise are skipped. An error ends the connection.
func Read[T any](c *Conn, message *T) ([]byte, error) {
	for {
		line, err := c.next()
		if err != nil {
			return nil, c.Fail(err)
		}
		var zero T
		*message = zero
		switch err := Unmarshal(line, message); {
		case err == nil:
			return line, nil
		case errors.Is(err, ErrTooDeep) && c.OnBadLine == nil:
			return nil, c.Fail(err)
		default:
			c.skip(line, err)
		}
	}
}

// skip logs only the size: the line itself is in the wire log, redacted.
func (c *Conn) skip(line []byte, reason error) {
	c.logger.Debug("skipped output that is not a message", "bytes", len(line))
	if c.OnBadLine != nil {
		c.OnBadLine(reason)
	}
}

// next returns the next text that looks like a JSON object.
func (c *Conn) next() ([]byte, error) {
	for {
		if len(c.batch) > 0 {
			line := c.batch[0]
			c.batch = c.batch[1:]
			return line, nil
		}
		line, err := c.readLine()
		if err != nil {
			return nil, err
		}
		line = trimNoise(line)
		switch {
		case len(line) == 0:
		case line[0] == '{':
			return line, nil
		default:
			if c.batch, err = splitBatch(line); errors.Is(err, ErrTooDeep) && c.OnBadLine == nil {
				return nil, err
			} else if err != nil {
				c.skip(line, err)
			}
		}
	}
}

// readLine keeps no large buffer between lines, and copies a long line twice at
// most, however many pieces it comes in.
func (c *Conn) readLine() ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := c.reader.ReadSlice('\n')
		size += len(piece)
		goesOn := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case size > MaxLine+len("\r\n") || goesOn && size > MaxLine:
			return nil, c.dropLongLine(goesOn)
		case goesOn:
			pieces = append(pieces, bytes.Clone(piece))
		case err != nil && size == 0:
			return nil, err
		case pieces == nil:
			return piece, nil
		default:
			return slices.Concat(append(pieces, piece)...), nil
		}
	}
}

// dropLongLine reads the rest of a line that is too long, unless that line ends
// the connection.
func (c *Conn) dropLongLine(goesOn bool) error {
	if c.OnBadLine == nil {
		return ErrTooLong
	}
	for goesOn {
		_, err := c.reader.ReadSlice('\n')
		goesOn = errors.Is(err, bufio.ErrBufferFull)
	}
	c.OnBadLine(ErrTooLong)
	return nil
}

// Send queues v as one line. It fails only if v cannot be encoded or the
// connection has ended.
func (c *Conn) Send(v any) error {
	line, err := Marshal(v)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size > maxUnsent {
		c.fail(ErrNotRead)
	}
	if c.err != nil {
		return c.err
	}
	c.unsent = append(c.unsent, append(line, '\n'))
	c.size += len(line) + 1
	if !c.writing {
		c.writing = true
		c.wg.Go(c.write)
	}
	return nil
}

func (c *Conn) write() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unsent) > 0 && c.err == nil {
		line := c.unsent[0]
		c.unsent[0], c.unsent = nil, c.unsent[1:]
		c.mu.Unlock()
		_, err := c.rwc.Write(line)
		if err != nil {
			select {
			case <-c.done:
			case <-time.After(lastWords):
			}
		}
		c.mu.Lock()
		c.size -= len(line)
		if c.written != nil {
			close(c.written)
			c.written = nil
		}
		if err != nil {
			c.fail(err)
		}
	}
	c.writing = false
}

// AwaitUnsent waits until at most limit bytes are left to write, or until ctx or the
// connection ends. It lets a sender go at the pace of the reader.
func (c *Conn) AwaitUnsent(ctx context.Context, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.size > limit && c.err == nil && ctx.Err() == nil {
		if c.written == nil {
			c.written = make(chan struct{})
		}
		written := c.written
		c.mu.Unlock()
		select {
		case <-written:
		case <-c.done:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
}

// Fail ends the connection, without closing the pipes, and returns the first
// reason that it was given.
func (c *Conn) Fail(reason error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fail(reason)
	return c.err
}

func (c *Conn) fail(reason error) {
	if c.err == nil {
		c.err, c.unsent = reason, nil
		close(c.done)
	}
}

// Done returns a channel that closes when the connection has ended. At the end
// of the input, every message has been handled by then.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err returns why the connection ended, or nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close closes the pipes and waits for the connection's goroutines. It must not
// be called from a handler.
func (c *Conn) Close() error {
	_ = c.Fail(ErrClosed)
	err := c.rwc.Close()
	c.wg.Wait()
	return err
}
