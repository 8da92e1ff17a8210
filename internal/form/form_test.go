package form

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
)

const schema = `{"properties": {
	"size": {"type": "integer", "title": "Size"},
	"rush": {"type": "boolean"},
	"colour": {"type": "string", "oneOf": [{"const": "r", "title": "Red"}]},
	"extras": {"type": "array", "items": {"enum": ["a", "b"]}},
	"weight": {"type": "number", "description": "In kilos"}}}`

func fill(answer ar.Answer) (asked ar.QuestionRequest, reply Reply) {
	reply = Fill(context.Background(), func(_ context.Context, req ar.QuestionRequest) ar.Answer {
		asked = req
		return answer
	}, Request{Server: "shop", Message: "Order", Schema: []byte(schema)})
	return asked, reply
}

func TestFill(t *testing.T) {
	asked, reply := fill(ar.Answer{Accept: true, Values: map[string][]string{
		"size": {" 4"}, "rush": {"true"}, "colour": {"r"}, "extras": {"a", "b"}, "unasked": {"x"},
	}})
	want := ar.QuestionRequest{Kind: ar.QuestionForm, Server: "shop", Text: "Order", Questions: []ar.Question{
		{ID: "size", Text: "Size"},
		{ID: "rush", Text: "rush", Choices: []ar.Choice{{Label: "true"}, {Label: "false"}}},
		{ID: "colour", Text: "colour", Choices: []ar.Choice{{Label: "r", Description: "Red"}}},
		{ID: "extras", Text: "extras", Choices: []ar.Choice{{Label: "a"}, {Label: "b"}}, Multiple: true},
		{ID: "weight", Text: "In kilos"},
	}}
	if diff := cmp.Diff(want, asked); diff != "" {
		t.Error(diff)
	}
	content := map[string]any{"size": int64(4), "rush": true, "colour": "r", "extras": []string{"a", "b"}}
	if diff := cmp.Diff(Reply{Action: "accept", Content: content}, reply); diff != "" {
		t.Error(diff)
	}
}

func TestFillDeclines(t *testing.T) {
	for _, answer := range []ar.Answer{
		{},
		{Accept: true, Values: map[string][]string{"size": {"4.5"}}},
		{Accept: true, Values: map[string][]string{"weight": {"NaN"}}},
	} {
		if _, reply := fill(answer); reply.Action != "decline" || reply.Content != nil {
			t.Errorf("%+v gave %+v", answer, reply)
		}
	}
}
