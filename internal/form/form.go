// Package form puts an MCP server's elicitation to the host as questions.
package form

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Request is an elicitation. It has a Schema to fill in, or a URL to visit.
type Request struct {
	Server, Message, URL string
	Schema               json.RawMessage
}

// Reply is MCP's result for a [Request].
type Reply struct {
	Action  string         `json:"action"` // "accept" or "decline"
	Content map[string]any `json:"content,omitzero"`
}

// Fill asks the host, with a function such as [agentrunner.Turn.Ask]. It declines
// if an answer does not have the type of its field.
func Fill(ctx context.Context, ask func(context.Context, agentrunner.QuestionRequest) agentrunner.Answer, req Request) Reply {
	var schema struct {
		Properties fields `json:"properties"`
	}
	_ = jsonl.Unmarshal(req.Schema, &schema)
	question := agentrunner.QuestionRequest{
		Kind: agentrunner.QuestionForm, Server: req.Server, Text: strings.TrimSpace(req.Message + "\n\n" + req.URL),
	}
	for _, f := range schema.Properties {
		question.Questions = append(question.Questions, f.question())
	}
	answer := ask(ctx, question)
	if !answer.Accept {
		return Reply{Action: "decline"}
	}
	reply := Reply{Action: "accept", Content: map[string]any{}}
	for _, f := range schema.Properties {
		if texts := answer.Values[f.name]; len(texts) > 0 {
			value, ok := f.value(texts)
			if !ok {
				return Reply{Action: "decline"}
			}
			reply.Content[f.name] = value
		}
	}
	return reply
}

type field struct {
	name        string
	Type        string   `json:"type"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Enum        []string `json:"enum"`
	EnumNames   []string `json:"enumNames"`
	OneOf       []option `json:"oneOf"`
	AnyOf       []option `json:"anyOf"`
	Items       *field   `json:"items"`
}

type option struct {
	Const string `json:"const"`
	Title string `json:"title"`
}

// fields are a schema's properties, in their order.
type fields []field

func (all *fields) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	*all = nil
	_, err := dec.ReadToken()
	for err == nil {
		var name jsontext.Token
		if name, err = dec.ReadToken(); err != nil || name.Kind() == '}' {
			break
		}
		f := field{name: name.String()}
		var value jsontext.Value
		if value, err = dec.ReadValue(); err == nil {
			err = jsonl.Unmarshal(value, &f)
			*all = append(*all, f)
		}
	}
	return err
}

func (f field) options() []option {
	switch {
	case f.Items != nil:
		return f.Items.options()
	case f.Type == "boolean":
		return []option{{Const: "true"}, {Const: "false"}}
	}
	options := slices.Concat(f.OneOf, f.AnyOf)
	for i, value := range f.Enum {
		o := option{Const: value}
		if i < len(f.EnumNames) {
			o.Title = f.EnumNames[i]
		}
		options = append(options, o)
	}
	return options
}

func (f field) question() agentrunner.Question {
	q := agentrunner.Question{ID: f.name, Text: cmp.Or(f.Description, f.Title, f.name), Multiple: f.Type == "array"}
	for _, o := range f.options() {
		q.Choices = append(q.Choices, agentrunner.Choice{Label: o.Const, Description: o.Title})
	}
	return q
}

func (f field) value(texts []string) (value any, ok bool) {
	switch text := strings.TrimSpace(texts[0]); f.Type {
	case "array":
		return texts, true
	case "boolean":
		b, err := strconv.ParseBool(text)
		return b, err == nil
	case "integer":
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	case "number":
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
	}
	return texts[0], true
}
