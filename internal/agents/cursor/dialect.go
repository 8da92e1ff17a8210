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

const maxCursorTodos = 1024

// Cursor reports some failures as a last chunk of text, and then end_turn.
var (
	cursorFailure = regexp.MustCompile(`^\s*Error: (?:Non)?RetriableError:\s*\S`)
	cursorUnpaid  = regexp.MustCompile(`(?i)^\s*(?:upgrade your plan|add a payment method) to continue\.?\s*$`)
)

// cursor is the state of one process.
type cursor struct {
	// held is a chunk that is a failure unless the agent goes on after it.
	held    *acp.Update
	midLine bool
	asked   map[string]bool // the running calls that have asked for permission
	todos   []cursorTodo
}

func (k *cursor) update(c *acp.Conversation, u *acp.Update) bool {
	switch u.Type {
	case acp.UpdateMessage:
		text := u.Content.Text()
		if k.held != nil && strings.TrimSpace(text) == "" {
			return false
		}
		k.release(c)
		// Within a line, such words are a quotation.
		starts := !k.midLine || strings.HasPrefix(text, "\n")
		k.midLine = !strings.HasSuffix(text, "\n")
		if starts && c.Turn() != c.Host.Background && (cursorFailure.MatchString(text) || cursorUnpaid.MatchString(text)) {
			k.held = new(*u)
			return false
		}
	case acp.UpdateThought, acp.UpdateToolCall:
		k.release(c)
		k.midLine = false
	}
	return true
}

func (k *cursor) release(c *acp.Conversation) {
	if held := k.held; held != nil {
		k.held = nil
		c.Apply(held)
	}
}

func (k *cursor) finish(_ *acp.Conversation, result *acp.PromptResult, err error) error {
	held := k.held
	k.held, k.midLine = nil, false
	clear(k.asked)
	if held == nil || err != nil || result.StopReason == "cancelled" {
		return err
	}
	text := strings.TrimSpace(held.Content.Text())
	failure := agentrunner.ModelError(0, strings.TrimPrefix(text, "Error: "))
	if cursorUnpaid.MatchString(text) {
		failure.Kind = agentrunner.ErrRateLimited
	}
	failure.Retryable = strings.HasPrefix(text, "Error: Retriable") && failure.Kind != agentrunner.ErrAuth
	return failure
}

// permission takes a request under any session id, as a subagent has its own.
func (k *cursor) permission(_ *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	req.SessionID = ""
	return nil
}

func (k *cursor) tool(c *acp.Conversation, t *acp.Tool, _ *acp.ToolCall) {
	var input struct {
		Name    string `json:"_toolName"`
		Server  string `json:"providerIdentifier"`
		MCPTool string `json:"toolName"`
		cursorTodoUpdate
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
		k.plan(c, input.cursorTodoUpdate)
	}
	if t.Asking && c.Turn() != c.Host.Background {
		k.asked[t.ID] = true
	}
	if t.Ended() {
		k.warnIfUnasked(c, t)
		delete(k.asked, t.ID)
	}
}

// warnIfUnasked shows where Cursor's own settings have overruled the access level.
func (k *cursor) warnIfUnasked(c *acp.Conversation, t *acp.Tool) {
	access := c.Host.Options.Access
	guarded := t.Kind == agentrunner.ToolExecute || t.Kind == agentrunner.ToolEdit && access != agentrunner.AccessEdit
	if guarded && access != agentrunner.AccessFull && t.Status == acp.StatusCompleted && !k.asked[t.ID] && !c.Replaying() {
		c.Emit(agentrunner.CodingAgentEvent{
			Type: agentrunner.EventNotice, Code: agentrunner.NoticeWarning,
			Text: "cursor did not ask before it ran: " + cmp.Or(t.Command, t.Title),
		})
	}
}

type cursorTodo struct {
	ID      string `json:"id"`
	Content string `json:"content,omitempty"`
	Title   string `json:"title,omitempty"`
	Status  string `json:"status,omitempty"`
}

type cursorTodoUpdate struct {
	Todos []cursorTodo `json:"todos"`
	Merge bool         `json:"merge"`
}

