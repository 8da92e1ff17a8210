package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func offers(capabilities string) func(*call) {
	return fake.Result(`{"protocolVersion":1,"agentCapabilities":{` + capabilities + `}}`)
}

func startError(t *testing.T, s script, opts ar.Options) error {
	agent, opts := behind(s, opts)
	_, err := ar.Run(t.Context(), "go", opts)
	equal(t, "prompts", agent.Got("session/prompt"), nil)
	return err
}

func TestCapabilitiesComeFromTheHandshake(t *testing.T) {
	want := ar.Capabilities{Approvals: true, ListModels: true, SetModel: true, Effort: true, Commands: true, MCPStdio: true, Call: true}
	_, r := start(t, nil, ar.Options{})
	equal(t, "capabilities", r.Capabilities(), want)

	want.Resume, want.History, want.Fork, want.ListSessions, want.Images, want.MCPHTTP = true, true, true, true, true, true
	_, r = start(t, script{"initialize": offers(`"loadSession":true,"sessionCapabilities":{"fork":{},"list":{}},
		"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true}`)}, ar.Options{})
	equal(t, "capabilities", r.Capabilities(), want)

	wantKind(t, startError(t, nil, ar.Options{SessionID: "s"}), ar.ErrUnsupported)
	wantKind(t, startError(t, script{"initialize": fake.Result(`{"protocolVersion":2}`)}, ar.Options{}), ar.ErrProtocol)
	wantKind(t, startError(t, script{"initialize": fake.Result(`"hello"`)}, ar.Options{}), ar.ErrProtocol)
	wantKind(t, startError(t, script{"session/new": fake.Result(`{}`)}, ar.Options{}), ar.ErrProtocol)
}

func TestMCPServersAreSent(t *testing.T) {
	agent, _ := start(t, script{"initialize": offers(`"mcpCapabilities":{"http":true}`)}, ar.Options{MCPServers: []ar.MCPServer{
		{Name: "a", Command: "serve"}, {Name: "b", URL: "http://localhost/", Headers: map[string]string{"K": "v"}},
	}})
	_, servers, _ := strings.Cut(agent.Got("session/new")[0], `"mcpServers":`)
	equal(t, "servers", servers, `[{"name":"a","command":"serve","args":[],"env":[]},`+
		`{"type":"http","name":"b","url":"http://localhost/","headers":[{"name":"K","value":"v"}]}]}`)
}

func TestReplay(t *testing.T) {
	replay := func(c *call) {
		c.Update(
			`"sessionUpdate":"user_message_chunk","content":{"type":"text","text":"<system>\nBe brief.\n</system>\n\n<user>\nold "}`,
			`"sessionUpdate":"user_message_chunk","content":{"type":"text","text":"prompt\n</user>"}`,
			toolCall+`"title":"cat","kind":"read","status":"completed"`)
		c.Say("old answer")
	}
	for name, load := range map[string]func(*call){
		"before the reply": func(c *call) { replay(c); c.Reply(`{}`) },
		"after the reply":  func(c *call) { c.Reply(`{}`); time.Sleep(50 * time.Millisecond); replay(c) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := turns(says("new"))
				s["initialize"], s["session/load"] = offers(`"loadSession":true`), load
				_, opts := behind(s, ar.Options{SessionID: "s", OnBackground: func(e ar.CodingAgentEvent) { t.Errorf("in the background: %+v", e) }})
				fake.Want(t, fake.Start(t, opts).Turn("go"), "text_delta new", "done completed")

				events, err := ar.History(t.Context(), opts)
				equal(t, "the error", err, nil)
				fake.Want(t, events, "user_message old prompt", "tool_start cat read", "tool_end", "text_delta old answer")
			})
		})
	}
}

func TestFailedResumeIsNoFreshStart(t *testing.T) {
	for failure, kind := range map[string]ar.ErrorKind{
		`{"code":-32002,"message":"Gone"}`:                                         ar.ErrSessionNotFound,
		`{"code":-32602,"message":"Invalid params","data":"Unknown sessionId: s"}`: ar.ErrSessionNotFound,
		`{"code":-32603,"message":"The session is in use"}`:                        ar.ErrSessionBusy,
		`{"code":-32000,"message":"Authentication required"}`:                      ar.ErrAuth,
		`{"code":-32603,"message":"Disk full"}`:                                    ar.ErrProvider,
	} {
		s := script{"initialize": offers(`"loadSession":true`), "session/load": fake.Failure(failure)}
		wantKind(t, startError(t, s, ar.Options{SessionID: "s"}), kind)
	}
}

