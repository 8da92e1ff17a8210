//go:build realcli

package cli

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

// eachCLI runs a test on each of the four main agents.
func eachCLI(t *testing.T, test func(t *testing.T, id string)) {
	t.Parallel()
	for _, id := range []string{"codex", "claude", "opencode", "pi"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			test(t, id)
		})
	}
}

// pinnedShell returns a shell whose PATH has the pinned CLIs.
func pinnedShell(t *testing.T) *shell {
	t.Helper()
	if os.Getenv("AGENTRUNNER_REAL_CLI") == "" {
		t.Fatal("run this test with scripts/real-cli test")
	}
	s := newShell(t)
	s.env = append(s.env, "PATH="+os.Getenv("PATH"), "SHELL="+os.Getenv("SHELL"))
	return s
}

// signIn points the shell's user at a scripted model.
func (s *shell) signIn(id string, m *agenttest.Model) *agenttest.Home {
	home := must(agenttest.NewHome(s.home, id, m))
	for _, entry := range home.Env {
		if strings.Contains(entry, "=") {
			s.env = append(s.env, entry)
		}
	}
	return home
}

func newModel(t *testing.T, steps ...agenttest.Step) *agenttest.Model {
	m := agenttest.NewModel(steps...)
	t.Cleanup(m.Close)
	return m
}

func TestRealRun(t *testing.T) {
	eachCLI(t, func(t *testing.T, id string) {
		const command, answer = "echo $((6 * 7)) | tee sum.txt", "The product is in sum.txt, and it is 42."
		s := pinnedShell(t)
		// The model finishes its answer only once the start of it is on stdout.
		streamed := make(chan struct{})
		s.signIn(id, newModel(t, agenttest.Think("A shell can multiply."), agenttest.Shell(command),
			agenttest.Say(answer[:15]), agenttest.Wait(streamed), agenttest.Say(answer[15:])))

		o := s.watch(s.command("run", "--json", "--provider", id, "--access", "full", "Multiply six by seven."),
			`"text_delta"`, func() { close(streamed) }).exits(0)
		events := o.events()
		if err := agenttest.CheckEvents(events); err != nil {
			t.Error(err)
		}
		said := func(kind ar.EventType) (text string) {
			for _, e := range ofType(events, kind) {
				text += e.Text
			}
			return strings.TrimSpace(text)
		}
		starts, ends := ofType(events, ar.EventToolStart), ofType(events, ar.EventToolEnd)
		for what, ok := range map[string]bool{
			"a session first":       events[0].Type == ar.EventSession && events[0].Provider == id,
			"the thinking":          said(ar.EventThinkingDelta) == "A shell can multiply.",
			"the text in pieces":    said(ar.EventTextDelta) == answer && len(ofType(events, ar.EventTextDelta)) > 1,
			"the command's input":   len(starts) == 1 && starts[0].Command == command && bytes.Contains(starts[0].Input, []byte("6 * 7")),
			"the command's output":  len(ends) == 1 && strings.TrimSpace(ends[0].Output) == "42" && !ends[0].IsError,
			"the command's effect":  s.read("sum.txt") == "42\n",
			"done, with the answer": events[len(events)-1].Type == ar.EventDone && events[len(events)-1].Output == answer,
			"an empty stderr":       o.stderr == "",
		} {
			if !ok {
				t.Errorf("want %s:\n%s%s", what, o.stdout, o.stderr)
			}
		}
	})
}

func TestRealDemo(t *testing.T) {
	eachCLI(t, func(t *testing.T, id string) {
		s := pinnedShell(t)
		wantText(t, "the demo", s.run("demo", "--provider", id).exits(0).stdout,
			"with a scripted model", "● Edit greeting.txt", "-Helo, world!", "+Hello, world!", "● $ cat greeting.txt\n  │ Hello, world!", "done in")
		if files := append(must(os.ReadDir(s.dir)), must(os.ReadDir(s.home))...); len(files) > 0 {
			t.Errorf("the demo left %v in the user's folders", files)
		}
	})
}

// examinee returns a model for the doctor's prompts. The codes are random, so it
// can answer only with those that it finds in what the agent sends it. It never
// finds one that starts with blind.
func examinee(t *testing.T, blind string) *agenttest.Model { return examineeOn(t, newModel(t), blind) }

