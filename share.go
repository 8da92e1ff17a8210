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

// A share is one connection's part of a shared process.
type share struct {
	Seat
	host  *Host
	lease *lease

	agent   atomic.Pointer[Agent] // set after the handshake
	settled atomic.Bool           // the start has succeeded
	once    sync.Once
	left    chan struct{}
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
	s, commands := &share{host: h, lease: p.lease, left: make(chan struct{})}, shared.child.NewGroup()
	s.Seat = Seat{Common: shared.sharing.Common, Env: commands.Env(), port: shared.router.Load().Open(), commands: commands}
	if p.lease.session != "" {
		s.Claim(p.lease.session)
	}
	for _, server := range h.Options.MCPServers {
		shared.secrets.AddServer(server.Args, server.Env, server.URL, server.Headers)
	}
	h.Options.MCPServers = withVariables(h.Options.MCPServers, s.Env)
	p.child, p.share = shared.child, s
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

// leave closes the conversation, or else ends the process. Further calls wait for the first.
func (s *share) leave(grace time.Duration) {
	s.once.Do(func() {
		slot := s.lease.slot
		if s.takesProcessAlong() {
			slot.end(grace)
		} else if err := s.closeConversation(); err != nil {
			s.host.Options.Logger.Warn("the agent did not close a conversation, so its shared process is ended", "error", err)
			slot.end(failGrace)
		}
		_ = s.port.Close()
		s.lease.release()
		s.retireIfLarge()
		close(s.left)
	})
}

// takesProcessAlong reports whether the process ends with this conversation. After a
// failed start it does, if it can, since the cause may be in what it read as it began.
func (s *share) takesProcessAlong() bool {
	slot := s.lease.slot
	if slot.pool.life.Err() != nil || slot.shared.hasEnded() {
		return true
	}
	isUnwanted := !s.settled.Load() || slot.isRetired()
	return isUnwanted && slot.retireIfOnly(s.lease)
}

func (s *share) closeConversation() error {
	agent := s.agent.Load()
	if agent == nil {
		return nil
	}
	life := s.lease.slot.pool.life
	if !s.settled.Load() {
		// A conversation that is still being opened has no id to be closed by. It has
		// had no prompt, so it can stay until the others have moved.
		ctx, cancel := context.WithTimeout(life, stopGrace)
		defer cancel()
		if !s.port.AwaitReplies(ctx) {
			s.lease.slot.retire()
			return s.commands.End()
		}
	}
	leaver, ok := (*agent).(Leaver)
	if !ok {
		return errors.New("its adapter is no Leaver")
	}
	ctx, cancel := context.WithTimeout(life, leaveGrace)
	defer cancel()
	s.commands.Note()
	if err := leaver.Leave(ctx, s.port.Subjects()); err != nil {
		return err
	}
	return s.commands.End()
}

// afterTurn has a process replaced that has grown large, or whose login has failed:
// the user's next one may not reach it.
func (s *share) afterTurn(failure *Error) {
	if failure != nil && failure.Kind == ErrAuth {
		s.lease.slot.retire()
	}
	s.retireIfLarge()
}

func (s *share) retireIfLarge() {
	slot := s.lease.slot
	if !slot.isRetired() && slot.shared.isLarge(slot.leaseCount()) {
		s.host.Options.Logger.Info("the shared process has grown large, and will be replaced", "pid", slot.shared.child.PID())
		slot.retire()
	}
}
