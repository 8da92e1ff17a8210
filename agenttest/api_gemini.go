package agenttest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"strings"
)

// This file speaks the Gemini API.

func decodeGemini(r *http.Request, body []byte, req *Request) error {
	type message struct {
		Role  string  `json:"role"`
		Parts content `json:"parts"`
	}
	var wire struct {
		System   message   `json:"systemInstruction"`
		Contents []message `json:"contents"`
		Config   struct {
			Thinking struct {
				Level string `json:"thinkingLevel"`
			} `json:"thinkingConfig"`
		} `json:"generationConfig"`
		Tools []struct {
			Functions []struct {
				Name   string `json:"name"`
				Schema schema `json:"parametersJsonSchema"`
			} `json:"functionDeclarations"`
		} `json:"tools"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return err
	}
	model, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	req.Model, req.Effort, req.stream = model, strings.ToLower(wire.Config.Thinking.Level), method == "streamGenerateContent"
	req.add("system", wire.System.Parts)
	for _, m := range wire.Contents {
		var said content
		for _, p := range m.Parts {
			if p.FunctionResponse != nil {
				req.add("tool", content{{Text: string(p.FunctionResponse.Response)}})
			} else if !p.Thought {
				said = append(said, p)
			}
		}
		if m.Role == "model" {
			m.Role = "assistant"
		}
		req.add(m.Role, said)
	}
	for _, t := range wire.Tools {
		for _, f := range t.Functions {
			req.offer(tool{name: f.Name, schema: f.Schema})
		}
	}
	return nil
}

func geminiFailure(status int, message string) json.RawMessage {
	name := map[int]string{
		400: "INVALID_ARGUMENT",
		401: "UNAUTHENTICATED",
		403: "PERMISSION_DENIED",
		404: "NOT_FOUND",
		429: "RESOURCE_EXHAUSTED",
	}[status]
	return jsonf(`{"error":{"code":%s,"message":%s,"status":%s}}`, status, message, cmp.Or(name, "INTERNAL"))
}

type geminiEncoder struct {
	out    *output
	req    *Request
	id     string
	unsent []json.RawMessage
}

func newGeminiEncoder(out *output, req *Request, id string) encoder {
	return &geminiEncoder{out: out, req: req, id: id, unsent: []json.RawMessage{}}
}

func (e *geminiEncoder) part(p json.RawMessage) {
	if !e.req.stream {
		e.unsent = append(e.unsent, p)
		return
	}
	e.out.event("", jsonf(`{"responseId":%s,"modelVersion":%s,"candidates":[{"index":0,"content":{"role":"model","parts":[%s]}}]}`, e.id, e.req.Model, p))
}

func (e *geminiEncoder) think(delta string) { e.part(jsonf(`{"text":%s,"thought":true}`, delta)) }
func (e *geminiEncoder) say(delta string)   { e.part(jsonf(`{"text":%s}`, delta)) }

func (e *geminiEncoder) call(tool Step) {
	e.part(jsonf(`{"functionCall":{"name":%s,"args":%s}}`, tool.name, tool.input))
}

func (e *geminiEncoder) end(truncated bool) {
	finish := "STOP"
	if truncated {
		finish = "MAX_TOKENS"
	}
	last := jsonf(`{"responseId":%s,"modelVersion":%s,"candidates":[{"index":0,"content":{"role":"model","parts":%s},"finishReason":%s}],`+
		`"usageMetadata":{"promptTokenCount":%s,"cachedContentTokenCount":%s,"candidatesTokenCount":%s,"totalTokenCount":%s}}`,
		e.id, e.req.Model, e.unsent, finish, InputTokens, CachedInputTokens, OutputTokens, InputTokens+OutputTokens)
	if e.req.stream {
		e.out.event("", last)
	} else {
		e.out.body(last)
	}
}
