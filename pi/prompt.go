package pi

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// abortAgain is how often an abort is repeated while the run goes on.
const abortAgain = 250 * time.Millisecond

// A prompt is one call of [agent.Prompt].
type prompt struct {
	*agent
	run     *piagent.Run
	replies chan rpc.Reply // has the response to the prompt
	settled chan struct{}  // closes at the end of the run
	runless bool           // the response is all that there is to wait for

	// Only the goroutine that reads uses these.
	begun, over bool

	steersMu sync.Mutex           // guards the fields below
	steers   []*agentrunner.Steer // sent to pi and not yet delivered
	own      string               // the prompt's text, until it has reached the model
}

// Prompt runs one prompt until pi has settled.
func (a *agent) Prompt(ctx context.Context, t *agentrunner.Turn, in agentrunner.Prompt) (agentrunner.Outcome, error) {
	if err := a.awaitOwnTurn(ctx, t); err != nil || t.Stopped() {
		return agentrunner.Outcome{}, err
	}
	p := &prompt{agent: a, run: a.Process.NewRun(t), own: in.Text, replies: make(chan rpc.Reply, 1), settled: make(chan struct{})}
	p.run.OnUser = p.delivered
	a.prompt.Store(p)
	defer a.prompt.Store(nil)

	cmd := command(in)
	p.runless = cmd.Type != "prompt"
	call := a.client.start(cmd, func(data json.RawMessage, err error) {
		p.begun = p.begun || err == nil
		p.replies <- rpc.Reply{Result: data, Err: err}
	})
	if call.Err != nil {
		return agentrunner.Outcome{}, call.Err
	}
	defer call.Forget()
	return p.follow(ctx, t)
}

func (p *prompt) settle() {
	p.over = true
	close(p.settled)
}

func command(in agentrunner.Prompt) Command {
	cmd := Command{Type: "prompt", Message: in.Text}
	if !in.Command {
		cmd.Message = piagent.Literal(in.Text)
	} else if cmd.Message = piagent.AsCommand(in.Text); strings.HasPrefix(cmd.Message+" ", "/compact ") {
		instructions := strings.TrimSpace(strings.TrimPrefix(cmd.Message, "/compact"))
		return Command{Type: "compact", CustomInstructions: instructions} // as a prompt it would go to the model
	}
	if cmd.Message == "" {
		cmd.Extra = map[string]string{"message": ""} // pi needs the field also for a picture alone
	}
	for _, image := range in.Images {
		cmd.Images = append(cmd.Images, Image{Type: "image", MIMEType: image.MediaType, Data: image.Data})
	}
	return cmd
}

// claims reports whether an event is this prompt's. Until pi has accepted it or
// started a run, only the compaction that makes room for it can be.
func (p *prompt) claims(event string) bool {
	p.begun = p.begun || event == "agent_start"
	return !p.over && (p.begun || event == "compaction_end")
}

// follow steers and interrupts the run until it is over.
func (p *prompt) follow(ctx context.Context, t *agentrunner.Turn) (agentrunner.Outcome, error) {
	var (
		interrupted = t.Interrupted()
		// These are nil until pi has accepted the prompt, or is to be stopped.
		settled <-chan struct{}
		steers  <-chan *agentrunner.Steer
		again   <-chan time.Time
		err     error
	)
	for err == nil {
		select {
		case r := <-p.replies:
			if interrupted == nil && r.Err != nil { // an aborted compaction counts as failed
				return agentrunner.Outcome{}, nil
			}
			var running bool
			if running, err = p.started(ctx, r); err != nil || !running {
				return agentrunner.Outcome{}, err
			}
			if settled = p.settled; interrupted == nil {
				err = p.abort(ctx) // pi forgets an abort that came before the run
			} else {
				steers = t.Steers()
			}
		case s := <-steers:
			err = p.steer(ctx, s)
		case <-interrupted:
			interrupted, steers, again = nil, nil, time.Tick(abortAgain)
			err = p.abort(ctx)
		case <-again:
			err = p.abort(ctx)
		case <-settled:
			if err = p.recall(ctx); err == nil {
				return p.run.Outcome()
			}
		case <-p.client.Done():
			err = p.client.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	select {
	case <-p.settled:
		if p.client.Err() != nil { // pi finished the run before it went
			return p.run.Outcome()
		}
	default:
	}
	return agentrunner.Outcome{}, err
}

// started reports whether the response to the prompt leaves a run to wait for.
func (p *prompt) started(ctx context.Context, r rpc.Reply) (bool, error) {
	if r.Err != nil || p.runless {
		return false, explain(r.Err)
	}
	var data struct {
		Disposition string `json:"disposition"`
	}
	if _ = jsonl.Unmarshal(r.Result, &data); data.Disposition != "handled" {
		return true, nil
	}
	// An extension took the prompt, and may have started a run of its own.
	var s state
	err := p.call(ctx, Command{Type: "get_state"}, &s)
	select {
	case <-p.settled:
		return true, err
	default:
		return s.IsStreaming, err
	}
}

// abort stops the run. pi would put waiting steers into the history, unanswered.
func (p *prompt) abort(ctx context.Context) error {
	if err := p.recall(ctx); err != nil {
		return err
	}
	return p.sendAbort()
}

// sendAbort does not wait for the response, which comes after the run's end.
func (a *agent) sendAbort() error {
	call := a.client.start(Command{Type: "abort"}, nil)
	call.Forget()
	return call.Err
}

// steer queues s. One that pi refuses stays undelivered.
func (p *prompt) steer(ctx context.Context, s *agentrunner.Steer) error {
	p.steersMu.Lock()
	p.steers = append(p.steers, s)
	p.steersMu.Unlock()
	err := p.client.Call(ctx, Command{Type: "steer", Message: piagent.Literal(s.Text)}, nil)
	if !refused(err) {
		return err
	}
	p.steersMu.Lock()
	defer p.steersMu.Unlock()
	p.steers = slices.DeleteFunc(p.steers, func(other *agentrunner.Steer) bool { return other == s })
	return nil
}

// delivered notes that a user message has reached the model.
func (p *prompt) delivered(text string) {
	p.steersMu.Lock()
	defer p.steersMu.Unlock()
	if text == p.own {
		p.own = ""
	} else if i := slices.IndexFunc(p.steers, func(s *agentrunner.Steer) bool { return s.Text == text }); i >= 0 {
		p.steers[i].Delivered()
		p.steers = slices.Delete(p.steers, i, i+1)
	}
}

// recall takes the waiting steers out of pi's queue, where they would stay for
// the next prompt.
func (p *prompt) recall(ctx context.Context) error {
	p.steersMu.Lock()
	none := len(p.steers) == 0
	p.steersMu.Unlock()
	if none {
		return nil
	}
	var queue struct {
		Steering []string `json:"steering"`
	}
	if err := p.client.Call(ctx, Command{Type: "clear_queue"}, &queue); err != nil {
		return err
	}
	// Any that had left the queue unrecognized were reworded by an extension.
	p.steersMu.Lock()
	defer p.steersMu.Unlock()
	for _, s := range p.steers[:max(0, len(p.steers)-len(queue.Steering))] {
		s.Delivered()
	}
	p.steers = nil
	return nil
}
