package serve_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/serve"
)

// An editor is a client of plain ACP. It reads only when it is told to, and runs in
// virtual time, so a message that never comes fails the test at once.
type editor struct {
	*testing.T
	dir     string
	session string // the latest that was opened

	toServer   *io.PipeWriter
	fromServer *io.PipeReader
	lines      *bufio.Reader
	stop       context.CancelCauseFunc
	served     chan error
	lastID     int
	updates    []object // since takeUpdates
}

// An object is decoded JSON.
type object = map[string]any

// withEditor runs test against a server that has been sent nothing yet.
func withEditor(t *testing.T, defaults agentrunner.Options, test func(e *editor)) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	defaults.Env = append(defaults.Env, "HOME="+home, "USERPROFILE="+home)
	synctest.Test(t, func(t *testing.T) {
		in, toServer := io.Pipe()
		fromServer, out := io.Pipe()
		ctx, stop := context.WithCancelCause(t.Context())
		e := &editor{T: t, dir: dir, toServer: toServer, fromServer: fromServer, lines: bufio.NewReader(fromServer), stop: stop, served: make(chan error, 1)}
		go func() {
			defer close(e.served)
			e.served <- serve.Serve(ctx, in, out, defaults, serve.Plain)
			out.Close()
		}()
		defer func() {
			toServer.Close()
			for range e.served {
			}
			fromServer.Close()
		}()
		test(e)
	})
}

// inConversation runs test in a new conversation with an agent.
func inConversation(t *testing.T, agent agentrunner.Provider, test func(e *editor)) {
	t.Helper()
	withEditor(t, agentrunner.Options{Provider: agent}, func(e *editor) {
		e.initialize(`{"elicitation":{"form":{}},"session":{"notices":{}}}`)
		e.open("")
		test(e)
	})
}

func (e *editor) initialize(capabilities string) object {
	e.Helper()
	return e.call("initialize", `{"protocolVersion":1,"clientCapabilities":`+capabilities+`}`)
}

// open starts a conversation, with more members in the request, and reads its commands.
func (e *editor) open(more string) object {
	e.Helper()
	reply := e.call("session/new", `{"cwd":$DIR`+more+`}`)
	e.session, _ = at(reply, "result", "sessionId").(string)
	if e.session == "" {
		e.Fatalf("no conversation was opened: %v", reply)
	}
	e.want(e.read(), `{"params":{"sessionId":$SESSION,"update":{"sessionUpdate":"available_commands_update"}}}`)
	return reply
}

// expand puts the JSON strings for $DIR and $SESSION in text.
func (e *editor) expand(text string) string {
	return strings.NewReplacer("$DIR", quote(e.dir), "$SESSION", quote(e.session)).Replace(text)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func (e *editor) send(line string) {
	e.Helper()
	if _, err := io.WriteString(e.toServer, e.expand(line)+"\n"); err != nil {
		e.Fatal(err)
	}
}

// start sends a request and returns its id.
func (e *editor) start(method, params string) int {
	e.Helper()
	e.lastID++
	e.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, e.lastID, method, strings.ReplaceAll(params, "\n", "")))
	return e.lastID
}

func (e *editor) startPrompt(text string) int {
	e.Helper()
	return e.start("session/prompt", `{"sessionId":$SESSION,"prompt":[{"type":"text","text":`+quote(text)+`}]}`)
}

func (e *editor) cancel() {
	e.send(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":$SESSION}}`)
}

func (e *editor) read() (message object) {
	e.Helper()
	line, err := e.lines.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &message)
	}
	if err != nil {
		e.Fatalf("cannot read a message: %v", err)
	}
	return message
}

// next returns the next message that is no session/update.
func (e *editor) next() object {
	e.Helper()
	for {
		message := e.read()
		if message["method"] != "session/update" {
			return message
		}
		e.updates = append(e.updates, at(message, "params", "update").(object))
	}
}

// reply reads the next message, which must answer the request with an id.
func (e *editor) reply(id int) object {
	e.Helper()
	message := e.next()
	if message["id"] != float64(id) || message["method"] != nil {
		e.Fatalf("got %v, want the reply to request %d", message, id)
	}
	return message
}

