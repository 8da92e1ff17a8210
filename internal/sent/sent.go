// Package sent tells the runner beside a remote agent what the host has sent on earlier
// connections: its turns, so that a rewind can be worked out, and its attached files.
package sent

import "context"

// A Turn is what it takes to find one of the host's turns among the stored
// prompts. Counting them would not do: a turn may have stored none, or several.
type Turn struct {
	Opening  string // the start of the prompt, which may end within a character
	Prompted bool   // else it failed before the agent got it
	Answered bool   // so it has surely been stored
}

type contextKey struct{}

// NewContext returns a context under which Runner.Rewind goes by turns, oldest
// first, in place of the runner's own list.
func NewContext(ctx context.Context, turns []Turn) context.Context {
	return context.WithValue(ctx, contextKey{}, turns)
}

// FromContext returns the turns that were given to [NewContext].
func FromContext(ctx context.Context) (turns []Turn, ok bool) {
	turns, ok = ctx.Value(contextKey{}).([]Turn)
	return turns, ok
}
