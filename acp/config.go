package acp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// maxNamed is how many valid values an error names.
const maxNamed = 20

func (a agent) Configure(ctx context.Context, model, effort string) error {
	if a.dialect.Configure != nil && model+effort != "" {
		return a.explain("choosing a model", a.dialect.Configure(ctx, a.Conversation, model, effort))
	}
	return a.Conversation.Configure(ctx, model, effort)
}

// Configure sets the model and then the effort, which a change of model may
// reset. It leaves an empty one as it is, and checks that each has been taken.
// If the agent refuses either, both are put back.
func (c *Conversation) Configure(ctx context.Context, model, effort string) error {
	before := c.Session()
	err := c.configure(ctx, model, effort)
	refusal, refused := errors.AsType[*agentrunner.Error](err)
	if !refused {
		return err
	}
	if err := c.configure(ctx, before.model(), before.effort()); err != nil {
		// This kind ends the process, and the next one starts with the old settings.
		return agentrunner.Errorf(agentrunner.ErrProtocol, "%s, and the agent would not go back to its settings: %w", refusal.Message, err)
	}
	return refusal
}

func (c *Conversation) configure(ctx context.Context, model, effort string) error {
	if err := c.setModel(ctx, model); err != nil || effort == "" {
		return err
	}
	switch option := c.Session().Option(CategoryEffort); {
	case option == nil:
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "the agent has no effort levels for the model %q", c.Session().model())
	case effort != option.Current && !slices.Contains(values(option), effort): // some agents would take it and do something else
		return notOffered("effort", effort, values(option))
	default:
		return c.setOption(ctx, option, "effort", effort)
	}
}

func (c *Conversation) setModel(ctx context.Context, model string) error {
	s := c.Session()
	if model == "" || model == s.model() {
		return nil
	}
	if option := s.Option(CategoryModel); option != nil {
		return c.setOption(ctx, option, "model", model)
	}
	var offered []string
	for _, m := range s.Models.Available {
		offered = append(offered, m.ID)
	}
	if len(offered) == 0 {
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "the agent offers no choice of model")
	}
	if !slices.Contains(offered, model) {
		return notOffered("model", model, offered)
	}
	if err := c.Client.Call(ctx, "session/set_model", sessionParams{SessionID: s.ID, ModelID: model}, nil); err != nil {
		return c.rejected("model", model, err)
	}
	c.changeSession(func(s *Session) { s.Models.Current = model })
	return nil
}

// SetMode puts the conversation in a mode, unless it is in it already.
func (c *Conversation) SetMode(ctx context.Context, mode string) error {
	s := c.Session()
	if option := s.Option(CategoryMode); option != nil {
		return c.setOption(ctx, option, "mode", mode)
	}
	if s.Modes.Current == mode {
		return nil
	}
	if err := c.Client.Call(ctx, "session/set_mode", sessionParams{SessionID: s.ID, ModeID: mode}, nil); err != nil {
		return c.rejected("mode", mode, err)
	}
	c.changeSession(func(s *Session) { s.Modes.Current = mode })
	return nil
}

func (c *Conversation) setOption(ctx context.Context, option *ConfigOption, what, value string) error {
	if option.Current == value {
		return nil
	}
	options, err := c.Client.SetOption(ctx, c.Session().ID, option.ID, value)
	if err != nil {
		return c.rejected(what, value, err)
	}
	if len(options) == 0 { // the agent does not say what it has done
		if !slices.Contains(values(option), value) {
			return notOffered(what, value, values(option))
		}
		options = withValue(c.Session().Options, option.ID, value)
	}
	c.changeSession(func(s *Session) { s.Options = options })
	taken := func(o ConfigOption) bool { // an agent may complete a name with its vendor's
		return o.ID == option.ID && (o.Current == value || strings.HasSuffix(o.Current, "/"+value))
	}
	if !slices.ContainsFunc(options, taken) {
		return notOffered(what, value, values(option))
	}
	return nil
}

func (c *Conversation) rejected(what, value string, err error) error {
	err = c.explain("choosing a "+what, err)
	if failure, ok := errors.AsType[*agentrunner.Error](err); ok && failure.Kind == agentrunner.ErrProvider && !failure.Retryable {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the agent rejects the %s %q: %s", what, value, failure.Message)
	}
	return err
}

func notOffered(what, value string, offered []string) error {
	if len(offered) > maxNamed {
		offered = append(offered[:maxNamed:maxNamed], "...")
	}
	return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the agent does not take the %s %q; it offers: %s", what, value, strings.Join(offered, ", "))
}

func values(option *ConfigOption) (list []string) {
	for _, v := range option.Choices() {
		list = append(list, v.Value)
	}
	return list
}

func (s Session) model() string {
	if option := s.Option(CategoryModel); option != nil {
		return option.Current
	}
	return s.Models.Current
}

func (s Session) mode() string {
	if option := s.Option(CategoryMode); option != nil {
		return option.Current
	}
	return s.Modes.Current
}

// noteMode takes in a change that the agent has made, in both places that show it.
func (s *Session) noteMode(mode string) {
	s.Modes.Current = mode
	if option := s.Option(CategoryMode); option != nil {
		s.Options = withValue(s.Options, option.ID, mode)
	}
}

func withValue(options []ConfigOption, id, value string) []ConfigOption {
	options = slices.Clone(options)
	for i := range options {
		if options[i].ID == id {
			options[i].Current = value
		}
	}
	return options
}

func (s Session) effort() string {
	if option := s.Option(CategoryEffort); option != nil {
		return option.Current
	}
	return ""
}

func (a agent) Models(ctx context.Context) ([]agentrunner.Model, error) {
	if a.dialect.Models != nil {
		models, err := a.dialect.Models(ctx, a.Conversation)
		return models, a.explain("listing models", err)
	}
	return a.Conversation.Models(ctx)
}

// Models returns the models on offer, which only a conversation can tell: it
// starts one if none is open. Only the present model has its efforts.
func (c *Conversation) Models(ctx context.Context) ([]agentrunner.Model, error) {
	if c.Session().ID == "" {
		if err := c.open(ctx, methodNew); err != nil {
			return nil, err
		}
	}
	s := c.Session()
	var models []agentrunner.Model
	for _, v := range s.Option(CategoryModel).Choices() {
		models = append(models, agentrunner.Model{ID: v.Value, Name: v.Name})
	}
	if models == nil {
		for _, m := range s.Models.Available {
			models = append(models, agentrunner.Model{ID: m.ID, Name: m.Name})
		}
	}
	if models == nil {
		return nil, agentrunner.Errorf(agentrunner.ErrUnsupported, "the agent does not list its models")
	}
	for i, m := range models {
		if m.ID == s.model() {
			models[i].Default, models[i].Efforts = true, values(s.Option(CategoryEffort))
		}
	}
	return models, nil
}
