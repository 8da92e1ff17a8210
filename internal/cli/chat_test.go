package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
)

func TestChatFromAPipe(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.pipe("one\n\n!recall\n/exit\nunsent\n", s.fake("chat")...).prints("heard one\nearlier: one\n")
	if o := s.pipe("one\n!auth\nunsent\n", s.fake("chat")...).exits(3); o.stdout != "heard one\n" {
		t.Errorf("stdout is %q", o.stdout)
	}
	s.pipe("/new idea\n", s.fake("chat")...).exits(2, "start it with a space")
	s.pipe("one\ncaf\xe9\n", s.fake("chat")...).exits(2, "stdin, line 2: this is not UTF-8")
	if strings.Contains(s.heard(), "unsent") {
		t.Error("a line was sent after the chat had ended")
	}
}

func TestChatCommandsNeverReachTheAgent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	sub := filepath.Dir(s.write("sub folder/file", ""))
	o := s.pipe("one\n/help\n/session\n/state\n/cwd\n/model\n/cancel\n/new\n!recall\n/cwd sub folder\n/usr/bin is a path\n/exit\n",
		s.fake("chat", "--json", "--trust-project")...)
	events := o.events()
	sessions := ofType(events, ar.EventSession)
	if len(sessions) != 3 || sessions[0].SessionID == sessions[1].SessionID || sessions[2].Cwd != sub {
		t.Fatalf("the sessions are %+v\n%s", sessions, o.stderr)
	}
	o.exits(0, "In a chat:", "\n"+sessions[0].SessionID+"\n", "access    read-only", "usage     1 turn", "\n"+s.dir+"\n",
		"The model is", "No turn is running.", "New conversation in "+sub, "--trust-project was for the folder before")
	if got := ofType(events, ar.EventDone)[1].Output; got != "earlier:" {
		t.Errorf("after /new the agent recalled %q", got)
	}
	if heard := s.heard(); strings.Count(heard, "prompt ") != 3 || !strings.Contains(heard, "/usr/bin is a path") {
		t.Errorf("the agent got:\n%s", heard)
	}
}

func TestCwdTakesTheHomeFolder(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.pipe("/cwd ~\n", s.fake("chat")...).exits(0, "New conversation in "+must(filepath.EvalSymlinks(s.home))+"\n")
}

func TestContinue(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	other := filepath.Dir(s.write("other/file", ""))
	s.pipe("here\n", s.fake("chat")...).exits(0)
	s.pipe("there\n", s.fake("chat", "--cwd", other)...).exits(0)
	// Neither a chat with no turn nor one that failed displaces the latest.
	s.pipe("/exit\n", s.fake("chat")...).exits(0)
	s.pipe("!auth\n", s.fake("chat")...).exits(3)

	s.pipe("!recall\n", s.fake("chat", "--continue")...).prints("earlier: here\n")
	s.pipe("!recall\n", "chat", "--continue", "--cwd", "other", "--asks-first", "--command", s.self, "--arg", "fake-agent").prints("earlier: there\n")
	s.run("chat", "--continue", "--provider", "codex").exits(2, "was with acp, not codex")
	s.run(s.fake("chat", "--continue", "--resume", "x")...).exits(2, "not both")

	folder := filepath.Join(s.home, ".local", "state", "agentrunner", "chat")
	files := must(os.ReadDir(folder))
	if len(files) != 2 {
		t.Fatalf("the state folder holds %v, want a file for each folder", files)
	}
	for _, file := range files {
		if mode := must(file.Info()).Mode(); runtime.GOOS != "windows" && mode.Perm() != 0o600 {
			t.Errorf("a state file has mode %v", mode)
		}
	}
	for content, want := range map[string]struct {
		code int
		says string
	}{
		`{"version": 2, "sessionId": {}}`: {2, "from a newer agentrunner"},
		`{"version": 1, "provi`:           {1, "is damaged"},
		`{"version": 1}`:                  {1, "is damaged"},
	} {
		for _, file := range files {
			if err := writeFile(filepath.Join(folder, file.Name()), content); err != nil {
				t.Fatal(err)
			}
		}
		s.run(s.fake("chat", "--continue")...).exits(want.code, want.says)
	}
}

