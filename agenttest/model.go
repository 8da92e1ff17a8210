package agenttest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// The token counts that a [Model] reports for every reply.
const (
	InputTokens       = 100 // the next two included
	CachedInputTokens = 40
	CacheWriteTokens  = 10 // in every API but Gemini's, which has no such count
	OutputTokens      = 20
)

// UnknownModel is the one model name that a [Model] rejects, with HTTP 404.
const UnknownModel = "no-such-model"

// A Model is a scripted language model on loopback, for a real agent CLI to
// call in place of its vendor's. It speaks Anthropic Messages, OpenAI Responses,
// OpenAI Chat Completions and the Gemini API. [NewHome] points a CLI at it.
//
// A side job gets a stock answer, uses up no step and is not recorded. That is a
// request that offers no tools, such as for a title, or a compaction by Codex. A
// request for which the script has no step left gets HTTP 400.
//
// Its methods are safe for concurrent use.
type Model struct {
	// URL is the base URL, of the form http://127.0.0.1:port.
	URL string

	server *httptest.Server
	stop   context.CancelFunc

	mu       sync.Mutex
	queue    script
	byPrompt map[string]*script
	requests []Request
	ids      int
}

// NewModel starts a model that follows steps. The caller must Close it. Like
// [httptest.NewServer], it panics if it cannot listen on loopback.
func NewModel(steps ...Step) *Model {
	ctx, stop := context.WithCancel(context.Background())
	m := &Model{stop: stop, byPrompt: map[string]*script{}}
	m.Queue(steps...)
	m.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCtx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		m.serve(w, r.WithContext(requestCtx))
	}))
	m.URL = m.server.URL
	return m
}

// Close ends any reply that is being held open, and waits for the server to stop.
func (m *Model) Close() {
	m.stop()
	m.server.Close()
}

// Queue adds steps to the script. They start a new reply.
func (m *Model) Queue(steps ...Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue.add(steps)
}

// On adds steps that answer only the prompt which contains text, ahead of
// those from [NewModel] and [Model.Queue]. Use it when conversations run at the
// same time, or when a cancelled turn may leave steps unused.
func (m *Model) On(text string, steps ...Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.on(text, steps)
}

func (m *Model) on(text string, steps []Step) {
	if m.byPrompt[text] == nil {
		m.byPrompt[text] = &script{}
	}
	m.byPrompt[text].add(steps)
}

// Clear drops all steps that have not been used, and any failure that repeats.
func (m *Model) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue = script{}
	clear(m.byPrompt)
}

// Requests returns what the model has been sent so far, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// A script holds the replies that are still to be given.
type script struct {
	replies  [][]Step
	failure  []Step // the last reply, if it was a failure
	searched bool   // the last reply looked for the next one's tool
}

func (s *script) add(steps []Step) {
	for len(steps) > 0 {
		var reply []Step
		reply, steps = nextReply(steps)
		s.replies = append(s.replies, reply)
	}
}

// scriptFor returns the script of the latest prompt that has one, if it has
// something left to give, and otherwise the queue.
func (m *Model) scriptFor(req *Request) *script {
	prompts := req.Text(RoleUser)
	found, latest := &m.queue, -1
	for text, s := range m.byPrompt {
		if i := strings.LastIndex(prompts, text); i >= 0 && i+len(text) > latest {
			found, latest = s, i+len(text)
		}
	}
	if len(found.replies) == 0 && found.failure == nil {
		return &m.queue
	}
	return found
}

// reply records a request and takes its reply from the script. Each tool call
// in the reply is a [CallTool] step, in the agent's own terms.
func (m *Model) reply(req *Request) []Step {
	switch {
	case strings.Contains(req.Model, UnknownModel):
		return []Step{Fail(http.StatusNotFound, "model: "+req.Model+" does not exist")}
	case len(req.tools) == 0:
		return []Step{Say("Scripted")}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, *req)

	s := m.scriptFor(req)
	if len(s.replies) == 0 {
		if s.failure != nil {
			return s.failure
		}
		return []Step{Fail(http.StatusBadRequest, "agenttest: the script has no step left for this request")}
	}
	reply := slices.Clone(s.replies[0])
	last := &reply[len(reply)-1]
	if search, ok := req.searchFor(*last); ok && !s.searched {
		s.searched = true
		return []Step{search}
	}
	*s = script{replies: s.replies[1:]}
	switch last.kind {
	case stepFail:
		s.failure = []Step{*last}
	case stepSubagent:
		m.on(last.text, last.steps)
	}
	*last = req.translate(*last)
	return reply
}

