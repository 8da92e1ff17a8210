package cli

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner/internal/fake"
)

const (
	fakeLog = "heard"
	fakePID = "pid"
	// controls has a title change, a colour, a bell, DEL, a C1 code and a CR.
	controls        = "\x1b]0;title\a\x1b[31mred\x7f\u009b\rend"
	controlsEscaped = `\x1b]0;title\x07\x1b[31mred\x7f\x9b\x0dend`
)

// fakeAgent is an ACP agent that does what a word of the prompt says, such as
// "!crash", and otherwise repeats the prompt. It keeps its files in $HOME.
func fakeAgent(args []string) {
	_ = writeFile(inHome(fakePID), strconv.Itoa(os.Getpid()))
	fmt.Fprintln(os.Stderr, "a banner that nobody should see")
	hello := fake.Result(`{"protocolVersion":1,"agentCapabilities":
{"loadSession":true,"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true}}}`)
	if slices.Contains(args, "mute") {
		hello = func(*fake.Call) {}
	} else if slices.Contains(args, "garbled") {
		hello = fake.Result(`{"protocolVersion":99}`)
	}
	var cancelled atomic.Bool // a cancel that overtakes its prompt is sent again
	<-fake.NewServer(fake.Script{
		"initialize":     hello,
		"session/new":    fakeNew,
		"session/load":   fakeLoad,
		"session/prompt": func(c *fake.Call) { cancelled.Store(false); fakeTurn(c, cancelled.Load) },
		"session/cancel": func(*fake.Call) { cancelled.Store(true) },
	}).Serve(fake.Stdio(fake.ACP))
}

type fakeParams struct {
	SessionID  string
	MCPServers json.RawMessage
	Prompt     []struct{ Text, MimeType string }
}

func inHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func appendInHome(name, text string) {
	file := must(os.OpenFile(inHome(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	defer file.Close()
	must(file.WriteString(text))
}

func fakeNew(c *fake.Call) {
	c.Session = rand.Text()
	appendInHome(c.Session, "")
	appendInHome(fakeLog, fmt.Sprintf("servers %s\nenv %s\n", fake.Decode[fakeParams](c.Params).MCPServers, os.Getenv("FAKE_SETTING")))
	c.Reply(`{"sessionId":"` + c.Session + `"}`)
	fakeCommands(c)
}

func fakeCommands(c *fake.Call) {
	c.Update(`"sessionUpdate":"available_commands_update","availableCommands":[
{"name":"review","description":"Look for faults ` + strings.Trim(fake.Quote(controls), `"`) + `","input":{"hint":"[file]"}},
{"name":"rename","description":"Give a name"},{"name":"model","description":"Hidden by the chat"}]`)
}

func fakeLoad(c *fake.Call) {
	c.Session = fake.Decode[fakeParams](c.Params).SessionID
	if c.Session == "taken" {
		c.Fail(-32603, "the session is in use")
	} else if _, err := os.Stat(inHome(c.Session)); err != nil {
		c.Fail(-32002, "session not found")
	} else {
		c.Reply(`{}`)
		fakeCommands(c)
	}
}

func fakeTurn(c *fake.Call, cancelled func() bool) {
	var prompt string
	for _, block := range fake.Decode[fakeParams](c.Params).Prompt {
		prompt += block.Text + block.MimeType
	}
	appendInHome(fakeLog, "prompt "+prompt+"\n")
	reason := "end_turn"
	switch has := func(word string) bool { return strings.Contains(prompt, word) }; {
	case has("!auth"):
		c.Fail(-32000, "Authentication required")
		return
	case has("!rate"):
		c.Fail(-32603, "429 too many requests")
		return
	case has("!fail"):
		c.Say("half an answer")
		c.Fail(-32603, "it broke\nin two lines "+controls)
		return
	case has("!crash"):
		fmt.Fprintln(os.Stderr, "out of luck")
		os.Exit(9)
	case has("!hang"):
		c.Say("hanging on")
		for !cancelled() {
			time.Sleep(5 * time.Millisecond)
		}
	case has("!flood"):
		for ; !cancelled(); time.Sleep(time.Millisecond) {
			c.Say("more ")
		}
	case has("!controls"):
		c.Update(`"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":` + fake.Quote("thought "+controls) + `}`)
		fakeSearch(c, "title "+controls, "output "+controls)
		c.Say("text " + controls)
	case has("!work"):
		c.Say("Let me look.")
		fakeSearch(c, "Look around", "a finding")
		c.Say("All ", "is well.")
	case has("!twice"):
		fakeWrite(c)
		fakeWrite(c)
	case has("!write"):
		fakeWrite(c)
	case has("!json"):
		c.Say("```json\n{\"city\": \"Zürich\"}\n```")
	case has("!long"):
		c.Say("cut")
		reason = "max_tokens"
	case has("!recall"):
		c.Say("earlier:" + string(must(os.ReadFile(inHome(c.Session)))))
	default:
		appendInHome(c.Session, " "+prompt)
		c.Say("heard ", prompt)
	}
	if cancelled() {
		reason = "cancelled"
	}
	c.Reply(`{"stopReason":"` + reason + `"}`)
}

func fakeSearch(c *fake.Call, title, output string) {
	id := `"toolCallId":"` + rand.Text() + `",`
	c.Update(
		id+`"sessionUpdate":"tool_call","title":`+fake.Quote(title)+`,"kind":"search","status":"in_progress","rawInput":{"path":"."}`,
		id+`"sessionUpdate":"tool_call_update","status":"completed","content":[{"type":"content","content":{"type":"text","text":`+fake.Quote(output)+`}}]`)
}

// fakeWrite asks to create note.txt, and does so if it may.
func fakeWrite(c *fake.Call) {
	id, path := rand.Text(), must(filepath.Abs("note.txt"))
	answer := c.Ask("session/request_permission", fmt.Sprintf(`{
		"sessionId": %q,
		"toolCall": {"toolCallId": %q, "title": "Write", "kind": "edit", "locations": [{"path": %[3]s}],
			"content": [{"type": "diff", "path": %[3]s, "newText": "a new line\n"}]},
		"options": [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}, {"optionId": "no", "name": "No", "kind": "reject_once"}]
	}`, c.Session, id, fake.Quote(path)))
	status, text := "failed", "I may not."
	if strings.Contains(answer, `"yes"`) && writeFile(path, "a new line\n") == nil {
		status, text = "completed", "Written."
	}
	c.Update(fmt.Sprintf(`"sessionUpdate":"tool_call_update","toolCallId":%q,"status":%q`, id, status))
	c.Say(text)
}
