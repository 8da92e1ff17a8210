package opencode

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// process is what one conversation knows of its process. The plugin reports things
// as they happen and OpenCode's ACP server a little later, so what the plugin says
// of a call or a message can come before the server has said anything of it.
type process struct {
	edition   *Edition
	options   *agentrunner.Options
	at        place
	project   *untrustedProject // nil if it is trusted
	user      *userRules        // nil if the agent loads no rule of the project's
	guarded   []rule
	setup     atomic.Pointer[setup]
	times     atomic.Pointer[storedTimes] // nil unless a history is being read
	folderUse atomic.Pointer[folderUse]   // nil unless the process is shared

	// The rest is for one turn.
	calls     map[string]*toolCall
	summaries map[string]bool // messages and thoughts that summarize the history
	retracted map[string]int  // how often each message has been
	steers    []*agentrunner.Steer
	handed    int // how many steers the plugin has been given
	truncated bool
	bill      bill
	overflows overflows
	failure   *agentrunner.Error // of the last model call
	setupEnds time.Time          // the latest that a cancel waits; zero once the model is called
}

func (p *process) reset() {
	p.calls, p.summaries, p.retracted = map[string]*toolCall{}, map[string]bool{}, map[string]int{}
	p.steers, p.handed, p.truncated = nil, 0, false
	p.bill, p.overflows, p.failure = bill{working: map[string]*modelCall{}}, overflows{}, nil
}

