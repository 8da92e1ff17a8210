package remote

import (
	"context"
	"errors"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/serve"
)

// Prompt runs one turn on the far side, whose events the read loop passes to t.
func (a *agent) Prompt(ctx context.Context, t *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	params, err := a.promptParams(ctx, t, p)
	if t.Stopped() {
		return agentrunner.Outcome{StopReason: agentrunner.StopInterrupted}, nil
	} else if err != nil {
		return agentrunner.Outcome{}, err
	}
	encoded, err := encode(params)
	if err != nil {
		return agentrunner.Outcome{}, err
	}
	for _, file := range p.Files {
		a.attachments.Add(file.Path)
	}
	a.hasEarlier = true
	a.turn.Store(t)
	call := a.conn.Start(serve.MethodPrompt, encoded, nil)

	var (
		taken        []*agentrunner.Steer
		replied      = make(chan struct{})
		steersPassed = make(chan struct{})
	)
	go func() {
		defer close(steersPassed)
		taken = a.passSteers(ctx, t, replied)
		if t.Stopped() {
			a.interrupt() // to withdraw the call would drop the events that are still on their way
		}
	}()
	var last agentrunner.CodingAgentEvent
	err = a.failure(call.Wait(ctx, &last))
	close(replied)
	<-steersPassed
	if err != nil {
		return outcomeOf(t, last, err)
	}
	markDelivered(taken, last.Undelivered)
	return finish(t, last)
}

// interrupt stops the far side's running turn.
func (a *agent) interrupt() {
	_ = a.conn.Notify(serve.MethodCancel, conversationParams{SessionID: a.sessionName()})
}

// promptParams sends the prompt's files and those that the far side has lost, unless the
// turn is stopped first.
func (a *agent) promptParams(ctx context.Context, t *agentrunner.Turn, p agentrunner.Prompt) (promptParams, error) {
	params := promptParams{SessionID: a.sessionName(), Text: p.Text, Plan: p.Plan, Command: p.Command}
	for _, image := range p.Images {
		params.Images = append(params.Images, image.Data)
	}
	var earlier []string
	if !a.hasEarlier {
		earlier = a.attachments.Paths()
	}
	if len(earlier)+len(p.Files) == 0 {
		return params, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-t.Interrupted():
			cancel()
		case <-ctx.Done():
		}
	}()
	params.Earlier = a.sendAgain(ctx, earlier)
	for _, file := range p.Files {
		attached, err := a.sendAttachment(ctx, file)
		if err != nil {
			return params, err
		}
		params.Files = append(params.Files, attached)
	}
	return params, ctx.Err()
}

// passSteers works until the turn stops or replied closes, and returns those that the
// far side has taken. It stops at one that is refused, so that they stay in order.
func (a *agent) passSteers(ctx context.Context, t *agentrunner.Turn, replied <-chan struct{}) (taken []*agentrunner.Steer) {
	for steers := t.Steers(); ; {
		select {
		case <-replied:
			return taken
		case <-t.Interrupted():
			return taken
		case s := <-steers:
			var result steerResult
			if err := a.callOpen(ctx, methodSteer, conversationParams{Text: s.Text}, &result); err == nil && result.Taken {
				taken = append(taken, s)
			} else {
				steers = nil
			}
		}
	}
}

// markDelivered goes backwards, since of two steers with one text the later was missed.
func markDelivered(taken []*agentrunner.Steer, undelivered []string) {
	for _, s := range slices.Backward(taken) {
		if i := slices.Index(undelivered, s.Text); i >= 0 {
			undelivered = slices.Delete(undelivered, i, i+1)
		} else {
			s.Delivered()
		}
	}
}

// finish takes the last event of a turn on the far side, and returns how t ends.
func finish(t *agentrunner.Turn, last agentrunner.CodingAgentEvent) (agentrunner.Outcome, error) {
	t.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUsage, Usage: last.Usage, UsageByModel: last.UsageByModel})
	switch {
	case last.Error != nil:
		return outcomeOf(t, last, last.Error)
	case last.Type != agentrunner.EventDone:
		return outcomeOf(t, last, agentrunner.Errorf(agentrunner.ErrProtocol, "the far side ended a turn without saying how"))
	}
	return outcomeOf(t, last, nil)
}

// outcomeOf returns how t ends. If the host has stopped it, a cancel on the far side is no failure.
func outcomeOf(t *agentrunner.Turn, last agentrunner.CodingAgentEvent, err error) (agentrunner.Outcome, error) {
	if t.Stopped() && errors.Is(err, agentrunner.ErrCanceled) {
		return agentrunner.Outcome{StopReason: agentrunner.StopInterrupted}, nil
	}
	return agentrunner.Outcome{StopReason: last.StopReason, Structured: last.Structured}, err
}
