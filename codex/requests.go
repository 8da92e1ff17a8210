package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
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

	CallID    string          `json:"callId"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`

	Permissions json.RawMessage `json:"permissions"`
	Questions   []userQuestion  `json:"questions"`

	Server  string          `json:"serverName"`
	Message string          `json:"message"`
	URL     string          `json:"url"`
	Schema  json.RawMessage `json:"requestedSchema"`
	Meta    struct {
		Approval    string          `json:"codex_approval_kind"`
		Tool        string          `json:"tool_name"`
		Params      json.RawMessage `json:"tool_params"`
		Connector   string          `json:"connector_id"`
		Annotations struct {
			ReadOnly bool `json:"readOnlyHint"`
		} `json:"tool_annotations"`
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
func (a *agent) requested(req Request) Responder {
	f, p := a.feed, jsonl.Decode[requestParams](req.Params)
	f.mu.Lock()
	defer f.mu.Unlock()
	th := f.threadLocked(p.ThreadID)
	answer := a.answererLocked(th, f.held, req, &p)
	if answer == nil {
		return nil
	}
	var who decider = nobody{}
	if t := f.sinkLocked(th, p.TurnID); t != nil {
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

// "Accept" is for one call alone. The wider decisions would keep the host out of
// later ones, and one of them writes a rule into the user's home.
var accept, decline = decisionReply{"accept"}, decisionReply{"decline"}

func (a *agent) answererLocked(th *thread, held protections, req Request, p *requestParams) answerer {
	call := agentrunner.PermissionRequest{ID: p.ItemID, ParentID: th.parentID}
	open := cmp.Or(th.items[p.ItemID], &openItem{})
	switch req.Method {
	case "item/commandExecution/requestApproval":
		open.asked = true
		return a.approveCommand(call, held, req, p)
	case "item/fileChange/requestApproval":
		open.asked = true
		call.Name, call.Kind, call.Paths, call.Diffs = "fileChange", agentrunner.ToolEdit, open.start.Paths, open.diffs
		return func(ctx context.Context, who decider) any {
			// Codex widens the sandbox for a patch that is approved, and does not say so.
			isOutside := func(file string) bool { return a.access(held.sandbox, file) != "write" }
			call.LeavesSandbox = held.sandbox != nil && slices.ContainsFunc(call.Paths, isOutside)
			return permit(call, accept, decline)(ctx, who)
		}
	case "item/permissions/requestApproval":
		type grant struct {
			Permissions json.RawMessage `json:"permissions"`
			Scope       string          `json:"scope"`
		}
		call.Name, call.Kind, call.Title, call.Input = "requestPermissions", agentrunner.ToolOther, p.Reason, p.Permissions
		call.LeavesSandbox = held.sandbox != nil
		if th.run != nil {
			th.run.mayHoldGrant = true
		}
		return standalone(call, permit(call, grant{p.Permissions, "turn"}, grant{json.RawMessage("{}"), "turn"}))
	case "item/tool/call":
		if p.Tool == pictureTool {
			return a.showPicture(call, held, p)
		}
	case "item/tool/requestUserInput":
		return askUser(p)
	case "mcpServer/elicitation/request":
		if p.Meta.Approval != "mcp_tool_call" {
			return askForm(p)
		}
		call.Name, call.Kind, call.Input = mcpToolName(p.Server, p.Meta.Tool), agentrunner.ToolMCP, p.Meta.Params
		call.Server, call.Rule = serverName(p.Server), toolRule(held.config, p)
		if open := th.mcpCallLocked(p); open != nil {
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

// byRule matches the reason of a request that one of Codex's rules has caused.
var byRule = regexp.MustCompile("(?s)^`.*` requires approval(?: by policy$|: )")

func (a *agent) approveCommand(call agentrunner.PermissionRequest, held protections, req Request, p *requestParams) answerer {
	call.Name, call.Kind, call.Command, call.Dir = "commandExecution", agentrunner.ToolExecute, scriptOf(p.Command), p.Cwd
	wantsMore := p.Network != nil || p.Extra != nil
	if wantsMore || p.Kind != "" && p.Kind != "command" {
		// No decision about the command alone may cover it.
		call.Kind, call.Title, call.Input = agentrunner.ToolOther, p.Reason, req.Params
	}
	if byRule.MatchString(p.Reason) {
		call.Rule = "a prompt rule of Codex"
	}
	givesReason := p.Reason != "" && call.Rule == ""
	return func(ctx context.Context, who decider) any {
		t, ok := who.(*agentrunner.Turn)
		if !ok {
			return decline
		}
		if r := strictestRule(held.rules, p.Command); r != nil && r.decision == "forbidden" {
			t.Emit(event{Type: agentrunner.EventPermission, ID: call.ID, ParentID: call.ParentID, Allowed: new(false), Text: "a rule in " + r.file + " forbids it"})
			return decline
		} else if r != nil {
			call.Rule = "a rule in " + r.file
		}
		if held.sandbox != nil {
			// Outside the sandbox, a read of the project does what it does inside.
			onlyReads := a.host.Access() != agentrunner.AccessFull && t.Allows(call)
			call.LeavesSandbox = wantsMore || givesReason || !onlyReads && !a.staysInSandbox(ctx, p)
		}
		return permit(call, accept, decline)(ctx, t)
	}
}

// mcpCallLocked finds the call that an approval is for, which Codex does not name.
func (th *thread) mcpCallLocked(p *requestParams) (found *openItem) {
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
