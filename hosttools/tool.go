package hosttools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Tool is a Go function that an agent can call. [Func] makes one.
type Tool struct {
	name, description string
	schema            *jsonschema.Resolved
	call              func(ctx context.Context, input json.RawMessage) (any, error)
	err               error // why the tool cannot be served
}

// Func returns a tool that calls fn. The description tells the model when to
// use it.
//
// In is a struct, and its exported fields are the tool's parameters. A json tag
// names one, omitempty or omitzero makes it optional, and a jsonschema tag
// describes it to the model. Input that does not fit never reaches fn.
//
// The model gets a string result as it is, and any other as JSON. If fn fails or
// panics, the model gets the message as a tool error and the turn goes on.
//
// Calls may be concurrent, and have no time limit. The context ends when the
// agent cancels the call or goes away, and when the server closes.
func Func[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) Tool {
	tool := Tool{name: name, description: description}
	if fn == nil {
		tool.err = errors.New("its function is nil")
		return tool
	}
	tool.schema, tool.err = inputSchema(reflect.TypeFor[In]())
	tool.call = func(ctx context.Context, input json.RawMessage) (any, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return nil, fmt.Errorf("invalid input: %w", err)
		}
		return fn(ctx, in)
	}
	return tool
}

func inputSchema(in reflect.Type) (*jsonschema.Resolved, error) {
	if in.Kind() == reflect.Pointer {
		in = in.Elem()
	}
	schema, err := jsonschema.ForType(in, nil)
	if err != nil {
		return nil, err
	}
	if schema.Type != "object" {
		return nil, fmt.Errorf("its input is %v, and must be a struct", in)
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // some models' APIs insist on the key
	}
	return schema.Resolve(nil)
}

// answer runs the tool. Every failure is a result, so that the model sees it.
func (t Tool) answer(ctx context.Context, input json.RawMessage) *mcp.CallToolResult {
	text, err := t.run(ctx, input)
	if err != nil {
		text = err.Error()
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}
}

func (t Tool) run(ctx context.Context, input json.RawMessage) (text string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("tool %s panicked: %v", t.name, p)
		}
	}()
	if len(input) == 0 || string(input) == "null" {
		input = json.RawMessage("{}")
	}
	// The check gets a copy of its own: the SDK's typed tools decode fn's input
	// from such a copy, which rounds integers above 2^53.
	var value any
	if err = json.Unmarshal(input, &value); err == nil {
		err = t.schema.Validate(value)
	}
	if err != nil {
		return "", fmt.Errorf("invalid input: %w", err)
	}
	out, err := t.call(ctx, input)
	if err != nil {
		return "", errors.New(err.Error()) // here, since the Error method may panic too
	}
	if text, ok := out.(string); ok {
		return text, nil
	}
	data, err := json.Marshal(out)
	if err != nil {
		return "", fmt.Errorf("the result of tool %s is not JSON: %w", t.name, err)
	}
	return string(data), nil
}
