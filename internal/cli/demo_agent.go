package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

const (
	demoAgentCommand = "demo-agent"
	demoSession      = "demo"
	demoReadLimit    = 1 << 20
)

// demoWordPause lets a person follow the demo.
var demoWordPause = 15 * time.Millisecond

// serveDemoAgent is a scripted agent that speaks the Agent Client Protocol on
// stdin and stdout. Its words are canned; what it says about its folder is true.
func (a *app) serveDemoAgent(ctx context.Context, _ []string) error {
	turn, cancel := context.WithCancel(ctx) // the demo has only one
	defer cancel()
	return a.serve(ctx, func(conn *jsonrpc2.Conn, req *jsonrpc2.Request) any {
		switch req.Method {
		case "initialize":
			return json.RawMessage(`{"protocolVersion":1,"agentCapabilities":{},"authMethods":[]}`)
		case "session/new":
			return map[string]string{"sessionId": demoSession}
		case "session/prompt":
			demoTurn{turn, conn}.play()
			if turn.Err() != nil {
				return map[string]string{"stopReason": "cancelled"}
			}
			return map[string]string{"stopReason": "end_turn"}
		case "session/cancel":
			cancel()
		}
		return nil
	})
}

// An acpUpdate is the update of a session/update notification.
type acpUpdate struct {
	Type      string        `json:"sessionUpdate"`
	ID        string        `json:"toolCallId,omitempty"`
	Title     string        `json:"title,omitempty"`
	Kind      string        `json:"kind,omitempty"`
	Status    string        `json:"status,omitempty"`
	Locations []acpLocation `json:"locations,omitempty"`
	Input     *acpLocation  `json:"rawInput,omitempty"`
	Content   any           `json:"content,omitempty"`
}

type acpLocation struct {
	Path string `json:"path"`
}

type acpToolContent struct {
	Type    string    `json:"type"`
	Content textBlock `json:"content"`
}

type demoTurn struct {
	ctx  context.Context
	conn *jsonrpc2.Conn
}

func (t demoTurn) update(u acpUpdate) {
	_ = t.conn.Notify(t.ctx, "session/update", map[string]any{"sessionId": demoSession, "update": u}) // it fails only when the host is gone
}

func (t demoTurn) play() {
	t.stream("agent_thought_chunk", "To describe this folder I should list it, and then read whichever file says most about it.")

	var entries []os.DirEntry
	err := t.tool("search", "List the folder", ".", func() (string, error) {
		all, err := os.ReadDir(".")
		entries = slices.DeleteFunc(all, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
		var names strings.Builder
		for _, e := range entries {
			name := e.Name()
			if e.IsDir() {
				name += "/"
			}
			names.WriteString(name + "\n")
		}
		return names.String(), err
	})
	if err != nil {
		t.stream("agent_message_chunk", fmt.Sprintf("I could not list this folder: %v.", err))
		return
	}

	all := len(entries)
	files := slices.DeleteFunc(entries, os.DirEntry.IsDir)
	answer := fmt.Sprintf("This folder holds %s and %s, not counting hidden ones.", count(len(files), "file"), count(all-len(files), "folder"))
	if name := readmeOrFirst(files); name != "" {
		_ = t.tool("read", "Read "+name, name, func() (string, error) {
			summary, err := summarize(name)
			if err == nil {
				answer += " " + summary
			}
			return summary, err
		})
	}
	t.stream("agent_message_chunk", answer)
}

func isReadme(name string) bool { return strings.HasPrefix(strings.ToLower(name), "readme") }

// readmeOrFirst picks the README, or else the first regular file.
func readmeOrFirst(files []os.DirEntry) string {
	files = slices.DeleteFunc(files, func(e os.DirEntry) bool { return !e.Type().IsRegular() })
	if len(files) == 0 {
		return ""
	}
	return files[max(0, slices.IndexFunc(files, func(e os.DirEntry) bool { return isReadme(e.Name()) }))].Name()
}

// summarize reads a file. It quotes only a README: any other may hold a secret.
func summarize(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, demoReadLimit+1))
	switch all := lines(string(data)); {
	case err != nil:
		return "", err
	case len(data) > demoReadLimit:
		return name + " is larger than 1 MiB.", nil
	case bytes.IndexByte(data, 0) >= 0:
		return fmt.Sprintf("%s has %s.", name, count(len(data), "byte")), nil
	case isReadme(name) && len(all) > 0:
		return fmt.Sprintf("%s has %s and begins with %q.", name, count(len(all), "line"), clip(strings.TrimPrefix(all[0], "\ufeff"), 80)), nil
	default:
		return fmt.Sprintf("%s has %s.", name, count(len(all), "line")), nil
	}
}

// pause waits, and reports whether the turn goes on.
func (t demoTurn) pause(d time.Duration) bool {
	select {
	case <-t.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (t demoTurn) stream(kind, text string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if t.pause(demoWordPause) {
			t.update(acpUpdate{Type: kind, Content: textBlock{"text", word}})
		}
	}
}

func (t demoTurn) tool(kind, title, path string, do func() (string, error)) error {
	path, err := filepath.Abs(path)
	if err != nil || t.ctx.Err() != nil {
		return cmp.Or(err, t.ctx.Err())
	}
	id := fmt.Sprintf("%s-%d", kind, time.Now().UnixNano())
	t.update(acpUpdate{
		Type: "tool_call", ID: id, Title: title, Kind: kind, Status: "in_progress",
		Locations: []acpLocation{{path}}, Input: &acpLocation{path},
	})
	t.pause(10 * demoWordPause)
	output, err := do()
	status := "completed"
	if err != nil {
		status, output = "failed", err.Error()
	}
	t.update(acpUpdate{Type: "tool_call_update", ID: id, Status: status, Content: []acpToolContent{{"content", textBlock{"text", output}}}})
	return err
}
