package agentrunner

// Status is what a [Runner] is doing at one moment.
type Status struct {
	State State `json:"state"`
	// PID is the id of the agent's process, of its wrapper, or of the command that
	// leads to a remote one. It is 0 if there is no agent running.
	PID int `json:"pid,omitempty"`
	// Resumable means that the agent has stored the conversation, so that
	// [Runner.SessionID] can resume it.
	Resumable bool `json:"resumable"`
}

// State says whether a [Runner] has work, and a process.
type State string

// The states of a runner.
const (
	StateIdle    State = "idle"    // closing cuts nothing off
	StateRunning State = "running" // a turn of the host's has not ended
	// StateBackground means that the host has no turn running, and that closing
	// would cut work off: a turn that the agent has started, or a command or a
	// subagent that an earlier turn left running.
	StateBackground State = "background"
	StateAsleep     State = "asleep" // there is no process; the next turn starts one and resumes
	StateClosed     State = "closed"
)

// Status returns what the runner is doing. It never waits for the agent.
func (r *Runner) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := Status{Resumable: r.conversation.resumable()}
	awake := r.conn != nil && r.conn.hasAgent()
	if awake {
		status.PID = r.conn.process.pid()
	}
	switch {
	case r.life.Err() != nil:
		status.State = StateClosed
	case r.turn != nil:
		status.State = StateRunning
	case !awake:
		status.State = StateAsleep
	case r.hasBackgroundWorkLocked():
		status.State = StateBackground
	default:
		status.State = StateIdle
	}
	return status
}

func (r *Runner) hasBackgroundWorkLocked() bool {
	return r.conn != nil && r.conn.process.alive() && (r.conn.host.working.Load() || r.conversation.ownTurn() != nil)
}
