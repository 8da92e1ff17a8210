package claude

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/form"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// askUser serves AskUserQuestion, which takes its answers as a part of its input.
func askUser(ctx context.Context, t *agentrunner.Turn, u use) permissionReply {
	in := jsonl.Decode[struct {
		Questions []struct {
			Question    string               `json:"question"`
			MultiSelect bool                 `json:"multiSelect"`
			Options     []agentrunner.Choice `json:"options"`
		} `json:"questions"`
	}](u.Input)
	req := agentrunner.QuestionRequest{ID: u.ID, Kind: agentrunner.QuestionInput}
	for i, q := range in.Questions {
		req.Questions = append(req.Questions, agentrunner.Question{
			ID: strconv.Itoa(i + 1), Text: q.Question, Choices: q.Options, Multiple: q.MultiSelect,
		})
	}
	if len(req.Questions) == 0 {
		return deny("the host found no question in this call")
	}
	answer := t.Ask(ctx, req)
	if !answer.Accept {
		return deny(answer.Reason)
	}
	answers := map[string]string{}
	for i, q := range in.Questions {
		if values := answer.Values[strconv.Itoa(i+1)]; len(values) > 0 {
			answers[q.Question] = strings.Join(values, ", ")
		}
	}
	input := jsonl.Decode[map[string]json.RawMessage](u.Input)
	input["answers"], _ = jsonl.Marshal(answers)
	return permissionReply{Behavior: "allow", UpdatedInput: input}
}

func fillForm(ctx context.Context, t *agentrunner.Turn, req *Request) form.Reply {
	return form.Fill(ctx, t.Ask, form.Request{Server: req.MCPServerName, Message: req.Message, URL: req.URL, Schema: req.RequestedSchema})
}
