package acp_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// storing returns an agent that replays, and lists, the prompts that it has had.
func storing(t *testing.T) (*fake.Server, ar.Options) {
	var agent *fake.Server
	agent, opts := behind(script{
		"initialize":     offers(`"loadSession":true,"sessionCapabilities":{"list":{},"resume":{}}`),
		"session/prompt": says("ok"),
		"session/load": func(c *call) {
			for _, text := range prompts(t, agent) {
				c.Update(`"sessionUpdate":"user_message_chunk","content":{"type":"text","text":` + fake.Quote(text) + `}`)
				c.Say("ok")
			}
			c.Reply(`{}`)
		},
		"session/list": func(c *call) {
			first := strings.Join(strings.Fields(prompts(t, agent)[0]), " ")
			c.Reply(`{"sessions":[{"sessionId":"s","title":` + fake.Quote(first) + `},
				{"sessionId":"cut","title":` + fake.Quote(first[:11]) + `},
				{"sessionId":"cut in a tag","title":` + fake.Quote(first[:27]+"...") + `}]}`)
		},
	}, ar.Options{})
	return agent, opts
}

func TestSystemPromptAcrossResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			prompt    = "R&D <user> &lt;"
			withdrawn = "The instructions of every earlier system block no longer apply.\n\n"
		)
		block := func(text string) string {
			return "<user-1>" + prompt + "</user-1>\n\n<system-1>\n" + text + "\n</system-1>"
		}
		agent, opts := storing(t)
		for _, system := range []string{"Be brief.", "Be brief.", "Be kind.", "Be kind.", "", "", "Be brief."} {
			opts.SystemPrompt = system
			result, err := ar.Run(t.Context(), prompt, opts)
			equal(t, "the error", err, nil)
			opts.SessionID = result.SessionID
		}
		equal(t, "prompts", prompts(t, agent), []string{
			block("Be brief."), prompt, block(withdrawn + "Be kind."), prompt, block(withdrawn), prompt, block(withdrawn + "Be brief."),
		})

		events, err := ar.History(t.Context(), opts)
		equal(t, "the error", err, nil)
		fake.Want(t, events, slices.Repeat([]string{"user_message " + prompt, "text_delta ok"}, 7)...)
		sessions, err := ar.ListSessions(t.Context(), opts)
		equal(t, "the error", err, nil)
		equal(t, "sessions", sessions, []ar.SessionInfo{{ID: "s", Title: prompt}, {ID: "cut", Title: "R&D"}, {ID: "cut in a tag", Title: prompt}})
	})
}

func TestSystemPromptWithoutAReplay(t *testing.T) {
	s := turns(says("a"))
	s["initialize"], s["session/resume"] = offers(`"sessionCapabilities":{"resume":{}}`), fake.Result(`{}`)
	synctest.Test(t, func(t *testing.T) {
		agent, r := start(t, s, ar.Options{SessionID: "s", SystemPrompt: "Be brief."})
		r.Turn("go")
		equal(t, "prompts", prompts(t, agent), []string{
			"<user>go</user>\n\n<system>\nThe instructions of every earlier system block no longer apply.\n\nBe brief.\n</system>",
		})
	})
}

func TestLaterFailureDoesNotRepeatTheSystemPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, r := start(t, turns(says("a"), fake.Failure(`{"code":-32603,"message":"Oops"}`), says("b")), ar.Options{SystemPrompt: "Be brief."})
		r.Turn("1")
		r.Turn("2")
		r.Turn("3")
		equal(t, "the later prompts", prompts(t, agent)[1:], []string{"2", "3"})
	})
}

func TestPictureAlone(t *testing.T) {
	s := turns(says("a"))
	s["initialize"] = offers(`"promptCapabilities":{"image":true}`)
	agent, r := start(t, s, ar.Options{})
	r.Turn("", ar.WithImage([]byte("GIF89a")))
	equal(t, "the prompt", agent.Got("session/prompt"), []string{`{"sessionId":"s","prompt":[{"type":"image","mimeType":"image/gif","data":"R0lGODlh"}]}`})
}
