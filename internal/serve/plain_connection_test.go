package serve_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func TestHandshake(t *testing.T) {
	withEditor(t, agentrunner.Options{Provider: agenttest.NewAgent()}, func(e *editor) {
		e.want(e.call("session/new", `{"cwd":$DIR}`), `{"error":{"code":-32600}}`)
		e.want(e.call("initialize", `{"protocolVersion":2}`), `{"result":{"protocolVersion":1,"authMethods":[],"agentInfo":{"name":"agentrunner"},
			"agentCapabilities":{"loadSession":true,"promptCapabilities":{"image":true},"sessionCapabilities":{"list":{},"resume":{},"close":{}}}}}`)
		e.want(e.initialize(`{}`), `{"error":{"code":-32600}}`)
	})
	withEditor(t, agentrunner.Options{Provider: emitting()}, func(e *editor) {
		e.want(e.initialize(`{}`), `{"result":{"agentCapabilities":
			{"loadSession":false,"promptCapabilities":{"image":false},"sessionCapabilities":{"list":null,"resume":null}}}}`)
	})
	withEditor(t, agentrunner.Options{}, func(e *editor) {
		if message, _ := at(e.initialize(`{}`), "error", "message").(string); !strings.Contains(message, "--provider") {
			e.Errorf("with no agent, the handshake failed with %q", message)
		}
	})
}

func TestBadRequestsEndNothing(t *testing.T) {
	inConversation(t, agenttest.NewAgent(agenttest.Say("Still here.")), func(e *editor) {
		for _, line := range []string{`hello`, `{"id":1,`, `[1,`, `{"a":` + strings.Repeat("[", 20000), strings.Repeat("[", 20000)} {
			e.send(line)
			e.want(e.next(), `{"id":null,"error":{"code":-32700}}`)
		}
		for line, id := range map[string]string{`{}`: "null", `{"id":"x","method":7}`: `"x"`, `{"id":{},"method":"session/list"}`: "null"} {
			e.send(line)
			e.want(e.next(), `{"id":`+id+`,"error":{"code":-32600}}`)
		}
		e.send(`{"id":99,"result":{}}`)
		e.send(`{"method":"session/cancel","params":{"sessionId":"other"}}`)
		e.send(`{"method":"_unknown"}`)

		for _, bad := range [][3]string{
			{"authenticate", `{}`, "-32601"},
			{"session/new", `[]`, "-32602"},
			{"session/new", `{"cwd":7}`, "-32602"},
			{"session/new", `{"cwd":"."}`, "-32602"},
			{"session/new", `{"cwd":` + quote(e.dir+"-absent") + `}`, "-32602"},
			{"session/new", `{"cwd":$DIR,"additionalDirectories":[".."]}`, "-32602"},
			{"session/new", `{"cwd":$DIR,"mcpServers":[{"type":"sse","name":"a","url":"http://127.0.0.1:1"}]}`, "-32602"},
			{"session/new", `{"cwd":$DIR,"systemPrompt":{"mode":"override","content":[]}}`, "-32602"},
			{"session/resume", `{"cwd":$DIR}`, "-32602"},
			{"session/load", `{"cwd":$DIR,"sessionId":"other"}`, "-32002"},
			{"session/resume", `{"cwd":$DIR,"sessionId":$SESSION}`, "-32603"},
			{"session/close", `{"sessionId":"other"}`, "-32002"},
			{"session/prompt", `{"sessionId":"other","prompt":[]}`, "-32002"},
			{"session/prompt", `{"sessionId":$SESSION,"prompt":[]}`, "-32602"},
			{"session/prompt", `{"sessionId":$SESSION,"prompt":"hi"}`, "-32602"},
			{"session/prompt", `{"sessionId":$SESSION,"prompt":[{"type":"audio","data":""}]}`, "-32602"},
			{"session/prompt", `{"sessionId":$SESSION,"prompt":[{"type":"image","data":"?"}]}`, "-32602"},
			{"session/set_mode", `{"sessionId":$SESSION,"modeId":"yolo"}`, "-32602"},
			{"session/set_config_option", `{"sessionId":$SESSION,"configId":"speed","value":"fast"}`, "-32602"},
		} {
			e.Log(bad)
			e.want(e.call(bad[0], bad[1]), `{"error":{"code":`+bad[2]+`}}`)
		}
		e.want(e.prompt("Hello?"), `{"result":{"stopReason":"end_turn"}}`)
	})
}

func TestLongLineEndsNothing(t *testing.T) {
	inConversation(t, agenttest.NewAgent(agenttest.Say("Still here.")), func(e *editor) {
		piece := []byte(strings.Repeat("x", 1<<20))
		for range jsonl.MaxLine/len(piece) + 1 {
			_, _ = e.toServer.Write(piece)
		}
		e.send("")
		e.want(e.next(), `{"id":null,"error":{"code":-32700,"message":"cannot read the message: a line is longer than 64 MiB"}}`)
		e.want(e.prompt("Hello?"), `{"result":{"stopReason":"end_turn"}}`)
	})
}

func TestClientThatDoesNotReadPausesTheAgent(t *testing.T) {
	const deltas, size = 400, 64 << 10
	var emitted atomic.Int64
	agent := &customAgent{turn: func(_ context.Context, t *agentrunner.Turn) agentrunner.Outcome {
		for range deltas {
			t.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, Text: strings.Repeat("x", size)})
			emitted.Add(1)
		}
		return agentrunner.Outcome{}
	}}
	inConversation(t, agent, func(e *editor) {
		id := e.startPrompt("Talk.")
		time.Sleep(time.Minute)
		if emitted.Load() == deltas {
			e.Fatal("all that the agent said is in memory")
		}
		e.want(e.reply(id), `{"result":{"stopReason":"end_turn"}}`)
		if got := len(e.said("agent_message_chunk")); got != deltas*size {
			e.Errorf("%d of %d bytes arrived", got, deltas*size)
		}
	})
}

func TestEndOfTheConnectionEndsTheAgents(t *testing.T) {
	stopped := errors.New("stopped")
	for name, test := range map[string]struct {
		end  func(e *editor)
		want error
	}{
		"input ends":   {func(e *editor) { e.toServer.Close() }, nil},
		"context ends": {func(e *editor) { e.stop(stopped) }, stopped},
		"output breaks": {func(e *editor) {
			e.fromServer.Close()
			e.start("session/list", `{}`)
		}, io.ErrClosedPipe},
	} {
		t.Run(name, func(t *testing.T) {
			agent := agenttest.NewAgent(agenttest.Shell("make"))
			inConversation(t, agent, func(e *editor) {
				e.startPrompt("Build.")
				e.want(e.next(), `{"method":"session/request_permission"}`)
				test.end(e) // and it reads no more
				if err := <-e.served; !errors.Is(err, test.want) {
					e.Errorf("Serve returned %v, want %v", err, test.want)
				}
				if agent.SetWorking(false) == nil {
					e.Error("the agent is still open")
				}
			})
		})
	}
}

func TestLastRequestIsAnswered(t *testing.T) {
	withEditor(t, agentrunner.Options{Provider: agenttest.NewAgent()}, func(e *editor) {
		_, _ = io.WriteString(e.toServer, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
		e.toServer.Close()
		synctest.Wait()
		e.want(e.reply(1), `{"result":{"protocolVersion":1}}`)
	})
}
