package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// The ids of the config options.
const (
	optionMode   = "mode"
	optionModel  = "model"
	optionEffort = "effort"
)

// unknownValue stands for a model or an effort that the agent has chosen and not named.
const unknownValue = "default"

// settings are what the client can choose in a conversation, and what it has chosen.
type settings struct {
	can    agentrunner.Capabilities
	models []agentrunner.Model

	access        agentrunner.Access
	model, effort string // empty while they are left to the agent
}

type modeState struct {
	Current   agentrunner.Access `json:"currentModeId"`
	Available []mode             `json:"availableModes"`
}

type mode struct {
	ID          agentrunner.Access `json:"id"`
	Name        string             `json:"name"`
	Description string             `json:"description"`
}

type configOption struct {
	ID       string        `json:"id"`
	Name     string        `json:"name"`
	Category string        `json:"category"`
	Type     string        `json:"type"`
	Current  string        `json:"currentValue"`
	Values   []configValue `json:"options"`
}

type configValue struct {
	Value       string `json:"value"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

func (s settings) modes() modeState {
	available := []mode{{agentrunner.AccessReadOnly, "Read-only", "Reads and searches, and is denied all else"}}
	if s.can.Approvals {
		available = append(available,
			mode{agentrunner.AccessAsk, "Ask", "Asks before it changes or runs anything"},
			mode{agentrunner.AccessEdit, "Edit", "Edits files in the folder, and asks for the rest"})
	}
	return modeState{s.access, append(available, mode{agentrunner.AccessFull, "Full access", "Does anything without asking"})}
}

// currentModel returns the model in use, with no more than its ID if it is not listed.
func (s settings) currentModel() agentrunner.Model {
	for _, m := range s.models {
		if m.ID == s.model || s.model == "" && m.Default {
			return m
		}
	}
	return agentrunner.Model{ID: s.model}
}

func (s settings) options() []configOption {
	var levels, models, efforts []configValue
	for _, m := range s.modes().Available {
		levels = append(levels, configValue{string(m.ID), m.Name, m.Description})
	}
	options := []configOption{selectOption(optionMode, "Access", "mode", string(s.access), levels)}

	current := s.currentModel()
	for _, m := range s.models {
		models = append(models, configValue{Value: m.ID, Name: cmp.Or(m.Name, m.ID)})
	}
	if s.can.SetModel && (len(models) > 0 || s.model != "") {
		options = append(options, selectOption(optionModel, "Model", "model", current.ID, models))
	}
	for _, effort := range current.Efforts {
		efforts = append(efforts, configValue{Value: effort, Name: effort})
	}
	if s.can.Effort && (len(efforts) > 0 || s.effort != "") {
		options = append(options, selectOption(optionEffort, "Effort", "thought_level", s.effort, efforts))
	}
	return options
}

// selectOption makes sure that the current value is among those on offer.
func selectOption(id, name, category, current string, values []configValue) configOption {
	current = cmp.Or(current, unknownValue)
	if !slices.ContainsFunc(values, func(v configValue) bool { return v.Value == current }) {
		values = slices.Insert(values, 0, configValue{Value: current, Name: current})
	}
	return configOption{ID: id, Name: name, Category: category, Type: "select", Current: current, Values: values}
}

func (t *plainConversation) currentSettings() settings {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.settings
}

// changeSettings returns the settings as change leaves them.
func (t *plainConversation) changeSettings(change func(*settings)) settings {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.settings)
	return t.settings
}

// awaitChanges waits for the changes of settings that the client has sent so far.
func (t *plainConversation) awaitChanges(ctx context.Context) {
	t.mu.Lock()
	last := t.lastChange
	t.mu.Unlock()
	if last != nil {
		select {
		case <-last:
		case <-ctx.Done():
		}
	}
}

type setModeRequest struct {
	Mode agentrunner.Access `json:"modeId"`
}

type setOptionRequest struct {
	ID    string `json:"configId"`
	Value string `json:"value"`
}

type setOptionResponse struct {
	Options []configOption `json:"configOptions"`
}

type modeUpdate struct {
	Type string             `json:"sessionUpdate"`
	Mode agentrunner.Access `json:"currentModeId"`
}

type optionsUpdate struct {
	Type    string         `json:"sessionUpdate"`
	Options []configOption `json:"configOptions"`
}

func (t *plainConversation) setMode(ctx context.Context, params json.RawMessage) (any, error) {
	req, err := Decode[setModeRequest](params)
	if err != nil {
		return nil, err
	}
	return struct{}{}, t.setAccess(ctx, req.Mode)
}

func (t *plainConversation) setOption(ctx context.Context, params json.RawMessage) (any, error) {
	req, err := Decode[setOptionRequest](params)
	if err != nil {
		return nil, err
	}
	switch req.ID {
	case optionMode:
		err = t.setAccess(ctx, agentrunner.Access(req.Value))
	case optionModel:
		err = t.setModel(ctx, req.Value)
	case optionEffort:
		err = t.setEffort(ctx, req.Value)
	default:
		err = invalid("there is no config option %q", req.ID)
	}
	return setOptionResponse{t.currentSettings().options()}, err
}

// setAccess reports the level both as a mode and as an option, since a client may show either.
func (t *plainConversation) setAccess(ctx context.Context, level agentrunner.Access) error {
	err := t.conversation.Runner.SetAccess(ctx, level)
	levelHolds := errors.Is(err, agentrunner.ErrCanceled) || errors.Is(err, agentrunner.ErrTimeout) ||
		errors.Is(err, agentrunner.ErrCrashed) || errors.Is(err, agentrunner.ErrProtocol)
	if err == nil || levelHolds {
		s := t.changeSettings(func(s *settings) { s.access = level })
		t.update(modeUpdate{"current_mode_update", level})
		t.showOptions(s)
	}
	return err
}

func (t *plainConversation) setModel(ctx context.Context, model string) error {
	if model == unknownValue && t.currentSettings().currentModel().ID == "" {
		return nil
	}
	if err := t.conversation.Runner.SetModel(ctx, model); err != nil {
		return err
	}
	t.changeSettings(func(s *settings) {
		s.model = model
		if s.isListed(model) && len(s.currentModel().Efforts) == 0 {
			s.effort = ""
		}
	})
	return nil
}

func (t *plainConversation) setEffort(ctx context.Context, effort string) error {
	if effort == unknownValue && t.currentSettings().effort == "" {
		return nil
	}
	if err := t.conversation.Runner.SetEffort(ctx, effort); err != nil {
		return err
	}
	t.changeSettings(func(s *settings) { s.effort = effort })
	return nil
}

func (s settings) isListed(model string) bool {
	return slices.ContainsFunc(s.models, func(m agentrunner.Model) bool { return m.ID == model })
}

// noteModel follows an agent that turns out not to be on its default model, as
// after a resume.
func (t *plainConversation) noteModel(model string) {
	differs := false
	s := t.changeSettings(func(s *settings) {
		if differs = s.model == "" && s.isListed(model) && s.currentModel().ID != model; differs {
			s.model = model
		}
	})
	if differs {
		t.showOptions(s)
	}
}

func (t *plainConversation) showOptions(s settings) {
	t.update(optionsUpdate{"config_option_update", s.options()})
}
