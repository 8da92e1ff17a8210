package serve

import (
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// maxUnread is how much may wait for the client before events are held back. They
// then wait in the runner, which merges deltas and at last pauses its agent.
const maxUnread = 1 << 20

// sessionParams is what all messages about a conversation have.
type sessionParams struct {
	SessionID string `json:"sessionId"`
}

// Decode reads the parameters of a request. Unknown fields are passed over, but a
// value of the wrong type is an error. Half a character, as in text that an editor has
// cut, becomes U+FFFD.
func Decode[T any](params json.RawMessage) (v T, err error) {
	if len(params) == 0 {
		return v, nil
	}
	if err := jsonv2.Unmarshal(params, &v, jsontext.AllowInvalidUTF8(true)); err != nil {
		return v, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot read the parameters: %w", err)
	}
	return v, nil
}

// Reply returns a responder whose answer is known already.
func Reply(result any, err error) rpc.Responder {
	return func(context.Context) (any, error) { return result, err }
}

// Notify sends a notification. It waits while the client is far behind, so it is
// not for the read loop.
func (s *Server) Notify(ctx context.Context, method string, params any) {
	s.conn.AwaitUnsent(ctx, maxUnread)
	_ = s.conn.Notify(method, params) // Serve learns of a lost connection by itself
}

// NotifyNow sends a small notification however far behind the client is.
func (s *Server) NotifyNow(method string, params any) { _ = s.conn.Notify(method, params) }

// Call sends a request and waits for the reply. If ctx ends first, the request is
// withdrawn.
func (s *Server) Call(ctx context.Context, method string, params, result any) error {
	return s.conn.CallOrWithdraw(ctx, method, params, result)
}