func (e *editor) call(method, params string) object {
	e.Helper()
	return e.reply(e.start(method, params))
}

func (e *editor) prompt(text string) object {
	e.Helper()
	return e.reply(e.startPrompt(text))
}

// answer reads a request that must match pattern, and replies with a member such as "result":{}.
func (e *editor) answer(pattern, member string) {
	e.Helper()
	request := e.next()
	e.want(request, pattern)
	e.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,%s}`, request["id"], member))
}

func picks(option string) string {
	return `"result":{"outcome":{"outcome":"selected","optionId":"` + option + `"}}`
}

// takeUpdates returns the updates of some kinds that have been read, and forgets all.
func (e *editor) takeUpdates(kinds ...string) (taken []any) {
	for _, update := range e.updates {
		if slices.Contains(kinds, update["sessionUpdate"].(string)) {
			taken = append(taken, update)
		}
	}
	e.updates = nil
	return taken
}

// said joins the chunks of a kind that have been read.
func (e *editor) said(kind string) string {
	var text strings.Builder
	for _, update := range e.updates {
		if update["sessionUpdate"] == kind {
			text.WriteString(at(update, "content", "text").(string))
		}
	}
	return text.String()
}

func at(value any, keys ...string) any {
	for _, key := range keys {
		members, _ := value.(object)
		value = members[key]
	}
	return value
}

// want checks got against a pattern in JSON. An object may have more members than
// its pattern, and null stands for one that is absent.
func (e *editor) want(got any, pattern string) {
	e.Helper()
	var want any
	if err := json.Unmarshal([]byte(e.expand(pattern)), &want); err != nil {
		e.Fatal(err)
	}
	if !matches(got, want) {
		text, _ := json.Marshal(got)
		e.Fatalf("got  %.3000s\nwant %s", text, e.expand(pattern))
	}
}

func matches(got, want any) bool {
	switch want := want.(type) {
	case object:
		members, ok := got.(object)
		for key, value := range want {
			ok = ok && matches(members[key], value)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, want, matches)
	}
	return reflect.DeepEqual(got, want)
}

// A customAgent does what the scripted one cannot: it lists models, and leaves each
// turn to a function.
type customAgent struct {
	models []agentrunner.Model
	turn   func(context.Context, *agentrunner.Turn) agentrunner.Outcome
	// configured is the model and the effort that it was last given.
	configured [2]string
}

func (*customAgent) Info() agentrunner.ProviderInfo { return agentrunner.ProviderInfo{ID: "custom"} }

func (a *customAgent) Capabilities() agentrunner.Capabilities {
	return agentrunner.Capabilities{Approvals: true, Commands: true, SetModel: true, Effort: true, ListModels: a.models != nil}
}

func (a *customAgent) Launch(*agentrunner.Host) (agentrunner.Launch, error) {
	return agentrunner.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (agentrunner.Agent, error) { return a, nil }}, nil
}

func (*customAgent) Open(context.Context) (agentrunner.Session, error) {
	return agentrunner.Session{ID: "only"}, nil
}

func (a *customAgent) Prompt(ctx context.Context, t *agentrunner.Turn, _ agentrunner.Prompt) (agentrunner.Outcome, error) {
	return a.turn(ctx, t), nil
}

func (*customAgent) Commands(context.Context) ([]agentrunner.Command, error) {
	return []agentrunner.Command{{Name: "review"}}, nil
}

func (a *customAgent) Models(context.Context) ([]agentrunner.Model, error) { return a.models, nil }

func (a *customAgent) Configure(_ context.Context, model, effort string) error {
	if model == "absent" || model == "small" && effort != "" {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "no such model or effort")
	}
	a.configured = [2]string{model, effort}
	return nil
}

func (*customAgent) Close() error { return nil }

// emitting returns an agent whose turns report events.
func emitting(events ...agentrunner.CodingAgentEvent) *customAgent {
	return &customAgent{turn: func(_ context.Context, t *agentrunner.Turn) agentrunner.Outcome {
		for _, e := range events {
			t.Emit(e)
		}
		return agentrunner.Outcome{}
	}}
}
