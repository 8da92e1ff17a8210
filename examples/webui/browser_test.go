//go:build realcli

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
	"github.com/agentrunner/agentrunner/providers"
)

const markup = `<img src=x onerror=document.title=1><script>document.title=2</script><a href=/>x</a>`

const slugTest = `const { slug } = require('./slug.js');
for (const [title, want] of [['Hello, World!', 'hello-world'], ['Tea & biscuits', 'tea-biscuits'], ["What's new?", 'what-s-new']]) {
  require('node:assert').equal(slug(title), want);
  console.log('ok', want);
}
`

// driver is found before a test changes the working folder.
var driver, _ = filepath.Abs("testdata/drive.mjs")

func detect(t *testing.T, id string) []providers.Agent {
	return providers.Detect(t.Context(), providers.DetectOptions{Providers: []string{id}})
}

func lastRequest(m *exampletest.Machine) at.Request {
	requests := m.Model.Requests()
	return requests[len(requests)-1]
}

func TestBrowserApprovesRealEdit(t *testing.T) {
	for _, id := range []string{"claude", "codex"} {
		t.Run(id, func(t *testing.T) {
			m := exampletest.New(t, id)
			writeFile(t, "slug.js", buggySource)
			writeFile(t, "slug.test.js", slugTest)
			source := filepath.Join(m.Dir, "slug.js")
			m.Model.Queue(
				at.Think("A run of punctuation should become one dash, so the pattern probably lacks a quantifier."),
				at.Plan("Find and fix the bug", "Run the tests", "Sum up the change"), at.ReadFile(source),
				at.Say("`slug` replaces one character at a time, and never trims the ends."), at.EditFile(source, buggyLines, mendedLines),
				at.Shell("node slug.test.js"), at.Say("Fixed, and **all three tests pass**."))
			m.Model.Queue(
				at.Think(markup), at.Shell("echo '"+markup+"' | tee markup.txt; rm slug.test.js"),
				at.WriteFile(filepath.Join(m.Dir, "denied.html"), strings.Repeat(markup+"\n", 400)), at.Say(markup))
			m.Model.Queue(at.Say("Gladly."))

			visit{scenario: "edit", agent: id}.drive(t, start(t, m.Dir, detect(t, id)))

			// Agents differ in which role a steer has.
			if body := string(lastRequest(m).Body); !strings.Contains(body, "Keep it short") || strings.Contains(body, "markup.txt") {
				t.Error("the model lacks the steer, or knows the turn that was undone")
			}
			if _, err := os.Stat("denied.html"); err == nil {
				t.Error("the denied file was written")
			}
		})
	}
}

const longCommand = `printf 'old\r\033[2K\033[1A\033[32mnew\033[0m\n' # a comment that makes the first line wider than the page's row
rm -f the-file-at-the-end.txt`

const richAnswer = "## Findings\n\n1. one\n2. [two](https://a.example/)\n\n| a | b |\n|---|--:|\n| 1 | `2 **3** 4` |\n\n````md\n```go\n2 **3** 4\n```\n````\n"

func TestBrowserKeepsConversations(t *testing.T) {
	m := exampletest.New(t, "claude")
	goOn := make(chan struct{})
	m.Model.Queue(at.Shell(longCommand), at.Say(richAnswer))
	m.Model.Queue(at.Say(strings.Repeat("Filler.\n\n", 40)+"Select me, "), at.Wait(goOn), at.Say("and more.\n\n"+strings.Repeat("Later.\n\n", 10)))
	m.Model.Queue(at.CallTool("Bash", `{"command": "until test -e over; do sleep 0.05; done", "run_in_background": true}`), at.Say("It runs."))
	m.Model.Queue(at.Say("It has ended, and now "), at.Stall())
	m.Model.Queue(at.Shell("kill -9 $PPID"))

	first := start(t, m.Dir, detect(t, "claude"))
	visit{scenario: "conversations", agent: "claude", on: map[string]func(){
		"go on":  func() { close(goOn) },
		"queued": func() { m.Model.Clear(); m.Model.Queue(at.Say("A second conversation.")) },
		"model": func() {
			if model := lastRequest(m).Model; !strings.Contains(model, "haiku") {
				t.Errorf("the model is %s", model)
			}
		},
	}}.drive(t, first)
	first.stop()

	m.Model.Queue(at.Say("I remember."))
	visit{scenario: "restarted", agent: "claude"}.drive(t, start(t, m.Dir, detect(t, "claude")))
	m.Heard(at.RoleAssistant, "## Findings")
}

func TestBrowserWithTheScriptedAgent(t *testing.T) {
	for _, browser := range []string{"chromium", "firefox-esr"} {
		t.Run(browser, func(t *testing.T) {
			dir := exampletest.New(t, "claude").Dir
			// An agent that never finishes its start.
			bin := t.TempDir()
			if err := os.WriteFile(filepath.Join(bin, providers.Cursor().Info().Command), []byte("#!/bin/sh\ncat >/dev/null\n"), 0o700); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			d := start(t, dir, []providers.Agent{{Provider: "cursor", Installed: true}})
			visit{scenario: "control", agent: "scripted", browser: browser, on: map[string]func(){"stop the daemon": d.stop}}.drive(t, d)
		})
	}
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// A visit is one of the driver's scenarios.
type visit struct {
	scenario, agent, browser string
	// on has what the driver can ask for, by the line that it prints.
	on map[string]func()
}

func (v visit) drive(t *testing.T, d site) {
	t.Helper()
	browser, err := exec.LookPath(cmp.Or(v.browser, "chromium"))
	if err != nil {
		t.Fatal(err)
	}
	node := exec.CommandContext(t.Context(), "node", driver, v.scenario, d.origin+"/#"+d.token, v.agent)
	// Chromium puts a socket in TMPDIR, and the scratch home's is too long a path for one.
	node.Env = append(os.Environ(), "BROWSER="+browser, "MARKUP="+markup, "TMPDIR=/tmp")
	var stderr bytes.Buffer
	node.Stderr = &stderr
	answers, _ := node.StdinPipe()
	requests, _ := node.StdoutPipe()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		v.on[lines.Text()]()
		fmt.Fprintln(answers)
	}
	if err := node.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
}
