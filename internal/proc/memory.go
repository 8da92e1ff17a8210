package proc

// Memory returns the resident memory of the process plus that of its largest
// descendant. Behind a wrapper or a launcher script that descendant is the
// agent itself, and the figure does not grow with the number of its commands
// and MCP servers. ok is false if the system does not tell, and after the exit.
func (p *Process) Memory() (bytes int64, ok bool) {
	own, ok := resident(p.PID())
	var largest int64
	for _, pid := range p.child.descendants() {
		size, _ := resident(pid)
		largest = max(largest, size)
	}
	// This check comes last: a process that was reaped may have lost its pid to another.
	select {
	case <-p.reaped:
		ok = false
	default:
	}
	if !ok {
		return 0, false
	}
	return own + largest, true
}
