package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/form"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// requestParams has the parameters of all the requests that we answer.
type requestParams struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	ItemID   string `json:"itemId"`
	Reason   string `json:"reason"`

	Kind    string    `json:"kind"`
	Command string    `json:"command"`
	Cwd     string    `json:"cwd"`
	Network *struct{} `json:"networkApprovalContext"`
	Extra   *struct{} `json:"additionalPermissions"`

	Permissions json.RawMessage `json:"permissions"`
	Questions   []userQuestion  `json:"questions"`

	Server  string          `json:"serverName"`
	Message string          `json:"message"`
	URL     string          `json:"url"`
	Schema  json.RawMessage `json:"requestedSchema"`
	Meta    struct {
		Approval string          `json:"codex_approval_kind"`
		Tool     string          `json:"tool_name"`
		Params   json.RawMessage `json:"tool_params"`
	} `json:"_meta"`
}

// A decider is a turn, or nobody for a request that belongs to none.
type decider interface {
	Permit(context.Context, agentrunner.PermissionRequest) agentrunner.Decision
	Ask(context.Context, agentrunner.QuestionRequest) agentrunner.Answer
}

type nobody struct{}

func (nobody) Permit(context.Context, agentrunner.PermissionRequest) agentrunner.Decision {
	return agentrunner.Decision{}
}

func (nobody) Ask(context.Context, agentrunner.QuestionRequest) agentrunner.Answer {
	return agentrunner.Answer{}
}

// An answerer works out the reply to a request.
type answerer func(context.Context, decider) any

// requested prepares the answer to a request while its item is still open.
func (f *feed) requested(req Request) Responder {
	p := jsonl.Decode[requestParams](req.Params)
	f.mu.Lock()
	defer f.mu.Unlock()
	th := f.thread(p.ThreadID)
	answer := f.answerer(th, req, &p)
	if answer == nil {
		return nil
	}
	var who decider = nobody{}
	if t := f.sink(th, p.TurnID); t != nil {
		who = t
	}
	if th.asking == nil {
		th.asking, th.withdraw = context.WithCancel(context.Background())
	}
	asking := th.asking
	return func(served context.Context) (any, error) {
		ctx, withdraw := context.WithCancel(asking)
		defer withdraw()
		defer context.AfterFunc(served, withdraw)()
		return answer(ctx, who), nil
	}
}

type decisionReply struct {
	Decision string `json:"decision"`
}

func (f *feed) answerer(th *thread, req Request, p *requestParams) answerer {
	call := agentrunner.PermissionRequest{ID: p.ItemID, ParentID: th.parentID}
	open := cmp.Or(th.items[p.ItemID], &openItem{})
	// "Accept" is for this call alone. The wider decisions would keep the host
	// out of later ones, and one of them writes a rule into the user's home.
	accept, decline := decisionReply{"accept"}, decisionReply{"decline"}
	switch req.Method {
	case "item/commandExecution/requestApproval":
		open.asked = true
		return permit(f.describeCommand(call, req, p), accept, decline)
	case "item/fileChange/requestApproval":
		open.asked = true
		call.Name, call.Kind, call.Paths, call.Diffs = "fileChange", agentrunner.ToolEdit, open.start.Paths, open.diffs
		return permit(call, accept, decline)
	case "item/permissions/requestApproval":
		type grant struct {
			Permissions json.RawMessage `json:"permissions"`
			Scope       string          `json:"scope"`
		}
		call.Name, call.Kind, call.Title, call.Input = "requestPermissions", agentrunner.ToolOther, p.Reason, p.Permissions
		return standalone(call, permit(call, grant{p.Permissions, "turn"}, grant{json.RawMessage("{}"), "turn"}))
	case "item/tool/requestUserInput":
		return askUser(p)
	case "mcpServer/elicitation/request":
		if p.Meta.Approval != "mcp_tool_call" {
			return askForm(p)
		}
		call.Name, call.Kind, call.Input = mcpToolName(p.Server, p.Meta.Tool), agentrunner.ToolMCP, p.Meta.Params
		call.Server = serverName(p.Server)
		if open := th.mcpCall(p); open != nil {
			open.asked, call.ID, call.Name = true, open.start.ID, open.start.Name
		}
		return permit(call, form.Reply{Action: "accept"}, form.Reply{Action: "decline"})
	}
	return nil
}

func permit(call agentrunner.PermissionRequest, yes, no any) answerer {
	return func(ctx context.Context, who decider) any {
		if who.Permit(ctx, call).Allow {
			return yes
		}
		return no
	}
}

// standalone shows a request that has no item as a tool call of its own.
func standalone(call agentrunner.PermissionRequest, answer answerer) answerer {
	return func(ctx context.Context, who decider) any {
		reply := answer(ctx, who)
		if t, ok := who.(*agentrunner.Turn); ok && call.ID != "" {
			t.Emit(event{Type: agentrunner.EventToolEnd, ID: call.ID, ParentID: call.ParentID, Name: call.Name, Input: call.Input})
		}
		return reply
	}
}

func (f *feed) describeCommand(call agentrunner.PermissionRequest, req Request, p *requestParams) agentrunner.PermissionRequest {
	c := parseCommand(p.Command)
	call.Name, call.Kind, call.Command = "commandExecution", agentrunner.ToolExecute, c.script
	switch {
	case p.Kind != "" && p.Kind != "command", p.Network != nil, p.Extra != nil:
		// It asks for more than to run the command, so no decision about the
		// command alone may cover it.
		call.Kind, call.Title, call.Input = agentrunner.ToolOther, p.Reason, req.Params
	case c.onlyReads(f.confined):
		call.Kind = agentrunner.ToolRead
	case p.Cwd != "" && p.Cwd != f.host.Options.Dir:
		call.Paths = []string{p.Cwd}
	}
	return call
}

// mcpCall finds the call that an approval is for, which Codex does not name.
func (th *thread) mcpCall(p *requestParams) (found *openItem) {
	want := jsonl.Decode[any](p.Meta.Params)
	for _, id := range slices.Sorted(maps.Keys(th.items)) {
		open := th.items[id]
		awaitsServer := !open.asked && open.server == p.Server && open.start.Kind == agentrunner.ToolMCP
		nameFits := p.Meta.Tool == "" || open.start.Name == mcpToolName(p.Server, p.Meta.Tool)
		if !awaitsServer || !nameFits {
			continue
		}
		if reflect.DeepEqual(jsonl.Decode[any](open.start.Input), want) {
			return open
		}
		found = cmp.Or(found, open)
	}
	return found
}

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

// askForm puts an MCP server's form to the host.
func askForm(p *requestParams) answerer {
	return func(ctx context.Context, who decider) any {
		return form.Fill(ctx, who.Ask, form.Request{Server: serverName(p.Server), Message: p.Message, URL: p.URL, Schema: p.Schema})
	}
}
