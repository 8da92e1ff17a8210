package agentrunner

import (
	"context"
	"encoding/json"
)

// Call sends a request in the agent's own protocol on the runner's connection,
// also during a turn. It encodes params and decodes the reply into result, as
// package json does; either may be nil. Only ctx limits how long it waits.
//
// A call is outside the access level: nothing checks it, and one that changes the
// agent's settings can undo what holds the level. Each provider's page in the
// manual says what a method is. The agent's refusal is an [ErrProvider].
func (r *Runner) Call(ctx context.Context, method string, params, result any) (err error) {
	if err := checkText("method", method); err != nil {
		return err
	}
	var sent, reply json.RawMessage
	if params != nil {
		if sent, err = json.Marshal(params); err != nil {
			return Errorf(ErrInvalidOptions, "cannot encode the parameters of %s: %w", method, err)
		}
	}
	err = r.share(ctx, (*connection).sendUntimed, func(ctx context.Context, conn *connection) error {
		caller, err := as[Caller](conn, r.Capabilities().Call, "calls in its own protocol")
		if err == nil {
			reply, err = caller.Call(ctx, method, sent)
		}
		return err
	})
	if err != nil || result == nil || len(reply) == 0 {
		return err
	}
	if err := json.Unmarshal(reply, result); err != nil {
		return Errorf(ErrInvalidOptions, "the reply to %s does not fit %T: %w", method, result, err)
	}
	return nil
}
