package claude

import (
	"context"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// FuzzTurn sends lines in answer to a prompt. Whatever they are, the turn must
// end and keep the event rules.
func FuzzTurn(f *testing.F) {
	f.Add(strings.Join([]string{started, delta("a", 0, "x"), whole("a", "x"), success}, "\n"))
	f.Add(toolUse("Edit", `{"file_path":"f","old_string":"a"}`) + "\n" + toolResult(`"content":[]`, `{"structuredPatch":[{"lines":["-a"]}]}`))
	f.Add(`{"type":"control_request","request_id":1,"request":{"subtype":"elicitation","requested_schema":{"properties":{"a":{"type":"array","items":{}}}}}}`)
	f.Add(`{"type":"control_request","request_id":1,"request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{}]}}}`)
	f.Add(`{"type":"system","subtype":"task_started","task_type":"local_agent","is_backgrounded":true}` + "\n" + success)
	f.Add(`{"type":"system","subtype":"init"}` + "\n" + `{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"}}`)
	for _, recording := range fake.Recordings(f, fake.Claude) {
		addRecording(f, recording)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		opts := scripted(t, func(p *fake.Peer) {
			p.Read()
			go p.Drain()
			p.Send(lines)
		})
		opts.Access, opts.OnQuestion = ar.AccessEdit, answerAll
		events, err := ar.Stream(t.Context(), "go", opts)
		if err != nil {
			t.Fatal(err)
		}
		eventrules.Collect(t, events)
	})
}

// addRecording adds a seed for what the agent said after each prompt.
func addRecording(f *testing.F, recording []fake.Entry) {
	var uuid, said string
	add := func() {
		if uuid != "" {
			f.Add(strings.ReplaceAll(said, uuid, "$ID"))
		}
	}
	for _, entry := range recording {
		if s := fake.Decode[struct{ Type, UUID string }](entry.Msg); entry.Dir == "in" {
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
