package agentrunner

import (
	"cmp"
	"context"
	"slices"
)

// Model is a model that an agent offers.
type Model struct {
	// ID is the value for [Options.Model].
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	Default bool   `json:"default,omitempty"`
	// Efforts are the values for [Options.Effort], as far as the agent tells.
	Efforts []string `json:"efforts,omitempty"`
}

// ListModels starts an agent, asks for its models and ends it. It sends no prompt.
func ListModels(ctx context.Context, opts Options) ([]Model, error) {
	opts.SessionID, opts.Fork, opts.MCPServers = "", false, nil
	opts.Model, opts.Effort = "", ""
	c, err := newConversation(opts)
	if err != nil {
		return nil, err
	}
	defer c.background.close()
	if !c.capabilities().ListModels {
		return nil, unsupported(c.info.ID, "listing models")
	}
	var models []Model
	err = c.sendOnce(ctx, c.listModels(&models))
	return models, err
}

// Models returns the models that the agent offers. It also works during a turn.
func (r *Runner) Models(ctx context.Context) ([]Model, error) {
	var models []Model
	err := r.send(ctx, state.atRestOrRunning, r.conversation.listModels(&models))
	return models, err
}

func (c *conversation) listModels(into *[]Model) request {
	return func(ctx context.Context, conn *connection) (err error) {
		lister, err := as[ModelLister](conn, c.capabilities().ListModels, "listing models")
		if err == nil {
			*into, err = lister.Models(ctx)
		}
		return err
	}
}

// SetModel changes the model for the turns that follow. The effort stays, unless
// the new model takes none.
func (r *Runner) SetModel(ctx context.Context, model string) error {
	return r.configure(ctx, "a model", r.Capabilities().SetModel, model, "")
}

// SetEffort changes the effort for the turns that follow.
func (r *Runner) SetEffort(ctx context.Context, effort string) error {
	return r.configure(ctx, "an effort", r.Capabilities().Effort, "", effort)
}

func (r *Runner) configure(ctx context.Context, what string, can bool, model, effort string) error {
	if model+effort == "" {
		return Errorf(ErrInvalidOptions, "name %s", what)
	}
	if err := r.checkFree(ctx); err != nil {
		return err
	}
	return r.send(ctx, state.atRest, func(ctx context.Context, conn *connection) error {
		if _, err := as[Configurer](conn, can, "choosing "+what); err != nil {
			return err
		}
		return r.conversation.configure(ctx, conn, model, effort)
	})
}

// configure changes the model or the effort; the one that is empty stays.
func (c *conversation) configure(ctx context.Context, conn *connection, newModel, newEffort string) error {
	agent := conn.agent.(Configurer)
	c.mu.Lock()
	model, effort := cmp.Or(newModel, c.model), cmp.Or(newEffort, c.effort)
	c.mu.Unlock()

	err := agent.Configure(ctx, model, effort)
	effortIsInherited := newEffort == "" && effort != ""
	if err != nil && effortIsInherited && takesNoEffort(ctx, conn.agent, model) {
		effort = ""
		err = agent.Configure(ctx, model, effort)
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.model, c.effort = model, effort
	c.session.Model = cmp.Or(model, c.session.Model)
	return nil
}

func takesNoEffort(ctx context.Context, agent Agent, model string) bool {
	lister, ok := agent.(ModelLister)
	if !ok {
		return false
	}
	models, _ := lister.Models(ctx)
	return slices.ContainsFunc(models, func(m Model) bool { return m.ID == model && len(m.Efforts) == 0 })
}
