package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// chaos is an agent that does what each prompt says: "TAG ACTION...". All its
// words carry the tag, so that one in the wrong turn shows. It answers a steer,
// "+WORD", by saying it.
func chaos(a *fake.Agent) {
	for {
		t := a.Next()
		words := strings.Fields(t.Text)
		if !perform(t, words) {
			continue
		}
		if len(t.Interrupts) > 0 {
			t.Aborted()
		} else {
			t.Done()
		}
	}
}

// perform reports false if it has ended the turn.
func perform(t *fake.Turn, words []string) bool {
	tag, said := words[0], 0
	for i, action := range words {
		if len(t.Interrupts) > 0 {
			break
		}
		switch id := tag + strconv.Itoa(i); action {
		case "say", "flood":
			for range map[string]int{"say": 1, "flood": 150}[action] {
				t.Say(fmt.Sprintf("%s%d ", tag, said))
				said++
			}
		case "tools":
			for j := range 60 {
				t.StartTool(id+"-"+strconv.Itoa(j), "make")
				t.EndTool(id+"-"+strconv.Itoa(j), tag)
			}
		case "tool", "ask":
			if t.StartTool(id, "make"); action == "ask" {
				t.Ask(id, "make")
				t.Allowed()
			}
			time.Sleep(2 * time.Millisecond)
			t.EndTool(id, tag)
			for _, text := range t.TakeSteers() {
				t.Say(text + " ")
			}
		case "noise":
			t.Send("a banner\n" + `{"type":"future","method":"future"}`)
		case "stall":
			t.StartTool(id, "sleep")
			t.Interrupts <- <-t.Interrupts
		case "crash":
			t.StartTool(id, "make")
			t.Exit(3, "out of luck")
		case "fail":
			t.Fail(500, "no")
			return false
		default:
			if action[0] == '+' {
				t.Say(action + " ")
			}
		}
	}
	return true
}

// A play is one turn of chaos: what the agent does, and what the host does to it.
type play struct {
	tag     string
	actions []string
	reader  string // fast, slow or absent
	// stop is how the host ends the turn, if it does, and steers how often it steers.
	stop      string
	steers    int
	stopAfter time.Duration
}

func newPlay(random *rand.Rand, tag string) play {
	pick := func(choices string) string {
		all := strings.Fields(choices)
		return all[random.IntN(len(all))]
	}
	p := play{
		tag: tag, reader: pick("fast fast fast slow absent"), steers: max(0, random.IntN(6)-3),
		stop: pick("- - - - - - - - cancel cancel interrupt interrupt interrupt close"), stopAfter: time.Duration(random.ExpFloat64() * float64(4*time.Millisecond)),
	}
	for range 1 + random.IntN(5) {
		p.actions = append(p.actions, pick("say say say flood tool tool ask tools noise"))
	}
	switch ending := pick("- - - - - - crash fail stall stall"); {
	case ending == "stall" && p.stop == "-", ending == "-":
	default:
		p.actions = append(p.actions, ending)
	}
	return p
}

// stopTurn ends the turn of ctx in one of a host's three ways. Any other word does nothing.
func stopTurn(ctx context.Context, cancel context.CancelFunc, r *ar.Runner, how string) {
	switch how {
	case "cancel":
		cancel()
	case "interrupt":
		_ = r.Interrupt(ctx)
	case "close":
		r.Close()
	}
}

// run plays a turn and returns how it broke the rules.
func (p play) run(ctx context.Context, r *ar.Runner) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ch, err := r.Stream(ctx, p.tag+" "+strings.Join(p.actions, " "))
	if err != nil {
		return err
	}
	var (
		accepted []string
		host     sync.WaitGroup
	)
	host.Go(func() {
		for i := range p.steers {
			time.Sleep(p.stopAfter / 3)
			if text := fmt.Sprintf("+%s%d", p.tag, i); r.Steer(ctx, text) == nil {
				accepted = append(accepted, text)
			}
		}
		time.Sleep(p.stopAfter)
		stopTurn(ctx, cancel, r, p.stop)
	})
	if p.reader == "absent" {
		host.Wait()
		time.Sleep(20 * time.Millisecond)
	}
	var events turn
	for e := range ch {
		if events = append(events, e); p.reader == "slow" && len(events)%16 == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	host.Wait()
	if err := errors.Join(agenttest.CheckEvents(events), p.checkEnd(events), p.checkWords(events, accepted)); err != nil {
		return fmt.Errorf("%+v ended with %+v:\n%w", p, events.last(), err)
	}
	return nil
}

