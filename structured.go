package agentrunner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// RunAs is [Run] with an answer of type T. The schema comes from T's exported
// fields and their json tags; a jsonschema tag describes a field to the model.
// If opts.OutputSchema is set, that is used instead.
func RunAs[T any](ctx context.Context, prompt string, opts Options, with ...PromptOption) (T, Result, error) {
	var value T
	if opts.OutputSchema == nil {
		schema, err := jsonschema.For[T](nil)
		if err == nil {
			opts.OutputSchema, err = json.Marshal(schema)
		}
		if err != nil {
			return value, Result{}, Errorf(ErrInvalidOptions, "%T has no JSON Schema: %v", value, err)
		}
	}
	result, err := Run(ctx, prompt, opts, with...)
	if err != nil {
		return value, result, err
	}
	if err := json.Unmarshal(result.Structured, &value); err != nil {
		return value, result, Errorf(ErrInvalidOutput, "the answer does not fit %T: %v", value, err)
	}
	return value, result, nil
}

// outputSchema is a compiled Options.OutputSchema.
type outputSchema struct {
	source   json.RawMessage
	resolved *jsonschema.Resolved
}

// compileSchema returns nil if there is no schema.
func compileSchema(source json.RawMessage) (*outputSchema, error) {
	if len(source) == 0 {
		return nil, nil
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(source, &schema); err != nil {
		return nil, Errorf(ErrInvalidOptions, "the output schema is not a JSON Schema: %v", err)
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = checkTypes(&schema)
	}
	if err != nil {
		return nil, Errorf(ErrInvalidOptions, "the output schema cannot be used: %v", err)
	}
	// The validator checks the draft only when it is first used.
	if err := resolved.Validate(nil); err != nil && strings.Contains(err.Error(), "cannot validate version") {
		return nil, Errorf(ErrInvalidOptions, "the output schema cannot be used: %v", err)
	}
	return &outputSchema{source: compact(source), resolved: resolved}, nil
}

// checkTypes finds a misspelt type, which no answer could ever fit.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	known := []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("unknown type %q: use one of %s", name, strings.Join(known, ", "))
		}
	}
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.ItemsArray,
		[]*jsonschema.Schema{s.Items, s.AdditionalProperties, s.Contains, s.Not, s.If, s.Then, s.Else})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		parts = slices.AppendSeq(parts, maps.Values(named))
	}
	for _, part := range parts {
		if err := checkTypes(part); err != nil {
			return err
		}
	}
	return nil
}

const schemaLead = "\n\nYour last message must be only a JSON value that is valid against this JSON Schema, with no other text:\n"

func (s *outputSchema) instruction() string { return schemaLead + string(s.source) }

// withoutInstruction returns a stored prompt as the host gave it.
func withoutInstruction(prompt string) string {
	if i := strings.LastIndex(prompt, schemaLead); i >= 0 && !strings.Contains(prompt[i+len(schemaLead):], "\n") {
		return prompt[:i]
	}
	return prompt
}

var codeBlock = regexp.MustCompile("(?s)```[A-Za-z0-9]*[ \t\r]*\n(.*?)\n[ \t]*```")

// extract returns the valid answer: the agent's own if it gave one, else its
// last message, else the one code block in that message.
func (s *outputSchema) extract(answer json.RawMessage, output string) (json.RawMessage, *Error) {
	if answer == nil {
		answer = json.RawMessage(output)
		if blocks := codeBlock.FindAllStringSubmatch(output, 2); len(blocks) == 1 && !json.Valid(answer) {
			answer = json.RawMessage(blocks[0][1])
		}
	}
	var value any
	if err := json.Unmarshal(answer, &value); err != nil {
		return nil, Errorf(ErrInvalidOutput, "the answer is not JSON: %v", err)
	}
	if err := s.resolved.Validate(value); err != nil {
		return nil, Errorf(ErrInvalidOutput, "the answer does not fit the schema: %v", err)
	}
	return compact(answer), nil
}

func compact(valid json.RawMessage) json.RawMessage {
	var b bytes.Buffer
	_ = json.Compact(&b, valid)
	return b.Bytes()
}
