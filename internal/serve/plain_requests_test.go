package serve_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

const asksPermission = `{"method":"session/request_permission"}`

func TestOnlyAnAllowingOptionAllows(t *testing.T) {
	for reply, status := range map[string]string{
		picks("allow_once"):  "completed",
		picks("reject_once"): "failed",
		picks("yes"):         "failed",
		`"result":{"outcome":{"outcome":"cancelled","optionId":"allow_once"}}`: "failed",
		`"result":null`:                          "failed",
		`"error":{"code":-32601,"message":"no"}`: "failed",
	} {
		inConversation(t, agenttest.NewAgent(agenttest.Shell("make"), agenttest.Say("Done.")), func(e *editor) {
			e.Log(reply)
			id := e.startPrompt("Build.")
			e.answer(asksPermission, reply)
			e.want(e.reply(id), `{"result":{"stopReason":"end_turn"}}`)
			updates := e.takeUpdates("tool_call_update")
			e.want(updates[len(updates)-1], `{"status":"`+status+`"}`)
		})
	}
}

func TestApproval(t *testing.T) {
	agent := agenttest.NewAgent()
	inConversation(t, agent, func(e *editor) {
		edit := agenttest.EditFile(filepath.Join(e.dir, "a.txt"), "old", "new")
		agent.Queue(agenttest.Say("I will edit it now."), edit, edit, agenttest.Say("Done."))
		id := e.startPrompt("Edit.")
		e.answer(`{"method":"session/request_permission","params":{"sessionId":$SESSION,
			"toolCall":{"kind":"edit","status":"pending","content":[{"type":"diff","oldText":"old\n","newText":"new\n"}]},
			"options":[{"kind":"allow_once"},{"kind":"allow_always"},{"kind":"reject_once"}]}}`, picks("allow_always"))
		// What led up to the request came before it, and the second edit is not asked about.
		e.want(e.said("agent_message_chunk"), `"I will edit it now."`)
		e.want(e.takeUpdates("tool_call"), `[{"kind":"edit"}]`)
		e.reply(id)
		e.want(e.takeUpdates("tool_call_update")[0], `{"status":"in_progress"}`)
	})
}

func TestApprovalShowsTheWholeCommand(t *testing.T) {
	agent := &customAgent{turn: func(ctx context.Context, t *agentrunner.Turn) agentrunner.Outcome {
		t.Permit(ctx, agentrunner.PermissionRequest{ID: "1", Name: "shell", Kind: agentrunner.ToolExecute, Command: "make\n```\nmake clean", LeavesSandbox: true})
		return agentrunner.Outcome{}
	}}
	inConversation(t, agent, func(e *editor) {
		e.startPrompt("Build.")
		details := "``````\nmake\n```\nmake clean\n``````\n\nIt runs in " + e.dir + ".\n\nIt runs outside the agent's sandbox."
		e.want(e.next(), `{"params":{"toolCall":{"content":[{"content":{"text":`+quote(details)+`}}]}}}`)
	})
}

func TestCancelWithdrawsTheRequest(t *testing.T) {
	inConversation(t, agenttest.NewAgent(agenttest.Shell("make"), agenttest.Say("Done.")), func(e *editor) {
		e.startPrompt("Build.")
		request := e.next()
		e.cancel()
		withdrawal, reply := e.next(), e.next()
		if withdrawal["method"] == nil {
			withdrawal, reply = reply, withdrawal
		}
		if withdrawal["method"] != "$/cancel_request" || at(withdrawal, "params", "requestId") != request["id"] {
			e.Errorf("got %v, want the withdrawal of %v", withdrawal, request)
		}
		e.want(reply, `{"result":{"stopReason":"cancelled"}}`)
	})
}

// asking returns an agent that asks a question in each turn, and says the answer as JSON.
func asking(req agentrunner.QuestionRequest) *customAgent {
	return &customAgent{turn: func(ctx context.Context, t *agentrunner.Turn) agentrunner.Outcome {
		answer, _ := json.Marshal(t.Ask(ctx, req))
		t.Emit(event{Type: agentrunner.EventTextDelta, Text: string(answer)})
		return agentrunner.Outcome{}
	}}
}

func (e *editor) wantAnswer(promptID int, pattern string) {
	e.Helper()
	e.reply(promptID)
	var answer any
	if err := json.Unmarshal([]byte(e.said("agent_message_chunk")), &answer); err != nil {
		e.Fatal(err)
	}
	e.takeUpdates()
	e.want(answer, pattern)
}

func TestQuestions(t *testing.T) {
	choices := []agentrunner.Choice{{Label: "red", Description: "Warm"}, {Label: "blue"}}
	agent := asking(agentrunner.QuestionRequest{ID: "call", Kind: agentrunner.QuestionInput, Questions: []agentrunner.Question{
		{ID: "one", Text: "Which?", Choices: choices}, {ID: "many", Text: "Which else?", Choices: choices, Multiple: true}, {ID: "free", Text: "Why?"},
	}})
	inConversation(t, agent, func(e *editor) {
		id := e.startPrompt("Ask.")
		e.answer(`{"method":"elicitation/create","params":{"sessionId":$SESSION,"toolCallId":"call","mode":"form","requestedSchema":{"properties":{
			"one":{"type":"string","title":"Which?","oneOf":[{"const":"red","description":"Warm"},{"const":"blue"}]},
			"many":{"type":"array","items":{"anyOf":[{"const":"red"},{"const":"blue"}]}},
			"free":{"type":"string","oneOf":null}}}}}`,
			`"result":{"action":"accept","content":{"one":"red","many":["red","blue"],"free":7,"other":"x"}}`)
		e.wantAnswer(id, `{"accept":true,"values":{"one":["red"],"many":["red","blue"],"free":["7"],"other":null}}`)

		id = e.startPrompt("Ask.")
		e.answer(`{"method":"elicitation/create"}`, `"result":{"action":"decline","content":{"one":"red"}}`)
		e.wantAnswer(id, `{"accept":false,"values":null}`)
	})
	withEditor(t, agentrunner.Options{Provider: agent}, func(e *editor) {
		e.initialize(`{}`) // it shows no forms
		e.open("")
		e.wantAnswer(e.startPrompt("Ask."), `{"accept":false}`)
	})
}

func TestSecretIsNotAskedInAForm(t *testing.T) {
	agent := asking(agentrunner.QuestionRequest{Kind: agentrunner.QuestionInput, Questions: []agentrunner.Question{{ID: "1", Text: "Password?", Secret: true}}})
	inConversation(t, agent, func(e *editor) { e.wantAnswer(e.startPrompt("Ask."), `{"accept":false}`) })
}

func TestPlanApproval(t *testing.T) {
	inConversation(t, asking(agentrunner.QuestionRequest{Kind: agentrunner.QuestionPlan, Text: "# Plan"}), func(e *editor) {
		for option, accepted := range map[string]string{"allow_once": "true", "reject_once": "false"} {
			id := e.startPrompt("Plan.")
			e.answer(`{"method":"session/request_permission","params":{"toolCall":{"content":[{"content":{"text":"# Plan"}}]}}}`, picks(option))
			e.want(e.read(), `{"params":{"update":{"sessionUpdate":"tool_call_update","status":"completed"}}}`)
			e.wantAnswer(id, `{"accept":`+accepted+`}`)
		}
	})
}
