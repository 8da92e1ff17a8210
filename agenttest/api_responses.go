package agenttest

import (
	"encoding/json"
	"net/http"
	"strings"
)

// This file speaks OpenAI's Responses API, streamed.

type responsesTool struct {
	Type       string          `json:"type"`
	Name       string          `json:"name"`
	Parameters schema          `json:"parameters"`
	Tools      []responsesTool `json:"tools"` // of a namespace
}

func decodeResponses(_ *http.Request, body []byte, req *Request) error {
	var wire struct {
		Model        string  `json:"model"`
		Instructions content `json:"instructions"`
		Reasoning    struct {
			Effort string `json:"effort"`
		} `json:"reasoning"`
		Input []struct {
			Type    string          `json:"type"`
			Role    string          `json:"role"`
			Content content         `json:"content"`
			Output  content         `json:"output"`
			Tools   []responsesTool `json:"tools"` // additional ones, or those that a search found
		} `json:"input"`
		Tools  []responsesTool `json:"tools"`
		Client struct {
			Turn string `json:"x-codex-turn-metadata"`
		} `json:"client_metadata"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return err
	}
	req.Model, req.Effort = wire.Model, wire.Reasoning.Effort
	if strings.Contains(wire.Client.Turn, `"request_kind":"compaction"`) {
		return nil // a side job, so its tools do not count
	}
	req.add("system", wire.Instructions)
	offerResponsesTools(req, "", wire.Tools)
	for _, item := range wire.Input {
		offerResponsesTools(req, "", item.Tools)
		switch item.Type {
		case "message", "":
			req.add(item.Role, item.Content)
		case "agent_message":
			req.add("user", item.Content)
		case "function_call_output", "custom_tool_call_output", "tool_search_output":
			req.add("tool", item.Output)
		}
	}
	return nil
}

func offerResponsesTools(req *Request, namespace string, tools []responsesTool) {
	for _, t := range tools {
		switch {
		case t.Type == "namespace":
			offerResponsesTools(req, t.Name, t.Tools)
		case t.Name == "":
			req.offer(tool{name: t.Type, schema: t.Parameters})
		default:
			req.offer(tool{namespace: namespace, name: t.Name, schema: t.Parameters, freeform: t.Type == "custom"})
		}
	}
}

type responsesEncoder struct {
	out   *output
	req   *Request
	id    string
	items []json.RawMessage // those that are complete
	open  string            // the type of the open item
	text  string            // of the open item
}

func newResponsesEncoder(out *output, req *Request, id string) encoder {
	out.typed("response.created", `"response":{"id":%s,"status":"in_progress"}`, "resp_"+id)
	return &responsesEncoder{out: out, req: req, id: id, items: []json.RawMessage{}}
}

func (e *responsesEncoder) itemID(prefix string) string {
	return prefix + "_" + e.id + string(jsonf("%s", len(e.items)))
}

func (e *responsesEncoder) added(item json.RawMessage) {
	e.out.typed("response.output_item.added", `"output_index":%s,"item":%s`, len(e.items), item)
}

func (e *responsesEncoder) done(item json.RawMessage) {
	e.out.typed("response.output_item.done", `"output_index":%s,"item":%s`, len(e.items), item)
	e.items = append(e.items, item)
}

func (e *responsesEncoder) think(delta string) {
	const place = `"item_id":%s,"output_index":%s,"summary_index":0,`
	if e.open != "reasoning" {
		e.closeItem("commentary")
		e.open = "reasoning"
		e.added(jsonf(`{"type":"reasoning","id":%s,"summary":[]}`, e.itemID("rs")))
		e.out.typed("response.reasoning_summary_part.added", place+`"part":{"type":"summary_text","text":""}`, e.itemID("rs"), len(e.items))
	}
	e.text += delta
	e.out.typed("response.reasoning_summary_text.delta", place+`"delta":%s`, e.itemID("rs"), len(e.items), delta)
}

func (e *responsesEncoder) say(delta string) {
	if e.open != "message" {
		e.closeItem("commentary")
		e.open = "message"
		e.added(jsonf(`{"type":"message","id":%s,"role":"assistant","content":[]}`, e.itemID("msg")))
	}
	e.text += delta
	e.out.typed("response.output_text.delta", `"item_id":%s,"output_index":%s,"content_index":0,"delta":%s`, e.itemID("msg"), len(e.items), delta)
}

func (e *responsesEncoder) closeItem(phase string) {
	switch e.open {
	case "reasoning":
		e.done(jsonf(`{"type":"reasoning","id":%s,"summary":[{"type":"summary_text","text":%s}]}`, e.itemID("rs"), e.text))
	case "message":
		e.done(jsonf(`{"type":"message","id":%s,"role":"assistant","phase":%s,"content":[{"type":"output_text","text":%s}]}`, e.itemID("msg"), phase, e.text))
	}
	e.open, e.text = "", ""
}

func (e *responsesEncoder) call(step Step) {
	e.closeItem("commentary")
	t, _ := e.req.tool(step.name)
	item := struct {
		Type      string `json:"type"`
		ID        string `json:"id"`
		CallID    string `json:"call_id"`
		Namespace string `json:"namespace,omitempty"`
		Name      string `json:"name,omitempty"`
		Execution string `json:"execution,omitempty"`
		Arguments any    `json:"arguments,omitempty"`
		Input     string `json:"input,omitempty"`
	}{ID: e.itemID("fc"), CallID: "call_" + e.id, Namespace: t.namespace, Name: t.name}
	switch {
	case t.name == "tool_search":
		item.Type, item.Name, item.Execution, item.Arguments = "tool_search_call", "", "client", step.input
	case t.freeform:
		item.Type, item.Input = "custom_tool_call", string(step.input)
	default:
		item.Type, item.Arguments = "function_call", string(step.input)
	}
	e.added(jsonf("%s", item))
	e.done(jsonf("%s", item))
}

func (e *responsesEncoder) end(truncated bool) {
	e.closeItem("final_answer")
	status, details := "completed", json.RawMessage("null")
	if truncated {
		status, details = "incomplete", json.RawMessage(`{"reason":"max_output_tokens"}`)
	}
	e.out.typed("response."+status, `"response":{"id":%s,"status":%s,"incomplete_details":%s,"output":%s,"usage":{"input_tokens":%s,`+
		`"input_tokens_details":{"cached_tokens":%s,"cache_write_tokens":%s},"output_tokens":%s,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%s}}`,
		"resp_"+e.id, status, details, e.items, InputTokens, CachedInputTokens, CacheWriteTokens, OutputTokens, InputTokens+OutputTokens)
}
