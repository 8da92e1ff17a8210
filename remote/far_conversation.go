package remote

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/sent"
	"github.com/agentrunner/agentrunner/internal/serve"
)

// stateEvery is how often the runner's status is looked at, for a change that no event tells of.
const stateEvery = 250 * time.Millisecond

// A farConversation passes a runner's events and requests to the host as they are.
type farConversation struct {
	*serve.Conversation
	far    *farSide
	tunnel *tunnel // nil if the host offers no server

	attachments farAttachments

	mu    sync.Mutex // guards state, and keeps its notifications in order
	state farState   // as the host knows it
}

func (f *farSide) Open(_ context.Context, c *serve.Conversation, req rpc.Request) (opts agentrunner.Options, _ serve.Translator, err error) {
	params, err := serve.Decode[openParams](req.Params)
	if err != nil {
		return opts, nil, err
	}
	if opts, err = f.options(params.Options); err != nil {
		return opts, nil, err
	}
	for _, skill := range params.Skills {
		if skill.Path, err = f.files.skillPath(skill.Path); err != nil {
			return opts, nil, err
		}
		opts.Skills = append(opts.Skills, skill)
	}
	c.NoPermissions, c.NoQuestions = !params.Permissions, !params.Questions
	conversation := &farConversation{Conversation: c, far: f}
	conversation.attachments = farAttachments{files: &f.files, runnerKey: params.RunnerKey, reads: &c.Reads}
	if len(params.HostServers) > 0 {
		if conversation.tunnel, err = f.newTunnel(); err != nil {
			return opts, nil, err
		}
	}
	for _, server := range params.HostServers {
		opts.MCPServers = append(opts.MCPServers, conversation.tunnel.entryFor(server))
	}
	return opts, conversation, nil
}

func (c *farConversation) Opened(context.Context) (any, error) {
	c.state.SessionID = c.ID
	return openResult{SessionID: c.ID, Capabilities: c.Runner.Capabilities()}, nil
}

// Announce starts to watch the runner's status.
func (c *farConversation) Announce() {
	c.far.watching.Go(func() {
		ticker := time.NewTicker(stateEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.sendState()
			case <-c.Context().Done():
				return
			}
		}
	})
}

// sendState tells the host of a change.
func (c *farConversation) sendState() {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.Runner.Status().State
	state := farState{
		SessionID: c.Runner.SessionID(), Ending: c.far.life.Err() != nil,
		Asleep: status == agentrunner.StateAsleep, Working: status == agentrunner.StateBackground,
	}
	if state != c.state {
		c.state = state
		c.far.server.NotifyNow(methodState, notification{State: state})
	}
}

func (c *farConversation) Close() { c.tunnel.close() }

func (c *farConversation) Prompt(_ context.Context, raw json.RawMessage) (text string, with []agentrunner.PromptOption, err error) {
	params, err := serve.Decode[promptParams](raw)
	if err != nil {
		return "", nil, err
	}
	for _, image := range params.Images {
		with = append(with, agentrunner.WithImage(image))
	}
	files, err := c.attachments.receive(params)
	if err != nil {
		return "", nil, err
	}
	for _, path := range files {
		with = append(with, agentrunner.WithFile(path))
	}
	if params.Plan {
		with = append(with, agentrunner.AsPlan())
	}
	if params.Command {
		with = append(with, agentrunner.AsCommand())
	}
	return params.Text, with, nil
}

func (c *farConversation) Event(e agentrunner.CodingAgentEvent) {
	c.far.server.Notify(c.Context(), methodEvent, notification{Event: e})
}

func (c *farConversation) Finish(last agentrunner.CodingAgentEvent) (any, error) {
	c.sendState()
	if names := c.attachments.unreferred(); names != nil {
		c.far.server.NotifyNow(methodUnreferred, notification{Unreferred: names})
	}
	if last.Error != nil {
		last.Error = c.far.blame(last.Error)
	}
	last.Output = "" // the host has it from the deltas, and it may be too long for a line
	return last, nil
}

func (c *farConversation) Background(e agentrunner.CodingAgentEvent) {
	c.sendState()
	if e.Type == agentrunner.EventDone || e.Type == agentrunner.EventError {
		e.Output = ""
	}
	c.far.server.Notify(c.Context(), methodEvent, notification{Event: e, Origin: fromBackground})
}

// Permit resolves the request's folder, since the host remembers approvals by it.
func (c *farConversation) Permit(ctx context.Context, req agentrunner.PermissionRequest) (d agentrunner.Decision, err error) {
	if req.Dir != "" {
		req.Dir = paths.Real(req.Dir)
	}
	err = c.far.server.Call(ctx, methodPermit, handlerParams[agentrunner.PermissionRequest]{req, originOf(ctx)}, &d)
	return d, err
}

func (c *farConversation) Ask(ctx context.Context, req agentrunner.QuestionRequest) (answer agentrunner.Answer, err error) {
	err = c.far.server.Call(ctx, methodAsk, handlerParams[agentrunner.QuestionRequest]{req, originOf(ctx)}, &answer)
	return answer, err
}

func originOf(handlerContext context.Context) origin {
	if serve.InTurn(handlerContext) {
		return fromTurn
	}
	return fromBackground
}

// answer serves a request about the open conversation.
func (c *farConversation) answer(ctx context.Context, method string, params conversationParams) (any, error) {
	defer c.sendState()
	switch method {
	case methodSteer:
		err := c.Steer(ctx, params.Text)
		if errors.Is(err, agentrunner.ErrNotDelivered) {
			return steerResult{}, nil
		}
		return steerResult{Taken: true}, err
	case methodSetAccess:
		return nothing{}, c.Runner.SetAccess(ctx, params.Access)
	case methodConfigure:
		return nothing{}, c.configure(ctx, params.Model, params.Effort)
	case methodModels:
		return c.Runner.Models(ctx)
	case methodCommands:
		return c.Runner.Commands(ctx)
	case methodAccount:
		return c.Runner.Account(ctx)
	case methodRewind:
		var turns []sent.Turn
		for _, t := range params.Turns {
			turns = append(turns, sent.Turn{Opening: string(t.Opening), Prompted: t.Prompted, Answered: t.Answered})
		}
		return nothing{}, c.Runner.Rewind(sent.NewContext(ctx, turns), params.Count)
	}
	var callParams any
	if params.Params != nil {
		callParams = params.Params
	}
	var reply json.RawMessage
	err := c.Runner.Call(ctx, params.Method, callParams, &reply)
	return reply, err
}

// configure sets the effort again after a change of model. If the runner has dropped
// it, that fails, and so the host's runner drops it too.
func (c *farConversation) configure(ctx context.Context, model, effort string) error {
	if model != "" {
		if err := c.Runner.SetModel(ctx, model); err != nil {
			return err
		}
	}
	if effort == "" {
		return nil
	}
	return c.Runner.SetEffort(ctx, effort)
}
