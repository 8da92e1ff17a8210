package codex

import (
	"bytes"
	"context"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// The model can have a command run outside the sandbox. Codex's request shows
// that only by the model's reason, which it need not give. The call itself is in
// the conversation's file.

// recordTail is how much of the end of that file is searched.
const recordTail = 4 << 20

const (
	jsString = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\.)*`"
	// jsField is a field whose name is spelt out, with a value that holds no other field.
	jsField = `\s*(?:\w+|"\w+"|'\w+')(?:\s*:(?:` + jsString + `|[\w\s.+*-]|\[\w+\])+)?\s*`
)

var (
	// plainCall matches the call of a command with such fields, and that of any other tool by its name.
	plainCall = regexp.MustCompile(`(?s)\btools\.(?:exec_command\(\s*\{(?:` + jsField + `,?)*\s*\}\s*\)|(?:apply_patch|write_stdin|update_plan|view_\w+|mcp__\w+)\()`)
	// asksToLeave matches the argument by which a command leaves the sandbox.
	asksToLeave = regexp.MustCompile(`sandbox_permissions|escalated`)
	// hidesCall matches, outside plain calls, the ways to reach a tool or to change what it is given.
	hidesCall = regexp.MustCompile(`\b(?:tools|globalThis|this|eval|Function|constructor|prototype|__proto__|getPrototypeOf|Reflect|import)\b|\\u`)
)

// mayLeave reports whether a script may ask to run a command outside the sandbox.
// One that works out the names of its arguments may.
func mayLeave(script string) bool {
	return asksToLeave.MatchString(script) || hidesCall.MatchString(plainCall.ReplaceAllString(script, ""))
}

// staysInSandbox reports whether the conversation's file shows that the model
// has not asked to run a command outside the sandbox.
func (a *agent) staysInSandbox(ctx context.Context, p *requestParams) bool {
	stored, err := a.client.readThread(ctx, p.ThreadID)
	if err != nil {
		return false
	}
	tail, err := readTail(stored.Path)
	return err == nil && recordStaysInSandbox(tail, p.ItemID)
}

func readTail(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(info.Size()-recordTail, 0), recordTail))
}

// recordStaysInSandbox looks through the latest turn for the call. One that a
// script has made is not recorded, so the turn's scripts that have not ended
// speak for it.
func recordStaysInSandbox(record []byte, callID string) bool {
	type entry struct {
		Payload struct {
			Type      string `json:"type"`
			CallID    string `json:"call_id"`
			Arguments string `json:"arguments"`
			Input     string `json:"input"`
			Name      string `json:"name"`
		} `json:"payload"`
	}
	type arguments struct {
		Permissions string `json:"sandbox_permissions"`
	}
	ended := map[string]bool{}
	var hasScript, scriptLeaves bool
	for _, line := range slices.Backward(bytes.Split(record, []byte("\n"))) {
		switch item := jsonl.Decode[entry](line).Payload; {
		case item.Type == "function_call" && item.CallID == callID:
			permissions := jsonl.Decode[arguments]([]byte(item.Arguments)).Permissions
			return permissions == "" || permissions == "use_default"
		case item.Type == "custom_tool_call_output":
			ended[item.CallID] = !bytes.Contains(line, []byte("Script running"))
		case item.Type == "custom_tool_call" && item.Name == "exec" && !ended[item.CallID]:
			hasScript, scriptLeaves = true, scriptLeaves || mayLeave(item.Input)
		case item.Type == "task_started":
			return hasScript && !scriptLeaves
		}
	}
	return hasScript && !scriptLeaves
}
