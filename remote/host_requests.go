package remote

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/sent"
	"github.com/agentrunner/agentrunner/internal/serve"
)

// Open sends the skills, and has the far side start a runner.
func (a *agent) Open(ctx context.Context) (agentrunner.Session, error) {
	o := &a.host.Options
	params := openParams{
		Options: a.options(), RunnerKey: a.attachments.Key(), HostServers: a.servers.offered(),
		Permissions: o.OnPermission != nil, Questions: o.OnQuestion != nil,
	}
	for _, skill := range o.Skills[len(a.skills):] { // Open may be called again
		name, err := a.sendSkill(ctx, skill.Path)
		if err != nil {
			return agentrunner.Session{}, err
		}
		a.skills = append(a.skills, agentrunner.Skill{Name: skill.Name, Path: name})
	}
	params.Skills = a.skills
	var result openResult
	if err := a.call(ctx, serve.MethodNew, params, &result); err != nil {
		return agentrunner.Session{}, err
	}
	a.opened.Store(&result)
	return agentrunner.Session{ID: result.SessionID}, nil
}

// options returns those that cross.
func (a *agent) options() agentOptions {
	o := &a.host.Options
	return agentOptions{
		Agent: a.provider.Agent, Dir: o.Dir, Model: o.Model, Effort: o.Effort,
		SystemPrompt: o.SystemPrompt, MCPServers: a.servers.others, OutputSchema: o.OutputSchema,
		SessionID: o.SessionID, Fork: o.Fork,
		Access: o.Access, ReadDirs: o.ReadDirs, WriteDirs: o.WriteDirs, TrustProject: o.TrustProject,
		Command: o.Command, Args: o.Args, ExtraArgs: o.ExtraArgs, Wrapper: o.Wrapper, Env: o.Env, KeepDescendants: o.KeepDescendants,
		StartTimeout: int64(o.StartTimeout), IdleTimeout: int64(o.IdleTimeout), RetryTimeout: int64(o.RetryTimeout), Budget: o.Budget,
	}
}

// sessionName returns the conversation's name on this connection, which is its id when it was opened.
func (a *agent) sessionName() string {
	if opened := a.opened.Load(); opened != nil {
		return opened.SessionID
	}
	return ""
}

// UseAttachments takes the list that outlasts this connection.
func (a *agent) UseAttachments(attachments *sent.Attachments) { a.attachments = attachments }

// FarCapabilities are those of the agent that Open has started.
func (a *agent) FarCapabilities() agentrunner.Capabilities { return a.opened.Load().Capabilities }

// callOpen sends a request about the open conversation.
func (a *agent) callOpen(ctx context.Context, method string, params conversationParams, result any) error {
	params.SessionID = a.sessionName()
	return a.call(ctx, method, params, result)
}

// SetAccess binds a running turn, since the far side interrupts one that it cannot bind.
func (a *agent) SetAccess(ctx context.Context, level agentrunner.Access) (bindsRunningTurn bool, err error) {
	return true, a.callOpen(ctx, methodSetAccess, conversationParams{Access: level}, nil)
}

func (a *agent) Configure(ctx context.Context, model, effort string) error {
	return a.callOpen(ctx, methodConfigure, conversationParams{Model: model, Effort: effort}, nil)
}

func (a *agent) Models(ctx context.Context) (models []agentrunner.Model, err error) {
	if a.opened.Load() == nil {
		err = a.call(ctx, methodListModels, archiveParams{Options: a.options()}, &models)
	} else {
		err = a.callOpen(ctx, methodModels, conversationParams{}, &models)
	}
	return models, err
}

func (a *agent) Commands(ctx context.Context) (commands []agentrunner.Command, err error) {
	err = a.callOpen(ctx, methodCommands, conversationParams{}, &commands)
	return commands, err
}

func (a *agent) Account(ctx context.Context) (account agentrunner.Account, err error) {
	err = a.callOpen(ctx, methodAccount, conversationParams{}, &account)
	return account, err
}

func (a *agent) Call(ctx context.Context, method string, params json.RawMessage) (reply json.RawMessage, err error) {
	err = a.callOpen(ctx, methodCall, conversationParams{Method: method, Params: params}, &reply)
	return reply, err
}

// Rewind sends the host's list of turns, as the far side knows only those of this connection.
func (a *agent) Rewind(ctx context.Context, n int, turns []sent.Turn) error {
	params := conversationParams{Count: n}
	for _, t := range turns {
		params.Turns = append(params.Turns, sentTurn{Opening: []byte(t.Opening), Prompted: t.Prompted, Answered: t.Answered})
	}
	return a.callOpen(ctx, methodRewind, params, nil)
}

func (a *agent) Sessions(ctx context.Context, _ *agentrunner.Host) (sessions []agentrunner.SessionInfo, err error) {
	err = a.call(ctx, methodListSessions, archiveParams{Options: a.options()}, &sessions)
	return sessions, err
}

func (a *agent) History(ctx context.Context, _ *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	a.history.Store(&emit)
	defer a.history.Store(nil)
	return a.call(ctx, methodHistory, archiveParams{Options: a.options()}, nil)
}

func (a *agent) RenameSession(ctx context.Context, _ *agentrunner.Host, title string) error {
	return a.call(ctx, methodRenameSession, archiveParams{Options: a.options(), Title: title}, nil)
}

func (a *agent) DeleteSession(ctx context.Context, _ *agentrunner.Host) error {
	return a.call(ctx, methodDeleteSession, archiveParams{Options: a.options()}, nil)
}
