package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	fakeLog = "heard"
	fakePID = "pid"
	// controls has a title change, a colour, a bell, DEL, a C1 code and a CR.
	controls        = "\x1b]0;title\a\x1b[31mred\x7f\u009b\rend"
	controlsEscaped = `\x1b]0;title\x07\x1b[31mred\x7f\x9b\x0dend`
)

// A fake is an ACP agent that does what a word of the prompt says, such as
// "!crash", and otherwise repeats the prompt. It keeps its files in $HOME.
type fake struct {
	peer
	session string
	answers chan json.RawMessage
}

func fakeAgent(args []string) {
	f := &fake{peer: peer{out: os.Stdout}, answers: make(chan json.RawMessage, 1)}
	_ = writeFile(f.path(fakePID), strconv.Itoa(os.Getpid()))
	fmt.Fprintln(os.Stderr, "a banner that nobody should see")
	stop := func() {}
	_ = serve(context.Background(), os.Stdin, func(m incoming) {
		var params struct {
			SessionID  string
			MCPServers json.RawMessage
			Prompt     []struct{ Text, MimeType string }
		}
		_ = json.Unmarshal(m.Params, &params)
		switch m.Method {
		case "":
			f.answers <- m.Result
		case "initialize":
			if slices.Contains(args, "mute") {
				return
			}
			if slices.Contains(args, "garbled") {
				f.reply(m, json.RawMessage(`{"protocolVersion":99}`))
				return
			}
			f.reply(m, json.RawMessage(`{"protocolVersion":1,"agentCapabilities":
				{"loadSession":true,"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true}}}`))
		case "session/new":
			f.session = rand.Text()
			f.append(f.session, "")
			f.append(fakeLog, fmt.Sprintf("servers %s\nenv %s\n", params.MCPServers, os.Getenv("FAKE_SETTING")))
			f.reply(m, map[string]string{"sessionId": f.session})
		case "session/load":
			f.session = params.SessionID
			if f.session == "taken" {
				f.fail(m, -32603, "the session is in use")
			} else if _, err := os.Stat(f.path(f.session)); err != nil {
				f.fail(m, -32002, "session not found")
			} else {
				f.reply(m, struct{}{})
			}
		case "session/prompt":
			var prompt string
			for _, block := range params.Prompt {
				prompt += block.Text + block.MimeType
			}
			f.append(fakeLog, "prompt "+prompt+"\n")
			ctx, cancel := context.WithCancel(context.Background())
			stop = cancel
			go f.turn(ctx, m, prompt)
		case "session/cancel":
			stop()
		default:
			f.refuse(m)
		}
	})
}

func (f *fake) path(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func (f *fake) append(name, text string) {
	file := must(os.OpenFile(f.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	defer file.Close()
	must(file.WriteString(text))
}

func (f *fake) fail(m incoming, code int, message string) {
	f.send(outgoing{ID: m.ID, Error: &rpcError{code, message}})
}

func (f *fake) say(text string) {
	f.update(f.session, acpUpdate{Type: "agent_message_chunk", Content: textBlock{"text", text}})
}

func (f *fake) tool(title, output string) {
	id := rand.Text()
	f.update(f.session, acpUpdate{Type: "tool_call", ID: id, Title: title, Kind: "search", Status: "in_progress", Input: &acpLocation{"."}})
	f.update(f.session, acpUpdate{Type: "tool_call_update", ID: id, Status: "completed", Content: []acpToolContent{{"content", textBlock{"text", output}}}})
}

func (f *fake) turn(ctx context.Context, m incoming, prompt string) {
	reason := "end_turn"
	switch has := func(word string) bool { return strings.Contains(prompt, word) }; {
	case has("!auth"):
		f.fail(m, -32000, "Authentication required")
		return
	case has("!rate"):
		f.fail(m, -32603, "429 too many requests")
		return
	case has("!fail"):
		f.say("half an answer")
		f.fail(m, -32603, "it broke\nin two lines "+controls)
		return
	case has("!crash"):
		fmt.Fprintln(os.Stderr, "out of luck")
		os.Exit(9)
	case has("!hang"):
		f.say("hanging on")
		<-ctx.Done()
	case has("!flood"):
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			f.say("more ")
		}
	case has("!controls"):
		f.update(f.session, acpUpdate{Type: "agent_thought_chunk", Content: textBlock{"text", "thought " + controls}})
		f.tool("title "+controls, "output "+controls)
		f.say("text " + controls)
	case has("!work"):
		f.say("Let me look.")
		f.tool("Look around", "a finding")
		f.say("All ")
		f.say("is well.")
	case has("!write"):
		f.write()
	case has("!json"):
		f.say("```json\n{\"city\": \"Zürich\"}\n```")
	case has("!long"):
		f.say("cut")
		reason = "max_tokens"
	case has("!recall"):
		f.say("earlier:" + string(must(os.ReadFile(f.path(f.session)))))
	default:
		f.append(f.session, " "+prompt)
		f.say("heard ")
		f.say(prompt)
	}
	if ctx.Err() != nil {
		reason = "cancelled"
	}
	f.reply(m, map[string]string{"stopReason": reason})
}

// write asks to create note.txt, and does so if it may.
func (f *fake) write() {
	id, path := rand.Text(), must(filepath.Abs("note.txt"))
	f.send(outgoing{ID: json.RawMessage(`"ask"`), Method: "session/request_permission", Params: json.RawMessage(fmt.Sprintf(`{
		"sessionId": %q,
		"toolCall": {"toolCallId": %q, "title": "Write", "kind": "edit", "locations": [{"path": %[3]s}],
			"content": [{"type": "diff", "path": %[3]s, "newText": "a new line\n"}]},
		"options": [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}, {"optionId": "no", "name": "No", "kind": "reject_once"}]
	}`, f.session, id, must(json.Marshal(path))))})
	status, text := "failed", "I may not."
	if strings.Contains(string(<-f.answers), `"yes"`) && writeFile(path, "a new line\n") == nil {
		status, text = "completed", "Written."
	}
	f.update(f.session, acpUpdate{Type: "tool_call_update", ID: id, Status: status})
	f.say(text)
}
