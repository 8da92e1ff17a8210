package proc

// A Meter tells the resident memory of an agent.
type Meter struct {
	pid    int
	reaped <-chan struct{} // of the process that the agent is, or descends from
}

// MemoryMeter returns a meter for the largest of the process and its present
// descendants. Behind a wrapper or a launcher script, that is the agent itself, if it
// has not yet started anything.
func (p *Process) MemoryMeter() Meter {
	meter, largest := Meter{pid: p.PID(), reaped: p.reaped}, int64(0)
	for _, pid := range append(p.child.descendants(), p.PID()) {
		if size, _ := resident(pid); size > largest {
			meter.pid, largest = pid, size
		}
	}
	return meter
}

// Resident returns the present size. ok is false if the system does not tell, and
// after the exit.
func (m Meter) Resident() (bytes int64, ok bool) {
	size, ok := resident(m.pid)
	// This check comes last: a process that was reaped may have lost its pid to another.
	select {
	case <-m.reaped:
		return 0, false
	default:
		return size, ok
	}
}