// checkEnd checks that the turn ended for a reason that was in the play.
func (p play) checkEnd(events turn) error {
	ending, end := p.actions[len(p.actions)-1], string(events.last().StopReason)
	if err := events.last().Error; err != nil {
		end = string(err.Kind)
	}
	natural := map[string]string{"crash": "crashed", "fail": "provider", "stall": "-"}[ending]
	if natural == "" && (end == "completed" || end == "empty") || end == natural ||
		end == map[string]string{"cancel": "canceled", "close": "canceled", "interrupt": "interrupted"}[p.stop] {
		return nil
	}
	return errors.New("nothing called for that end")
}

var tagged = regexp.MustCompile(`t\d+\.\d+:`)

// checkWords checks that the text is this turn's, once and in order, and that
// each steer was answered or reported.
func (p play) checkWords(events turn, accepted []string) error {
	for _, e := range events {
		if tag := tagged.FindString(e.ID + e.Text + e.Output); tag != "" && tag != p.tag {
			return fmt.Errorf("an event of another turn: %+v", e)
		}
	}
	var steers []string
	said, want := 0, 0
	for _, word := range strings.Fields(events.text()) {
		if word[0] == '+' {
			steers = append(steers, word)
		} else if said++; word != p.tag+strconv.Itoa(said-1) {
			return fmt.Errorf("word %d is %q", said, word)
		}
	}
	for _, action := range p.actions {
		want += map[string]int{"say": 1, "flood": 150}[action]
	}
	slices.Sort(steers)
	last := events.last()
	switch completed := last.StopReason == ar.StopCompleted || last.StopReason == ar.StopEmpty; {
	case completed && (said != want || !slices.Equal(steers, accepted) || len(last.Undelivered) > 0):
		return fmt.Errorf("%d of %d words came, and the steers %q of %q", said, want, steers, accepted)
	case len(slices.Compact(slices.Clone(steers))) != len(steers) || len(last.Undelivered) > len(accepted):
		return fmt.Errorf("a steer was doubled: %q, %q of %q", steers, last.Undelivered, accepted)
	}
	return nil
}

// playChaos plays turns on one runner, and on another whenever that is closed.
func playChaos(ctx context.Context, protocol, dir string, seed, turns int) error {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	home := filepath.Join(dir, strconv.Itoa(seed))
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	opts := withHome(fake.Options(providers[protocol], "chaos"), home)
	opts.Dir = dir
	opts.OnBackground = func(event) {}
	opts.OnPermission = func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		return ar.Decision{Allow: len(req.ID)%2 == 0}, nil
	}
	for n := 0; n < turns; {
		r, err := ar.NewRunner(ctx, opts)
		if err != nil {
			return err
		}
		for closed := false; !closed && n < turns && err == nil; n++ {
			p := newPlay(random, fmt.Sprintf("t%d.%d:", seed, n))
			closed, err = p.stop == "close", p.run(ctx, r)
		}
		if r.Close(); err != nil {
			return err
		}
	}
	return nil
}

func TestEventRulesHoldUnderChaos(t *testing.T) {
	var wg sync.WaitGroup
	for _, protocol := range fake.Protocols() {
		for seed := range 3 {
			wg.Go(func() {
				t.Run(fmt.Sprint(protocol, "/", seed), func(t *testing.T) {
					trial := newTrial(t, protocol, "chaos")
					if err := playChaos(trial.ctx, protocol, trial.opts.Dir, seed, 30); err != nil {
						t.Error(err)
					}
				})
			})
		}
	}
	wg.Wait()
}