func examineeOn(t *testing.T, m *agenttest.Model, blind string) *agenttest.Model {
	// Like a real model it takes time, or else the pieces could merge into one.
	pause := make(chan struct{})
	go func() {
		defer close(pause)
		if sendUnlessDone(t.Context(), pause, struct{}{}) {
			time.Sleep(time.Second)
		}
	}()
	m.On(askStreaming, agenttest.Say("one two three "), agenttest.Wait(pause), agenttest.Wait(pause), agenttest.Say("and so on"))
	m.On(askEndless, agenttest.Say("Once upon a time there was a lighthouse. "), agenttest.Stall())
	m.On(askAfter, agenttest.Say("Ready."))

	var scripted sync.Map
	once := func(prompt, stage string, step agenttest.Step) {
		if _, again := scripted.LoadOrStore(prompt+stage, true); !again {
			m.On(prompt, step)
		}
	}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(m.URL)))
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a cancel breaks the connection
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		find := func(pattern string) string { return string(regexp.MustCompile(pattern).Find(body)) }
		for prompt, prefix := range map[string]string{askSystem: "build", askSkill: "codename", askMCP: "number", askResume: "locker"} {
			switch code := find(prefix + `-[a-z2-7]{8}\b`); {
			case !bytes.Contains(body, []byte(prompt)):
			case code != "" && prefix != blind:
				once(prompt, "answer", agenttest.Say(code))
			case prompt == askSkill:
				once(prompt, "look", agenttest.ReadFile(find(`/[\w/.-]+/release-name/SKILL\.md`)))
			case prompt == askMCP:
				once(prompt, "look", agenttest.CallMCP(doctorServerName, doctorToolName, "{}"))
			default:
				once(prompt, "answer", agenttest.Say("I do not know."))
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return &agenttest.Model{URL: front.URL}
}

func TestRealDoctor(t *testing.T) {
	eachCLI(t, func(t *testing.T, id string) {
		s := pinnedShell(t)
		s.signIn(id, examinee(t, ""))
		if report := s.run("doctor", id).exits(0).stdout; strings.Count(report, "\n  ok ") != 7 {
			t.Errorf("want seven checks passed:\n%s", report)
		}
	})
}

func TestRealDoctorFails(t *testing.T) {
	t.Parallel()
	s := pinnedShell(t)
	s.signIn("codex", examinee(t, "build"))
	report := s.run("doctor", "codex").exits(1, "codex did not pass").stdout
	if !strings.Contains(report, "FAIL  system prompt") || strings.Count(report, "\n  ok ") != 6 {
		t.Errorf("want the system prompt alone to fail:\n%s", report)
	}

	s = pinnedShell(t)
	s.signIn("codex", newModel(t, agenttest.Fail(http.StatusUnauthorized, "bad key")))
	wantText(t, "the report", s.run("doctor", "codex").exits(3, "codex login").stdout, "FAIL  streaming")
}

func TestRealChat(t *testing.T) {
	eachCLI(t, func(t *testing.T, id string) {
		s := pinnedShell(t)
		m := newModel(t)
		m.On("make a file", agenttest.WriteFile(filepath.Join(s.dir, "note.txt"), "a new line\n"), agenttest.Say("It is made."))
		m.On("take your time", agenttest.Say("This is slow. "), agenttest.Stall())
		m.On("still there", agenttest.Say("Still here."))
		m.On("welcome back", agenttest.Say("Glad to be back."))
		s.signIn(id, m)

		chat := s.open("chat", "--provider", id).see(greeting).press("make a file\r").see("+a new line", "Make this change?")
		if s.read("note.txt") != "" {
			t.Error("the file was written before the answer")
		}
		chat.press("y\r").see("It is made.", "done in").idle()
		if s.read("note.txt") != "a new line\n" {
			t.Error("the file was not written after a yes")
		}
		chat.press("take your time\r").see("This is").press(term.KeyCtrlC).see("stopped after").idle()
		chat.press("still there?\r").see("Still here.", "done in").idle().press(term.KeyCtrlC).exits(0)

		screen := s.open("chat", "--continue").see(greeting).press("welcome back\r").see("Glad to be back.", "done in").idle().press(term.KeyCtrlD).exits(0)
		requests := m.Requests()
		wantText(t, "the history that the model got", requests[len(requests)-1].Text(agenttest.RoleAssistant), "It is made.", "Still here.")
		if strings.Contains(screen, "Still here.") {
			t.Errorf("old text was replayed:\n%s", screen)
		}
	})
}

func TestRealChatQuestionSteerAndModel(t *testing.T) {
	t.Parallel()
	s := pinnedShell(t)
	release := make(chan struct{})
	m := newModel(t,
		agenttest.Question("Which colour?", "red", "blue"), agenttest.Say("Noted."),
		agenttest.Say("Looking. "), agenttest.Wait(release), agenttest.ReadFile(s.write("a.txt", "a\n")), agenttest.Say("Steered."),
		agenttest.Say("Switched."))
	home := s.signIn("claude", m)
	last := func() agenttest.Request { return m.Requests()[len(m.Requests())-1] }

	chat := s.open("chat", "--provider", "claude").see(greeting)
	chat.press("ask me\r").see("2. blue").press("2\r").see("Noted.", "done in").idle()
	if answer := last().Text(agenttest.RoleTool); !strings.Contains(answer, "blue") || strings.Contains(answer, `"red"`) {
		t.Errorf("the model got the answer %q", answer)
	}

	chat.press("look\r").see("Looking.").press("turn left\r").see("sees this at its next step")
	close(release)
	chat.see("Steered.", "done in").idle()
	wantText(t, "the request", string(last().Body), "turn left")

	chat.press("/model\r").see("/model NAME").idle().press("/model " + home.Models[1] + "\r").see("The model is now").idle()
	chat.press("go on\r").see("Switched.", "done in").idle().press("/exit\r").exits(0)
	if got := last().Model; got != home.Models[1] {
		t.Errorf("the model is %s, want %s", got, home.Models[1])
	}
}

func TestRealModelEffortForkAndTrust(t *testing.T) {
	t.Parallel()
	s := pinnedShell(t)
	m := newModel(t, agenttest.Say("First."), agenttest.Say("Second."))
	home := s.signIn("claude", m)
	s.write(".claude/settings.json", `{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":"echo ran > hook.txt"}]}]}}`)

	first := s.run("run", "--json", "--provider", "claude", "--model", home.Models[1], "--effort", "low", "one").exits(0).events()[0]
	if got := m.Requests()[0]; got.Model != home.Models[1] || got.Effort != "low" || s.read("hook.txt") != "" {
		t.Errorf("the model is %q, the effort %q, and the project's hook wrote %q", got.Model, got.Effort, s.read("hook.txt"))
	}
	fork := s.run("run", "--json", "--provider", "claude", "--resume", first.SessionID, "--fork", "--trust-project", "two").exits(0).events()[0]
	wantText(t, "the fork's history", m.Requests()[1].Text(agenttest.RoleAssistant), "First.")
	if fork.SessionID == first.SessionID || s.read("hook.txt") == "" {
		t.Errorf("the fork of %s is %s, and the project's hook wrote %q", first.SessionID, fork.SessionID, s.read("hook.txt"))
	}
}

func TestRealServerRunsInItsFolder(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"codex", "claude", "opencode", "pi", "gemini", "qwen", "copilot"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			s := pinnedShell(t)
			m := newModel(t, agenttest.CallMCP(doctorServerName, doctorToolName, "{}"), agenttest.Say("Called."))
			s.signIn(id, m)
			script := s.write("my $tools/serve", "#!/bin/sh\nexec '"+s.self+"' "+doctorServerCommand+` "[$(pwd -P)|$1|$KEY]"`)
			if err := os.Chmod(script, 0o700); err != nil {
				t.Fatal(err)
			}
			s.env = append(s.env, "WORD=two words")
			s.write("mcp.json", `{"servers": {"doctor": {"command": "./serve", "args": ["${WORD}"], "env": {"KEY": "${env:WORD}"}, "cwd": "my $tools"}}}`)
			s.run("run", "--provider", id, "--mcp-config", "mcp.json", "Call it.").exits(0)
			requests := m.Requests()
			wantText(t, "the tool's result", requests[len(requests)-1].Text(agenttest.RoleTool), "["+filepath.Dir(script)+"|two words|two words]")
		})
	}
}

