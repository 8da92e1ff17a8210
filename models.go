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
	r, err := newRunner(opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if !r.can.ListModels {
		return nil, unsupported(r.info.ID, "listing models")
	}
	var models []Model
	err = r.visit(ctx, r.listModels(&models))
	return models, err
}

// Models returns the models that the agent offers.
func (r *Runner) Models(ctx context.Context) ([]Model, error) {
	var models []Model
	r.mu.Lock()
	l, busy := r.link, r.speaking != nil
	r.mu.Unlock()
	if !busy || l == nil {
		err := r.betweenTurns(ctx, r.listModels(&models))
		return models, err
	}
	if err, _ := r.call(ctx, l, r.listModels(&models)); err != nil {
		return nil, r.present(err)
	}
	return models, nil
}

func (r *Runner) listModels(into *[]Model) func(context.Context, *link) error {
	return func(ctx context.Context, l *link) (err error) {
		lister, ok := l.agent.(ModelLister)
		if !ok || !r.Capabilities().ListModels {
			return unsupported(r.info.ID, "listing models")
		}
		*into, err = lister.Models(ctx)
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
	r.mu.Lock()
	err := r.checkIdle(ctx)
	r.mu.Unlock()
	if err != nil {
		return err
	}
	return r.betweenTurns(ctx, func(ctx context.Context, l *link) error {
		agent, ok := l.agent.(Configurer)
		if !ok || !can {
			return unsupported(r.info.ID, "choosing "+what)
		}
		inherited := effort == "" && r.effort != ""
		model, effort := cmp.Or(model, r.model), cmp.Or(effort, r.effort)
		err := agent.Configure(ctx, model, effort)
		if err != nil && inherited && takesNoEffort(ctx, l.agent, model) {
			effort = ""
			err = agent.Configure(ctx, model, effort)
		}
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.model, r.effort = model, effort
		r.conversation.Model = cmp.Or(model, r.conversation.Model)
		return nil
	})
}

func takesNoEffort(ctx context.Context, agent Agent, model string) bool {
	lister, ok := agent.(ModelLister)
	if !ok {
		return false
	}
	models, _ := lister.Models(ctx)
	return slices.ContainsFunc(models, func(m Model) bool { return m.ID == model && len(m.Efforts) == 0 })
}
