package pi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
)

// models returns the models that pi has credentials for, and the one in use.
func (a *agent) models(ctx context.Context) (available []piagent.Model, current piagent.Model, err error) {
	var list piagent.ModelList
	var s state
	if err = a.call(ctx, Command{Type: "get_available_models"}, &list); err == nil {
		err = a.call(ctx, Command{Type: "get_state"}, &s)
	}
	if err == nil && len(list.Models) == 0 {
		err = piagent.NoModels()
	}
	return list.Models, s.Model, err
}

// Models lists the models that pi has credentials for.
func (a *agent) Models(ctx context.Context) ([]agentrunner.Model, error) {
	available, current, err := a.models(ctx)
	if err != nil {
		return nil, err
	}
	var models []agentrunner.Model
	for _, m := range available {
		models = append(models, agentrunner.Model{ID: m.FullID(), Name: m.Name, Default: m.FullID() == current.FullID(), Efforts: m.Efforts()})
	}
	return models, nil
}

// Configure checks both values before it changes either. pi would take a
// misspelt effort for "off", and its --model flag sends a typo on to the API.
func (a *agent) Configure(ctx context.Context, name, effort string) error {
	if name == "" && effort == "" {
		return nil
	}
	available, current, err := a.models(ctx)
	if err != nil {
		return err
	}
	model, err := choose(available, current, name)
	if err != nil {
		return err
	}
	if effort != "" && !slices.Contains(model.Efforts(), effort) {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the model %s has no effort %q: use one of %s",
			model.FullID(), effort, strings.Join(model.Efforts(), ", "))
	}
	if model.FullID() != current.FullID() {
		if err := a.call(ctx, Command{Type: "set_model", Provider: model.Provider, ModelID: model.ID}, nil); err != nil {
			return err
		}
	}
	a.session.Model = model.FullID()
	if effort == "" {
		return nil
	}
	return a.call(ctx, Command{Type: "set_thinking_level", Level: effort}, nil)
}

// choose finds "provider/id", or else a bare id, preferring the provider in use.
func choose(available []piagent.Model, current piagent.Model, name string) (piagent.Model, error) {
	if name == "" {
		return current, nil
	}
	var bare *piagent.Model
	for _, m := range available {
		switch {
		case m.FullID() == name:
			return m, nil
		case m.ID == name && m.Provider == current.Provider:
			bare = &m
		case m.ID == name:
			bare = cmp.Or(bare, &m)
		}
	}
	if bare == nil {
		return current, agentrunner.Errorf(agentrunner.ErrInvalidOptions,
			`pi has no model %q, or no credentials for it; "pi --list-models" shows those it has`, name)
	}
	return *bare, nil
}
