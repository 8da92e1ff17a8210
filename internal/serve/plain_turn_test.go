package serve_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

type event = agentrunner.CodingAgentEvent

func TestTurn(t *testing.T) {
	agent := agenttest.NewAgent()
	agent.CallUsage = agentrunner.Usage{InputTokens: 10, CachedInputTokens: 4, CostUSD: 0.25, ContextUsed: 500, ContextSize: 1000}
	withEditor(t, agentrunner.Options{Provider: agent, Access: agentrunner.AccessFull}, func(e *editor) {
		file := filepath.Join(e.dir, "a.txt")
		agent.Queue(agenttest.Think("Let me see."), agenttest.Plan("Test", "Fix").Completed(1), agenttest.Shell("make").Returns("one\ntwo\n", 2),
			agenttest.EditFile(file, "old", "new"), agenttest.WriteFile(file, "text\n"), agenttest.Say("All done."), agenttest.Say("Again."))
		e.initialize(`{}`)
		e.open("")

		e.want(e.prompt("Go."), `{"result":{"stopReason":"end_turn","_meta":null,
			"usage":{"totalTokens":46,"inputTokens":25,"cachedReadTokens":16,"outputTokens":5}}}`)
		e.want([]any{e.said("agent_thought_chunk"), e.said("agent_message_chunk")}, `["Let me see.","All done."]`)
		e.want(e.takeUpdates("plan", "tool_call", "tool_call_update"), `[
			{"entries":[{"content":"Test","status":"completed"},{"content":"Fix","status":"in_progress"}]},
			{"sessionUpdate":"tool_call","name":"shell","kind":"execute","status":"in_progress","rawInput":{"command":"make"}},
			{"content":[{"content":{"text":"one\n"}}]},
			{"content":[{"content":{"text":"one\ntwo\n"}}]},
			{"status":"failed","rawOutput":{"exitCode":2},"content":[{"content":{"text":"one\ntwo\n"}}]},
			{"kind":"edit","locations":[{"path":`+quote(file)+`}]},
			{"status":"completed","content":[{"type":"diff","path":`+quote(file)+`,"oldText":"old\n","newText":"new\n"}]},
			{"kind":"edit"},
			{"status":"completed","content":[{"type":"diff","oldText":null,"newText":"text\n"}]}]`)

		e.prompt("Once more.")
		usage := e.takeUpdates("usage_update")
		e.want(usage[len(usage)-1], `{"used":500,"size":1000,"cost":{"amount":1.25,"currency":"USD"}}`)
	})
}

func TestHowTurnsEnd(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.TokenLimit(), agenttest.Fail(401, "bad key"), agenttest.Fail(429, "slow down"), agenttest.Disconnect(), agenttest.Say("Back."))
	inConversation(t, agent, func(e *editor) {
		e.want(e.prompt("1"), `{"result":{"stopReason":"max_tokens"}}`)
		e.want(e.prompt("2"), `{"error":{"code":-32000,"data":{"kind":"auth"}}}`)
		e.want(e.prompt("3"), `{"error":{"code":-32603,"data":{"kind":"rate_limited","retryable":true}}}`)
		e.want(e.prompt("4"), `{"error":{"code":-32603,"data":{"kind":"crashed"}}}`)
		e.want(e.prompt("5"), `{"result":{"stopReason":"end_turn"}}`)
	})
}

func TestStructuredAnswer(t *testing.T) {
	defaults := agentrunner.Options{Provider: agenttest.NewAgent(agenttest.Structured(`{"n":1}`)), OutputSchema: json.RawMessage(`{"type":"object"}`)}
	withEditor(t, defaults, func(e *editor) {
		e.initialize(`{}`)
		e.open("")
		e.want(e.prompt("Count."), `{"result":{"_meta":{"agentrunner/structured":{"n":1}}}}`)
	})
}

