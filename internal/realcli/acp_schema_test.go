package realcli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	ar "github.com/agentrunner/agentrunner"
)

// retiredMethod is no longer in the schema, but some agents have no other way to
// change the model.
const retiredMethod = "session/set_model"

// acpSchema is the protocol's published schema. The one for a whole message lets
// any method have any parameters, so each method's own definition is used.
type acpSchema struct {
	root  *jsonschema.Schema
	names map[string]string // of definitions, by method and "Request", "Notification" or "Response"

	mu       sync.Mutex
	resolved map[string]*jsonschema.Resolved
}

var loadACPSchema = sync.OnceValues(func() (*acpSchema, error) {
	// session/fork is not stable yet, and the unstable schema has all of the other.
	text, err := os.ReadFile(filepath.Join(os.Getenv("AGENTRUNNER_REAL_CLI"), "node_modules/@agentclientprotocol/sdk/schema/v1/schema.unstable.json"))
	if err != nil {
		return nil, err
	}
	s := &acpSchema{names: map[string]string{}, resolved: map[string]*jsonschema.Resolved{}}
	if err := json.Unmarshal(text, &s.root); err != nil {
		return nil, err
	}
	for name, definition := range s.root.Defs {
		for _, role := range []string{"Request", "Notification", "Response"} {
			if method, ok := definition.Extra["x-method"].(string); ok && strings.HasSuffix(name, role) {
				s.names[method+role] = name
			}
		}
	}
	return s, nil
})

func (s *acpSchema) validate(method, role string, value any) error {
	if strings.HasPrefix(method, "_") || method == retiredMethod {
		return nil // the protocol leaves an extension's shape open
	}
	name := s.names[method+role]
	if name == "" {
		return fmt.Errorf("the protocol has no %s %s", method, role)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resolved[name] == nil {
		resolved, err := (&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: s.root.Defs}).Resolve(nil)
		if err != nil {
			return err
		}
		s.resolved[name] = resolved
	}
	return s.resolved[name].Validate(value)
}

// acpViolations checks every line that was sent.
func acpViolations(lines []ar.RawMessage) error {
	s, err := loadACPSchema()
	if err != nil {
		return err
	}
	var all []error
	asked := map[string]string{} // the agent's methods, by the id of the request
	for _, line := range lines {
		var m struct {
			Version        string `json:"jsonrpc"`
			ID             json.RawMessage
			Method         string
			Params, Result any
			Error          *struct {
				Code    *int
				Message *string
			}
		}
		err := json.Unmarshal(line.Line, &m)
		switch {
		case !line.Sent:
			if m.Method != "" {
				asked[string(m.ID)] = m.Method
			}
			continue
		case err != nil:
		case m.Version != "2.0":
			err = errors.New("it is not JSON-RPC 2.0")
		case m.Method != "" && m.ID == nil:
			err = s.validate(m.Method, "Notification", m.Params)
		case m.Method != "":
			err = s.validate(m.Method, "Request", m.Params)
		case m.Error == nil:
			err = s.validate(asked[string(m.ID)], "Response", m.Result)
		case m.Error.Code == nil || m.Error.Message == nil:
			err = errors.New("an error needs a code and a message")
		}
		if err != nil {
			all = append(all, fmt.Errorf("%.300s: %w", line.Line, err))
		}
	}
	return errors.Join(all...)
}

// checkACPWire is the wire hook of every agent that speaks ACP.
func checkACPWire(t *testing.T, lines []ar.RawMessage) {
	t.Helper()
	if err := acpViolations(lines); err != nil {
		t.Errorf("these lines do not fit the schema of ACP:\n%v", err)
	}
}