func (k *cursor) plan(c *acp.Conversation, update cursorTodoUpdate) {
	before := slices.Clone(k.todos)
	if !update.Merge {
		k.todos = nil
	}
	for _, todo := range update.Todos {
		todo.Content, todo.Title = cmp.Or(todo.Content, todo.Title), ""
		todo.Status = strings.ToLower(strings.TrimPrefix(strings.Replace(todo.Status, "inProgress", "in_progress", 1), "TODO_STATUS_"))
		if i := slices.IndexFunc(k.todos, func(t cursorTodo) bool { return t.ID == todo.ID && t.ID != "" }); i >= 0 {
			old := &k.todos[i]
			old.Content, old.Status = cmp.Or(todo.Content, old.Content), cmp.Or(todo.Status, old.Status)
		} else if len(k.todos) < maxCursorTodos {
			k.todos = append(k.todos, todo)
		}
	}
	if slices.Equal(before, k.todos) { // one change can come both as a call and as a request
		return
	}
	u := acp.Update{Type: acp.UpdatePlan}
	for _, todo := range k.todos {
		u.Entries = append(u.Entries, acp.PlanEntry{Content: todo.Content, Status: todo.Status})
	}
	c.Apply(&u)
}

// cursorRequest has the parameters of all of Cursor's own methods.
type cursorRequest struct {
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
	cursorTodoUpdate
}

// cursorResult nests its outcome: Cursor reads a flat one as a cancellation.
type cursorResult struct {
	Outcome cursorOutcome `json:"outcome"`
}

type cursorOutcome struct {
	Outcome  string         `json:"outcome"`
	Reason   string         `json:"reason,omitempty"`
	Answers  []cursorAnswer `json:"answers,omitempty"`
	Todos    []cursorTodo   `json:"todos,omitzero"`
	FilePath string         `json:"filePath,omitempty"`
}

type cursorAnswer struct {
	QuestionID string   `json:"questionId"`
	OptionIDs  []string `json:"selectedOptionIds"`
}

// extension serves each method as a request or a notification, and with or
// without the "_" that ACP asks for, as builds of Cursor differ in both.
func (k *cursor) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	var req cursorRequest
	_ = jsonl.Unmarshal(params, &req) // every field is optional
	turn := c.Turn()
	var outcome cursorOutcome
	switch strings.TrimPrefix(method, "_") {
	case "cursor/ask_question":
		return askCursor(turn, req.question(), req.answered)
	case "cursor/create_plan":
		if req.Todos != nil {
			k.plan(c, req.cursorTodoUpdate)
		}
		question := agentrunner.QuestionRequest{ID: req.ToolCallID, Kind: agentrunner.QuestionPlan, Text: cmp.Or(req.Plan, req.Overview)}
		return askCursor(turn, question, func(a agentrunner.Answer) cursorOutcome {
			if a.Accept {
				return cursorOutcome{Outcome: "accepted"}
			}
			return cursorOutcome{Outcome: "rejected", Reason: a.Reason}
		})
	case "cursor/update_todos":
		k.plan(c, req.cursorTodoUpdate)
		outcome = cursorOutcome{Outcome: "accepted", Todos: append([]cursorTodo{}, k.todos...)}
	case "cursor/task":
		outcome = cursorOutcome{Outcome: "completed"}
	case "cursor/generate_image":
		if outcome = (cursorOutcome{Outcome: "generated", FilePath: req.FilePath}); req.FilePath == "" {
			outcome = cursorOutcome{Outcome: "rejected", Reason: "this client makes no images"}
		}
	default:
		return nil
	}
	return func(context.Context) (any, error) { return cursorResult{outcome}, nil }
}

func askCursor(turn *agentrunner.Turn, q agentrunner.QuestionRequest, outcome func(agentrunner.Answer) cursorOutcome) acp.Responder {
	return func(ctx context.Context) (any, error) {
		answer := turn.Ask(ctx, q)
		if turn.Stopped() {
			return cursorResult{cursorOutcome{Outcome: "cancelled"}}, nil
		}
		return cursorResult{outcome(answer)}, nil
	}
}

func (r *cursorRequest) question() agentrunner.QuestionRequest {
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
func (r *cursorRequest) answered(a agentrunner.Answer) cursorOutcome {
	var (
		answers []cursorAnswer
		said    []string
		typed   bool
	)
	for _, q := range r.Questions {
		values := a.Values[q.ID]
		if len(values) == 0 {
			continue
		}
		answer := cursorAnswer{QuestionID: q.ID}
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
		return cursorOutcome{Outcome: "skipped", Reason: "The user answered: " + strings.Join(said, "; ")}
	case answers == nil:
		return cursorOutcome{Outcome: "skipped", Reason: a.Reason}
	}
	return cursorOutcome{Outcome: "answered", Answers: answers}
}
