//go:build realcli

package realcli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// A clientFixture lets another program drive "agentrunner serve".
type clientFixture struct {
	*fixture
	// server is a script that runs the command, and keeps the lines of both sides.
	server string
}

// withClient runs test, and then checks the server's lines and that it has left no process.
func withClient(t *testing.T, id string, test func(clientFixture)) {
	wantIsolation(t)
	t.Parallel()
	f := newFixture(t, agent{id: id})
	defer f.enter(t)()
	f.must(os.Symlink(f.self(), f.outside("agentrunner")))
	server := f.write(f.outside("server"), fmt.Sprintf(
		"#!/bin/bash\nset -o pipefail\ncd %s\ntee -a received | ./agentrunner serve --provider %s | tee -a sent\n", f.root, id))
	f.must(os.Chmod(server, 0o755))

	test(clientFixture{f, server})

	eventually(10*time.Second, func() bool { return f.processes() == nil })
	f.wantNoProcesses()
	var lines []ar.RawMessage
	for _, name := range []string{"received", "sent"} {
		for line := range strings.Lines(f.read(f.outside(name))) {
			lines = append(lines, ar.RawMessage{Sent: name == "sent", Line: []byte(line)})
		}
	}
	f.wantIn("what the server sent", f.read(f.outside("sent")), "available_commands_update", "session/request_permission", "stopReason")
	checkACPWire(t, lines)
}

func wantIsolation(t *testing.T) {
	t.Helper()
	if os.Getenv("AGENTRUNNER_REAL_CLI") == "" {
		t.Fatal("run this test with scripts/real-cli, which keeps it from the machine's own agents")
	}
}

// run runs a client in the project, as the user of the scratch home.
func (f clientFixture) run(name string, args ...string) (output string, err error) {
	client := exec.CommandContext(f.ctx, name, args...)
	client.Dir, client.WaitDelay = f.opts.Dir, time.Second
	client.Env = append(os.Environ(), slices.DeleteFunc(slices.Clone(f.home.Env), func(entry string) bool { return !strings.Contains(entry, "=") })...)
	out, err := client.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return string(out), err
}

func TestServeToAcpx(t *testing.T) {
	for _, id := range []string{"codex", "opencode"} {
		t.Run(id, func(t *testing.T) {
			withClient(t, id, func(f clientFixture) {
				prompt := f.script(at.Shell("echo $((6 * 7)) | tee allowed.txt"), at.Say("It is written."))
				output, err := f.run("acpx", "--agent", f.server, "--approve-all", "exec", prompt)
				f.must(err)
				f.wantIn("the output of acpx", output, "42", "It is written.")
				f.wantFile(f.inside("allowed.txt"), "42\n")

				prompt = f.script(at.Shell("touch denied.txt"), at.Say("I may not."))
				output, _ = f.run("acpx", "--agent", f.server, "--deny-all", "exec", prompt) // a denial sets its exit status
				f.wantIn("the output of acpx", output, "I may not.")
				f.wantFile(f.inside("denied.txt"), absent)
			})
		})
	}
}

func TestServeToTheSDK(t *testing.T) {
	withClient(t, "claude", func(f clientFixture) {
		f.model.On("turn-work", at.Think("Let me see."), at.Plan("Write", "Run"), at.WriteFile(f.inside("written.txt"), "text\n"),
			at.Shell("cp written.txt copied.txt"), at.CallMCP("notes", "note", `{"text":"hello"}`),
			at.Question("Which colour?", "Ochre", "Teal"), at.Say("All done."))
		f.model.On("turn-denied", at.Shell("touch denied.txt"), at.Say("I may not."))
		f.model.On("turn-cancelled", at.Say("Once "), at.Stall())
		f.model.On("turn-resumed", at.Say("Resumed."))

		// Node looks for the SDK above the script.
		script := f.write(f.outside("client/main.mjs"), f.read("testdata/sdk_client.mjs"))
		f.must(os.Symlink(filepath.Join(os.Getenv("AGENTRUNNER_REAL_CLI"), "node_modules"), f.outside("client/node_modules")))
		var picture bytes.Buffer
		f.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		notes, err := json.Marshal(map[string]any{"name": "notes", "command": f.self(), "args": []string{"mcp-server", f.outside("notes")}, "env": []string{}})
		f.must(err)
		_, err = f.run("node", script, f.server, f.home.Models[1], base64.StdEncoding.EncodeToString(picture.Bytes()), string(notes))
		f.must(err)

		f.wantFile(f.inside("copied.txt"), "text\n")
		f.wantFile(f.outside("notes"), "hello\n")
		f.wantFile(f.inside("denied.txt"), absent)
		requests := f.model.Requests()
		last := requests[len(requests)-1]
		f.wantIn("the prompts after the resume", last.Text(at.RoleUser), "turn-work", "turn-resumed")
		f.wantIn("the tool results", last.Text(at.RoleTool), "Teal")
		second := requests[slices.IndexFunc(requests, func(r at.Request) bool { return strings.Contains(r.Text(at.RoleUser), "turn-denied") })]
		if second.Model == requests[0].Model {
			f.Errorf("the model is still %s", second.Model)
		}
		if !slices.ContainsFunc(second.Messages, func(m at.Message) bool { return len(m.Images) == 1 }) {
			f.Error("the picture did not reach the model")
		}
	})
}