func TestCancel(t *testing.T) {
	stalls := func(ctx context.Context, t *agentrunner.Turn) agentrunner.Outcome {
		<-t.Interrupted()
		return agentrunner.Outcome{}
	}
	agent := &customAgent{turn: stalls}
	inConversation(t, agent, func(e *editor) {
		for range 20 { // right behind the prompt
			id := e.startPrompt("Wait.")
			e.cancel()
			e.want(e.reply(id), `{"result":{"stopReason":"cancelled"}}`)
		}

		e.cancel() // it must not reach the next turn
		id := e.startPrompt("Wait.")
		synctest.Wait()
		e.want(e.prompt("And this."), `{"error":{"data":{"kind":"session_busy"}}}`)
		e.send(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":23}}`)
		e.want(e.reply(id), `{"id":23,"error":{"code":-32800}}`)

		id = e.startPrompt("Wait.")
		synctest.Wait()
		e.start("session/close", `{"sessionId":$SESSION}`)
		replies := map[any]object{}
		for range 2 {
			reply := e.next()
			replies[reply["id"]] = reply
		}
		e.want(replies[float64(id)], `{"result":{"stopReason":"cancelled"}}`)
		e.want(replies[float64(id+1)], `{"result":{}}`)
		e.want(e.prompt("Hello?"), `{"error":{"code":-32002}}`)
	})
}

func TestSubagentIsNoPartOfTheAnswer(t *testing.T) {
	inConversation(t, agenttest.NewAgent(agenttest.Subagent("Look.", agenttest.Say("Found.")), agenttest.Say("Done.")), func(e *editor) {
		e.call("session/set_mode", `{"sessionId":$SESSION,"modeId":"full"}`)
		e.prompt("Go.")
		e.want(e.said("agent_message_chunk"), `"Done."`)
		e.want(e.takeUpdates("tool_call_update"), `[{"content":[{"content":{"text":"Found."}}]},{"status":"completed"}]`)
	})
}

func TestLiveOutputIsBounded(t *testing.T) {
	long := strings.Repeat("€", 10000)
	inConversation(t, emitting(
		event{Type: agentrunner.EventToolStart, ID: "1", Name: "shell"},
		event{Type: agentrunner.EventToolUpdate, ID: "1", Output: long},
		event{Type: agentrunner.EventToolUpdate, ID: "1", Output: "anew", Replace: true},
		event{Type: agentrunner.EventToolEnd, ID: "1", Output: long},
	), func(e *editor) {
		e.prompt("Go.")
		shown := strings.Repeat("€", 8<<10/utf8.RuneLen('€'))
		e.want(e.takeUpdates("tool_call_update"), `[{"content":[{"content":{"text":"`+shown+`"}}]},
			{"content":[{"content":{"text":"anew"}}]},{"content":[{"content":{"text":"`+long+`"}}]}]`)
	})
}

func TestNotices(t *testing.T) {
	agent := emitting(event{Type: agentrunner.EventNotice, Code: agentrunner.NoticeCompaction, Text: "Summarized."})
	inConversation(t, agent, func(e *editor) {
		e.prompt("Go.")
		e.want(e.takeUpdates("notice", "agent_thought_chunk"), `[{"severity":"info","title":"Summarized."}]`)
	})
	withEditor(t, agentrunner.Options{Provider: agent}, func(e *editor) {
		e.initialize(`{}`)
		e.open("")
		e.prompt("Go.")
		e.want(e.takeUpdates("notice", "agent_thought_chunk"), `[{"content":{"text":"Summarized.\n"}}]`)
	})
}

func TestAgentsOwnTurn(t *testing.T) {
	agent := agenttest.NewAgent()
	inConversation(t, agent, func(e *editor) {
		if err := agent.StartTurn(agenttest.Say("Woken."), agenttest.Fail(400, "no luck")); err != nil {
			e.Fatal(err)
		}
		synctest.Wait()
		e.call("session/list", `{}`)
		e.want(e.said("agent_message_chunk"), `"Woken."`)
		e.want(e.takeUpdates("notice"), `[{"severity":"info"},{"severity":"error"}]`)
	})
}

func TestCommands(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say("1"), agenttest.Say("2"), agenttest.Say("3"))
	agent.Commands = []agentrunner.Command{{Name: "review", Description: "Review a file", Hint: "[file]"}}
	withEditor(t, agentrunner.Options{Provider: agent}, func(e *editor) {
		e.initialize(`{}`)
		e.session = at(e.call("session/new", `{"cwd":$DIR}`), "result", "sessionId").(string)
		e.want(e.read(), `{"params":{"update":{"availableCommands":[{"name":"review","description":"Review a file","input":{"hint":"[file]"}}]}}}`)
		e.prompt("/review a.go")
		e.prompt("/tmp is full")
		e.call("session/prompt", `{"sessionId":$SESSION,"prompt":[{"type":"resource_link","name":"review","uri":"file:///review"}]}`)
		got := agent.Received()
		e.want([]any{got[0].Command, got[1].Command, got[2].Command}, `[true,false,false]`)
	})
}

func TestPromptContent(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say("Seen."))
	inConversation(t, agent, func(e *editor) {
		linked := filepath.Join(e.dir, "a b.pdf")
		if err := os.WriteFile(linked, []byte("%PDF-linked"), 0o600); err != nil {
			e.Fatal(err)
		}
		link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(linked), "/")}
		encode := func(text string) string { return quote(base64.StdEncoding.EncodeToString([]byte(text))) }
		e.want(e.call("session/prompt", `{"sessionId":$SESSION,"prompt":[
			{"type":"text","text":"Compare "},
			{"type":"resource_link","name":"a","uri":`+quote(link.String())+`},
			{"type":"text","text":"with"},
			{"type":"resource","resource":{"uri":"editor:buffer","text":"unsaved words"}},
			{"type":"resource","resource":{"uri":"file:///../../b.pdf","blob":`+encode("%PDF-sent")+`}},
			{"type":"image","mimeType":"image/gif","data":`+encode("GIF89a")+`}]}`), `{"result":{}}`)

		got := agent.Received()[0]
		e.want(got.Text, quote("Compare "+linked+" with editor:buffer\n\n<resource uri=\"editor:buffer\">\nunsaved words\n</resource>"))
		if len(got.Images) != 1 || len(got.Files) != 2 {
			e.Fatalf("the agent got the pictures %v and the files %v", got.Images, got.Files)
		}
		e.want([]any{got.Images[0].MediaType, string(got.Files[0].Data), string(got.Files[1].Data)}, `["image/gif","%PDF-linked","%PDF-sent"]`)
		upload := got.Files[1].Path
		if !regexp.MustCompile(`agentrunner-uploads-\d+.\d+.b\.pdf$`).MatchString(upload) {
			e.Errorf("the file was saved as %s", upload)
		}
		e.call("session/close", `{"sessionId":$SESSION}`)
		if _, err := os.Stat(upload); err == nil {
			e.Errorf("%s has outlasted the conversation", upload)
		}
	})
}

func TestPermissionFollowsItsCall(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say(strings.Repeat("word ", 200)), agenttest.Shell("make"), agenttest.Say("Done."))
	inConversation(t, agent, func(e *editor) {
		e.startPrompt("go")
		if request := e.next(); len(e.takeUpdates("tool_call")) == 0 {
			e.Errorf("%v came before its tool_call", request["method"])
		}
	})
}

func TestPromptThatIsCutWithinACharacter(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say("Hi."))
	inConversation(t, agent, func(e *editor) {
		e.want(e.call("session/prompt", `{"sessionId":$SESSION,"prompt":[{"type":"text","text":"cut \ud83d"}]}`), `{"result":{}}`)
	})
}
