package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
)

// FuzzTurn sends lines in answer to a prompt. Whatever they are, the turn must
// end and keep the event rules.
func FuzzTurn(f *testing.F) {
	f.Add(strings.Join([]string{started, delta("a", 0, "x"), whole("a", "x"), success}, "\n"))
	f.Add(toolUse("Edit", `{"file_path":"f","old_string":"a"}`) + "\n" + toolResult(`"content":[]`, `{"structuredPatch":[{"lines":["-a"]}]}`))
	f.Add(`{"type":"control_request","request_id":1,"request":{"subtype":"elicitation","requested_schema":{"properties":{"a":{"type":"array","items":{}}}}}}`)
	f.Add(`{"type":"control_request","request_id":1,"request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{}]}}}`)
	f.Add(`{"type":"system","subtype":"task_started","task_type":"local_agent","is_backgrounded":true}` + "\n" + success)
	recordings, _ := filepath.Glob("../internal/replay/testdata/claude/*.jsonl")
	if len(recordings) == 0 {
		f.Fatal("there are no recordings")
	}
	for _, path := range recordings {
		addRecording(f, path)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, lines string) {
		provider := piped{greeting: `{"settings_applied":true}`, script: func(p *peer) {
			p.read()
			go func() { _, _ = io.Copy(io.Discard, p.conn) }()
			p.say(lines)
		}}
		events, err := ar.Stream(t.Context(), "go", ar.Options{Provider: provider, Dir: dir, Access: ar.AccessEdit, OnQuestion: answerAll})
		if err != nil {
			t.Fatal(err)
		}
		eventrules.Collect(t, events)
	})
}

// addRecording adds a seed for what the agent said after each prompt.
func addRecording(f *testing.F, path string) {
	data, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	var uuid, said string
	add := func() {
		if uuid != "" {
			f.Add(strings.ReplaceAll(said, uuid, "$ID"))
		}
	}
	for line := range bytes.Lines(data) {
		entry := decode[struct {
			Dir string          `json:"dir"`
			Msg json.RawMessage `json:"msg"`
		}](line)
		if s := decode[sent](entry.Msg); entry.Dir == "in" {
			said += string(entry.Msg) + "\n"
		} else if s.Type == "user" {
			add()
			uuid, said = s.UUID, ""
		}
	}
	add()
}

func answerAll(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
	answer := ar.Answer{Accept: true, Values: map[string][]string{}}
	for _, q := range req.Questions {
		answer.Values[q.ID] = []string{"1"}
	}
	return answer, nil
}
