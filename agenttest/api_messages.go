package agenttest

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// This file speaks Anthropic's Messages API.

func decodeMessages(_ *http.Request, body []byte, req *Request) error {
	var wire struct {
		Model        string  `json:"model"`
		Stream       bool    `json:"stream"`
		System       content `json:"system"`
		OutputConfig struct {
			Effort string `json:"effort"`
		} `json:"output_config"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
		Tools []struct {
			Name   string `json:"name"`
			Schema schema `json:"input_schema"`
		} `json:"tools"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return err
	}
	req.Model, req.Effort, req.stream = wire.Model, wire.OutputConfig.Effort, wire.Stream
	req.add("system", wire.System)
	for _, m := range wire.Messages {
		for _, p := range m.Content {
			if p.Type == "tool_result" {
				req.add("tool", p.Content)
			}
		}
		req.add(m.Role, m.Content)
	}
	for _, t := range wire.Tools {
		req.offer(tool{name: t.Name, schema: t.Schema})
	}
	return nil
}

func messagesFailure(status int, message string) json.RawMessage {
	kind := map[int]string{
		400: "invalid_request_error",
		401: "authentication_error",
		403: "permission_error",
		404: "not_found_error",
		429: "rate_limit_error",
		529: "overloaded_error",
	}[status]
	return jsonf(`{"type":"error","error":{"type":%s,"message":%s}}`, cmp.Or(kind, "api_error"), message)
}

type messagesEncoder struct {
	out    *output
	req    *Request
	id     string
	blocks []json.RawMessage // those that are complete
	open   string            // the type of the open block
	text   string            // of the open block
	stop   string
}

func newMessagesEncoder(out *output, req *Request, id string) encoder {
	e := &messagesEncoder{out: out, req: req, id: id, blocks: []json.RawMessage{}, stop: "end_turn"}
	e.send("message_start", `"message":%s`, e.message(nil, 1))
	return e
}

func (e *messagesEncoder) message(stop any, outputTokens int) json.RawMessage {
	return jsonf(`{"id":%s,"type":"message","role":"assistant","model":%s,"content":%s,"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{"input_tokens":%s,"cache_read_input_tokens":%s,"cache_creation_input_tokens":%s,"output_tokens":%s}}`,
		"msg_"+e.id, e.req.Model, e.blocks, stop, InputTokens-CachedInputTokens-CacheWriteTokens, CachedInputTokens, CacheWriteTokens, outputTokens)
}

func (e *messagesEncoder) send(name, fields string, values ...any) {
	if e.req.stream {
		e.out.typed(name, fields, values...)
	}
}

func (e *messagesEncoder) think(delta string) { e.write("thinking", delta) }
func (e *messagesEncoder) say(delta string)   { e.write("text", delta) }

// write adds to a block of text or thinking. In both, the field that holds the
// words has the name of the type.
func (e *messagesEncoder) write(kind, delta string) {
	if e.open != kind {
		e.closeBlock()
		e.open = kind
		e.send("content_block_start", `"index":%s,"content_block":{"type":%s,%s:""}`, len(e.blocks), kind, kind)
	}
	e.text += delta
	e.send("content_block_delta", `"index":%s,"delta":{"type":%s,%s:%s}`, len(e.blocks), kind+"_delta", kind, delta)
}

func (e *messagesEncoder) closeBlock() {
	switch e.open {
	case "thinking":
		e.send("content_block_delta", `"index":%s,"delta":{"type":"signature_delta","signature":"c2lnbmVk"}`, len(e.blocks))
		e.complete(jsonf(`{"type":"thinking","thinking":%s,"signature":"c2lnbmVk"}`, e.text))
	case "text":
		e.complete(jsonf(`{"type":"text","text":%s}`, e.text))
	}
	e.open, e.text = "", ""
}

func (e *messagesEncoder) complete(block json.RawMessage) {
	e.send("content_block_stop", `"index":%s`, len(e.blocks))
	e.blocks = append(e.blocks, block)
}

func (e *messagesEncoder) call(tool Step) {
	const block = `{"type":"tool_use","id":%s,"name":%s,"input":%s}`
	e.closeBlock()
	e.stop = "tool_use"
	e.send("content_block_start", `"index":%s,"content_block":`+block, len(e.blocks), "toolu_"+e.id, tool.name, struct{}{})
	e.send("content_block_delta", `"index":%s,"delta":{"type":"input_json_delta","partial_json":%s}`, len(e.blocks), string(tool.input))
	e.complete(jsonf(block, "toolu_"+e.id, tool.name, tool.input))
}

func (e *messagesEncoder) end(truncated bool) {
	e.closeBlock()
	if truncated {
		e.stop = "max_tokens"
	}
	if !e.req.stream {
		e.out.body(e.message(e.stop, OutputTokens))
		return
	}
	e.send("message_delta", `"delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%s}`, e.stop, OutputTokens)
	e.out.event("message_stop", []byte(`{"type":"message_stop"}`))
}