// pluginMessage has the parameters of all that the plugin sends.
type pluginMessage struct {
	// Parent is the call that started the subagent, if this is a subagent's.
	Parent string `json:"parent"`
	ID     string `json:"id"`
	Agent  string `json:"agent"`
	Model  string `json:"model"`
	// Scripts are the commands that a skill is about to run.
	Scripts []string `json:"scripts"`
	// Guarded means that the request is about the agent's own settings.
	Guarded   bool                 `json:"guarded"`
	Patterns  []string             `json:"patterns"`
	Failure   modelFailure         `json:"failure"`
	Summary   bool                 `json:"summary"`
	Attempt   int                  `json:"attempt"`
	Text      jsonl.Text           `json:"text"`
	Name      string               `json:"name"`
	Status    string               `json:"status"`
	Input     json.RawMessage      `json:"input"`
	Output    acp.Text             `json:"output"`
	Exit      json.RawMessage      `json:"exit"`
	Changes   []adapter.FileChange `json:"changes"`
	Questions []question           `json:"questions"`
	Reason    string               `json:"reason"`
	Cost      float64              `json:"cost"`
	Tokens    struct {
		Input     int64 `json:"input"`
		Output    int64 `json:"output"`
		Reasoning int64 `json:"reasoning"`
		Cache     struct {
			Read  int64 `json:"read"`
			Write int64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

// maxSetup is how long after its prompt a turn is cancelled even though it has not
// called the model. It is well below the time that the runner gives a turn to stop.
const maxSetup = 2 * time.Second

// stoppable holds a cancel back until the first model call, where the plugin makes
// a stopped turn wait for it.
func (p *process) stoppable(*acp.Conversation) bool {
	return !p.edition.HangsOnEarlyCancel || time.Now().After(p.setupEnds)
}

// prompt refuses a skill of an untrusted project that, as a command, runs programs.
func (p *process) prompt(_ *acp.Conversation, prompt *agentrunner.Prompt) error {
	p.setupEnds = time.Now().Add(maxSetup)
	if !prompt.Command {
		return nil
	}
	if words := strings.Fields(prompt.Text); len(words) > 0 {
		if file := p.setup.Load().scriptedSkills[strings.TrimPrefix(words[0], "/")]; file != "" {
			return agentrunner.Errorf(agentrunner.ErrUnsupported, "%s would run the shell commands in %s: trust the project, or ask the model to use the skill", words[0], file)
		}
	}
	return nil
}

func (p *process) update(_ *acp.Conversation, u *acp.Update) bool {
	u.Cost = nil // the plugin's is for this turn, subagents included
	p.times.Load().stamp(u)
	u.RawInput = p.folderUse.Load().withPlainPath(u.RawInput, p.at.dir)
	if u.Type == acp.UpdateToolCall {
		p.call(u.ID).named = true
	}
	isSummary := p.summaries[u.MessageID]
	u.MessageID = p.attempt(u.MessageID)
	return !isSummary
}

// attempt gives each attempt at a message an id of its own.
func (p *process) attempt(id string) string {
	if n := p.retracted[id]; n > 0 {
		return id + "-" + strconv.Itoa(n+1)
	}
	return id
}

func (p *process) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	name, ours := strings.CutPrefix(method, shim.Prefix)
	var m pluginMessage
	if !ours || jsonl.Unmarshal(params, &m) != nil {
		return nil
	}
	switch name {
	case "permit":
		return p.permit(c, &m)
	case "confirm":
		decide := p.confirm(c, &m)
		return func(ctx context.Context) (any, error) { return permitReply{Allow: decide(ctx)}, nil }
	case "asked":
		p.asked(c, &m)
		return nil
	case "ran":
		return p.ran(c, &m)
	case "calling":
		return p.calling(c, &m)
	case "stale":
		c.Host.Restart()
		return nil
	case "question":
		return askHost(c.TurnFor(m.ID), &m)
	}
	if !c.Replaying() { // a fork copies the stored steps, which the plugin sees
		p.report(c, name, &m)
	}
	return nil
}

func (p *process) report(c *acp.Conversation, name string, m *pluginMessage) {
	e := agentrunner.CodingAgentEvent{ID: m.ID, ParentID: m.Parent, Text: string(m.Text)}
	switch name {
	case "text":
		e.Type = agentrunner.EventTextDelta
	case "reasoning":
		e.Type = agentrunner.EventThinkingDelta
	case "retract":
		e.Type, e.ID = agentrunner.EventRetract, p.attempt(m.ID)
		p.retracted[m.ID]++
	case "retry":
		retrying(c, m)
	case "failed":
		p.failed(c, m)
	case "unbilled":
		p.bill.began(m)
	case "compacted":
		c.Emit(adapter.Compacted())
	case "aside":
		p.summaries[m.ID] = true
	case "tool":
		c.Apply(m.toolUpdate())
	case "steered":
		if i, err := strconv.Atoi(m.ID); err == nil && 0 <= i && i < p.handed {
			p.steers[i].Delivered()
		}
	case "step":
		if m.Parent == "" {
			p.truncated, p.failure = m.Reason == "length", nil
		}
		p.overflows.stepped(m.Parent, m.Summary)
		p.bill.stepped(c, m)
	}
	if e.Type != "" {
		c.Emit(e)
	}
}

// steer holds a steer until a tool ends. Sent as a second prompt, it would stay
// in the history of a turn that is then cancelled.
func (p *process) steer(_ *acp.Conversation, s *agentrunner.Steer) { p.steers = append(p.steers, s) }

// ran takes what a tool has changed, and hands over the waiting steers.
func (p *process) ran(c *acp.Conversation, m *pluginMessage) acp.Responder {
	if call := p.calls[m.ID]; call != nil {
		call.diffs = adapter.Diffs(m.Changes)
	}
	type steer struct {
		ID   string `json:"id"`
		Text string `json:"text"`
	}
	var result struct {
		Steers []steer `json:"steers,omitempty"`
	}
	for ; m.Parent == "" && !c.Turn().Stopped() && p.handed < len(p.steers); p.handed++ {
		result.Steers = append(result.Steers, steer{strconv.Itoa(p.handed), p.steers[p.handed].Text})
	}
	return func(context.Context) (any, error) { return result, nil }
}

func (p *process) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	if p.truncated && result.StopReason == "end_turn" {
		result.StopReason = "max_tokens"
	}
	p.bill.settle(c)
	if known, ok := errors.AsType[*agentrunner.Error](err); ok && p.failure != nil && known.Kind != agentrunner.ErrCrashed && known.Kind != agentrunner.ErrProtocol {
		err = p.failure
	}
	p.reset()
	return err
}

type question struct {
	Question string               `json:"question"`
	Options  []agentrunner.Choice `json:"options"`
	Multiple bool                 `json:"multiple"`
}

func askHost(turn *agentrunner.Turn, m *pluginMessage) acp.Responder {
	req := agentrunner.QuestionRequest{ID: m.ID, Kind: agentrunner.QuestionInput}
	for i, q := range m.Questions {
		req.Questions = append(req.Questions, agentrunner.Question{ID: strconv.Itoa(i), Text: q.Question, Choices: q.Options, Multiple: q.Multiple})
	}
	return func(ctx context.Context) (any, error) {
		var result struct {
			Answers [][]string `json:"answers,omitempty"`
		}
		if answer := turn.Ask(ctx, req); answer.Accept {
			for i := range m.Questions {
				result.Answers = append(result.Answers, append([]string{}, answer.Values[strconv.Itoa(i)]...))
			}
		}
		return result, nil
	}
}
