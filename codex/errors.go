package codex

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

var noSuchThread = regexp.MustCompile(`no rollout found|invalid (?:session|thread) id|thread not (?:found|loaded)`)

// callError gives an error reply its kind, and leaves any other error as it is.
func callError(err error) error {
	reply, ok := errors.AsType[*RPCError](err)
	switch {
	case !ok:
		return err
	case noSuchThread.MatchString(reply.Message):
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "codex has no such conversation: %s", reply.Message)
	case strings.Contains(reply.Message, "active writer"):
		return agentrunner.Errorf(agentrunner.ErrSessionBusy, "%s; close it there, or fork it", reply.Message)
	case strings.Contains(reply.Message, "exceeds the maximum length"):
		return agentrunner.Errorf(agentrunner.ErrContextExceeded, "%s", reply.Message)
	}
	return agentrunner.Errorf(agentrunner.ErrProvider, "codex: %w", reply)
}

// refusalSays reports whether err is an error reply with some words in it.
func refusalSays(err error, words string) bool {
	reply, ok := errors.AsType[*RPCError](err)
	return ok && strings.Contains(reply.Message, words)
}

// optional drops an error reply to a request that we can do without.
func optional(err error) error {
	if _, ok := errors.AsType[*RPCError](err); ok {
		return nil
	}
	return err
}

// text returns the message with its cause, without the API's JSON around it.
func (e *TurnError) text() string {
	var body struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = jsonl.Unmarshal([]byte(e.Message), &body) // most messages are not JSON
	message := cmp.Or(body.Error.Message, e.Message, "the turn failed")
	if !strings.Contains(message, e.Details) {
		message += ": " + e.Details
	}
	return message
}

// info returns Codex's name for the error, and the HTTP status if there is one.
func (e *TurnError) info() (name string, status int) {
	var variants map[string]struct {
		Status int `json:"httpStatusCode"`
	}
	_ = jsonl.Unmarshal(e.Info, &name)
	_ = jsonl.Unmarshal(e.Info, &variants)
	for key, v := range variants {
		name, status = key, v.Status
	}
	return name, status
}

// lasting returns the error for a refusal that Codex is about to try again in
// vain, such as that of a key or of a model's name. It has refreshed its token by
// then. Any other may pass, if only because Codex falls back from WebSocket.
func (e *TurnError) lasting() *agentrunner.Error {
	_, status := e.info()
	err := agentrunner.ModelError(status, cmp.Or(e.Details, e.Message))
	if status == 0 || err.Retryable || err.Kind == agentrunner.ErrProvider {
		return nil
	}
	return err
}

// cause returns the failure that Codex is about to try again after.
func (e *TurnError) cause() *agentrunner.Error {
	_, err := (&TurnError{Message: cmp.Or(e.Details, e.Message), Info: e.Info}).outcome()
	return err
}

// outcome returns how a turn that ended with e is reported.
func (e *TurnError) outcome() (agentrunner.StopReason, *agentrunner.Error) {
	message := e.text()
	name, status := e.info()
	switch {
	case strings.HasSuffix(message, "reason: max_output_tokens"):
		return agentrunner.StopMaxTokens, nil
	case strings.HasSuffix(message, "reason: content_filter"):
		return agentrunner.StopRefusal, nil
	}
	err := agentrunner.ModelError(status, message)
	switch name {
	case "unauthorized":
		err = agentrunner.Errorf(agentrunner.ErrAuth, "%s", message)
	case "contextWindowExceeded":
		err = agentrunner.Errorf(agentrunner.ErrContextExceeded, "%s", message)
	case "rateLimitExceeded":
		err = agentrunner.ModelError(http.StatusTooManyRequests, message)
	case "usageLimitExceeded", "apiKeySpendLimitExceeded", "projectSpendLimitExceeded", "organizationSpendLimitExceeded":
		err.Kind, err.Retryable = agentrunner.ErrRateLimited, false
	case "internalServerError", "serverOverloaded", "flexUnavailable", "responseStreamDisconnected", "responseStreamConnectionFailed", "httpConnectionFailed":
		err.Retryable = err.Retryable || err.Kind == agentrunner.ErrProvider && status == 0
	}
	return "", err
}
