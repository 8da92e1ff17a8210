package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// A Node launcher under a desktop app's short PATH is tested with detection, in
// package providers.
var launches = []fault{
	{
		name: "launch/inherited variables",
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say(fmt.Sprintf("%q", []string{os.Getenv("CLAUDECODE"), os.Getenv("FAULTS_API_KEY"), os.Getenv("FAULTS_KEPT")}))
			t.Done()
		},
		check: func(t *trial) {
			t.opts.Env = append(t.opts.Env, "FAULTS_API_KEY")
			t.wantText(t.turn(t.runner(), "go"), `["" "" "inherited"]`)
		},
	},
	{
		name:  "launch/not installed",
		agent: func(*fake.Agent) {},
		check: func(t *trial) {
			t.opts.Command, t.opts.Env = "no-such-agent", []string{"PATH=" + t.TempDir()}
			_, err := ar.Run(t.ctx, "go", t.opts)
			t.wantError(err, ar.ErrNotInstalled, "no-such-agent", t.opts.Provider.Info().Install)
		},
	},
	{
		name: "launch/a locked database is retried only before the prompt",
		agent: func(a *fake.Agent) {
			if note("starts", "") >= 3 {
				note("prompts", a.Next().Text)
			}
			a.Exit(1, "Error: database is locked")
		},
		check: func(t *trial) {
			_, err := ar.Run(t.ctx, "go", t.opts)
			if t.wantError(err, ar.ErrCrashed, "database is locked"); t.notes("starts") != "\n\n\n" || t.notes("prompts") != "go\n" {
				t.Errorf("starts %q, prompts %q", t.notes("starts"), t.notes("prompts"))
			}
		},
	},
}

// inherit sets what "launch/inherited variables" looks for.
func inherit(t *testing.T) {
	for _, name := range []string{"CLAUDECODE", "FAULTS_API_KEY", "FAULTS_KEPT"} {
		t.Setenv(name, "inherited")
	}
}

const token = "s3cret-t0ken"

// privateFiles returns the files in the folders that the agent's arguments name.
func privateFiles() (files []string) {
	for _, arg := range os.Args[1:] {
		if strings.Contains(arg, "agentrunner-") {
			_ = filepath.WalkDir(filepath.Dir(arg), func(path string, d fs.DirEntry, err error) error {
				if err == nil && !d.IsDir() {
					files = append(files, path)
				}
				return nil
			})
		}
	}
	return files
}

// holds reports whether any string in some lines of JSON holds text.
func holds(lines, text string) bool {
	for line := range strings.Lines(lines) {
		dec := json.NewDecoder(strings.NewReader(line))
		for token, err := dec.Token(); err == nil; token, err = dec.Token() {
			if s, ok := token.(string); ok && strings.Contains(s, text) {
				return true
			}
		}
	}
	return false
}

var channels = []fault{
	{
		name: "channel/text arrives as written, and secrets stay private",
		agent: func(a *fake.Agent) {
			record(a)
			note("arguments", strings.Join(os.Args, " "))
			for _, path := range privateFiles() {
				content, _ := os.ReadFile(path)
				note("private", path)
				note("wire", string(content))
			}
			for range 3 {
				a.Next().Done()
			}
			a.Next()
			a.Exit(1, "Error: the server refused "+token)
		},
		check: func(t *trial) {
			const awkward = "\"quoted\" 'too'\nsecond line & echo %PATH% $HOME `id` <b> \\ é😀"
			var log bytes.Buffer
			t.opts.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			t.opts.SystemPrompt = "--system " + strings.Repeat(awkward, 3500)
			t.opts.MCPServers = []ar.MCPServer{
				{Name: "local", Command: "server", Args: []string{"--token", token}, Env: map[string]string{"ANY": token}},
				{Name: "remote", URL: "http://127.0.0.1:1/mcp", Headers: map[string]string{"Authorization": "Bearer " + token}},
			}
			r := t.runner()
			prompts := []string{awkward, "--help " + awkward, "/etc/hosts " + awkward}
			for _, prompt := range prompts {
				t.turn(r, prompt)
			}
			failure := t.wantError(t.turn(r, "fail").err(), ar.ErrCrashed, "the server refused")
			r.Close()

			for _, text := range append(prompts, t.opts.SystemPrompt, token) {
				if !holds(t.notes("wire"), text) {
					t.Errorf("%.40q did not arrive", text)
				}
			}
			for place, text := range map[string]string{"arguments": t.notes("arguments"), "error": failure.Message + failure.Stderr, "log": log.String()} {
				if text == "" || strings.Contains(text, token) || strings.Contains(text, "second line") {
					t.Errorf("the token or a prompt is in the %s: %.300s", place, text)
				}
			}
			if left := slices.DeleteFunc(strings.Split(t.notes("private"), "\n"), func(path string) bool { _, err := os.Stat(path); return err != nil }); len(left) > 0 {
				t.Errorf("private files are left: %v", left)
			}
		},
	},
}

var drift = []fault{
	{
		name: "drift/new messages, blocks and field types",
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say("a")
			t.Send(t.Fill(strings.Join(map[string][]string{
				fake.ACP: {
					`{"jsonrpc":"2.0","method":"future/thing","params":[1]}`,
					fake.Update(fake.SessionID, `"sessionUpdate":"future","content":7`),
					fake.Update(fake.SessionID, `"sessionUpdate":"agent_message_chunk","content":{"type":"hologram","data":1}`),
					fake.Update(fake.SessionID, `"sessionUpdate":"agent_message_chunk","messageId":{"new":1},"content":{"type":"text","text":"b"}`),
				},
				fake.Claude: {
					`{"type":"future","message":"text"}`,
					`{"type":"system","subtype":"future","tasks":7}`,
					`{"type":"assistant","message":{"id":"$MESSAGE","content":[{"type":"hologram","text":{}}]}}`,
					strings.Replace(t.Delta(`"b"`), `"index":0`, `"index":"zero"`, 1),
				},
				fake.Codex: {
					fake.Notification("future/thing", `"item":7`),
					fake.Notification("item/completed", `"item":{"type":"hologram","id":"h","text":{}}`),
					fake.Notification("item/agentMessage/delta", `"summaryIndex":"zero","itemId":"$MESSAGE","delta":"b"`),
				},
				fake.Pi: {
					`{"type":"future","message":7}`,
					`{"type":"message_update","assistantMessageEvent":{"type":"hologram_delta","delta":"x"}}`,
					`{"type":"message_update","toolName":7,"assistantMessageEvent":{"type":"text_delta","delta":"b"}}`,
				},
			}[a.Protocol], "\n")))
			t.Done()
		},
		check: says("ab"),
	},
	{
		name: "drift/a launch flag is rejected",
		agent: func(a *fake.Agent) {
			note("starts", "")
			a.Exit(2, "error: unknown option '--new'")
		},
		check: func(t *trial) {
			_, err := ar.Run(t.ctx, "go", t.opts)
			if e := t.wantError(err, ar.ErrCrashed, fake.Version, "unknown option"); e.Retryable || t.notes("starts") != "\n" {
				t.Errorf("got %+v after starts %q", e, t.notes("starts"))
			}
		},
	},
}