func TestListAndFolders(t *testing.T) {
	dir := t.TempDir()
	s := script{"initialize": offers(`"sessionCapabilities":{"list":{},"resume":{}}`), "session/list": func(c *call) {
		if strings.Contains(string(c.Params), `"cursor":"2"`) {
			c.Reply(`{"sessions":[{"sessionId":"away","cwd":"/elsewhere"}]}`)
		} else {
			c.Reply(fmt.Sprintf(`{"sessions":[{"sessionId":"s","cwd":%q,"title":"T","updatedAt":"2026-01-02T03:04:05Z"}],"nextCursor":"2"}`, dir))
		}
	}}
	_, opts := behind(s, ar.Options{Dir: dir})
	sessions, err := ar.ListSessions(t.Context(), opts)
	equal(t, "the error", err, nil)
	equal(t, "sessions", sessions, []ar.SessionInfo{{ID: "s", Dir: dir, Title: "T", UpdatedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}})

	_, opts = behind(s, ar.Options{Dir: dir, Provider: speaking(acp.Dialect{
		Sessions: func(context.Context, *acp.Conversation) ([]ar.SessionInfo, error) {
			return []ar.SessionInfo{{ID: "own", Dir: dir}, {ID: "away", Dir: "/elsewhere"}}, nil
		},
	})})
	sessions, err = ar.ListSessions(t.Context(), opts)
	equal(t, "the error", err, nil)
	equal(t, "a dialect's sessions", sessions, []ar.SessionInfo{{ID: "own", Dir: dir}})

	anchored := ar.Options{Dir: dir, SessionID: "away", Provider: speaking(acp.Dialect{Anchored: true})}
	wantKind(t, startError(t, s, anchored), ar.ErrInvalidOptions)
	for id, stored := range map[string]string{"away": "", "unlisted": "/elsewhere"} {
		anchored.SessionID = id
		anchored.Provider = speaking(acp.Dialect{Anchored: true, StoredDir: func() string { return stored }})
		wantKind(t, startError(t, s, anchored), ar.ErrInvalidOptions)
	}
}

// configurable has two models. Like real agents, it resets the effort with the
// model, and takes a value that it does not know without a word.
func configurable() (s script, settings func() string) {
	var mu sync.Mutex
	model, effort := "a", "low"
	options := func() string {
		return fmt.Sprintf(`{"sessionId":"s","configOptions":[
			{"id":"fast","type":"boolean","currentValue":true},
			{"id":"m","category":"model","currentValue":%q,"options":[{"group":"g","options":[{"value":"a","name":"A"},{"value":"b"}]}]},
			{"id":"e","category":"thought_level","currentValue":%q,"options":[{"value":"low"},{"value":"high"}]}]}`, model, effort)
	}
	s = script{"session/new": fake.Result(options()), "session/set_config_option": func(c *call) {
		mu.Lock()
		defer mu.Unlock()
		var p struct{ ConfigID, Value string }
		if _ = json.Unmarshal(c.Params, &p); p.ConfigID == "e" {
			effort = p.Value
		} else if p.Value == "a" || p.Value == "b" {
			model, effort = p.Value, "low"
		}
		c.Reply(options())
	}}
	return s, func() string {
		mu.Lock()
		defer mu.Unlock()
		return model + " " + effort
	}
}

func TestModelAndEffort(t *testing.T) {
	s, settings := configurable()
	_, r := start(t, s, ar.Options{Effort: "high"})
	equal(t, "the error", r.SetModel(t.Context(), "b"), nil)
	wantKind(t, r.SetModel(t.Context(), "c"), ar.ErrInvalidOptions)
	wantKind(t, r.SetEffort(t.Context(), "extreme"), ar.ErrInvalidOptions)
	equal(t, "the settings", settings(), "b high")
	models, err := r.Models(t.Context())
	equal(t, "the error", err, nil)
	equal(t, "models", models, []ar.Model{{ID: "a", Name: "A"}, {ID: "b", Default: true, Efforts: []string{"low", "high"}}})
}

