package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// via returns a command's words with the flags that lead to the fake agent behind serve.
func (s *shell) via(command string, args ...string) []string {
	words := []string{command}
	for _, word := range append([]string{s.self}, s.fake("serve")...) {
		words = append(words, "--via", word)
	}
	return append(words, args...)
}

func TestRunVia(t *testing.T) {
	s := newShell(t)
	far := must(filepath.EvalSymlinks(t.TempDir()))
	events := s.run(s.via("run", "--json", "--cwd", far, "--env", "FAKE_SETTING=crossed", "Ahoy")...).exits(0).events()
	if first, last := events[0], events[len(events)-1]; first.Cwd != far || first.Provider != "acp" || !strings.Contains(last.Output, "Ahoy") {
		t.Errorf("the events are %+v", events)
	}
	wantText(t, "what the agent heard", s.heard(), "env crossed")

	s.run(s.via("run", "--asks-first", "Ahoy")...).exits(2, "on the far side")
	s.run(s.via("run", "--provider", "claude", "Ahoy")...).exits(4, "claude was not found")
	s.run(s.via("run", "--mcp-config", s.write("mcp.json", `{"mcpServers":{"a":{"command":"a","cwd":"."}}}`), "Ahoy")...).exits(2, "does not work with --via")
	s.run("run", "--via", s.self, "--via", "serve", "Ahoy").exits(2, "no provider")
}

func TestChatViaKeepsNothingOfTheFarFolder(t *testing.T) {
	s := newShell(t)
	s.pipe("Ahoy\n/undo\n", s.via("chat", "--cwd", s.dir)...).exits(2, "the files are on the far side")
	s.pipe("Ahoy\n", s.via("chat", "--continue")...).exits(2, "use --resume")
	s.pipe("Ahoy\n", "chat", "--continue").exits(8, "no earlier chat")
}

func TestDetectVia(t *testing.T) {
	s := newShell(t)
	wantText(t, "stdout", s.run("detect", "--via", s.self, "--via", "serve").exits(0).stdout, "claude", "not installed")
	s.run("detect", "--via", filepath.Join(os.TempDir(), "no-such-ssh")).exits(4, "no-such-ssh")
}
