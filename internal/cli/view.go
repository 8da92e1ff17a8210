package cli

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

const (
	promptMark = "› "

	maxOutputLines = 6
	maxDiffLines   = 40
	maxLineLength  = 200
)

// A view draws events for a person.
type view struct {
	// answer gets the agent's text, and progress all else. Either may be nil.
	answer, progress printer

	dir   string
	began time.Time // zero between turns
	tools map[string]*toolView
	// block names what was drawn last; a blank line parts it from the next.
	block string
	// open is the printer whose last line has not ended.
	open printer
	// newlines are held back from a stream of text until more text follows.
	newlines string
}

// A toolView is a tool call that is running.
type toolView struct {
	start   agentrunner.CodingAgentEvent
	indent  string
	partial string   // live output after the last newline
	drawn   []string // lines of output
	// previewed means that the diff was drawn when the user was asked.
	previewed, denied bool
}

func newView(answer, progress printer) *view {
	return &view{answer: answer, progress: progress, began: time.Now(), tools: map[string]*toolView{}}
}

func (v *view) show(e agentrunner.CodingAgentEvent) {
	if v.began.IsZero() || e.Code == agentrunner.NoticeOwnTurn {
		v.began = time.Now()
	}
	switch e.Type {
	case agentrunner.EventUserMessage:
		v.prompt(e.Text)
	case agentrunner.EventLimits:
		v.warnOfLimits(*e.Account)
	case agentrunner.EventSession:
		v.dir = e.Cwd
		v.begin(v.progress, "session")
		v.line(term.Dim, join(strings.TrimSpace(e.Provider+" "+e.AgentVersion), e.Model, e.Cwd))
	case agentrunner.EventTextDelta:
		if e.ParentID == "" {
			v.streamText(v.answer, term.Plain, "text "+e.ID, e.Text)
		}
	case agentrunner.EventThinkingDelta:
		if e.ParentID == "" {
			v.streamText(v.progress, term.Italic, "thinking "+e.ID, e.Text)
		}
	case agentrunner.EventToolStart, agentrunner.EventToolUpdate, agentrunner.EventPermission, agentrunner.EventToolEnd:
		v.tool(e)
	case agentrunner.EventPlan:
		v.plan(e.Plan)
	case agentrunner.EventRetract:
		v.note(term.Yellow, "! the agent took back its last message, and starts it again")
	case agentrunner.EventNotice:
		v.note(term.Yellow, "! "+e.Text)
	case agentrunner.EventDone, agentrunner.EventError:
		v.end(e)
	}
}

// begin starts a block on p, unless it is the current one.
func (v *view) begin(p printer, block string) {
	if p == nil || v.block == block {
		return
	}
	v.endLine()
	if v.block != "" {
		cmp.Or(v.progress, p).Print(term.Plain, "\n")
	}
	v.block, v.newlines = block, ""
}

func (v *view) endLine() {
	if v.open != nil {
		v.open.Print(term.Plain, "\n")
		v.open, v.newlines = nil, strings.TrimPrefix(v.newlines, "\n")
	}
}

// streamText draws a piece of a message or a thought, without the empty lines around it.
func (v *view) streamText(p printer, s term.Style, block, text string) {
	if v.block != block {
		text = strings.TrimLeft(text, "\n")
	}
	if p == nil || text == "" {
		return
	}
	v.begin(p, block)
	text = v.newlines + text
	body := strings.TrimRight(text, "\n")
	v.newlines = text[len(body):]
	if body != "" {
		p.Print(s, body)
		v.open = p
	}
}

// line draws a line of progress in the current block.
func (v *view) line(s term.Style, text string) {
	if v.progress != nil {
		v.endLine()
		v.progress.Print(s, text)
		v.progress.Print(term.Plain, "\n")
	}
}

// note draws a line of progress that belongs to no message or tool.
func (v *view) note(s term.Style, text string) {
	v.begin(v.progress, "note")
	v.line(s, text)
}

// prompt draws a line of the user's. It always starts a block.
func (v *view) prompt(text string) {
	v.begin(v.progress, "prompt")
	v.progress.Print(term.Cyan, promptMark)
	v.line(term.Bold, strings.ReplaceAll(text, "\n", "\n  "))
	v.block = "reply"
}

func (v *view) tool(e agentrunner.CodingAgentEvent) {
	if v.progress == nil {
		return
	}
	t := v.tools[e.ID]
	if t == nil {
		t = &toolView{start: e}
		if parent := v.tools[e.ParentID]; parent != nil {
			t.indent = parent.indent + "    "
		}
		v.tools[e.ID] = t
	}
	switch e.Type {
	case agentrunner.EventToolStart:
		v.focus(t)
	case agentrunner.EventToolUpdate:
		if len(t.drawn) < maxOutputLines && !e.Replace && t.start.Kind == agentrunner.ToolExecute {
			text := t.partial + e.Output
			whole := strings.LastIndexByte(text, '\n') + 1
			t.partial = clip(text[whole:], maxLineLength+1)
			v.output(t, lines(text[:whole]))
		}
	case agentrunner.EventPermission:
		t.denied = isDenial(e)
		if t.denied {
			v.focus(t)
			v.line(term.Yellow, t.indent+"  ✗ not allowed: "+e.Text)
		}
	case agentrunner.EventToolEnd:
		delete(v.tools, e.ID)
		if !t.denied {
			v.result(t, e)
		}
	}
}

