package piacp

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// dialect takes text and thoughts from pi-acp, and all else from the lines of
// pi that the shim relays.
type dialect struct {
	process *piagent.Process
	run     *piagent.Run
	replay  *piagent.Replayer
	// command means that the turn's prompt is one, which pi-acp may answer itself.
	command bool
	// refusal is why pi did not take the turn's prompt.
	refusal *agentrunner.Error
	// dialogs pair a relayed dialog with pi-acp's request, which may overtake it.
	dialogs   map[string]chan piagent.Answerer
	catalogue atomic.Pointer[[]piagent.Model]
}

func newDialect(h *agentrunner.Host, process *piagent.Process) *dialect {
	d := &dialect{process: process, dialogs: map[string]chan piagent.Answerer{}}
	d.run = d.process.NewRun(h.Background)
	return d
}

func (d *dialect) prompt(c *acp.Conversation, p *agentrunner.Prompt) error {
	d.run, d.command, d.refusal = d.process.NewRun(c.Turn()), p.Command, nil
	if p.Command {
		p.Text = piagent.AsCommand(p.Text)
	}
	return nil
}

// finish mends pi-acp's reply, which is "end_turn" however the run has ended.
func (d *dialect) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	outcome, failure := d.run.Outcome()
	d.run, d.command = d.process.NewRun(c.Host.Background), false
	clear(d.dialogs)
	switch {
	case d.refusal != nil:
		return d.refusal
	case err != nil:
		return err
	case outcome.StopReason == agentrunner.StopInterrupted:
		result.StopReason = "cancelled"
	case outcome.StopReason != "":
		result.StopReason = string(outcome.StopReason)
	}
	return failure
}

// messageMeta is the _meta of pi-acp's messages.
type messageMeta struct {
	PiACP struct {
		Banner string `json:"startupInfo"`
		Notify struct {
			Level string `json:"level"`
		} `json:"notify"`
	} `json:"piAcp"`
}

func (d *dialect) update(c *acp.Conversation, u *acp.Update) bool {
	switch text := u.Content.Text(); {
	case u.Type == acp.UpdateThought:
		d.run.Think(text)
	case u.Type != acp.UpdateMessage:
		return u.Type == acp.UpdateConfig || u.Type == acp.UpdateCommands
	case u.Meta != nil && jsonl.Decode[messageMeta](u.Meta).PiACP.Notify.Level == "relay":
		d.take(c, []byte(text))
	case d.run.Speaking(), d.command && text != jsonl.Decode[messageMeta](c.Session().Meta).PiACP.Banner:
		d.run.Say(text)
	}
	return false
}

func (d *dialect) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	if method == "_pi/line" {
		d.take(c, params)
	}
	return nil
}

// take handles a relayed line.
func (d *dialect) take(c *acp.Conversation, raw []byte) {
	var l piagent.Line
	if jsonl.Unmarshal(raw, &l) != nil {
		return
	}
	switch {
	case l.IsDialog():
		answer := decline
		if !c.TurnFor("").Stopped() {
			if decide := d.run.Dialog(&l); decide != nil {
				answer = decide
			}
		}
		select {
		case d.dialog(l.ID) <- answer:
		default: // the id has come twice
		}
	case l.Type == "stored_message":
		if d.replay == nil {
			d.replay = piagent.NewReplayer(c.Host.Options.Dir, c.Emit)
		}
		var m piagent.Message
		if c.Replaying() && jsonl.Unmarshal(l.Message, &m) == nil {
			d.replay.Add(&m)
		}
	case l.Command == "prompt":
		d.refusal = piagent.Failure(l.Error)
	case l.Command == "get_available_models":
		var list piagent.ModelList
		if jsonl.Unmarshal(l.Data, &list) == nil {
			d.catalogue.Store(&list.Models)
		}
	case l.Type == "agent_start", l.Type == "turn_start": // a prompt that pi refused may have taken the first
		if c.BeginTurn() {
			d.run, d.refusal = d.process.NewRun(c.Turn()), nil
		}
	case l.Type == "agent_settled":
		d.run.Translate(&l)
		c.EndTurn(acp.PromptResult{}, nil)
	default:
		d.run.Translate(&l)
	}
}

func decline(context.Context) string { return "" }

// dialog returns the channel that a dialog's two halves meet on.
func (d *dialect) dialog(id string) chan piagent.Answerer {
	meeting, second := d.dialogs[id]
	if second {
		delete(d.dialogs, id)
		return meeting
	}
	meeting = make(chan piagent.Answerer, 1)
	d.dialogs[id] = meeting
	return meeting
}

// permission answers a dialog, which pi-acp asks as a choice among options.
func (d *dialect) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	meeting, turn := d.dialog(strings.TrimPrefix(req.ToolCall.ID, "pi-ui-")), c.TurnFor("")
	return func(ctx context.Context) (any, error) {
		var choice string
		select {
		case answer := <-meeting:
			choice, _, _ = strings.Cut(answer(ctx), ":")
		case <-turn.Interrupted():
		case <-ctx.Done():
		}
		for _, o := range req.Options {
			if o.Name == choice && choice != "" {
				return acp.PermissionResult{OptionID: o.ID}, nil
			}
		}
		return acp.PermissionResult{}, nil
	}
}

// models adds the efforts, which pi-acp tells only for the model in use.
func (d *dialect) models(ctx context.Context, c *acp.Conversation) ([]agentrunner.Model, error) {
	models, err := c.Models(ctx)
	if catalogue := d.catalogue.Load(); catalogue != nil {
		efforts := map[string][]string{}
		for _, m := range *catalogue {
			efforts[m.FullID()] = m.Efforts()
		}
		for i := range models {
			models[i].Efforts = efforts[models[i].ID]
		}
	}
	return models, err
}
