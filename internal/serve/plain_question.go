package serve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

type elicitRequest struct {
	SessionID  string `json:"sessionId"`
	ToolCallID string `json:"toolCallId,omitempty"`
	Mode       string `json:"mode"`
	Message    string `json:"message"`
	Schema     struct {
		Type   string     `json:"type"`
		Fields formFields `json:"properties"`
	} `json:"requestedSchema"`
}

type elicitResponse struct {
	Action  string         `json:"action"`
	Content map[string]any `json:"content"`
}

// formFields are the properties of a schema, in the order that they are asked.
type formFields []agentrunner.Question

type formField struct {
	Type  string       `json:"type"`
	Title string       `json:"title"`
	OneOf []formChoice `json:"oneOf,omitempty"`
	Items struct {
		AnyOf []formChoice `json:"anyOf"`
	} `json:"items,omitzero"`
}

type formChoice struct {
	Const       string `json:"const"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
}

func (questions formFields) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, q := range questions {
		object, err := jsonl.Marshal(map[string]formField{q.ID: fieldFor(q)})
		if err != nil {
			return nil, err
		}
		members = append(members, object[1:len(object)-1])
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

func fieldFor(q agentrunner.Question) formField {
	var choices []formChoice
	for _, c := range q.Choices {
		choices = append(choices, formChoice{c.Label, c.Label, c.Description})
	}
	field := formField{Type: "string", Title: q.Text}
	if q.Multiple && choices != nil {
		field.Type, field.Items.AnyOf = "array", choices
	} else {
		field.OneOf = choices
	}
	return field
}

func (t *plainConversation) Ask(ctx context.Context, req agentrunner.QuestionRequest) (agentrunner.Answer, error) {
	switch {
	case req.Kind == agentrunner.QuestionPlan:
		return t.approvePlan(ctx, req)
	case !t.showsForms:
		return agentrunner.Answer{Reason: "The user's client cannot show questions. Ask in your answer instead."}, nil
	case slices.ContainsFunc(req.Questions, func(q agentrunner.Question) bool { return q.Secret }):
		return agentrunner.Answer{Reason: "The user's client has no safe way to ask for a secret."}, nil
	}
	form := elicitRequest{SessionID: t.conversation.ID, ToolCallID: req.ID, Mode: "form", Message: cmp.Or(req.Text, "The agent has a question.")}
	if req.Server != "" {
		form.Message = "The MCP server " + req.Server + " asks: " + req.Text
	}
	form.Schema.Type, form.Schema.Fields = "object", req.Questions
	var reply elicitResponse
	if err := t.server.Call(ctx, methodElicit, form, &reply); err != nil || reply.Action != "accept" {
		return agentrunner.Answer{}, err
	}
	answer := agentrunner.Answer{Accept: true, Values: map[string][]string{}}
	for _, q := range req.Questions {
		if texts := textsOf(reply.Content[q.ID]); texts != nil {
			answer.Values[q.ID] = texts
		}
	}
	return answer, nil
}

// textsOf returns the value of a field, which may be a list or not be text.
func textsOf(value any) (texts []string) {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, item := range value {
			texts = append(texts, fmt.Sprint(item))
		}
	default:
		texts = []string{fmt.Sprint(value)}
	}
	return texts
}
