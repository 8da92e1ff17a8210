package agentrunner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// leaveGrace is how long an agent gets to close a conversation before it is ended.
const leaveGrace = 20 * time.Second

// A tenancy is one connection's part of a shared process.
type tenancy struct {
	Seat
	host  *Host
	lease *lease

	agent  atomic.Pointer[Agent] // set after the handshake
	opened atomic.Bool           // the start has succeeded
	closed int                   // how many of the port's subjects the agent was told to close
	once   sync.Once
	left   chan struct{}
}

// join puts p on the shared process that it has a lease of, and starts that if it
// is the first.
func (p *process) join(h *Host) error {
	slot := p.lease.slot
	shared := slot.shared
	if err := shared.start(h, p, func() { slot.end(failGrace) }); err != nil {
		return err
	}
	h.release()
	h.privateDir, h.privateParent = "", shared.config.PrivateDir
	t, commands := &tenancy{host: h, lease: p.lease, left: make(chan struct{})}, shared.child.NewGroup()
	t.Seat = Seat{Common: shared.sharing.Common, Env: commands.Env(), port: shared.router.Load().Open(), commands: commands}
	if p.lease.session != "" {
		t.Claim(p.lease.session)
	}
	for _, server := range h.Options.MCPServers {
		shared.secrets.AddServer(server.Args, server.Env, server.URL, server.Headers)
	}
	h.Options.MCPServers = withVariables(h.Options.MCPServers, t.Env)
	p.child, p.tenancy = shared.child, t
	return nil
}

// withVariables returns a copy of servers in which those with a command also get env.
func withVariables(servers []MCPServer, env []string) []MCPServer {
	servers = slices.Clone(servers)
	for i, server := range servers {
		if server.Command == "" {
			continue
		}
		servers[i].Env = map[string]string{}
		maps.Copy(servers[i].Env, server.Env)
		for _, entry := range env {
			name, value, _ := strings.Cut(entry, "=")
			servers[i].Env[name] = value
		}
	}
	return servers
}

// greeted takes the adapter after its handshake. The agent itself is running by then,
// and on a new process it has no commands yet.
func (t *tenancy) greeted(agent Agent) {
	t.agent.Store(&agent)
	t.lease.slot.shared.meter()
}

// leave closes the conversation, or else ends the process. Further calls wait for the first.
func (t *tenancy) leave(grace time.Duration) {
	t.once.Do(func() {
		slot := t.lease.slot
		if t.takesProcessAlong() {
			slot.end(grace)
		} else if err := t.closeConversation(); err != nil {
			t.host.Options.Logger.Warn("the agent did not close a conversation, so its shared process is ended", "error", err)
			slot.end(failGrace)
		}
		// A conversation that is still being opened cannot be closed. It has had no
		// prompt, so it can stay until the others have moved.
		if isPending := t.port.Close(); !t.opened.Load() && (isPending || len(t.port.Subjects()) > t.closed) {
			slot.retire()
		}
		t.lease.release()
		t.retireIfLarge()
		close(t.left)
	})
}

// takesProcessAlong reports whether the process ends with this conversation. After a
// failed start it does, if it can, since the cause may be in what it read as it began.
func (t *tenancy) takesProcessAlong() bool {
	slot := t.lease.slot
	if slot.pool.life.Err() != nil || slot.shared.hasEnded() {
		return true
	}
	isUnwanted := !t.opened.Load() || slot.isRetired()
	return isUnwanted && slot.retireIfOnly(t.lease)
}

func (t *tenancy) closeConversation() error {
	agent := t.agent.Load()
	if agent == nil {
		t.closed = len(t.port.Subjects())
		return nil
	}
	life := t.lease.slot.pool.life
	if !t.opened.Load() {
		ctx, cancel := context.WithTimeout(life, stopGrace)
		defer cancel()
		if !t.port.AwaitReplies(ctx) { // one of which would name the conversation
			return t.commands.End()
		}
	}
	leaver, ok := (*agent).(Leaver)
	if !ok {
		return errors.New("its adapter is no Leaver")
	}
	ctx, cancel := context.WithTimeout(life, leaveGrace)
	defer cancel()
	t.commands.Note()
	ids := t.port.Subjects()
	t.closed = len(ids)
	if err := leaver.Leave(ctx, ids); err != nil {
		return err
	}
	return t.commands.End()
}

// afterTurn has a process replaced that has grown large, or whose login has failed:
// the user's next one may not reach it.
func (t *tenancy) afterTurn(failure *Error) {
	if failure != nil && failure.Kind == ErrAuth {
		t.lease.slot.retire()
	}
	t.retireIfLarge()
}

func (t *tenancy) retireIfLarge() {
	slot := t.lease.slot
	if t.agent.Load() != nil && !slot.isRetired() && slot.shared.isLarge(slot.leaseCount()) {
		t.host.Options.Logger.Info("the shared process has grown large, and will be replaced", "pid", slot.shared.child.PID())
		slot.retire()
	}
}
