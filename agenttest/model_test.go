package agenttest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func startModel(t *testing.T, steps ...Step) *Model {
	m := NewModel(steps...)
	t.Cleanup(m.Close)
	return m
}

func post(t *testing.T, m *Model, path, body string) *http.Response {
	t.Helper()
	resp, err := m.server.Client().Post(m.URL+path, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp
}

// chat sends prompts with one tool on offer, and returns the status and body.
func chat(t *testing.T, m *Model, prompts ...string) string {
	t.Helper()
	var messages []args
	for _, p := range prompts {
		messages = append(messages, args{"role": "user", "content": p})
	}
	resp := post(t, m, "/v1/chat/completions", string(jsonf(
		`{"model":"one","messages":%s,"tools":[{"function":{"name":"bash","parameters":{"properties":{"command":{}}}}}]}`, messages)))
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.Status + " " + string(body)
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	rest := got
	for _, part := range parts {
		var ok bool
		if _, rest, ok = strings.Cut(rest, part); !ok {
			t.Fatalf("%s is missing or out of order in:\n%s", part, got)
		}
	}
}

func TestModelSpeaksEachAPI(t *testing.T) {
	tests := []struct {
		name, path, body, tool string
		reply                  []string
	}{
		{
			"Messages", "/v1/messages",
			`{"model":"m","stream":true,"output_config":{"effort":"low"},"system":[{"type":"text","text":"rules"}],
			"tools":[{"name":"Bash","input_schema":{"properties":{"command":{}}}}],"messages":[
			{"role":"user","content":[{"type":"text","text":"hi"},{"type":"image","source":{"data":"cG5n"}}]},
			{"role":"assistant","content":"yes"},{"role":"user","content":[{"type":"tool_result","content":"out"}]}]}`,
			"Bash", []string{`"thinking":"hm"`, `"text":"a "`, `"text":"b"`, `"name":"Bash"`, `{\"command\":\"ls\"}`, `"stop_reason":"tool_use"`},
		},
		{
			"Responses", "/v1/responses",
			`{"model":"m","reasoning":{"effort":"low"},"instructions":"rules",
			"tools":[{"type":"function","name":"exec_command","parameters":{"properties":{"cmd":{}}}}],"input":[
			{"role":"user","content":[{"text":"hi"},{"image_url":"data:image/png;base64,cG5n"}]},
			{"role":"assistant","content":[{"text":"yes"}]},{"type":"function_call_output","output":"out"}]}`,
			"exec_command", []string{`"delta":"hm"`, `"delta":"a "`, `"delta":"b"`, `"name":"exec_command"`, `{\"cmd\":\"ls\"}`, `response.completed`},
		},
		{
			"Chat Completions", "/v1/chat/completions",
			`{"model":"m","stream":true,"reasoning_effort":"low",
			"tools":[{"function":{"name":"bash","parameters":{"properties":{"command":true}}}}],"messages":[{"role":"system","content":"rules"},
			{"role":"user","content":[{"text":"hi"},{"image_url":{"url":"data:image/png;base64,cG5n"}}]},
			{"role":"assistant","content":"yes"},{"role":"tool","content":"out"}]}`,
			"bash", []string{`"reasoning_content":"hm"`, `"content":"a "`, `"content":"b"`, `"name":"bash"`, `{\"command\":\"ls\"}`, `"tool_calls"`, `[DONE]`},
		},
		{
			"Gemini", "/v1beta/models/m:streamGenerateContent?alt=sse",
			`{"generationConfig":{"thinkingConfig":{"thinkingLevel":"LOW"}},"systemInstruction":{"parts":[{"text":"rules"}]},
			"tools":[{"functionDeclarations":[{"name":"run_shell_command","parametersJsonSchema":{"properties":{"command":{}}}}]}],"contents":[
			{"role":"user","parts":[{"text":"hi"},{"inlineData":{"data":"cG5n"}}]},
			{"role":"model","parts":[{"text":"hm","thought":true},{"text":"yes"}]},{"role":"user","parts":[{"functionResponse":{"response":{"output":"out"}}}]}]}`,
			"run_shell_command", []string{`"text":"hm","thought":true`, `"text":"a "`, `"text":"b"`, `"args":{"command":"ls"}`, `"STOP"`},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m := startModel(t, Think("hm"), Say("a b"), Shell("ls"))
			reply, err := io.ReadAll(post(t, m, tt.path, tt.body).Body)
			if err != nil {
				t.Fatal(err)
			}
			wantParts(t, string(reply), tt.reply...)

			got := m.Requests()[0]
			wantParts(t, got.Text(RoleTool), "out")
			want := []any{"m", "low", "rules", []string{tt.tool}, []Message{
				{Role: RoleUser, Text: "hi", Images: [][]byte{[]byte("png")}}, {Role: RoleAssistant, Text: "yes"},
			}}
			if diff := cmp.Diff(want, []any{got.Model, got.Effort, strings.TrimSpace(got.System), got.Tools, got.Messages[:2]}); diff != "" {
				t.Errorf("request (-want +got):\n%s", diff)
			}
		})
	}
}

