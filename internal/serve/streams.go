package serve

import (
	"io"
	"strings"
)

// streams joins a reader and a writer into a connection whose Close ends any read
// or write at once, which closing a process's standard streams does not.
//
// The end of the input is reported on inputEnded and not by Read, so that the
// connection stays up for the last replies.
type streams struct {
	in         *io.PipeReader
	out        io.Writer
	inputEnded chan error
	closed     chan struct{}
}

func newStreams(in io.Reader, out io.Writer) *streams {
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, io.MultiReader(in, strings.NewReader("\n"))) // the last line may lack its end
		w.CloseWithError(err)
	}()
	return &streams{in: r, out: out, inputEnded: make(chan error, 1), closed: make(chan struct{})}
}

func (s *streams) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	if err != nil {
		select {
		case s.inputEnded <- err:
		default:
		}
		<-s.closed
	}
	return n, err
}

// Write may still use p after Close has made it return.
func (s *streams) Write(p []byte) (int, error) {
	written := make(chan error, 1)
	go func() {
		_, err := s.out.Write(p)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return 0, err
		}
		return len(p), nil
	case <-s.closed:
		return 0, io.ErrClosedPipe
	}
}

func (s *streams) Close() error {
	close(s.closed)
	return s.in.Close()
}
