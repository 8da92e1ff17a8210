package cline

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// process is the state of one process.
type process struct {
	host    *agentrunner.Host
	root    string   // of the workspace
	servers []string // the MCP servers, the user's included

	// These are for prepare, and for finish, which runs after it.
	prompted bool
	spent    usage // by the conversation before this turn

	// cleared are the calls that have been allowed and have not started: Cline asks
	// about all of a message's calls before it runs the first. subagents are those
	// that have asked to start one and have not ended.
	cleared, subagents []string
	// unbound means that there are such calls, which a lower level would not bind.
	unbound atomic.Bool
}

func (p *process) setAccess(_ context.Context, _ *acp.Conversation, level agentrunner.Access) (bindsRunningTurn bool, err error) {
	return !p.unbound.Load(), refuseLinkedText(p.host, p.root, level)
}

func (p *process) noteUnbound() { p.unbound.Store(len(p.cleared)+len(p.subagents) > 0) }

// mention matches an "@" by which Cline might attach a file to the prompt.
var mention = regexp.MustCompile(`(^|[^\pL\pN])@`)

// hiddenTag keeps an "@" from starting a word. Cline drops its own tags twice: as
// it takes a prompt in, before it looks for mentions, and as it sends or shows one.
const hiddenTag = "<user_<user_command>command>"

func (p *process) prepare(_ context.Context, c *acp.Conversation, prompt *agentrunner.Prompt) error {
	if !p.prompted { // Cline loads the project only now
		if err := distrust(p.host, p.root); err != nil {
			return err
		}
	}
	p.prompted, p.spent = true, readManifest(p.host, c.Session().ID).Metadata.Usage
	prompt.Text = mention.ReplaceAllString(prompt.Text, "${1}"+hiddenTag+"@")
	return nil
}

// keepSlash takes the guard off a leading "/", since Cline has no commands over ACP.
func keepSlash(_ *acp.Conversation, prompt *agentrunner.Prompt) error {
	if text, guarded := strings.CutPrefix(prompt.Text, "\u200b"); guarded && strings.HasPrefix(strings.TrimSpace(text), "/") {
		prompt.Text = text
	}
	return nil
}

func (p *process) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	p.cleared, p.subagents = nil, nil
	p.noteUnbound()
	if spent := readManifest(p.host, c.Session().ID).Metadata.Usage.since(p.spent); spent.InputTokens > 0 {
		c.AddUsage(spent)
	}
	switch {
	case err == nil && result.StopReason == "cancelled" && !c.Turn().Stopped():
		c.Host.Restart() // or it would go on counting, and stop the next turn at its first denial
		return agentrunner.Errorf(agentrunner.ErrProvider,
			"Cline stopped the turn: a hook cancelled it, or six tool calls in a row were denied or failed, or the model kept repeating a call")
	case err == nil:
	case strings.Contains(err.Error(), "reached the maximum output token limit"):
		result.StopReason, err = "max_tokens", nil
	case strings.Contains(err.Error(), "blocked by a content filter"):
		result.StopReason, err = "refusal", nil
	}
	return err
}

// explain reads the failure of a model, of which Cline passes on only the message.
func explain(method string, reply *acp.Error) *agentrunner.Error {
	const codeInternal = -32603
	message := jsonl.Decode[struct {
		Message string `json:"message"`
	}](reply.Data).Message
	if method != "session/prompt" || reply.Code != codeInternal || message == "" {
		return nil
	}
	if strings.HasPrefix(message, "model: ") { // all that Anthropic says of one that it lacks
		return agentrunner.ModelError(404, message)
	}
	return agentrunner.ModelError(0, message)
}

// update follows the calls that a lower level would not bind, and tells what a
// subagent says and does from the main agent's, which waits meanwhile.
func (p *process) update(c *acp.Conversation, u *acp.Update) bool {
	isThisCall := func(id string) bool { return id == u.ID }
	switch {
	case u.Type == acp.UpdateTool && u.Status == acp.StatusInProgress:
		p.cleared = append(p.cleared, u.ID)
	case u.Type == acp.UpdateToolCall:
		p.cleared = slices.DeleteFunc(p.cleared, isThisCall)
	case u.Status == acp.StatusFailed && u.RawOutput == nil:
		return false // a denied call goes on to start, and to end with the reason
	case u.Status == acp.StatusCompleted, u.Status == acp.StatusFailed:
		p.subagents = slices.DeleteFunc(p.subagents, isThisCall)
	}
	p.noteUnbound()
	if c.Replaying() {
		u.RawOutput = storedResults(u.RawOutput)
	}
	isOwn := u.Type == acp.UpdateTool || c.Tool(u.ID) != nil
	if i := slices.IndexFunc(p.subagents, func(id string) bool { return !slices.Contains(p.cleared, id) }); i >= 0 && !isOwn {
		u.ParentID = p.subagents[i]
	}
	return true
}

// storedResults makes a list again of the results that a replay has as lines of JSON.
func storedResults(output json.RawMessage) json.RawMessage {
	text := jsonl.Decode[string](output)
	if list := []byte("[" + strings.ReplaceAll(text, "\n", ",") + "]"); strings.HasPrefix(text, `{"query":`) && json.Valid(list) {
		return list
	}
	return output
}

// permission denies a subagent below full access, since its calls would not ask.
func (p *process) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	id := req.ToolCall.ID
	if kind, _ := p.kindByName(toolName(req.ToolCall.Title)); kind != agentrunner.ToolTask {
		return nil
	}
	p.subagents = append(p.subagents, id)
	p.noteUnbound()
	if anyCall := (agentrunner.PermissionRequest{Kind: agentrunner.ToolOther}); c.Turn().Allows(anyCall) {
		return nil
	}
	c.Emit(agentrunner.CodingAgentEvent{
		Type: agentrunner.EventPermission, ID: id, Allowed: new(false),
		Text: "a subagent of Cline runs its tools without asking, so it needs full access",
	})
	return func(context.Context) (any, error) { return req.Pick(acp.RejectOnce), nil }
}

func (p *process) tool(_ *acp.Conversation, t *acp.Tool, message *acp.ToolCall) {
	if t.Kind == agentrunner.ToolMCP {
		t.Output = cmp.Or(field[acp.Content](message.RawOutput, "content").Text(), t.Output)
	}
	if message.Title == "" { // it does not describe the call
		return
	}
	t.Name, t.Title = toolName(message.Title), "" // the rest is the input, cut short
	p.describe(t)
	if t.Asking && t.Kind == agentrunner.ToolEdit {
		t.Diffs = preview(p.host.Options.Dir, t.Name, t.Input)
	}
}

func toolName(title string) string {
	name, _, _ := strings.Cut(title, ": ")
	return name
}
