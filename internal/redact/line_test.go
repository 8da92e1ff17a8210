package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestLineHidesUnknownSecrets(t *testing.T) {
	for _, line := range []string{
		`{"servers":{"a":{"env":{"ANY":"hunter2"}}}}`,
		`{"env":[{"name":"ANY","value":"hunter2"}]}`,
		`{"http_headers": {"X-Team": "a \"b\" hunter2"}}`,
		`{"shell_environment_policy":{"set":{"ANY":"hunter2"}}}`,
		`{"a":{},"b":[1,{}],"experimental_bearer_token":"hunter2"}`,
		`{"apiKeys":["hunter2"]}`,
		`{"query_params":{"sig":"hunter2"}}`,
		`{"args":["server.js","hunter2"]}`,
		`{"command":["server","hunter2"]}`,
		`{"notify":["ping","--token","hunter2"]}`,
		`{"url":"https://example.com/s/hunter2/mcp"}`,
		`{"url":"https://me:hunter2@example.com"}`,
		`{"error":"cannot reach https://example.com/mcp?a=1\u0026sig=hunter2 today"}`,
		`{"text":"postgres://me:p@hunter2@db/x"}`,
		`{"hook":"curl -H \"Authorization: Bearer hunter2\" x"}`,
		`{"hook":"API_KEY=hunter2 run --password hunter2"}`,
		`{"file":"{\"apiKey\": \"hunter2\"}"}`,
		`{"env":{"ANY":"hunter2","cut`,
		`warning: token = 'hunter2' was refused`,
	} {
		got := new(Set).Line(line)
		if strings.Contains(got, "hunter2") || !strings.Contains(got, mask) || json.Valid([]byte(got)) != json.Valid([]byte(line)) {
			t.Errorf("%s\nbecame %s", line, got)
		}
	}
}

func TestLineKeepsTheRest(t *testing.T) {
	for _, line := range []string{
		`{"id": 1, "env":{}, "method":"turn/start", "usage":{"inputTokens":1234567,"apiKey":null,"hasKey":false}}`,
		`{"command":"git status","args":{"path":"a.go"},"text":"see https://example.com/docs or me@example.com"}`,
		`not JSON ] at all`,
	} {
		if got := new(Set).Line(line); got != line {
			t.Errorf("%s\nbecame %s", line, got)
		}
	}
}

func TestLineHidesAPromptThatHoldsASecret(t *testing.T) {
	const prompt = "deploy with token=hunter2 tonight"
	if got := new(Set).Line(`{"text":"`+prompt+`"}`, prompt); got != `{"text":"[redacted]"}` {
		t.Errorf("got %s", got)
	}
}
