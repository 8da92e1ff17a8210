package cursor

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const maxTodos = 1024

// Cursor reports some failures as a last chunk of text, and then end_turn.
var (
	failureText = regexp.MustCompile(`^\s*Error: (?:Non)?RetriableError:\s*\S`)
	unpaidText  = regexp.MustCompile(`(?i)^\s*(?:upgrade your plan|add a payment method) to continue\.?\s*$`)
)

// process is the state of one process.
type process struct {
	// held is a chunk that is a failure unless the agent goes on after it.
	held    *acp.Update
	midLine bool
	fetches []string // the running calls of kind fetch that have not asked yet
	todos   []todoItem
}

func (p *process) update(c *acp.Conversation, u *acp.Update) bool {
	switch u.Type {
	case acp.UpdateMessage:
		text := u.Content.Text()
		if p.held != nil && strings.TrimSpace(text) == "" {
			return false
		}
		p.release(c)
		// Within a line, such words are a quotation.
		starts := !p.midLine || strings.HasPrefix(text, "\n")
		p.midLine = !strings.HasSuffix(text, "\n")
		if starts && c.Turn() != c.Host.Background && (failureText.MatchString(text) || unpaidText.MatchString(text)) {
			p.held = new(*u)
			return false
		}
	case acp.UpdateThought, acp.UpdateToolCall:
		p.release(c)
		p.midLine = false
	}
	return true
}

func (p *process) release(c *acp.Conversation) {
	if held := p.held; held != nil {
		p.held = nil
		c.Apply(held)
	}
}

func (p *process) finish(_ *acp.Conversation, result *acp.PromptResult, err error) error {
	held := p.held
	p.held, p.midLine, p.fetches = nil, false, nil
	if held == nil || err != nil || result.StopReason == "cancelled" {
		return err
	}
	text := strings.TrimSpace(held.Content.Text())
	failure := agentrunner.ModelError(0, strings.TrimPrefix(text, "Error: "))
	if unpaidText.MatchString(text) {
		failure.Kind = agentrunner.ErrRateLimited
	}
	// Cursor also calls a failure retriable when its kind shows that it is not.
	mayPass := failure.Retryable || failure.Kind == agentrunner.ErrProvider
	failure.Retryable = strings.HasPrefix(text, "Error: Retriable") && mayPass
	return failure
}

// permission takes a request under any session id, as a subagent has its own.
// One about the web has an id such as web_fetch_0, which is not that of its call.
func (p *process) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	req.SessionID = ""
	if call := &req.ToolCall; strings.HasPrefix(call.ID, "web_") && c.Tool(call.ID) == nil {
		call.Kind = "fetch"
		if len(p.fetches) > 0 {
			call.ID = p.fetches[0]
		}
	}
	return nil
}

func (p *process) tool(c *acp.Conversation, t *acp.Tool, call *acp.ToolCall) {
	var input struct {
		Name    string `json:"_toolName"`
		Server  string `json:"providerIdentifier"`
		MCPTool string `json:"toolName"`
		todoUpdate
	}
	if t.Kind == agentrunner.ToolOther || t.Kind == "" {
		_ = jsonl.Unmarshal(t.Input, &input) // there may be none
	}
	switch t.Name = cmp.Or(input.Name, t.Name); {
	case input.Server != "" && input.MCPTool != "":
		t.Kind, t.Server, t.Name = agentrunner.ToolMCP, input.Server, input.MCPTool
	case input.Name == "task":
		t.Kind = agentrunner.ToolTask
	case input.Name == "updateTodos" && t.Status == acp.StatusCompleted && input.Todos != nil:
		p.plan(c, input.todoUpdate)
	}
	switch {
	case t.Asking || t.Ended():
		p.fetches = slices.DeleteFunc(p.fetches, func(id string) bool { return id == t.ID })
	case call.Kind == "fetch" && !slices.Contains(p.fetches, t.ID):
		p.fetches = append(p.fetches, t.ID)
	}
	t.IsError = t.IsError || t.Ended() && didNotRun(t, call)
}

// didNotRun reads the end of a call, which Cursor marks as completed whatever
// has become of it.
func didNotRun(t *acp.Tool, end *acp.ToolCall) bool {
	result := jsonl.Decode[map[string]any](end.RawOutput)
	isSet := func(key string) bool { return result[key] != nil && result[key] != false && result[key] != "" }
	hasNoResult := len(result) == 0 && len(end.Content) == 0 && t.Output == ""
	return isSet("error") || isSet("rejected") || isSet("permissionDenied") || t.Denied() && hasNoResult
}

type todoItem struct {
	ID      string `json:"id"`
	Content string `json:"content,omitempty"`
	Title   string `json:"title,omitempty"`
	Status  string `json:"status,omitempty"`
}

type todoUpdate struct {
	Todos []todoItem `json:"todos"`
	Merge bool       `json:"merge"`
}

func (p *process) plan(c *acp.Conversation, update todoUpdate) {
	before := slices.Clone(p.todos)
	if !update.Merge {
		p.todos = nil
	}
	for _, todo := range update.Todos {
		todo.Content, todo.Title = cmp.Or(todo.Content, todo.Title), ""
		todo.Status = strings.ToLower(strings.TrimPrefix(strings.Replace(todo.Status, "inProgress", "in_progress", 1), "TODO_STATUS_"))
		if i := slices.IndexFunc(p.todos, func(t todoItem) bool { return t.ID == todo.ID && t.ID != "" }); i >= 0 {
			old := &p.todos[i]
			old.Content, old.Status = cmp.Or(todo.Content, old.Content), cmp.Or(todo.Status, old.Status)
		} else if len(p.todos) < maxTodos {
			p.todos = append(p.todos, todo)
		}
	}
	if slices.Equal(before, p.todos) { // one change can come both as a call and as a request
		return
	}
	u := acp.Update{Type: acp.UpdatePlan}
	for _, todo := range p.todos {
		u.Entries = append(u.Entries, acp.PlanEntry{Content: todo.Content, Status: todo.Status})
	}
	c.Apply(&u)
}