func (m *Model) newID() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ids++
	return fmt.Sprintf("%06d", m.ids)
}

// An api is one vendor's wire format.
type api struct {
	decode func(r *http.Request, body []byte, req *Request) error
	encode func(out *output, req *Request, id string) encoder
	// failure returns the body of an HTTP error.
	failure func(status int, message string) json.RawMessage
}

// An encoder writes one reply. A block of text or thought stays open until
// something else is written.
type encoder interface {
	think(delta string)
	say(delta string)
	call(tool Step)
	end(truncated bool)
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	var wire api
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost:
		http.NotFound(w, r)
		return
	case strings.HasSuffix(path, "/count_tokens"), strings.HasSuffix(path, ":countTokens"):
		(&output{w: w}).body(jsonf(`{"input_tokens":%s,"totalTokens":%s}`, InputTokens, InputTokens))
		return
	case strings.HasSuffix(path, "/messages"):
		wire = api{decodeMessages, newMessagesEncoder, messagesFailure}
	case strings.HasSuffix(path, "/responses"):
		wire = api{decodeResponses, newResponsesEncoder, openAIFailure}
	case strings.HasSuffix(path, "/chat/completions"):
		wire = api{decodeChat, newChatEncoder, openAIFailure}
	case strings.HasSuffix(path, ":streamGenerateContent"), strings.HasSuffix(path, ":generateContent"):
		wire = api{decodeGemini, newGeminiEncoder, geminiFailure}
	default:
		http.NotFound(w, r)
		return
	}

	out := &output{w: w}
	body, err := io.ReadAll(r.Body)
	req := &Request{Body: body}
	if err == nil {
		err = wire.decode(r, body, req)
	}
	if err != nil {
		out.fail(http.StatusBadRequest, wire.failure(http.StatusBadRequest, "agenttest: "+err.Error()))
		return
	}
	reply := m.reply(req)
	if last := reply[len(reply)-1]; last.kind == stepFail {
		failure := json.RawMessage(last.text)
		if !last.raw {
			failure = wire.failure(last.status, last.text)
		}
		out.fail(last.status, failure)
		return
	}
	play(r.Context(), reply, wire.encode(out, req, m.newID()))
}

func play(ctx context.Context, reply []Step, enc encoder) {
	for _, step := range reply {
		switch step.kind {
		case stepThink:
			for _, delta := range words(step.text) {
				enc.think(delta)
			}
		case stepSay:
			for _, delta := range words(step.text) {
				enc.say(delta)
			}
		case stepTool:
			enc.call(step)
		case stepWait:
			select {
			case <-step.release:
			case <-ctx.Done():
				panic(http.ErrAbortHandler)
			}
		case stepDisconnect:
			panic(http.ErrAbortHandler) // the server's way to drop a connection
		}
	}
	enc.end(reply[len(reply)-1].kind == stepTokenLimit)
}

// An output is the response to one request. Write errors are dropped: they mean
// that the agent hung up, as it does on a cancel.
type output struct{ w http.ResponseWriter }

// event sends a server-sent event, with a name unless that is empty.
func (o *output) event(name string, data []byte) {
	o.w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(o.w, "event: %s\n", name)
	}
	fmt.Fprintf(o.w, "data: %s\n\n", data)
	_ = http.NewResponseController(o.w).Flush()
}

// typed sends an event whose data repeats its name as "type", before the fields.
func (o *output) typed(name, fields string, values ...any) {
	o.event(name, jsonf(`{"type":"`+name+`",`+fields+`}`, values...))
}

func (o *output) body(data []byte) { o.fail(http.StatusOK, data) }

func (o *output) fail(status int, data []byte) {
	o.w.Header().Set("Content-Type", "application/json")
	o.w.WriteHeader(status)
	_, _ = o.w.Write(data)
}

// jsonf fills each %s of a JSON template with the JSON encoding of a value.
func jsonf(template string, values ...any) json.RawMessage {
	encoded := make([]any, len(values))
	for i, v := range values {
		data, err := json.Marshal(v)
		if err != nil {
			// A script's malformed tool input: pass it on, as a model would.
			data, _ = json.Marshal(fmt.Sprintf("%s", v))
		}
		encoded[i] = data
	}
	return fmt.Appendf(nil, template, encoded...)
}
