package agentrunner

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/internal/redact"
)

func TestSteersStayOutOfTheLog(t *testing.T) {
	var log strings.Builder
	tap := newTap(&Options{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}, new(redact.Set))
	steers := steering{queue: make(chan *Steer, 1)}
	tap.hidePrompt("a private prompt", &steers)
	steers.add("a private steer")
	tap.observe(true, []byte(`{"visible":["a private prompt","a private steer"]}`+"\n"))
	if got := log.String(); strings.Contains(got, "private") || !strings.Contains(got, "visible") {
		t.Error(got)
	}
}
