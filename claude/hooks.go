package claude

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// The events that we have hooks for.
const (
	beforeTool, onRequest, afterTool = "PreToolUse", "PermissionRequest", "PostToolUse"
	afterBatch, afterSubagent        = "PostToolBatch", "SubagentStop"
)

const (
	// hookSeconds is about the longest time that a JavaScript timer can hold.
	hookSeconds = 24 * 24 * 60 * 60
	// instructionHooks is how many parts of text can follow one call. The rest follow the next.
	instructionHooks = 4
)

type hookMatcher struct {
	Tools       string   `json:"matcher,omitempty"`
	CallbackIDs []string `json:"hookCallbackIds"`
	Timeout     int      `json:"timeout"`
}

// ourHooks returns the hook that decides calls, one for [requestHooks] and, for a
// project that Claude Code does not load, those that hand over its instructions.
// A budget needs those that come before a further model call.
func ourHooks(withInstructions, withBudget bool) map[string][]hookMatcher {
	hooks := map[string][]hookMatcher{
		beforeTool: {{CallbackIDs: []string{"access"}, Timeout: hookSeconds}},
		onRequest:  {{CallbackIDs: []string{"request"}, Timeout: hookSeconds}},
	}
	if withInstructions {
		after := hookMatcher{Tools: "Read|Write|Edit|NotebookEdit|Bash", Timeout: hookSeconds}
		for i := range instructionHooks {
			after.CallbackIDs = append(after.CallbackIDs, "instructions-"+strconv.Itoa(i))
		}
		hooks[afterTool] = []hookMatcher{after}
	}
	if withBudget {
		budget := []hookMatcher{{CallbackIDs: []string{"budget"}, Timeout: hookSeconds}}
		hooks[afterBatch], hooks[afterSubagent] = budget, budget
	}
	return hooks
}

// showsFiles matches the commands that Claude Code counts as reading, and their arguments.
var showsFiles = regexp.MustCompile(`(?:^|[;&|\n])\s*(?:cat|head|tail|sed|nl)\s([^;&|\n]*)`)

// dueInstructions answers a hook with the text of the folders that a call has reached.
func (a *agent) dueInstructions(u use) hookReply {
	if a.text == nil {
		return hookReply{}
	}
	req, _ := describe(u.Name, u.Input, nil)
	for _, m := range showsFiles.FindAllStringSubmatch(req.Command, -1) {
		for word := range strings.FieldsSeq(m[1]) {
			req.Paths = append(req.Paths, strings.Trim(word, `"'`))
		}
	}
	var files []string
	for _, path := range req.Paths {
		if file := a.resolve(u.Dir, path); project.Exists(file) {
			files = append(files, file)
		}
	}
	if part := a.text.Next(u.AgentID, files); part != "" {
		return hookReply{hookOutput{Event: afterTool, Context: part}}
	}
	return hookReply{}
}

// hookAnswered keeps the reason of a user's hook that ends the turn, which the result lacks.
func (t *turn) hookAnswered(stdout string) {
	answer := jsonl.Decode[struct {
		Continue *bool  `json:"continue"`
		Reason   string `json:"stopReason"`
	}]([]byte(stdout))
	if answer.Continue != nil && !*answer.Continue {
		t.hookReason = answer.Reason
	}
}

// stoppedByHook returns the error of a result that a user's hook has cut short. One
// that stops once the answer is complete gets a notice.
func (t *turn) stoppedByHook(r *result) *agentrunner.Error {
	message := "a hook stopped the turn: " + cmp.Or(t.hookReason, "it gave no reason")
	promptStopped := t.promptStopped
	t.hookReason, t.promptStopped = "", false
	switch {
	case promptStopped, r.TerminalReason == "hook_stopped":
		return agentrunner.Errorf(agentrunner.ErrProvider, "%s", message)
	case r.TerminalReason == "stop_hook_prevented":
		t.emit(adapter.Notice(agentrunner.NoticeWarning, message))
	}
	return nil
}

func (a *agent) forgetInstructions() {
	if a.text != nil {
		a.text.Forget()
	}
}
