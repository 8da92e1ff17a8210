package fake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Turn is one prompt that the fake has received.
type Turn struct {
	*Agent
	Text string
	// Interrupts gets a value for each request to stop.
	Interrupts chan struct{}

	id      string
	number  int
	message int // counts the turn's messages
	steers  []Message
}

// Fill returns lines with the turn's own ids in place of $ID (the prompt's, as
// JSON), $TURN and $MESSAGE, and with further pairs of name and value replaced.
func (t *Turn) Fill(lines string, pairs ...string) string {
	return strings.NewReplacer(append(pairs,
		"$ID", t.id, "$TURN", "turn"+strconv.Itoa(t.number), "$SESSION", SessionID,
		"$MESSAGE", fmt.Sprintf("message%d-%d", t.number, t.message))...).Replace(lines)
}

// Accept acknowledges the prompt.
func (t *Turn) Accept() { t.Send(t.Fill(t.wire.accept)) }

// Begin says that the turn has started.
func (t *Turn) Begin() { t.Send(t.Fill(t.wire.begin)) }

// Delta returns the line that streams a JSON string.
func (t *Turn) Delta(quoted string) string { return t.Fill(t.wire.delta, "$TEXT", quoted) }

// Say streams each text as a delta.
func (t *Turn) Say(texts ...string) {
	for _, text := range texts {
		t.Send(t.Delta(Quote(text)))
	}
}

// Whole ends a message by sending all its text, where the protocol has a way to.
func (t *Turn) Whole(text string) {
	t.Send(t.Fill(t.wire.whole, "$TEXT", Quote(text)))
	t.message++
}

// StartTool starts a shell command.
func (t *Turn) StartTool(id, command string) {
	t.Send(t.Fill(t.wire.toolStart, "$TOOL", id, "$TEXT", Quote(command)))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tool = t.ToolResult(id, "killed")
}

// ToolResult returns the line that ends a command.
func (t *Turn) ToolResult(id, output string) string {
	return t.Fill(t.wire.toolEnd, "$TOOL", id, "$TEXT", Quote(output))
}

// EndTool ends a command.
func (t *Turn) EndTool(id, output string) {
	t.Send(t.ToolResult(id, output))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tool = ""
	t.message++
}

// Ask asks whether a command that has been started may run, without waiting.
func (t *Turn) Ask(id, command string) {
	input := Quote(`{"id":"` + id + `","name":"bash","input":{"command":` + Quote(command) + `}}`)
	t.Send(t.Fill(t.wire.ask, "$TOOL", id, "$TEXT", Quote(command), "$INPUT", input))
}

// Allowed waits for the answer to Ask.
func (t *Turn) Allowed() bool { return strings.Contains(t.Request("").Line, t.wire.allowed) }

// TakeSteers reports that the model has seen the steers so far, and returns
// their texts. Claude's come as prompts instead.
func (t *Turn) TakeSteers() (texts []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.steers {
		t.Send(t.Fill(t.wire.steered, "$STEER", s.ID, "$TEXT", Quote(s.Text)))
		texts = append(texts, s.Text)
	}
	t.steers, t.queued = nil, nil
	return texts
}

// Done completes the turn.
func (t *Turn) Done() { t.End(t.wire.done) }

// Aborted ends the turn as interrupted.
func (t *Turn) Aborted() { t.End(t.wire.aborted) }

// Fail ends the turn as the protocol does after a model's HTTP error.
func (t *Turn) Fail(status int, message string) {
	t.End(strings.NewReplacer("$STATUS", strconv.Itoa(status), "$ERROR", Quote(fmt.Sprintf("%d: %s", status, message))).Replace(t.wire.failed))
}

// End ends the turn with lines of the script's own, which it fills.
func (t *Turn) End(lines string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live = slices.DeleteFunc(t.live, func(other *Turn) bool { return other == t })
	t.Send(t.Fill(lines))
}
