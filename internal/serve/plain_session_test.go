package serve_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestClientAddsToTheDefaults(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say("1"), agenttest.Say("2"))
	own := agentrunner.MCPServer{Name: "own", Command: "own-server"}
	withEditor(t, agentrunner.Options{Provider: agent, SystemPrompt: "Be brief.", MCPServers: []agentrunner.MCPServer{own}}, func(e *editor) {
		e.initialize(`{}`)
		e.open(`,"additionalDirectories":[$DIR],"systemPrompt":{"mode":"append","content":[{"type":"text","text":"Be kind."}]},"mcpServers":[
			{"name":"My notes","command":"notes","args":["-v"],"env":[{"name":"A","value":"1"}]},
			{"type":"http","name":"web","url":"http://127.0.0.1:1","headers":[{"name":"B","value":"2"}]}]`)
		e.prompt("Hello.")
		e.open("")
		e.prompt("Hello.")

		first, second := agent.Received()[0].Options, agent.Received()[1].Options
		want := []agentrunner.MCPServer{
			own,
			{Name: "My_notes", Command: "notes", Args: []string{"-v"}, Env: map[string]string{"A": "1"}, Headers: map[string]string{}, Ask: true},
			{Name: "web", URL: "http://127.0.0.1:1", Env: map[string]string{}, Headers: map[string]string{"B": "2"}, Ask: true},
		}
		if !reflect.DeepEqual(first.MCPServers, want) || !reflect.DeepEqual(second.MCPServers, want[:1]) {
			e.Errorf("the conversations got the servers %+v and %+v", first.MCPServers, second.MCPServers)
		}
		e.want([]any{first.Dir, first.WriteDirs[0], first.SystemPrompt, second.SystemPrompt, first.Pool != nil && first.Pool == second.Pool},
			`[$DIR,$DIR,"Be brief.\n\nBe kind.","Be brief.",true]`)
	})
}

func TestListLoadAndResume(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Shell("make").Returns("built\n", 0), agenttest.Say("Built."), agenttest.Say("Loaded."), agenttest.Say("Resumed."))
	inConversation(t, agent, func(e *editor) {
		e.want(e.call("session/list", `{"cwd":$DIR}`), `{"result":{"sessions":[]}}`)
		id := e.startPrompt("Build it.")
		e.answer(asksPermission, picks("allow_once"))
		e.reply(id)
		e.call("session/close", `{"sessionId":$SESSION}`)
		e.want(e.call("session/list", `{"cwd":$DIR}`), `{"result":{"sessions":[{"sessionId":$SESSION,"cwd":$DIR,"title":"Build it."}]}}`)
		conversation := []string{"user_message_chunk", "tool_call", "agent_message_chunk"}
		e.takeUpdates()

		e.want(e.call("session/load", `{"sessionId":$SESSION,"cwd":$DIR,"mcpServers":[]}`), `{"result":{"modes":{"currentModeId":"ask"}}}`)
		e.want(e.takeUpdates(conversation...), `[{"sessionUpdate":"user_message_chunk","content":{"text":"Build it."}},{"kind":"execute"},{"content":{"text":"Built."}}]`)
		e.prompt("Next.")
		e.call("session/close", `{"sessionId":$SESSION}`)
		e.takeUpdates()

		e.want(e.call("session/resume", `{"sessionId":$SESSION,"cwd":$DIR}`), `{"result":{"modes":{"currentModeId":"ask"}}}`)
		e.prompt("Next.")
		e.want(e.takeUpdates(conversation...), `[{"content":{"text":"Resumed."}}]`)
		e.want(agent.Received()[2].Options.SessionID, `$SESSION`)
	})
}

func TestModes(t *testing.T) {
	build := []agenttest.Step{agenttest.Shell("make"), agenttest.Say("Done."), agenttest.EndTurn()}
	agent := agenttest.NewAgent(append(build, build...)...)
	withEditor(t, agentrunner.Options{Provider: agent}, func(e *editor) {
		e.initialize(`{}`)
		e.want(e.open(""), `{"result":{"configOptions":[{"id":"mode","category":"mode","currentValue":"ask"}],
			"modes":{"currentModeId":"ask","availableModes":[{"id":"read-only"},{"id":"ask"},{"id":"edit"},{"id":"full"}]}}}`)

		e.want(e.call("session/set_mode", `{"sessionId":$SESSION,"modeId":"full"}`), `{"result":{}}`)
		e.want(e.takeUpdates("config_option_update"), `[{"configOptions":[{"currentValue":"full"}]}]`)
		e.prompt("Build.")
		e.want(e.takeUpdates("tool_call_update"), `[{"status":"completed"}]`)

		e.want(e.setOption("mode", "read-only"), `{"result":{"configOptions":[{"currentValue":"read-only"}]}}`)
		e.want(e.takeUpdates("current_mode_update"), `[{"currentModeId":"read-only"}]`)
		e.prompt("Build.")
		e.want(e.takeUpdates("tool_call_update"), `[{"status":"failed","content":[{"type":"content"}]}]`)
	})
}

