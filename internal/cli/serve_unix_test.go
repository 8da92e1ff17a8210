//go:build unix

package cli

import (
	"syscall"
	"testing"
)

func TestServeEndsItsAgents(t *testing.T) {
	t.Parallel()
	for code, end := range map[int]func(*served) error{
		0:   func(s *served) error { return s.stdin.Close() },
		130: func(s *served) error { return s.cmd.Process.Signal(syscall.SIGINT) },
		143: func(s *served) error { return s.cmd.Process.Signal(syscall.SIGTERM) },
	} {
		server, _ := serveHangingTurn(newShell(t))
		if err := end(server); err != nil {
			t.Fatal(err)
		}
		server.wait().exits(code)
		server.wantAgentGone()
	}
}
