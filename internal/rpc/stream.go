package rpc

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// stream is the jsonrpc2.ObjectStream. It handles notifications and requests
// itself, and lets through only well-formed replies.
type stream[P any] struct {
	*Conn
	handler Handler[P]
	message incoming[P]
	ended   chan struct{}
}

type incoming[P any] struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params P               `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// WriteObject leaves a request to [Conn.Start].
func (s *stream[P]) WriteObject(any) error { return nil }

// Close leaves the pipes to [Conn.Close], as their owner may still need them.
func (s *stream[P]) Close() error { return nil }

func (s *stream[P]) ReadObject(v any) error {
	for {
		m := &s.message
		line, err := jsonl.Read(s.lines, m)
		if err != nil {
			close(s.ended)
			return err
		}
		switch {
		case m.Method != "" && present(m.ID):
			s.serve(Request{ID: string(m.ID), Method: m.Method, Params: Params[json.RawMessage](line)}, s.handler.Request)
		case m.Method != "":
			if s.handler.Notify != nil {
				s.handler.Notify(m.Method, &m.Params, line)
			}
		case m.Result != nil || present(m.Error):
			if s.deliver(m, v) {
				return nil
			}
		}
	}
}

// deliver fills v with the reply in m, and reports whether it is to a call of ours.
func (s *stream[P]) deliver(m *incoming[P], v any) bool {
	id, err := strconv.ParseUint(strings.Trim(string(m.ID), `"`), 10, 64)
	if err != nil || id == 0 || id > s.lastID.Load() {
		return false
	}
	r := reply{Result: m.Result}
	if present(m.Error) {
		r = reply{Error: decodeError(m.Error)}
	}
	if hook, ok := s.hooks.LoadAndDelete(id); ok {
		hook.(func(json.RawMessage, *Error))(r.Result, r.Error)
	}
	text, err := json.Marshal(struct {
		ID     jsonrpc2.ID `json:"id"`
		Result reply       `json:"result"`
	}{jsonrpc2.ID{Num: id}, r})
	if err == nil {
		err = json.Unmarshal(text, v)
	}
	if err != nil { // the wrapping has tipped it over encoding/json's depth limit
		_ = s.lines.Fail(jsonl.ErrTooDeep)
	}
	return err == nil
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// decodeError takes an error of any shape.
func decodeError(raw json.RawMessage) *Error {
	var e Error
	if raw[0] == '"' {
		_ = jsonl.Unmarshal(raw, &e.Message)
	} else {
		_ = jsonl.Unmarshal(raw, &e)
	}
	e.Code, e.Message = cmp.Or(e.Code, CodeInternal), cmp.Or(e.Message, string(raw))
	return &e
}