func (e *editor) setOption(id, value string) object {
	e.Helper()
	return e.call("session/set_config_option", `{"sessionId":$SESSION,"configId":"`+id+`","value":"`+value+`"}`)
}

func TestModelsAndEfforts(t *testing.T) {
	agent := &customAgent{models: []agentrunner.Model{{ID: "large", Name: "Large", Default: true, Efforts: []string{"low", "high"}}, {ID: "small"}}}
	withEditor(t, agentrunner.Options{Provider: agent}, func(e *editor) {
		e.initialize(`{}`)
		e.want(e.open(""), `{"result":{"configOptions":[{},
			{"id":"model","category":"model","type":"select","currentValue":"large","options":[{"value":"large","name":"Large"},{"value":"small"}]},
			{"id":"effort","category":"thought_level","currentValue":"default","options":[{"value":"default"},{"value":"low"},{"value":"high"}]}]}}`)

		e.want(e.setOption("effort", "default"), `{"result":{}}`)
		e.want(agent.configured[1], `""`)
		e.want(e.setOption("effort", "high"), `{"result":{"configOptions":[{},{},{"currentValue":"high","options":[{},{}]}]}}`)
		e.want(agent.configured[1], `"high"`)
		e.want(e.setOption("model", "absent"), `{"error":{"code":-32602}}`)
		e.want(e.setOption("model", "small"), `{"result":{"configOptions":[{},{"currentValue":"small"}]}}`)
		e.want([]any{agent.configured[0], agent.configured[1]}, `["small",""]`)
	})
}

func TestChangesHoldInTheOrderOfTheWire(t *testing.T) {
	agent := agenttest.NewAgent()
	inConversation(t, agent, func(e *editor) {
		const setMode = `{"jsonrpc":"2.0","id":"%[1]s","method":"session/set_mode","params":{"sessionId":$SESSION,"modeId":"%[1]s"}}` + "\n"
		for i := range 30 {
			agent.Queue(agenttest.Say("Done."))
			e.send(fmt.Sprintf(setMode, "full") + fmt.Sprintf(setMode, "read-only") +
				`{"jsonrpc":"2.0","id":"prompt","method":"session/prompt","params":{"sessionId":$SESSION,"prompt":[{"type":"text","text":"Go."}]}}`)
			for range 3 {
				e.want(e.next(), `{"result":{}}`)
			}
			e.want(string(agent.Received()[i].Access), `"read-only"`)
		}
	})
}

func TestTrustStaysInItsFolder(t *testing.T) {
	agent, trusted := agenttest.NewAgent(agenttest.Say("1"), agenttest.Say("2")), t.TempDir()
	withEditor(t, agentrunner.Options{Provider: agent, Dir: trusted, TrustProject: true}, func(e *editor) {
		e.initialize(`{}`)
		for _, e.dir = range []string{e.dir, trusted} {
			e.open("")
			e.prompt("Hello.")
		}
		got := agent.Received()
		e.want([]any{got[0].Options.TrustProject, got[1].Options.TrustProject}, `[false,true]`)
	})
}

func TestClientsServersNeverStopAConversation(t *testing.T) {
	const servers = `,"mcpServers":[{"name":"own","command":"a"},{"name":"文件","command":"b"},{"name":"搜索","command":"c"}]`
	agent := agenttest.NewAgent(agenttest.Say("1"))
	withEditor(t, agentrunner.Options{Provider: agent, MCPServers: []agentrunner.MCPServer{{Name: "own", Command: "own"}}}, func(e *editor) {
		e.initialize(`{}`)
		e.open(servers)
		e.prompt("Hello.")
		var names []any
		for _, s := range agent.Received()[0].Options.MCPServers {
			names = append(names, s.Name)
		}
		e.want(names, `["own","own-2","__","__-2"]`)
	})
	withEditor(t, agentrunner.Options{Provider: emitting()}, func(e *editor) { // it takes no servers
		e.initialize(`{"session":{"notices":{}}}`)
		e.want(e.call("session/new", `{"cwd":$DIR`+servers+`}`), `{"result":{}}`)
		e.want(e.read(), `{"params":{"update":{"title":"The MCP server \"own\" is left out: this agent takes none on stdio."}}}`)
	})
}
