package agentrunner

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxStarts  = 6
	startPause = 100 * time.Millisecond
)

// lockedState matches an agent that lost a race for its own database, as
// happens when several start at once.
var lockedState = regexp.MustCompile(`(?i)database (?:table )?is locked|SQLITE_(?:BUSY|LOCKED)`)

// start launches the runner's first process.
func (r *Runner) start(ctx context.Context) error {
	if _, err := r.connected(ctx); err != nil {
		return r.present(err)
	}
	return nil
}

// connected returns the process with the conversation open, and starts one if
// there is none alive. The caller holds the slot.
func (r *Runner) connected(ctx context.Context) (*link, *Error) {
	if r.link != nil && r.link.alive() {
		return r.link, nil
	}
	r.disconnect(0)
	err := r.connect(ctx, r.open)
	r.mu.Lock()
	// A session that ended before the agent said anything was never stored.
	blank := err != nil && err.Kind == ErrSessionNotFound && r.conversation.prompted && !r.conversation.used
	if blank {
		r.conversation.prompted = false
	}
	r.mu.Unlock()
	if blank {
		err = r.connect(ctx, r.open)
	}
	return r.link, err
}

func (r *Runner) open(ctx context.Context, l *link) error {
	if err := r.Capabilities().check(&l.host.Options); err != nil {
		return err
	}
	session, err := l.agent.Open(ctx)
	if err != nil {
		return err
	}
	l.nativeSchema = session.NativeSchema
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conversation.Session = session
	return nil
}

// connect launches a process, shakes hands and calls ready, within the start
// timeout. No prompt has been sent, so a lost race for a lock is safe to retry.
func (r *Runner) connect(ctx context.Context, ready func(context.Context, *link) error) *Error {
	ctx, cancel := context.WithTimeoutCause(ctx, r.opts.StartTimeout,
		causef(ErrTimeout, "%s did not start within %v", r.info.ID, r.opts.StartTimeout))
	defer cancel()
	for attempt := 1; ctx.Err() == nil; attempt++ {
		err := r.connectOnce(ctx, ready)
		if err == nil || attempt == maxStarts || ctx.Err() != nil || !r.lostRace(err) {
			return err
		}
		r.opts.Logger.Info("the agent's state is locked; starting it again", "attempt", attempt)
		select {
		case <-ctx.Done():
		case <-time.After(startPause + rand.N(startPause<<attempt)):
		}
	}
	return contextError(ctx)
}

func (r *Runner) lostRace(err *Error) bool {
	said := strings.ToLower(err.Message + err.Stderr)
	return lockedState.MatchString(said) || slices.ContainsFunc(r.lockMessages, func(m string) bool { return strings.Contains(said, strings.ToLower(m)) })
}

func (r *Runner) connectOnce(ctx context.Context, ready func(context.Context, *link) error) *Error {
	began := time.Now()
	l, failure := r.launch(r.newHost())
	if failure != nil {
		return failure
	}
	spawned := time.Now()
	// Ending the process frees a handshake that is stuck in its own clean-up.
	defer context.AfterFunc(ctx, func() { l.stop(failGrace) })()
	agent, err := l.launch.Connect(ctx, l.conn())
	greeted := time.Now()
	if err == nil {
		l.agent = agent
		if n, ok := agent.(Negotiator); ok {
			can := n.Capabilities()
			r.mu.Lock()
			r.can = can
			r.mu.Unlock()
		}
		err = ready(ctx, l)
	}
	switch {
	case ctx.Err() != nil:
		l.close(failGrace)
		failure = contextError(ctx)
		failure.Stderr = l.stderr()
		return failure
	case err != nil:
		failure, _ = l.explain(err)
		l.close(failGrace)
		l.addVersion(ctx, failure)
		return failure
	}
	r.opts.Logger.Info("agent started", "pid", l.pid(),
		"spawn", spawned.Sub(began), "handshake", greeted.Sub(spawned), "session", time.Since(greeted))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link = l
	return nil
}

// newHost returns the host for a new process, which comes back to where the
// last one was.
func (r *Runner) newHost() *Host {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := &Host{Options: r.opts, Background: r.background, runner: r, env: r.env}
	h.Options.Model, h.Options.Effort = r.model, r.effort
	if r.conversation.prompted {
		h.Options.SessionID, h.Options.Fork = r.conversation.ID, false
	}
	return h
}

// disconnect ends the process, if there is one. The caller holds the slot.
func (r *Runner) disconnect(grace time.Duration) {
	r.mu.Lock()
	l := r.link
	r.link = nil
	r.mu.Unlock()
	if l != nil {
		l.close(grace)
	}
}

// visit starts a process for one question, with no conversation.
func (r *Runner) visit(ctx context.Context, ask func(context.Context, *link) error) error {
	if err := r.connect(ctx, ask); err != nil {
		return r.present(err)
	}
	return nil
}

// betweenTurns calls f on the process while no turn has it.
func (r *Runner) betweenTurns(ctx context.Context, f func(context.Context, *link) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.life, func() { cancel(context.Cause(r.life)) })()
	release, ok := r.acquire(ctx)
	defer release()
	if r.life.Err() != nil {
		return contextError(r.life)
	} else if !ok || ctx.Err() != nil {
		return contextError(ctx)
	}
	l, err := r.connected(ctx)
	if err == nil {
		var usable bool
		if err, usable = r.call(ctx, l, f); !usable {
			r.disconnect(failGrace)
		}
	}
	if err != nil {
		return r.present(err)
	}
	return nil
}

// call runs a request that is not a turn, for no longer than a start may take.
// After one that was cut off, the agent's state is unknown and so not usable.
func (r *Runner) call(ctx context.Context, l *link, f func(context.Context, *link) error) (failure *Error, usable bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.opts.StartTimeout,
		causef(ErrTimeout, "%s did not answer within %v", r.info.ID, r.opts.StartTimeout))
	defer cancel()
	switch err := f(ctx, l); {
	case err == nil:
		return nil, true
	case ctx.Err() != nil:
		return contextError(ctx), false
	default:
		return l.explain(err)
	}
}

// present makes an error fit for the host: it says what to do and has no secrets.
func (r *Runner) present(err *Error) *Error {
	e := *err
	e.Message, e.Stderr = r.secrets.Redact(e.Message), r.secrets.Redact(e.Stderr)
	if e.Kind == ErrAuth && r.info.Login != "" && !strings.Contains(e.Message, r.info.Login) {
		e.Message += "; check the API key, or sign in with: " + r.info.Login
	}
	return &e
}

// asError returns a copy of err if it is typed, and else gives it a kind.
func asError(err error, kind ErrorKind) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return new(*e)
	}
	return Errorf(kind, "%v", err)
}