// focus draws a tool's heading, unless the current block is that tool's.
func (v *view) focus(t *toolView) {
	if block := "tool " + t.start.ID; v.block != block {
		v.begin(v.progress, block)
		v.progress.Print(term.Cyan, t.indent+"● ")
		v.line(term.Bold, clip(oneLine(v.title(t.start)), maxLineLength))
	}
}

func (v *view) title(e agentrunner.CodingAgentEvent) string {
	switch {
	case e.Command != "":
		return "$ " + e.Command
	case e.Kind == agentrunner.ToolEdit && len(e.Paths) > 0:
		return "Edit " + v.relative(strings.Join(e.Paths, ", "))
	case e.Kind == agentrunner.ToolRead && len(e.Paths) == 1 && e.Paths[0] != v.dir:
		return "Read " + v.relative(e.Paths[0])
	}
	return v.relative(cmp.Or(e.Title, e.Name, "Tool"))
}

// relative shortens the paths in text that are inside the working folder.
func (v *view) relative(text string) string {
	if v.dir == "" {
		return text
	}
	return strings.ReplaceAll(" "+text, " "+v.dir+string(filepath.Separator), " ")[1:]
}

func (v *view) output(t *toolView, more []string) {
	for _, line := range more[:min(len(more), maxOutputLines-len(t.drawn))] {
		v.focus(t)
		line = clip(line, maxLineLength)
		v.line(term.Dim, t.indent+"  │ "+line)
		t.drawn = append(t.drawn, line)
	}
}

func (v *view) result(t *toolView, e agentrunner.CodingAgentEvent) {
	v.focus(t)
	all := lines(strings.TrimRight(e.Output, "\r\n"))
	isFileTool := t.start.Command == "" && (e.Kind == agentrunner.ToolRead || e.Kind == agentrunner.ToolEdit)
	if e.IsError || !isFileTool {
		n := min(len(t.drawn), len(all))
		if !slices.EqualFunc(t.drawn[:n], all[:n], func(drawn, line string) bool { return drawn == clip(line, maxLineLength) }) {
			// An agent may leave the start out of its live output.
			v.line(term.Dim, t.indent+"  from the start:")
			t.drawn, n = nil, 0
		}
		v.output(t, all[n:])
		if rest := len(all) - len(t.drawn); rest > 0 {
			v.line(term.Dim, t.indent+"  │ … "+count(rest, "more line"))
		}
	}
	if !t.previewed {
		v.diffs(t.indent, e.Diffs, maxDiffLines)
	}
	switch {
	case !e.IsError:
		v.line(term.Green, t.indent+"  ✓ done")
	case e.ExitCode != nil:
		v.line(term.Red, fmt.Sprintf("%s  ✗ exit code %d", t.indent, *e.ExitCode))
	default:
		v.line(term.Red, t.indent+"  ✗ failed")
	}
}

// diffs draws at most limit lines of each diff.
func (v *view) diffs(indent string, diffs []agentrunner.Diff, limit int) {
	for _, d := range diffs {
		if len(diffs) > 1 {
			v.line(term.Bold, indent+"  "+term.EscapeInvisible(v.relative(d.Path)))
		}
		patch := d.Patch
		if hunks := strings.Index("\n"+patch, "\n@@"); hunks >= 0 {
			patch = patch[hunks:]
		}
		all := lines(patch)
		for _, line := range all[:min(len(all), limit)] {
			s := term.Dim
			if strings.HasPrefix(line, "+") {
				s = term.Green
			} else if strings.HasPrefix(line, "-") {
				s = term.Red
			}
			v.line(s, indent+"  "+term.EscapeInvisible(line))
		}
		if len(all) > limit {
			v.line(term.Dim, indent+"  … "+count(len(all)-limit, "more line"))
		}
	}
}

func (v *view) plan(steps []agentrunner.PlanStep) {
	v.begin(v.progress, "plan")
	v.line(term.Bold, "Plan")
	for _, step := range steps {
		switch text := oneLine(step.Text); step.Status {
		case agentrunner.PlanCompleted:
			v.line(term.Dim, "  ✓ "+text)
		case agentrunner.PlanInProgress:
			v.line(term.Cyan, "  ▸ "+text)
		default:
			v.line(term.Plain, "  · "+text)
		}
	}
}

func (v *view) end(e agentrunner.CodingAgentEvent) {
	v.endLine()
	if warning := warningOf(e); warning != "" {
		v.note(term.Yellow, "! "+warning)
	}
	outcome := "done in "
	if e.Error != nil || e.StopReason == agentrunner.StopInterrupted {
		outcome = "stopped after "
	}
	summary := outcome + elapsed(v.began)
	if e.Usage != nil {
		summary = join(summary, describeUsage(*e.Usage))
	}
	v.note(term.Dim, summary)
	v.began = time.Time{}
}

func elapsed(since time.Time) string {
	d := time.Since(since)
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func describeUsage(u agentrunner.Usage) string {
	var tokens, cost, context string
	if u.InputTokens+u.OutputTokens > 0 {
		tokens = fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens)
		if u.Partial {
			tokens = "at least " + tokens
		}
	}
	if u.CostUSD > 0 {
		cost = fmt.Sprintf("$%.4f", u.CostUSD)
	}
	if u.ContextUsed > 0 && u.ContextSize > 0 {
		context = fmt.Sprintf("context %.0f%% full", math.Ceil(100*float64(u.ContextUsed)/float64(u.ContextSize)))
	}
	return join(tokens, cost, context)
}

// join puts the parts that are not empty on one line.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
