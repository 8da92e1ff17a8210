package agentrunner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentrunner/agentrunner/internal/schema"
)

// RunAs is [Run] with an answer of type T. The schema comes from T's exported
// fields and their json tags; a jsonschema tag describes a field to the model.
// If opts.OutputSchema is set, that is used instead.
func RunAs[T any](ctx context.Context, prompt string, opts Options, with ...PromptOption) (T, Result, error) {
	var value T
	if opts.OutputSchema == nil {
		inferred, err := jsonschema.For[T](nil)
		if err == nil {
			opts.OutputSchema, err = json.Marshal(inferred)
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
	compiled *schema.Schema
}

// compileSchema returns nil if there is no schema.
func compileSchema(source json.RawMessage) (*outputSchema, error) {
	if len(source) == 0 {
		return nil, nil
	}
	if err := checkJSON(source); err != nil {
		return nil, Errorf(ErrInvalidOptions, "the output schema is not a JSON Schema: %v", err)
	}
	compiled, err := schema.Compile(source)
	if err != nil {
		return nil, Errorf(ErrInvalidOptions, "the output schema cannot be used: %v", err)
	}
	return &outputSchema{source: compact(source), compiled: compiled}, nil
}

// schemaFor returns the schema that the answer to p is held to, or nil.
func (c *conversation) schemaFor(p Prompt) *outputSchema {
	if p.Command {
		return nil
	}
	return c.schema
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
	if err := checkJSON(answer); err != nil {
		return nil, Errorf(ErrInvalidOutput, "the answer is not JSON: %v", err)
	}
	err := s.compiled.Validate(answer)
	if _, mismatch := errors.AsType[schema.MismatchError](err); mismatch {
		return nil, Errorf(ErrInvalidOutput, "the answer does not fit the schema: %v", err)
	}
	if err != nil {
		return nil, Errorf(ErrInvalidOutput, "the answer cannot be checked against the schema: %v", err)
	}
	return compact(answer), nil
}

func checkJSON(data []byte) error { return json.Unmarshal(data, new(json.RawMessage)) }

func compact(valid json.RawMessage) json.RawMessage {
	var b bytes.Buffer
	_ = json.Compact(&b, valid)
	return b.Bytes()
}
