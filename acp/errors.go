package acp

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// The error codes that ACP adds to JSON-RPC's.
const (
	codeAuthRequired = -32000
	codeNotFound     = -32002
)

var (
	missingSession = regexp.MustCompile(`(?i)not found|no such|does not exist|(?:unknown|invalid|no previous) session`)
	busySession    = regexp.MustCompile(`(?i)\b(?:busy|in use|locked by|already (?:has|open|active|running|loaded))`)
)

var errClosed = errors.New("the connection has ended")

// explain gives an error reply to a method its kind. Any other error, nil
// included, is returned as it is.
func (c *Conversation) explain(method string, err error) error {
	reply, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	if c.dialect.Error != nil {
		if known := c.dialect.Error(method, reply); known != nil {
			return known
		}
	}
	message, id := describe(reply), c.Host.Options.SessionID
	resuming := method == methodLoad || method == methodResume || method == methodFork
	namesSession := resuming || method == methodRename || method == methodDelete
	switch {
	case reply.Code == rpc.CodeMethodNotFound:
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "the agent does not support %s: %s", method, message)
	case namesSession && busySession.MatchString(message):
		return agentrunner.Errorf(agentrunner.ErrSessionBusy, "the conversation %s is in use: %s", id, message)
	case namesSession && (reply.Code == codeNotFound || missingSession.MatchString(message)):
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "cannot find the conversation %s: %s", id, message)
	case reply.Code == codeAuthRequired:
		// To JSON-RPC this code is any error of the server's, and some agents use it so.
		if failure := agentrunner.ModelError(0, message); failure.Kind != agentrunner.ErrProvider || failure.Retryable {
			return failure
		}
		return agentrunner.Errorf(agentrunner.ErrAuth, "%s", message)
	case 400 <= reply.Code && reply.Code < 600:
		return agentrunner.ModelError(int(reply.Code), message)
	}
	return agentrunner.ModelError(0, message)
}

// describe finds the cause in an error reply, wherever the agent has put it.
func describe(reply *Error) string {
	data := jsonl.Decode[struct {
		Details string `json:"details"`
		Message string `json:"message"`
	}](reply.Data)
	detail := cmp.Or(jsonl.Decode[string](reply.Data), data.Details, data.Message)
	if detail == "" && len(reply.Data) > len("null") && !strings.Contains(reply.Message, ": ") {
		detail = string(reply.Data)
	}
	if strings.Contains(reply.Message, detail) {
		return reply.Message
	}
	return reply.Message + ": " + detail
}
