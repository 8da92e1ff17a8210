//go:build realcli

package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/cli/term"
	"github.com/agentrunner/agentrunner/transcript"
)

func TestRealSessions(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"codex", "claude"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			s := pinnedShell(t)
			s.signIn(id, newModel(t, agenttest.Say("Twice a day.")))
			sessions := func(args ...string) outcome {
				return s.run(append([]string{"sessions", "--provider", id}, args...)...)
			}
			session := s.run("run", "--provider", id, "--json", "How often are tides?").exits(0).events()[0].SessionID

			wantText(t, "the list", sessions().exits(0, "1 conversation").stdout, session, "How often are tides?")
			wantText(t, "the conversation", sessions("show", session).exits(0).stdout, "› How often are tides?", "Twice a day.")
			if turns := must(transcript.Read(strings.NewReader(sessions("show", session, "--json").exits(0).stdout))).Snapshot().Turns; len(turns) != 1 {
				t.Errorf("the records hold %+v", turns)
			}
			sessions("rename", session, "Moon", "and", "sea").prints("")
			var list struct{ Sessions []ar.SessionInfo }
			if err := json.Unmarshal([]byte(sessions("--json").exits(0).stdout), &list); err != nil || len(list.Sessions) != 1 || list.Sessions[0].Title != "Moon and sea" {
				t.Errorf("the list is %+v, %v", list, err)
			}
			sessions("delete", session, "--json").prints(`{"version":1,"provider":"` + id + `","sessionId":"` + session + `","deleted":true}` + "\n")
			sessions("list", "--json").prints(`{"version":1,"provider":"` + id + `","sessions":[]}` + "\n")
			sessions("show", session).exits(8)
		})
	}
}

func TestRealLimits(t *testing.T) {
	t.Parallel()
	s := pinnedShell(t)
	m := newModel(t)
	m.On("Spend", agenttest.Shell("true"), agenttest.Shell("true"), agenttest.Shell("touch late.txt"), agenttest.Say("Done."))
	m.On("Retry", agenttest.Fail(529, "Overloaded"))
	s.signIn("claude", m)
	s.run("run", "--provider", "claude", "--access", "full", "--max-tokens", "1", "Spend").exits(0, "has spent its budget")
	if _, err := os.Stat(filepath.Join(s.dir, "late.txt")); err == nil {
		t.Error("the turn went on past its budget")
	}
	if o := s.run("run", "--provider", "claude", "--retry-timeout", "100ms", "Retry"); o.code == 0 || !strings.Contains(o.stderr, "the retry timeout") {
		t.Errorf("exit code %d: %s", o.code, o.stderr)
	}
}

func TestRealChatStopsTheAgentsOwnTurn(t *testing.T) {
	t.Parallel()
	s := pinnedShell(t)
	s.signIn("claude", newModel(t,
		agenttest.CallTool("Bash", `{"command": "until test -e over; do sleep 0.05; done", "run_in_background": true}`), agenttest.Say("It runs."),
		agenttest.Say("It has ended, and now "), agenttest.Stall()))
	chat := s.open("chat", "--provider", "claude", "--access", "full").see(greeting).idle()
	chat.press("Watch.\r").see("It runs.", "done in").idle().press("/state\r").see("1 turn", "work in the background")
	s.write("over", "")
	chat.see("a turn of its own", "It has ended").find("Ctrl-C stops")
	chat.press(term.KeyCtrlC).see("stopped after").idle().press("/state\r").see("2 turns").press(term.KeyCtrlD).exits(0)
}

func TestRealUndo(t *testing.T) {
	eachCLI(t, func(t *testing.T, id string) {
		s := pinnedShell(t)
		s.write("big.txt", "all my work\n")
		m := newModel(t, agenttest.Say("Noted."), agenttest.EndTurn(),
			agenttest.Shell("echo hi > a.txt; rm big.txt"), agenttest.Say("Tidied."), agenttest.Say("Gladly."))
		s.signIn(id, m)
		chat := s.open("chat", "--provider", id, "--access", "full").see(greeting).idle()
		chat.press("Keep this.\r").see("done in").idle().press("Tidy up.\r").see("done in").idle()
		chat.press("/diff\r").see("added a.txt", "+hi", "deleted big.txt", "-all my work").idle()
		s.write("a.txt", "mine\n")
		chat.press("/undo\r").see("nothing was undone", "a.txt").idle()
		s.write("a.txt", "hi\n")
		chat.press("/undo\r").see("The model has forgotten it.").idle().press("Go on.\r").see("Gladly.", "done in").idle().press(term.KeyCtrlD).exits(0)

		if s.read("a.txt") != "" || s.read("big.txt") != "all my work\n" {
			t.Error("the files are not as they were")
		}
		requests := m.Requests()
		if heard := requests[len(requests)-1].Text(agenttest.RoleUser); !strings.Contains(heard, "Keep this.") || strings.Contains(heard, "Tidy up.") {
			t.Errorf("after the undo the model got:\n%s", heard)
		}
	})
}
