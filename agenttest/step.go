package agenttest

import (
	"encoding/json"
	"strings"
)

// A Step is one thing that a scripted model or agent does. Steps name no
// vendor: a [Model] turns each into a call of whichever tool the agent offers.
//
// A script is a flat list of steps. One reply of the model runs up to and
// including the next tool call or failure, or a [Say] that no tool call
// directly follows. Such a closing Say ends the turn, and the steps
// after it serve the next turn.
type Step struct {
	kind stepKind

	text    string          // what is said, thought, run, written or asked; an error's message
	path    string          // of a file
	old     string          // the text that an edit replaces with text
	server  string          // of an MCP tool
	name    string          // of a tool
	input   json.RawMessage // of a tool; a structured answer
	items   []string        // of a plan; a question's choices
	steps   []Step          // of a subagent
	status  int             // of an HTTP failure
	raw     bool            // text is the failure's whole body
	release <-chan struct{} // ends a wait; nil never does

	output   string // of a tool, for an Agent
	exitCode int    // of a command, for an Agent
	done     int    // how many of a plan's items, for an Agent
	ifDenied []Step // what follows a denial, for an Agent
}

type stepKind int

const (
	stepThink stepKind = iota + 1
	stepSay
	stepWait
	stepEndTurn
	stepStructured
	stepFail
	stepDisconnect
	stepTokenLimit

	// Tool calls.
	stepShell
	stepWriteFile
	stepEditFile
	stepReadFile
	stepMCP
	stepTool
	stepPlan
	stepSubagent
	stepQuestion
)

func (s Step) isTool() bool { return s.kind >= stepShell }

// Think streams text as reasoning, a word at a time.
func Think(text string) Step { return Step{kind: stepThink, text: text} }

// Say streams text as the answer, a word at a time. It ends the turn, unless a
// tool call, [Wait], [Stall], [Disconnect] or [TokenLimit] comes directly after.
func Say(text string) Step { return Step{kind: stepSay, text: text} }

// EndTurn ends the turn. It parts a [Say] from a tool call that belongs to the
// next turn. On its own it is an empty reply.
func EndTurn() Step { return Step{kind: stepEndTurn} }

// Structured ends the turn with a JSON value as the answer, by the agent's tool
// for structured output if it has one and as text otherwise.
func Structured(value string) Step {
	return Step{kind: stepStructured, text: value, input: json.RawMessage(value)}
}

// Shell runs a shell command.
func Shell(command string) Step { return Step{kind: stepShell, text: command} }

// WriteFile creates or replaces a file. Give an absolute path: not every agent
// takes a relative one.
func WriteFile(path, content string) Step {
	return Step{kind: stepWriteFile, path: path, text: content}
}

// EditFile replaces whole lines of a file. Some agents edit only a file that
// they have read, so put a [ReadFile] first.
func EditFile(path, old, replacement string) Step {
	return Step{kind: stepEditFile, path: path, old: old, text: replacement}
}

// ReadFile reads a file.
func ReadFile(path string) Step { return Step{kind: stepReadFile, path: path} }

// CallMCP calls a tool of an MCP server. The input is a JSON object.
func CallMCP(server, tool, input string) Step {
	return Step{kind: stepMCP, server: server, name: tool, input: json.RawMessage(input)}
}

// CallTool calls a tool by the agent's own name for it, whether or not the
// agent offers it. The input is a JSON object.
func CallTool(name, input string) Step {
	return Step{kind: stepTool, name: name, input: json.RawMessage(input)}
}

// Plan sets the to-do list. The first item is in progress and the rest are pending.
func Plan(items ...string) Step { return Step{kind: stepPlan, items: items} }

// Subagent hands a task to a subagent, which follows steps. A [Model] knows the
// subagent's requests by the prompt, so no other prompt may contain it.
func Subagent(prompt string, steps ...Step) Step {
	return Step{kind: stepSubagent, text: prompt, steps: steps}
}

// Question asks the user to pick one of two or more choices.
func Question(text string, choices ...string) Step {
	return Step{kind: stepQuestion, text: text, items: choices}
}

// Fail answers one request with an HTTP error. An agent that retries gets the
// next step, or the same error again if the script has no more.
func Fail(status int, message string) Step {
	return Step{kind: stepFail, status: status, text: message}
}

// FailWithBody is like [Fail], but the body of the response is sent as it is
// given, whichever API the agent calls.
func FailWithBody(status int, body string) Step {
	return Step{kind: stepFail, status: status, text: body, raw: true}
}

// Disconnect breaks the connection in the middle of a reply.
func Disconnect() Step { return Step{kind: stepDisconnect} }

// TokenLimit ends a reply as if it had reached the limit on output tokens.
func TokenLimit() Step { return Step{kind: stepTokenLimit} }

// Wait holds the reply open until release is closed, and then goes on.
func Wait(release <-chan struct{}) Step { return Step{kind: stepWait, release: release} }

// Stall holds the reply open until the turn is cancelled. The steps after it
// serve the next turn.
func Stall() Step { return Wait(nil) }

// nextReply splits a script into its first reply and the rest.
func nextReply(script []Step) (reply, rest []Step) {
	for i, s := range script {
		switch {
		case s.kind == stepThink, s.kind == stepWait && s.release != nil:
		case s.kind == stepSay && i+1 < len(script) && script[i+1].continuesSay():
		default:
			return script[:i+1], script[i+1:]
		}
	}
	return script, nil
}

func (s Step) continuesSay() bool {
	switch s.kind {
	case stepWait, stepEndTurn, stepDisconnect, stepTokenLimit:
		return true
	}
	return s.isTool()
}

// words splits text into the deltas that stream it.
func words(text string) []string {
	deltas := strings.SplitAfter(text, " ")
	if deltas[len(deltas)-1] == "" {
		deltas = deltas[:len(deltas)-1]
	}
	return deltas
}
