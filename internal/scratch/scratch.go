// Package scratch describes how an agent's CLI is run against a scripted model.
package scratch

// Key is the API key of every scratch home. A scripted model accepts any.
const Key = "agenttest-dummy-key"

// Setup is what points one CLI at a scripted model.
type Setup struct {
	Env    []string
	Files  map[string]string // by slash-separated path in the home
	Tools  Tools
	Models [2]string // two names for Options.Model; the first is the default
}

// Tools are an agent's names for the tools that a script calls. One that it
// lacks is empty.
type Tools struct {
	Shell, WriteFile, EditFile, ReadFile, Plan, Subagent, Question string
}