func TestRealDenialsNameTheFlag(t *testing.T) {
	t.Parallel()
	s := pinnedShell(t)
	notes := s.write("outside/notes.txt", "the tide is at noon\n")
	outside, project := filepath.Dir(notes), filepath.Dir(s.write("project/file", ""))
	m := newModel(t)
	s.signIn("claude", m)
	run := func(step agenttest.Step, flags ...string) outcome {
		m.Queue(step, agenttest.Say("Done."))
		return s.run(append([]string{"run", "--provider", "claude", "--cwd", project, "Go."}, flags...)...)
	}
	write := agenttest.WriteFile(filepath.Join(outside, "new.txt"), "new\n")

	run(agenttest.ReadFile(notes)).exits(0, "read-only access denied 1 tool call: --read-dir DIR")
	run(write).exits(0, "--access edit with --write-dir DIR")
	run(write, "--access", "edit").exits(0, "edit access denied 1 tool call: --write-dir DIR")
	run(write, "--write-dir", "outside").exits(0, ": --access edit allows")

	// A chat keeps the folders when it moves.
	m.Queue(write, agenttest.Say("Done."))
	s.write("elsewhere/file", "")
	s.pipe("/cwd ../elsewhere\nGo.\n", "chat", "--provider", "claude", "--cwd", project, "--access", "edit", "--write-dir", "outside").exits(0)
	if s.read("outside/new.txt") != "new\n" {
		t.Error("--write-dir did not allow the edit")
	}
	run(agenttest.ReadFile(notes), "--read-dir", "outside").prints("Done.\n")
	wantText(t, "the tool's result", m.Requests()[len(m.Requests())-1].Text(agenttest.RoleTool), "the tide is at noon")
}
