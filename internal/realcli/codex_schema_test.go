package realcli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	ar "github.com/agentrunner/agentrunner"
)

// codexReplies names the schema of our reply to each of Codex's requests.
var codexReplies = map[string]string{
	"item/commandExecution/requestApproval": "CommandExecutionRequestApprovalResponse",
	"item/fileChange/requestApproval":       "FileChangeRequestApprovalResponse",
	"item/permissions/requestApproval":      "PermissionsRequestApprovalResponse",
	"item/tool/call":                        "DynamicToolCallResponse",
	"item/tool/requestUserInput":            "ToolRequestUserInputResponse",
	"mcpServer/elicitation/request":         "McpServerElicitationRequestResponse",
}

// codexSchemas returns the schemas that the installed Codex generates, by name.
var codexSchemas = sync.OnceValues(func() (map[string]*jsonschema.Resolved, error) {
	dir, err := os.MkdirTemp("", "schema")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("codex", "app-server", "generate-json-schema", "--experimental", "--out", dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	names := []string{"ClientRequest", "ClientNotification"}
	for _, name := range codexReplies {
		names = append(names, name)
	}
	schemas := map[string]*jsonschema.Resolved{}
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name+".json"))
		var schema jsonschema.Schema
		if err = errors.Join(err, json.Unmarshal(data, &schema)); err != nil {
			return nil, err
		}
		schema.Schema = "" // the latest draft, which has unevaluatedProperties
		forbidUnknownFields(&schema, true)
		if schemas[name], err = schema.Resolve(nil); err != nil {
			return nil, err
		}
	}
	return schemas, nil
})

// forbidUnknownFields closes the objects in s. Codex ignores a field that it does
// not know, so a misspelt setting would otherwise pass. Only a schema that
// describes a whole value is closed, and not one of its alternatives.
func forbidUnknownFields(s *jsonschema.Schema, whole bool) {
	if s == nil {
		return
	}
	parts := append(append(append([]*jsonschema.Schema{}, s.OneOf...), s.AnyOf...), s.AllOf...)
	if whole && (s.Ref != "" || s.Properties != nil || len(parts) > 0) {
		s.UnevaluatedProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	for _, definition := range s.Definitions {
		parts = append(parts, definition)
	}
	for _, part := range parts {
		forbidUnknownFields(part, false)
	}
	for _, property := range s.Properties {
		forbidUnknownFields(property, true)
	}
	forbidUnknownFields(s.Items, true)
	forbidUnknownFields(s.AdditionalProperties, true)
}

// validateCodexWire checks each line that was sent to Codex, and counts them.
func validateCodexWire(lines []ar.RawMessage) (checked int, err error) {
	schemas, err := codexSchemas()
	if err != nil {
		return 0, err
	}
	asked := map[any]string{}
	for _, line := range lines {
		var message map[string]any
		if err := json.Unmarshal(line.Line, &message); err != nil && line.Sent {
			return checked, err
		}
		method, _ := message["method"].(string)
		id := message["id"]
		if !line.Sent {
			if method != "" && id != nil {
				asked[id] = method
			}
			continue
		}
		if method == noSuchMethod {
			continue
		}
		delete(message, "jsonrpc") // Codex's schema leaves it out
		name, value := "ClientRequest", any(message)
		if method == "" {
			name, value = codexReplies[asked[id]], message["result"]
		} else if id == nil {
			name = "ClientNotification"
		}
		if checked++; schemas[name] == nil {
			err = errors.Join(err, fmt.Errorf("there is no schema for the reply %s", line.Line))
		} else if invalid := schemas[name].Validate(value); invalid != nil {
			err = errors.Join(err, fmt.Errorf("%.600s is not a %s: %.300s", line.Line, name, invalid.Error()))
		}
	}
	return checked, err
}

func checkCodexWire(t *testing.T, lines []ar.RawMessage) {
	checked, err := validateCodexWire(lines)
	if err != nil {
		t.Error(err)
	}
	t.Logf("%d messages checked against the schema", checked)
}

// checkCodexSchemaCheck shows that the check of the wire can fail.
func checkCodexSchemaCheck(f *fixture) {
	const (
		request = `{"id":0,"method":"item/fileChange/requestApproval","params":{}}`
		reply   = `{"id":0,"result":{"decision":"accept"}}`
		start   = `{"id":1,"method":"turn/start","params":{"threadId":"t","effort":"low","input":[{"type":"text","text":"hi"}]}}`
	)
	validate := func(line string) error {
		_, err := validateCodexWire([]ar.RawMessage{{Line: []byte(request)}, {Sent: true, Line: []byte(line)}})
		return err
	}
	f.must(errors.Join(validate(start), validate(reply)))
	for _, bad := range []string{
		strings.Replace(start, "turn/start", "turn/begin", 1),
		strings.Replace(start, `"threadId":"t",`, "", 1),
		strings.Replace(start, `"t"`, "7", 1),
		strings.Replace(start, `"effort"`, `"efort"`, 1),
		strings.Replace(start, `"hi"`, `"hi","path":"/x"`, 1),
		strings.Replace(reply, "accept", "approve", 1),
		strings.Replace(reply, `"accept"`, `"accept","reason":"why"`, 1),
	} {
		if validate(bad) == nil {
			f.Errorf("%s passed the check", bad)
		}
	}
}
