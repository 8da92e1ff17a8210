package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

const greeting = "Ctrl-C stops a turn, or leaves."

func (s *shell) openChat(args ...string) *terminal {
	s.Helper()
	return s.open(s.fake("chat", args...)...).see(greeting).idle()
}

func TestRunRefusesATerminalOnStdin(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	wantText(t, "the screen", s.open(s.fake("run")...).exits(2), "there is no prompt", "agentrunner chat")

	typed := s.open(s.fake("run", "--file", "-")...).press(`{"prompt":"typed"}` + "\n\x04")
	wantText(t, "the screen", typed.exits(0), "heard typed")
}

func TestRunInATerminal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.open(s.fake("run", "!work")...).see("Let me look.", "● Look around", "│ a finding", "✓ done", "All is well.", "done in").exits(0)

	var answer bytes.Buffer
	cmd := s.command(s.fake("run", "!work")...)
	cmd.Stdout = &answer
	wantText(t, "the progress", s.attach(cmd).exits(0), "● Look around")
	if answer.String() != "All is well.\n" {
		t.Errorf("stdout is %q", answer.String())
	}
}

func TestTerminalGetsNoControlCharacters(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	wants := []string{"thought " + controlsEscaped, `title \x1b]0;title\x07`, "output " + controlsEscaped, "text " + controlsEscaped}
	wantText(t, "run's screen", s.open(s.fake("run", "!controls", "--then", "!fail")...).exits(1), wants...)
	wantText(t, "the records", s.open(s.fake("run", "--json", "!controls")...).exits(0), `\u007f\u009b`)
	wantText(t, "chat's screen", s.openChat().press("!controls\r").see("done in").idle().press(term.KeyCtrlD).exits(0), wants...)
}

func TestChatLeavesOnlyTheConversationOnScreen(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	long := strings.Repeat("seven77 ", 11) + "end"
	chat := s.openChat().press("!work\r").see("done in").idle().press(long + "\r").see("done in").idle()
	screen := chat.press(term.KeyCtrlC).exits(0)
	want := `
› !work

Let me look.

● Look around
  │ a finding
  ✓ done

All is well.

done in Ns

› seven77 seven77 seven77 seven77 seven77 seven77 seven77 seven77 seven77
seven77 seven77 end

heard seven77 seven77 seven77 seven77 seven77 seven77 seven77 seven77 seven77
seven77 seven77 end

done in Ns
"agentrunner chat --continue" in this folder reopens the conversation.

`
	_, got, _ := strings.Cut(regexp.MustCompile(`in [\d.]+s`).ReplaceAllString(screen, "in Ns"), greeting+"\n")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the screen (-want +got):\n%s", diff)
	}
	s.wantAgentGone()
}

func TestChatApprovals(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.openChat()
	ask := func() *terminal {
		return chat.press("!write\r").see("● Edit note.txt", "+a new line", "Make this change?")
	}

	ask().press("\rn\r").see("not allowed: denied by the user", "I may not.", "done in").idle()
	ask().press("yes, but elsewhere\r").see("not allowed: yes, but elsewhere", "done in").idle()
	ask().press("y" + term.KeyCtrlC).see("stopped after").idle()
	if s.read("note.txt") != "" {
		t.Fatal("the file was written without a yes")
	}
	ask().press("y\r").see("Written.", "done in").idle()
	if s.read("note.txt") == "" {
		t.Fatal("the file was not written after a yes")
	}
	ask().press("a\r").see("Written.", "done in").idle()
	chat.press("!write\r").see("Written.", "done in").idle().press("/exit\r").exits(0)
}

