package claude

import (
	"context"
	"time"
)

// hookStartGrace bounds the wait for a sign that Claude Code has started its hooks.
const hookStartGrace = 2 * time.Second

// requestHooks are the user's PermissionRequest hooks for one can_use_tool. Claude
// Code takes whichever answer comes first, so a quick "allow" of ours would overrule
// a hook that is about to deny.
type requestHooks struct {
	// running has their ids. An event does not name its call, so those of a call
	// that is made at the same time can be among them.
	running map[string]bool
	// allStarted means that our own hook, which comes after theirs, has been called.
	allStarted bool
	ended      chan struct{}
}

// watchHooksLocked begins to follow the hooks for a call.
func (a *agent) watchHooksLocked(toolID string) *requestHooks {
	h := &requestHooks{running: map[string]bool{}, ended: make(chan struct{})}
	a.requestHooks[h] = toolID
	return h
}

func (a *agent) unwatchHooks(h *requestHooks) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.requestHooks, h)
}

func (a *agent) hookStartedLocked(hookID string) {
	for h := range a.requestHooks {
		if !h.allStarted {
			h.running[hookID] = true
		}
	}
}

func (a *agent) allHooksStartedLocked(toolID string) {
	for h, id := range a.requestHooks {
		h.allStarted = h.allStarted || id == toolID
	}
	a.releaseHooksLocked()
}

func (a *agent) hookEndedLocked(hookID string) {
	for h := range a.requestHooks {
		delete(h.running, hookID)
	}
	a.releaseHooksLocked()
}

func (a *agent) releaseHooksLocked() {
	for h := range a.requestHooks {
		if h.allStarted && len(h.running) == 0 {
			close(h.ended)
			delete(a.requestHooks, h)
		}
	}
}

// awaitHooks returns when the hooks have ended, or one has answered and ctx has ended for that.
func (a *agent) awaitHooks(ctx context.Context, h *requestHooks) {
	giveUp := time.AfterFunc(hookStartGrace, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		h.allStarted = true
		a.releaseHooksLocked()
	})
	defer giveUp.Stop()
	select {
	case <-h.ended:
	case <-ctx.Done():
	}
}
