package proc

// MemoryMeter returns a function that tells the resident memory of the largest of
// the process and its present descendants. Behind a wrapper or a launcher script,
// that is the agent itself, if it has not yet started anything. ok is false if the
// system does not tell, and after the exit.
func (p *Process) MemoryMeter() func() (bytes int64, ok bool) {
	agent, largest := p.PID(), int64(0)
	for _, pid := range append(p.child.descendants(), p.PID()) {
		if size, _ := resident(pid); size > largest {
			agent, largest = pid, size
		}
	}
	return func() (int64, bool) {
		size, ok := resident(agent)
		// This check comes last: a process that was reaped may have lost its pid to another.
		select {
		case <-p.reaped:
			return 0, false
		default:
			return size, ok
		}
	}
}
