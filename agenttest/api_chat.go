package agenttest

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// This file speaks OpenAI's Chat Completions API.

func decodeChat(_ *http.Request, body []byte, req *Request) error {
	var wire struct {
		Model     string `json:"model"`
		Stream    bool   `json:"stream"`
		Effort    string `json:"reasoning_effort"`
		Reasoning struct {
			Effort string `json:"effort"`
		} `json:"reasoning"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
		Tools []struct {
			Function struct {
				Name       string `json:"name"`
				Parameters schema `json:"parameters"`
			} `json:"function"`
		} `json:"tools"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return err
	}
	req.Model, req.Effort, req.stream = wire.Model, cmp.Or(wire.Effort, wire.Reasoning.Effort), wire.Stream
	for _, m := range wire.Messages {
		req.add(m.Role, m.Content)
	}
	for _, t := range wire.Tools {
		req.offer(tool{name: t.Function.Name, schema: t.Function.Parameters})
	}
	return nil
}

func openAIFailure(status int, message string) json.RawMessage {
	code := map[int]string{401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}[status]
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return jsonf(`{"error":{"message":%s,"type":%s,"code":%s}}`, message, kind, cmp.Or(code, kind))
}

type chatEncoder struct {
	out   *output
	req   *Request
	id    string
	text  string
	calls []json.RawMessage
}

func newChatEncoder(out *output, req *Request, id string) encoder {
	e := &chatEncoder{out: out, req: req, id: id}
	e.delta(`{"role":"assistant"}`)
	return e
}

func (e *chatEncoder) completion(object, fields string, values ...any) json.RawMessage {
	return jsonf(`{"id":%s,"object":%s,"created":1,"model":%s,`+fields+`}`,
		append([]any{"chatcmpl-" + e.id, object, e.req.Model}, values...)...)
}

func (e *chatEncoder) delta(template string, values ...any) {
	if e.req.stream {
		e.out.event("", e.completion("chat.completion.chunk", `"choices":[{"index":0,"delta":`+template+`,"finish_reason":null}]`, values...))
	}
}

func (e *chatEncoder) think(delta string) { e.delta(`{"reasoning_content":%s}`, delta) }

func (e *chatEncoder) say(delta string) {
	e.text += delta
	e.delta(`{"content":%s}`, delta)
}

func (e *chatEncoder) call(tool Step) {
	e.calls = append(e.calls, jsonf(`{"index":0,"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`,
		"call_"+e.id, tool.name, string(tool.input)))
	e.delta(`{"tool_calls":%s}`, e.calls)
}

func (e *chatEncoder) end(truncated bool) {
	finish := "stop"
	if truncated {
		finish = "length"
	} else if e.calls != nil {
		finish = "tool_calls"
	}
	usage := jsonf(`{"prompt_tokens":%s,"completion_tokens":%s,"total_tokens":%s,"prompt_tokens_details":{"cached_tokens":%s,"cache_write_tokens":%s}}`,
		InputTokens, OutputTokens, InputTokens+OutputTokens, CachedInputTokens, CacheWriteTokens)
	if !e.req.stream {
		e.out.body(e.completion("chat.completion",
			`"choices":[{"index":0,"message":{"role":"assistant","content":%s,"tool_calls":%s},"finish_reason":%s}],"usage":%s`,
			e.text, e.calls, finish, usage))
		return
	}
	e.out.event("", e.completion("chat.completion.chunk", `"choices":[{"index":0,"delta":{},"finish_reason":%s}],"usage":%s`, finish, usage))
	e.out.event("", []byte("[DONE]"))
}