// extensionRequest has the parameters of all of Cursor's own methods.
type extensionRequest struct {
	ToolCallID string `json:"toolCallId"`
	Title      string `json:"title"`
	Questions  []struct {
		ID       string `json:"id"`
		Prompt   string `json:"prompt"`
		Multiple bool   `json:"allowMultiple"`
		Options  []struct {
			ID    string `json:"id"`
			Label string `json:"label"`
		} `json:"options"`
	} `json:"questions"`
	Overview string `json:"overview"`
	Plan     string `json:"plan"`
	FilePath string `json:"filePath"`
	todoUpdate
}

// extensionResult nests its outcome: Cursor reads a flat one as a cancellation.
type extensionResult struct {
	Outcome extensionOutcome `json:"outcome"`
}

type extensionOutcome struct {
	Outcome  string           `json:"outcome"`
	Reason   string           `json:"reason,omitempty"`
	Answers  []questionAnswer `json:"answers,omitempty"`
	Todos    []todoItem       `json:"todos,omitzero"`
	FilePath string           `json:"filePath,omitempty"`
}

type questionAnswer struct {
	QuestionID string   `json:"questionId"`
	OptionIDs  []string `json:"selectedOptionIds"`
}

// extension serves each method as a request or a notification, and with or
// without the "_" that ACP asks for, as builds of Cursor differ in both.
func (p *process) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	req := jsonl.Decode[extensionRequest](params)
	turn := c.TurnFor(req.ToolCallID)
	var outcome extensionOutcome
	switch strings.TrimPrefix(method, "_") {
	case "cursor/ask_question":
		return askHost(turn, req.question(), req.answered)
	case "cursor/create_plan":
		if req.Todos != nil {
			p.plan(c, req.todoUpdate)
		}
		if c.Planning() { // to accept it would start the work
			c.SetPlan(cmp.Or(req.Plan, req.Overview))
			outcome = extensionOutcome{Outcome: "rejected", Reason: "The user has the plan. Stop here."}
			break
		}
		question := agentrunner.QuestionRequest{ID: req.ToolCallID, Kind: agentrunner.QuestionPlan, Text: cmp.Or(req.Plan, req.Overview)}
		return askHost(turn, question, func(a agentrunner.Answer) extensionOutcome {
			if a.Accept {
				return extensionOutcome{Outcome: "accepted"}
			}
			return extensionOutcome{Outcome: "rejected", Reason: a.Reason}
		})
	case "cursor/update_todos":
		p.plan(c, req.todoUpdate)
		outcome = extensionOutcome{Outcome: "accepted", Todos: append([]todoItem{}, p.todos...)}
	case "cursor/task":
		outcome = extensionOutcome{Outcome: "completed"}
	case "cursor/generate_image":
		if outcome = (extensionOutcome{Outcome: "generated", FilePath: req.FilePath}); req.FilePath == "" {
			outcome = extensionOutcome{Outcome: "rejected", Reason: "this client makes no images"}
		}
	default:
		return nil
	}
	return func(context.Context) (any, error) { return extensionResult{outcome}, nil }
}

func askHost(turn *agentrunner.Turn, q agentrunner.QuestionRequest, outcome func(agentrunner.Answer) extensionOutcome) acp.Responder {
	return func(ctx context.Context) (any, error) {
		answer := turn.Ask(ctx, q)
		if turn.Stopped() {
			return extensionResult{extensionOutcome{Outcome: "cancelled"}}, nil
		}
		return extensionResult{outcome(answer)}, nil
	}
}

func (r *extensionRequest) question() agentrunner.QuestionRequest {
	req := agentrunner.QuestionRequest{ID: r.ToolCallID, Kind: agentrunner.QuestionInput, Text: r.Title}
	for _, q := range r.Questions {
		question := agentrunner.Question{ID: q.ID, Text: q.Prompt, Multiple: q.Multiple}
		for _, o := range q.Options {
			question.Choices = append(question.Choices, agentrunner.Choice{Label: o.Label})
		}
		req.Questions = append(req.Questions, question)
	}
	return req
}

// answered passes typed text on as the reason for skipping, since an answer
// can only name options.
func (r *extensionRequest) answered(a agentrunner.Answer) extensionOutcome {
	var (
		answers []questionAnswer
		said    []string
		typed   bool
	)
	for _, q := range r.Questions {
		values := a.Values[q.ID]
		if len(values) == 0 {
			continue
		}
		answer := questionAnswer{QuestionID: q.ID}
		for _, o := range q.Options {
			if slices.Contains(values, o.Label) {
				answer.OptionIDs = append(answer.OptionIDs, o.ID)
			}
		}
		typed = typed || len(answer.OptionIDs) < len(values)
		answers, said = append(answers, answer), append(said, q.Prompt+" "+strings.Join(values, ", "))
	}
	switch {
	case typed:
		return extensionOutcome{Outcome: "skipped", Reason: "The user answered: " + strings.Join(said, "; ")}
	case answers == nil:
		return extensionOutcome{Outcome: "skipped", Reason: a.Reason}
	}
	return extensionOutcome{Outcome: "answered", Answers: answers}
}
