package acp

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// levels are in order, the lowest first.
var levels = []agentrunner.Access{agentrunner.AccessReadOnly, agentrunner.AccessAsk, agentrunner.AccessEdit, agentrunner.AccessFull}

// modeFor returns the mode of a level, or else of the nearest below it that has one.
func (p Provider) modeFor(level agentrunner.Access) string {
	for _, lower := range slices.Backward(levels[:slices.Index(levels, level)+1]) {
		if mode := p.Modes[lower]; mode != "" {
			return mode
		}
	}
	return ""
}

// checkAccess refuses a level that nothing would hold.
func (p Provider) checkAccess(level agentrunner.Access) error {
	switch {
	case level == agentrunner.AccessFull, p.modeFor(level) != "":
		return nil
	case len(p.Modes) > 0:
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "the access level %s cannot be held: acp.Provider.Modes has no mode for it or a lower one", level)
	case p.AsksFirst, p.Gated:
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrUnsupported,
		"the access level %s cannot be held, since an ACP agent may run tools without asking: "+
			"if this one asks first, say so with acp.Provider.AsksFirst or --asks-first, or else give it full access", level)
}

// A modeState is what the agent's mode follows from.
type modeState struct {
	level    agentrunner.Access
	planning bool
	// beforePlan is the mode to go back to, where the level has none.
	beforePlan string
}

// changeMode brings the agent to the mode of the changed state. After an error
// the state is as it was.
func (c *Conversation) changeMode(ctx context.Context, change func(*modeState)) (switched bool, err error) {
	var state modeState
	select {
	case state = <-c.mode:
		defer func() { c.mode <- state }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	next, current := state, c.Session().mode()
	change(&next)
	wanted := cmp.Or(c.provider.modeFor(next.level), next.beforePlan)
	if !next.planning {
		next.beforePlan = ""
	} else if wanted = c.provider.PlanMode; !state.planning {
		next.beforePlan = current
	}
	if switched = wanted != "" && wanted != current; switched {
		err = c.SetMode(ctx, wanted)
	}
	if err == nil {
		state = next
	}
	return switched, err
}

func (a agent) SetAccess(ctx context.Context, level agentrunner.Access) (bindsRunningTurn bool, err error) {
	if err := a.provider.checkAccess(level); err != nil {
		return false, err
	}
	if a.dialect.SetAccess == nil {
		return a.Conversation.SetAccess(ctx, level)
	}
	bindsRunningTurn, err = a.dialect.SetAccess(ctx, a.Conversation, level)
	return bindsRunningTurn, a.explain("changing the access level", err)
}

// SetAccess puts the agent in the mode that [Provider.Modes] has for a level. The
// protocol does not promise that another mode binds a turn that is running.
func (c *Conversation) SetAccess(ctx context.Context, level agentrunner.Access) (bindsRunningTurn bool, err error) {
	switched, err := c.changeMode(ctx, func(s *modeState) { s.level = level })
	return !switched, err
}

// prepare gets the agent ready for a prompt. It sets the mode each time, since a
// tool or a command may have changed it.
func (c *Conversation) prepare(ctx context.Context, p *agentrunner.Prompt) error {
	_, err := c.changeMode(ctx, func(s *modeState) { s.planning = p.Plan && c.provider.PlanMode != "" })
	if err == nil && c.dialect.Prepare != nil {
		err = c.explain("the set-up of a turn", c.dialect.Prepare(ctx, c, p))
	}
	return err
}
