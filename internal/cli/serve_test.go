package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
)

// A served is the command serve in the middle of a turn that never ends.
type served struct {
	*shell
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Scanner
	stderr bytes.Buffer
}

func serveHangingTurn(s *shell, flags ...string) (server *served, opened string) {
	server = &served{shell: s, cmd: s.command(s.fake("serve", flags...)...)}
	server.stdin, server.stdout, server.cmd.Stderr = must(server.cmd.StdinPipe()), bufio.NewScanner(must(server.cmd.StdoutPipe())), &server.stderr
	if err := server.cmd.Start(); err != nil {
		s.Fatal(err)
	}
	server.send(1, "initialize", `{"protocolVersion":1}`)
	server.send(2, "session/new", `{"mcpServers":[]}`)
	opened = server.readUntil(`"id":2`)
	var reply struct{ Result struct{ SessionID string } }
	if err := json.Unmarshal([]byte(opened), &reply); err != nil {
		s.Fatal(err)
	}
	server.send(3, "session/prompt", `{"sessionId":"`+reply.Result.SessionID+`","prompt":[{"type":"text","text":"!hang"}]}`)
	server.readUntil("hanging on")
	return server, opened
}

func (s *served) send(id int, method, params string) {
	must(fmt.Fprintf(s.stdin, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params))
}

// readUntil returns the first line with a text, and checks that all are of the protocol.
func (s *served) readUntil(text string) string {
	s.Helper()
	for s.stdout.Scan() {
		line := s.stdout.Text()
		if !strings.HasPrefix(line, `{"jsonrpc":"2.0",`) || !json.Valid([]byte(line)) {
			s.Errorf("%q is on stdout", line)
		}
		if strings.Contains(line, text) {
			return line
		}
	}
	s.Fatalf("stdout ended without %s", text)
	return ""
}

// wait checks that the prompt is answered, and that nothing follows.
func (s *served) wait() outcome {
	s.Helper()
	wantText(s.T, "the prompt's reply", s.readUntil(`"id":3`), `"code":-32800`)
	if s.stdout.Scan() {
		s.Errorf("%q follows the last reply", s.stdout.Text())
	}
	_ = s.cmd.Wait()
	return outcome{s.T, s.cmd.ProcessState.ExitCode(), "", s.stderr.String()}
}

func TestServe(t *testing.T) {
	t.Parallel()
	for mode, flags := range map[string][]string{"ask": nil, "full": {"--access", "full"}} {
		s := newShell(t)
		server, opened := serveHangingTurn(s, append(flags, "--env", "FAKE_SETTING=on")...)
		wantText(t, "the new session", opened, `"currentModeId":"`+mode+`"`)
		wantText(t, "what the agent heard", s.heard(), "env on")
		server.stdin.Close()
		server.wait().prints("")
	}
}

func TestServeWithNoProvider(t *testing.T) {
	t.Parallel()
	o := newShell(t).pipe(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`, "serve").exits(0)
	wantText(t, "the reply", o.stdout, `"error"`, "--provider")
}

func TestServeRefusesBadFlags(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, flags := range [][]string{{"--json"}, {"--resume", "1"}, {"--plan"}, {"--access", "most"}, {"--cwd", "absent"}, {"--provider", "absent"}, {"--command", "a"}} {
		if o := s.run(append([]string{"serve"}, flags...)...).exits(2, "agentrunner: "); o.stdout != "" {
			t.Errorf("with %q, stdout has %q", flags, o.stdout)
		}
	}
}
