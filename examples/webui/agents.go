package main

import (
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// An offer is an entry in the page's list of agents.
type offer struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Reason is why it cannot run, if it cannot, and Fix the command that mends that.
	Reason string `json:"reason,omitempty"`
	Fix    string `json:"fix,omitempty"`

	provider agentrunner.Provider // nil for the scripted agent
}

// offers lists the installed agents, and the scripted one after them.
func offers(detected []providers.Agent) (list []offer) {
	for _, agent := range detected {
		if provider, err := providers.Lookup(agent.Provider); err == nil && agent.Installed {
			list = append(list, offer{ID: agent.Provider, Name: provider.Info().Name, Reason: agent.Reason, Fix: agent.Fix, provider: provider})
		}
	}
	return append(list, offer{ID: "scripted", Name: "Scripted agent (only pretends)"})
}

// newProvider returns the provider for a new conversation.
func (o offer) newProvider() agentrunner.Provider {
	if o.provider != nil {
		return o.provider
	}
	agent := agenttest.NewAgent()
	agent.Delay = 35 * time.Millisecond
	for range 500 { // more turns than anyone will watch
		agent.Queue(mendBug("slug.js")...)
		agent.Queue(askAndDelegate()...)
	}
	return agent
}

// mendBug is the scripted agent's first turn, whatever the prompt. Its tools
// only pretend.
func mendBug(file string) []agenttest.Step {
	return []agenttest.Step{
		agenttest.Think("A run of punctuation should become one dash, so the pattern probably lacks a quantifier."),
		agenttest.Plan("Find and fix the bug", "Run the tests", "Sum up the change"),
		agenttest.ReadFile(file).Returns(buggySource, 0),
		agenttest.Say("`slug` replaces one character at a time, and never trims the ends."),
		agenttest.EditFile(file,
			"  const dashed = title.toLowerCase().replace(/[^a-z0-9]/g, '-');\n  return dashed;",
			"  const dashed = title.toLowerCase().replace(/[^a-z0-9]+/g, '-');\n  return dashed.replace(/^-|-$/g, '');"),
		agenttest.Shell("node slug.test.js").Returns("ok hello-world\nok tea-biscuits\nok what-s-new\n", 0),
		agenttest.Plan(),
		agenttest.Say("Fixed: `slug('Hello, World!')` now gives `hello-world`, and **all three tests pass**."),
	}
}

const buggySource = `exports.slug = (title) => {
  const dashed = title.toLowerCase().replace(/[^a-z0-9]/g, '-');
  return dashed;
};
`

// askAndDelegate is its second turn.
func askAndDelegate() []agenttest.Step {
	return []agenttest.Step{
		agenttest.Think("There are two fair ways to go, so the user should choose."),
		agenttest.Question("What should become of accented letters?", "Strip the accent", "Keep them"),
		agenttest.Subagent("Find the callers of slug",
			agenttest.ReadFile("routes.js").Returns("app.get(`/posts/${slug(post.title)}`, show);\n", 0),
			agenttest.Say("Only `routes.js` calls it.")),
		agenttest.Say("Noted. I am only a script, so nothing was read or changed. A real agent appears in the list once it is installed."),
	}
}
