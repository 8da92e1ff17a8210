package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

type userQuestion struct {
	ID       string               `json:"id"`
	Question string               `json:"question"`
	IsSecret bool                 `json:"isSecret"`
	Options  []agentrunner.Choice `json:"options"`
}

// askUser puts the model's questions to the host. No answers is a refusal.
func askUser(p *requestParams) answerer {
	type answers struct {
		Answers []string `json:"answers"`
	}
	req := agentrunner.QuestionRequest{ID: p.ItemID, Kind: agentrunner.QuestionInput}
	for _, q := range p.Questions {
		req.Questions = append(req.Questions, agentrunner.Question{ID: q.ID, Text: q.Question, Choices: q.Options, Secret: q.IsSecret})
	}
	return func(ctx context.Context, who decider) any {
		answer, byID := who.Ask(ctx, req), map[string]answers{}
		for _, q := range req.Questions {
			if values := answer.Values[q.ID]; len(values) > 0 {
				byID[q.ID] = answers{values}
			}
		}
		return struct {
			Answers map[string]answers `json:"answers"`
		}{byID}
	}
}

type formReply struct {
	Action  string         `json:"action"`
	Content map[string]any `json:"content,omitzero"`
}

// formField is the JSON Schema of one field in an MCP server's form.
type formField struct {
	Type        string      `json:"type"`
	Title       string      `json:"title"`
	Description string      `json:"description"`
	Const       string      `json:"const"`
	Enum        []string    `json:"enum"`
	EnumNames   []string    `json:"enumNames"`
	OneOf       []formField `json:"oneOf"`
	AnyOf       []formField `json:"anyOf"`
	Items       *formField  `json:"items"`
}

// askForm puts an MCP server's form to the host.
func askForm(p *requestParams) answerer {
	var form struct {
		Fields map[string]formField `json:"properties"`
	}
	_ = jsonl.Unmarshal(p.Schema, &form) // a request to visit a URL has none
	req := agentrunner.QuestionRequest{Kind: agentrunner.QuestionForm, Text: strings.TrimSpace(p.Message + " " + p.URL), Server: serverName(p.Server)}
	for _, name := range slices.Sorted(maps.Keys(form.Fields)) {
		field := form.Fields[name]
		req.Questions = append(req.Questions, agentrunner.Question{
			ID: name, Text: cmp.Or(field.Description, field.Title, name), Choices: field.choices(), Multiple: field.Type == "array",
		})
	}
	return func(ctx context.Context, who decider) any {
		answer, content := who.Ask(ctx, req), map[string]any{}
		for name, field := range form.Fields {
			if values := answer.Values[name]; len(values) > 0 {
				value, ok := field.value(values)
				content[name], answer.Accept = value, answer.Accept && ok
			}
		}
		if !answer.Accept {
			return formReply{Action: "decline"}
		}
		return formReply{Action: "accept", Content: content}
	}
}

func (f formField) choices() (choices []agentrunner.Choice) {
	switch {
	case f.Items != nil:
		return f.Items.choices()
	case f.Type == "boolean":
		return []agentrunner.Choice{{Label: "true"}, {Label: "false"}}
	}
	for i, value := range f.Enum {
		if choices = append(choices, agentrunner.Choice{Label: value}); i < len(f.EnumNames) {
			choices[i].Description = f.EnumNames[i]
		}
	}
	for _, option := range slices.Concat(f.OneOf, f.AnyOf) {
		choices = append(choices, agentrunner.Choice{Label: option.Const, Description: option.Title})
	}
	return choices
}

// value gives an answer the field's type, and reports whether it has that type.
func (f formField) value(texts []string) (any, bool) {
	switch f.Type {
	case "array":
		return texts, true
	case "boolean":
		return decode[bool](texts[0])
	case "integer":
		return decode[int64](texts[0])
	case "number":
		return decode[float64](texts[0])
	}
	return texts[0], true
}

func decode[T any](text string) (any, bool) {
	var value *T
	err := json.Unmarshal([]byte(text), &value)
	return value, err == nil && value != nil
}
