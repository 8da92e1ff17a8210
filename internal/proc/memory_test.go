package proc

import "testing"

// ballast is what the role "large" holds in memory.
const ballast = 128 << 20

func TestMemory(t *testing.T) {
	memory := func(p *Process) int64 {
		t.Helper()
		size, ok := p.MemoryMeter().Resident()
		if !ok {
			t.Fatal("the memory of a running process is unknown")
		}
		return size
	}
	large := start(t, config("large"))
	readPID(t, large)
	one := memory(large)
	if one < ballast {
		t.Errorf("a process that holds %d bytes has %d", ballast, one)
	}

	launcher := start(t, hasty("agent"))
	grow(t, launcher, "plain deaf")
	if size := memory(launcher); size >= ballast {
		t.Errorf("two small processes have %d bytes", size)
	}
	early := launcher.MemoryMeter()
	grow(t, launcher, "plain large", "session large")
	if size, _ := early.Resident(); size >= ballast {
		t.Errorf("with the commands that it started later, the agent has %d bytes", size)
	}
	if size := memory(launcher); size < ballast || size >= 2*one {
		t.Errorf("a launcher with two children of %d bytes has %d, want one of them to count", one, size)
	}

	large.Stop(0)
	if size, ok := large.MemoryMeter().Resident(); ok {
		t.Errorf("after its exit a process has %d bytes", size)
	}
}