func TestRefusedEffortPutsBackModelAndEffort(t *testing.T) {
	s, settings := configurable()
	wantKind(t, startError(t, s, ar.Options{Model: "b", Effort: "extreme"}), ar.ErrInvalidOptions)
	equal(t, "the settings", settings(), "a low")

	s, settings = configurable()
	_, r := start(t, s, ar.Options{Effort: "high", Provider: speaking(acp.Dialect{
		Configure: func(ctx context.Context, c *acp.Conversation, model, effort string) error {
			if model == "b" {
				effort = "extreme" // as if that model lacked the effort
			}
			return c.Configure(ctx, model, effort)
		},
	})})
	wantKind(t, r.SetModel(t.Context(), "b"), ar.ErrInvalidOptions)
	equal(t, "the settings", settings(), "a high")
}

func TestOlderWayToSetAModel(t *testing.T) {
	s := script{
		"session/new":       fake.Result(`{"sessionId":"s","models":{"currentModelId":"a","availableModels":[{"modelId":"a"},{"modelId":"b"}]}}`),
		"session/set_model": fake.Result(`{}`),
	}
	agent, _ := start(t, s, ar.Options{Model: "b"})
	equal(t, "calls", agent.Got("session/set_model"), []string{`{"sessionId":"s","modelId":"b"}`})
	wantKind(t, startError(t, s, ar.Options{Model: "c"}), ar.ErrInvalidOptions)
	wantKind(t, startError(t, s, ar.Options{Effort: "high"}), ar.ErrUnsupported)
	wantKind(t, startError(t, nil, ar.Options{Model: "a"}), ar.ErrUnsupported)
}

func TestMCPCommandsAreAbsolute(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	agent, _ := start(t, nil, ar.Options{Dir: dir, Env: []string{"PATH=" + filepath.Dir(self)}, MCPServers: []ar.MCPServer{
		{Name: "a", Command: filepath.Base(self)}, {Name: "b", Command: "./serve"},
	}})
	sent := fake.Decode[struct{ MCPServers []struct{ Command string } }](agent.Got("session/new")[0]).MCPServers
	equal(t, "commands", []string{sent[0].Command, sent[1].Command}, []string{self, filepath.Join(dir, "serve")})
}

func TestProtocolsOwnSystemPrompt(t *testing.T) {
	s := turns(says("a"), says("b"))
	s["initialize"], s["session/resume"] = offers(`"loadSession":true,"sessionCapabilities":{"systemPrompt":{},"resume":{}}`), fake.Result(`{}`)
	for id, method := range map[string]string{"": "session/new", "s": "session/resume"} {
		agent, r := start(t, s, ar.Options{SessionID: id, SystemPrompt: "Be brief."})
		r.Turn("go")
		_, sent, _ := strings.Cut(agent.Got(method)[0], `"systemPrompt":`)
		equal(t, "the system prompt", sent, `{"mode":"append","content":[{"type":"text","text":"Be brief."}]}}`)
		equal(t, "prompts", prompts(t, agent), []string{"go"})
		equal(t, "the offer", agent.Got("initialize")[0], `{"protocolVersion":1,"clientCapabilities":{"session":{"notices":{},"compaction":{}}}}`)
		must(t, r.Close())
	}
}

func TestRecognizedAgent(t *testing.T) {
	p := acp.Provider{Recognize: func(_ *ar.Host, h acp.Handshake) (*acp.Provider, error) {
		return map[string]*acp.Provider{"acme": {Modes: map[ar.Access]string{ar.AccessReadOnly: "asks"}}}[h.Agent.Name], nil
	}}
	wantKind(t, startError(t, nil, ar.Options{Provider: p}), ar.ErrUnsupported)
	agent, _ := start(t, withModes(script{"initialize": fake.Result(`{"protocolVersion":1,"agentInfo":{"name":"acme"}}`)}), ar.Options{Provider: p})
	equal(t, "modes", modesSet(agent), []string{"asks"})
}
