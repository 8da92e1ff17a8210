package hosttools

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// heartbeat is well under the shortest silence that an agent bears, a minute.
const heartbeat = 10 * time.Second

// A stream is a response of server-sent events, which the SDK and keepAlive both
// write to. Each Write is a whole event.
type stream struct {
	mu sync.Mutex // guards writing to and flushing the response
	http.ResponseWriter
}

type streamKey struct{}

func (s *stream) Write(event []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ResponseWriter.Write(event)
}

func (s *stream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = http.NewResponseController(s.ResponseWriter).Flush() // a hang-up ends the call's context
}

// withStream lets keepAlive find the response to a call.
func withStream(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := &stream{ResponseWriter: w}
		next.ServeHTTP(s, r.WithContext(context.WithValue(r.Context(), streamKey{}, s)))
	})
}

// keepAlive keeps an agent waiting for a call until stop is called. Agents give
// up when the headers are late, when the body is silent, or when there is no
// progress. So the headers go at once, and each beat has a comment and, for an
// agent that asked for it, a notification of progress.
func keepAlive(ctx context.Context, req *mcp.CallToolRequest, beat time.Duration) (stop func()) {
	comment := func() {
		if s, ok := ctx.Value(streamKey{}).(*stream); ok {
			_, _ = s.Write([]byte(": working\n\n")) // a hang-up ends the call's context
			s.Flush()
		}
	}
	comment()

	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for beats := 1.0; ; beats++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(beat):
			}
			comment()
			if token := req.Params.GetProgressToken(); token != nil {
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: beats})
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}