func TestModelSplitsAScriptIntoReplies(t *testing.T) {
	m := startModel(t, Say("one"), Shell("ls"), Say("two"), Say("three"), EndTurn(), Shell("pwd"), Say("four"))
	m.Queue(Shell("id"))
	for _, want := range [][]string{
		{"one", "ls", `"finish_reason":"tool_calls"`},
		{"two", `"stop"`},
		{"three", `"stop"`},
		{"pwd"},
		{"four", `"stop"`},
		{`\"id\"`},
		{"400", "no step left"},
	} {
		wantParts(t, chat(t, m, "go"), want...)
	}
}

func TestModelAnswersByPrompt(t *testing.T) {
	m := startModel(t, Say("queued"))
	m.On("apple", Say("red"), Say("left over"))
	m.On("lime", Subagent("look closer", Say("from below")), Say("green"))
	wantParts(t, chat(t, m, "an apple"), "red")
	wantParts(t, chat(t, m, "an apple", "a lime"), "look closer")
	wantParts(t, chat(t, m, "look closer"), "from below")
	wantParts(t, chat(t, m, "an apple", "a lime", "and hurry"), "green")
	wantParts(t, chat(t, m, "an apple", "a lime", "more"), "queued")
}

func TestModelRepeatsALastFailure(t *testing.T) {
	m := startModel(t, Fail(500, "oops"), Fail(401, "bad key"))
	wantParts(t, chat(t, m, "go"), "500", "oops")
	wantParts(t, chat(t, m, "go"), "401", "bad key")
	wantParts(t, chat(t, m, "go"), "401", "bad key")
	m.Queue(Say("mended"))
	wantParts(t, chat(t, m, "go"), "200", "mended")
}

func TestModelSpendsNoStepOnSideJobs(t *testing.T) {
	m := startModel(t, Say("answer"))
	for body, want := range map[string]int{`{"model":"one"}`: 200, `{"model":"` + UnknownModel + `"}`: 404, `{`: 400} {
		if got := post(t, m, "/v1/messages", body).StatusCode; got != want {
			t.Errorf("%s: status %d, want %d", body, got, want)
		}
	}
	post(t, m, "/v1/responses", `{"tools":[{"name":"exec"}],"client_metadata":{"x-codex-turn-metadata":"{\"request_kind\":\"compaction\"}"}}`)
	wantParts(t, chat(t, m, "go"), "answer")
	if n := len(m.Requests()); n != 1 {
		t.Errorf("recorded %d requests, want 1", n)
	}
}

func TestModelHoldsAndBreaksStreams(t *testing.T) {
	const request = `{"stream":true,"tools":[{"name":"Bash"}]}`
	release := make(chan struct{})
	m := startModel(t, Say("before"), Wait(release), Say("after"), Say("cut"), Disconnect(), Say("held"), Stall())

	resp := post(t, m, "/v1/messages", request)
	close(release)
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	wantParts(t, string(body), "before", "after", "message_stop")

	if body, err = io.ReadAll(post(t, m, "/v1/messages", request).Body); err == nil {
		t.Error("Disconnect ended the stream cleanly")
	}
	wantParts(t, string(body), "cut")

	resp = post(t, m, "/v1/messages", request)
	m.Close()
	if _, err = io.ReadAll(resp.Body); err == nil {
		t.Error("Close ended a stalled stream cleanly")
	}
}

func TestModelLoadsADeferredToolOnce(t *testing.T) {
	m := startModel(t, CallMCP("files", "list", `{}`))
	for _, want := range []string{`"query":"select:mcp__files__list"`, `"name":"mcp__files__list"`} {
		body, err := io.ReadAll(post(t, m, "/v1/messages", `{"tools":[{"name":"ToolSearch"}]}`).Body)
		if err != nil {
			t.Fatal(err)
		}
		wantParts(t, string(body), want)
	}
}
