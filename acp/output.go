package acp

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// maxStreamed bounds what is kept of a command's deltas, for its last event.
const maxStreamed = 1 << 20

// A toolResult has the fields that agents use for a rawOutput, or for each item of
// one that is a list. The protocol leaves its shape to the agent.
type toolResult struct {
	Output    string          `json:"output"`
	Formatted string          `json:"formatted_output"`
	Content   json.RawMessage `json:"content"` // a text, or MCP's blocks
	Result    string          `json:"result"`
	Text      string          `json:"text"`
	Stdout    string          `json:"stdout"`
	Stderr    string          `json:"stderr"`
	Error     string          `json:"error"`

	Success   json.RawMessage `json:"success"`
	IsError   bool            `json:"isError"`
	CamelExit json.RawMessage `json:"exitCode"`
	SnakeExit json.RawMessage `json:"exit_code"`
	Metadata  struct {
		Exit json.RawMessage `json:"exit"`
	} `json:"metadata"`
}

func parseResults(raw json.RawMessage) []toolResult {
	switch {
	case len(raw) == 0:
		return nil
	case raw[0] == '"':
		return []toolResult{{Output: jsonl.Decode[string](raw)}}
	case raw[0] == '[':
		return jsonl.Decode[[]toolResult](raw)
	}
	return []toolResult{jsonl.Decode[toolResult](raw)}
}

func (r toolResult) text() string {
	return cmp.Or(r.Output, r.Formatted, jsonl.Decode[string](r.Content), jsonl.Decode[Content](r.Content).Text(), r.Result, r.Text, r.Stdout+r.Stderr, r.Error)
}

func (r toolResult) exitCode() *int {
	return cmp.Or(integer(r.CamelExit), integer(r.SnakeExit), integer(r.Metadata.Exit), statedExit(r.Error))
}

// terminalMeta is the _meta in which agents report a command that has no terminal
// of the client's.
type terminalMeta struct {
	Output terminalData `json:"terminal_output"`
	Delta  terminalData `json:"terminal_output_delta"`
	Exit   struct {
		Code json.RawMessage `json:"exit_code"`
	} `json:"terminal_exit"`
}

type terminalData struct {
	Data Text `json:"data"`
}

// mergeOutput takes in a message whose content, if it is output, is text.
func (t *Tool) mergeOutput(call *ToolCall, text string) {
	var (
		texts []string
		exit  *int
	)
	for _, r := range parseResults(call.RawOutput) {
		if r.text() != "" {
			texts = append(texts, r.text())
		}
		if exit == nil || *exit == 0 { // the first failure stands for a list of commands
			exit = cmp.Or(r.exitCode(), exit)
		}
		t.IsError = t.IsError || r.IsError || string(r.Success) == "false"
	}
	t.Output = cmp.Or(text, strings.Join(texts, "\n"), t.Output)

	terminal := jsonl.Decode[terminalMeta](call.Meta)
	if delta := string(cmp.Or(terminal.Delta.Data, terminal.Output.Data)); delta != "" {
		t.More += delta
		if t.streamed = append(t.streamed, delta...); len(t.streamed) > 2*maxStreamed {
			t.streamed = append(t.streamed[:0], t.streamed[len(t.streamed)-maxStreamed:]...)
		}
	}
	if t.Ended() && t.Output == "" {
		t.Output = string(t.streamed)
	}
	if t.Kind != agentrunner.ToolExecute {
		return
	}
	t.ExitCode = cmp.Or(integer(terminal.Exit.Code), exit, t.ExitCode)
	if t.ExitCode == nil && t.Status == StatusFailed {
		t.ExitCode = statedExit(t.Output)
	}
}

// exitLine is a first or last line that says how a command has failed.
var exitLine = regexp.MustCompile(`(?i)\AExit code:? ([1-9]\d{0,2})(?:\n|\z)|(?:\A|\n)Command (?:exited with|failed with exit) code:? ([1-9]\d{0,2})\.?\s*\z`)

func statedExit(text string) *int {
	match := exitLine.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	code, _ := strconv.Atoi(match[1] + match[2]) // it is digits
	return &code
}

// integer returns nil for any other value.
func integer(raw json.RawMessage) *int {
	var n *int
	if len(raw) == 0 || json.Unmarshal(raw, &n) != nil {
		return nil
	}
	return n
}
