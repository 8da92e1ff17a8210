package main

import (
	"time"

	"github.com/agentrunner/agentrunner/agenttest"
)

// newScriptedAgent returns an agent that needs no account. It takes two turns in
// rotation, whatever the prompts, and its tools only pretend.
func newScriptedAgent() *agenttest.Agent {
	agent := agenttest.NewAgent()
	agent.Delay = 35 * time.Millisecond
	for range 500 { // more turns than anyone will watch
		agent.Queue(mendBug()...)
		agent.Queue(askAndDelegate()...)
	}
	return agent
}

const (
	buggyLines  = "  const dashed = title.toLowerCase().replace(/[^a-z0-9]/g, '-');\n  return dashed;"
	mendedLines = "  const dashed = title.toLowerCase().replace(/[^a-z0-9]+/g, '-');\n  return dashed.replace(/^-|-$/g, '');"
	buggySource = "exports.slug = (title) => {\n" + buggyLines + "\n};\n"
)

func mendBug() []agenttest.Step {
	plan := agenttest.Plan("Find the bug", "Fix it", "Run the tests")
	test := agenttest.Shell("node slug.test.js")
	return []agenttest.Step{
		agenttest.Think("A run of punctuation should become one dash, so the pattern probably lacks a quantifier."),
		plan,
		agenttest.ReadFile("slug.js").Returns(buggySource, 0),
		agenttest.Say("`slug` replaces one character at a time, and never trims the ends."),
		plan.Completed(1),
		agenttest.EditFile("slug.js", buggyLines, mendedLines).IfDenied(
			test.Returns("not ok hello--world-\n", 1).IfDenied(agenttest.Say("I did nothing: both the edit and the tests were denied.")),
			agenttest.Say("I changed nothing, so the tests still fail.")),
		plan.Completed(2),
		test.Returns("ok hello-world\nok tea-biscuits\nok what-s-new\n", 0).IfDenied(agenttest.Say("I made the edit, but could not test it.")),
		plan.Completed(3),
		agenttest.Say("Fixed: `slug('Hello, World!')` now gives `hello-world`, and **all three tests pass**."),
	}
}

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