func TestChatGoesOnWhenItsStateCannotBeSaved(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.env = append(s.env, "XDG_STATE_HOME="+s.write("a file", ""))
	if o := s.pipe("hi\n", s.fake("chat")...).exits(0, "--continue will not find"); o.stdout != "heard hi\n" {
		t.Errorf("stdout is %q", o.stdout)
	}
}

// testdata/v1 holds what version 1 wrote. Those files never change, and nor
// does the place where they are looked for.
func TestVersion1StateOpens(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_STATE_HOME", base)
	path := filepath.Join(base, "agentrunner", "chat", "ea0135bca5e3bd815f5b7b8f8c83d86f.json")
	if err := writeFile(path, string(must(os.ReadFile("testdata/v1/state.json")))); err != nil {
		t.Fatal(err)
	}
	want := chatState{1, "/project", "codex", "s-1", "gpt-5.5", "high", time.Date(2026, 12, 31, 10, 0, 0, 0, time.UTC)}
	if diff := cmp.Diff(want, must(loadState("/project"))); diff != "" {
		t.Errorf("the state (-want +got):\n%s", diff)
	}
	r := request{Dir: "/project"}
	if err := r.continueLatest(); err != nil || r.Provider != "codex" || r.SessionID != "s-1" || r.Model != "gpt-5.5" || r.Effort != "high" {
		t.Errorf("--continue gives %+v, %v", r, err)
	}
}

func TestChoose(t *testing.T) {
	q := ar.Question{Choices: []ar.Choice{{Label: "red"}, {Label: "blue"}}}
	for _, c := range []struct {
		multiple bool
		line     string
		want     []string
	}{
		{false, " 2", []string{"blue"}},
		{false, "3", []string{"3"}},
		{false, "1,2", []string{"1,2"}},
		{false, "2 please", []string{"2 please"}},
		{true, "2, 1", []string{"blue", "red"}},
	} {
		q.Multiple = c.multiple
		if got := choose(q, c.line); !cmp.Equal(got, c.want) {
			t.Errorf("%q picks %q, want %q", c.line, got, c.want)
		}
	}
}

func TestChatRunsTheAgentsCommands(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	o := s.pipe("/help\n/review a.go\n/tmp is full\n/reviw\n", s.fake("chat")...).exits(2, "/review [file]", `faults \x1b]0;`, "no such command")
	if strings.Contains(o.stderr, "Hidden") {
		t.Error("the help lists a command that cannot be reached")
	}
	// Text that starts with a slash gets an invisible character, which keeps the agent from running it.
	wantText(t, "what the agent got", s.heard(), "prompt /review a.go\nprompt \u200b/tmp is full\n")
}

func TestChatChangesAccessAndPlans(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	o := s.pipe("/access\n/access edit\n/plan !write\n/plan\n!write\n/state\n/limits\n/access root\n", s.fake("chat")...)
	o.exits(2, "Access is read-only.", "Access is now edit.", "edit · planning", "does not tell its limits", `unknown access "root"`)
	if s.read("note.txt") != "" || strings.Count(s.heard(), "you are planning") != 2 {
		t.Fatal("the two turns were not plans")
	}
	s.pipe("/access edit\n/plan\n/new\n!write\n", s.fake("chat", "--plan")...).exits(0, "Planning is off.")
	if s.read("note.txt") == "" {
		t.Error("the level did not follow into the new conversation")
	}
}

// withGit puts Git, and nothing else, on the shell's PATH.
func (s *shell) withGit() *shell {
	bin := s.TempDir()
	if err := os.Symlink(must(exec.LookPath("git")), filepath.Join(bin, "git")); err != nil {
		s.Fatal(err)
	}
	s.env = append(s.env, "PATH="+bin)
	return s
}

func TestChatShowsAndUndoesFiles(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.pipe("one\n/diff\n", s.fake("chat")...).exits(2, "checkpoints need Git")
	s.withGit().pipe("one\n/undo\n", s.fake("chat", "--no-undo")...).exits(2, "--no-undo turns")
	s.pipe("!write\none\n/undo\n/diff\n/undo\n/undo\n", s.fake("chat", "--access", "edit")...).exits(2,
		"which changed 0 files.\nThe model still remembers it", "added note.txt\n@@ -0,0 +1 @@\n+a new line\n", "which changed 1 file.", "no turn to go back over")
	if s.read("note.txt") != "" {
		t.Error("the file is still there")
	}
}
