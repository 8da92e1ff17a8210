//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	ar "github.com/agentrunner/agentrunner"
)

// wantAgentGone checks that the fake agent did not outlive the command.
func (s *shell) wantAgentGone() {
	s.Helper()
	pid := must(strconv.Atoi(string(must(os.ReadFile(filepath.Join(s.home, fakePID))))))
	if syscall.Kill(pid, 0) == nil {
		s.Errorf("the agent, process %d, is still there", pid)
	}
}

func TestSignals(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		for _, c := range []struct{ name, command, input, after string }{
			{"run", "run", "", "hanging on"},
			{"chat in a turn", "chat", "!hang\n", "hanging on"},
			{"chat waiting for a line", "chat", "hi\n", `"done"`},
		} {
			t.Run(signal.String()+"/"+c.name, func(t *testing.T) {
				s := newShell(t)
				args := s.fake(c.command, "--json")
				if c.command == "run" {
					args = append(args, "!hang")
				}
				cmd := s.command(args...)
				must(io.WriteString(must(cmd.StdinPipe()), c.input)) // and it stays open
				events := s.watch(cmd, c.after, func() { _ = cmd.Process.Signal(signal) }).exits(code, "stopped by SIG").events()
				if last := events[len(events)-1]; last.Error == nil || last.Error.Kind != ar.ErrCanceled {
					t.Errorf("the last record is %+v", last)
				}
				s.wantAgentGone()
			})
		}
	}
}

func TestServerInAFolder(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	dir := filepath.Dir(s.write("a folder/file", ""))
	s.pipe("input\n", inDirCommand, dir, "/bin/sh", "-c", `read line; echo "$line $1"; pwd -P`, "sh", "--json").prints("input --json\n" + dir + "\n")
	s.run(inDirCommand, dir, "./absent").exits(1, "./absent")

	cmd := s.command(inDirCommand, dir, "/bin/sh", "-c", `trap 'echo stopped; exit' TERM; echo ready; read line`)
	must(cmd.StdinPipe()) // it stays open
	wantText(t, "the server's output", s.watch(cmd, "ready", func() { _ = cmd.Process.Signal(syscall.SIGTERM) }).exits(143).stdout, "stopped")
}

// This is "agentrunner run --json | head -1".
func TestClosedStdoutStopsTheAgent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	var stderr bytes.Buffer
	cmd := s.command(s.fake("run", "--json", "!flood", "--then", "never")...)
	cmd.Stderr = &stderr
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	first := must(bufio.NewReader(stdout).ReadString('\n'))
	stdout.Close()
	_ = cmd.Wait()
	o := outcome{t, cmd.ProcessState.ExitCode(), first, stderr.String()}.exits(130, "the reader of the output closed it")
	if o.events()[0].Type != ar.EventSession || strings.Count(o.stderr, "\n") != 1 {
		t.Errorf("stdout began with %q, and stderr is %q", first, o.stderr)
	}
	s.wantAgentGone()
	if strings.Contains(s.heard(), "never") {
		t.Error("another turn began after stdout was closed")
	}
}

func TestAnswerThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	var stderr bytes.Buffer
	readOnly := must(os.Open(s.write("out", "")))
	defer readOnly.Close()
	cmd := s.command(s.fake("run", "hi")...)
	cmd.Stdout, cmd.Stderr = readOnly, &stderr
	_ = cmd.Run()
	outcome{t, cmd.ProcessState.ExitCode(), "", stderr.String()}.exits(1, "cannot write the output")
}

func TestDetectedAgents(t *testing.T) {
	s := newShell(t)
	bin := t.TempDir()
	s.env = append(s.env, "PATH="+bin)
	for name, script := range map[string]string{
		"claude":   `case $1 in --version) echo "99.0.0 (Claude Code)";; auth) echo '{"loggedIn":true}';; *) echo "it was claude" >&2; exit 1;; esac`,
		"opencode": `printf 'no \033[31mlibrary\007\n' >&2; exit 127`,
	} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	table := s.run("detect").exits(0).stdout
	wantText(t, "the table", oneLine(table), "claude signed in 99.0.0 "+filepath.Join(bin, "claude"), "opencode cannot run", "codex not installed", "library")
	if strings.ContainsAny(table, "\x1b\a") {
		t.Errorf("a probe's control characters got out: %q", table)
	}
	s.run("run", "hi").exits(7, "it was claude") // the first that is installed
	wantText(t, "the report", s.run("doctor").exits(7, "claude, opencode did not pass").stdout, "FAIL  start")
}