func TestChatCtrlCThenContinue(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.openChat().press("one\r").see("heard one", "done in").idle()
	pid := string(must(os.ReadFile(filepath.Join(s.home, fakePID))))
	chat.press("!hang\r").see("hanging on").press("dropped\r").find("1 line queued")
	chat.press(term.KeyCtrlC).see("not sent: dropped", "stopped after").idle()
	chat.press("!hang\r").see("hanging on").press("/cancel\r").see("stopped after").idle()
	chat.press("two\r").see("heard two", "done in").idle()
	if now := string(must(os.ReadFile(filepath.Join(s.home, fakePID)))); now != pid {
		t.Error("Ctrl-C restarted the agent")
	}
	chat.press("half a line" + term.KeyCtrlC + term.KeyCtrlC).exits(0)

	s.openChat("--continue").press("!recall\r").see("earlier: one two\n").idle().press(term.KeyCtrlD).exits(0)
}

func TestChatQueuesForAnAgentThatCannotBeSteered(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.open(s.fake("chat")...).see(greeting).press("one\rtwo\r").see("heard one", "heard two", "done in").idle().press(term.KeyCtrlD).exits(0)
}

func TestChatEditing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.openChat()
	chat.press("wrld\x1b[D\x1b[D\x1b[Do\x01héllo \r").see("heard héllo world\n", "done in").idle()
	chat.press("\x1b[A\x17again\r").see("heard héllo again\n", "done in").idle()
	chat.press(term.PasteStart+"pasted\r/exit"+term.PasteEnd+"\r").see("heard pasted\n/exit\n", "done in").idle()
	long := strings.Repeat("0123456789", 1000)
	chat.press(long + "\r").see("done in").idle().press("/ex\t\r")
	for _, row := range lines(chat.exits(0)) {
		if len([]rune(row)) >= terminalWidth && !strings.Contains(row, s.dir) {
			t.Fatalf("a row reaches the terminal's edge: %s", row)
		}
	}
	wantText(t, "what the agent got", s.heard(), "prompt "+long+"\n")
}

func TestChatOutlivesFailures(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.openChat().press("one\r").see("done in").idle()
	chat.press("!crash\r").see("✗ ", "out of luck").idle()
	chat.press("/cwd nowhere\r").see("there is no folder").idle()
	chat.press("/exti\r").see("no such command").idle()
	chat.press("!recall\r").see("earlier: one\n").idle().press(term.KeyCtrlD).exits(0)

	wantText(t, "the screen", s.open("chat", "--provider", "codex").exits(4), "install it with")
}

func TestChatCtrlCWhileTheAgentStarts(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.open(s.fake("chat", "--arg", "mute")...)
	chat.find("starting ACP agent")
	wantText(t, "the screen", chat.press(term.KeyCtrlC).exits(130), "stopped while starting")
}

func TestChatEndsOnSIGTERM(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.openChat().press("!write\r").see("Make this change?")
	_ = chat.cmd.Process.Signal(syscall.SIGTERM)
	chat.exits(143)
	s.wantAgentGone()
}

func TestChatRecordsBesideATerminal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	var records bytes.Buffer
	cmd := s.command(s.fake("chat", "--json")...)
	cmd.Stdout = &records
	s.attach(cmd).see(greeting).press("!write\r").see("Make this change?").press("y\r").see("done in").idle().press(term.KeyCtrlD).exits(0)
	if got := ofType(outcome{T: t, stdout: records.String()}.events(), ar.EventPermission); len(got) != 1 || !*got[0].Allowed {
		t.Errorf("the permission records are %+v", got)
	}
}

func TestChatLowersAccessInMidTurn(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	chat := s.openChat().press("!twice\r").see("Make this change?").press("/access read-only\r").see("Access is now read-only.")
	chat.press("y\r").see("not allowed: access is read-only", "not allowed: access is read-only", "done in").idle().press(term.KeyCtrlD).exits(0)
	if s.read("note.txt") != "" {
		t.Error("the file was written")
	}
}

func TestChatCompletesTheAgentsCommands(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.openChat().press("/re\t").see("/rename  /review").press("v\t a.go\r").see("heard /review a.go", "done in").idle().press(term.KeyCtrlD).exits(0)
}
