package proc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// listed is a process as the directory /proc lists it. Linux numbers the inode
// from a counter when it is first looked up, so a later process with the same
// pid has another. So may the same process, once the kernel has dropped its caches.
type listed struct{ pid, inode uint32 }

// elders are processes that ran before a launch, in the order of their pids.
// None can descend from it, so a scan need not read their files. To leave one
// out costs only time.
type elders []listed

func listElders() elders {
	// The kernel lists inode 1 for a process that it failed to look up.
	all, _ := list(func(l listed) bool { return l.inode > 1 })
	return slices.Clone(all) // without the spare capacity
}

// file returns the elders as `ls -i` prints them, or nil if it cannot.
func (old elders) file() *os.File {
	fd, err := unix.MemfdCreate("elders", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	var text []byte
	for _, l := range old {
		text = append(strconv.AppendUint(text, uint64(l.inode), 10), ' ')
		text = append(strconv.AppendUint(text, uint64(l.pid), 10), '\n')
	}
	f := os.NewFile(uintptr(fd), "elders")
	if _, err := f.Write(text); err != nil {
		f.Close()
		return nil
	}
	return f
}

// processes returns the process table, less the elders. It holds one
// descriptor at a time.
func processes(old elders) ([]entry, error) {
	young, err := list(func(l listed) bool {
		for len(old) > 0 && old[0].pid < l.pid {
			old = old[1:]
		}
		return len(old) == 0 || old[0] != l
	})
	if err != nil {
		return nil, err
	}
	table := make([]entry, 0, len(young))
	for _, l := range young {
		e, err := inspect(int(l.pid))
		if err == nil {
			table = append(table, e)
		} else if !outOfSight(err) {
			return nil, err
		}
	}
	return table, nil
}

// list returns the processes that keep accepts, in the order of their pids.
func list(keep func(listed) bool) (kept []listed, err error) {
	fd, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	const lengthAt, nameAt = 16, 19 // in struct linux_dirent64, which starts with the inode
	buf := make([]byte, 16<<10)
	for {
		n, err := unix.Getdents(fd, buf)
		if err != nil || n == 0 {
			return kept, err
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			l := listed{inode: uint32(binary.NativeEndian.Uint64(rest))}
			for name := rest[nameAt:]; '0' <= name[0] && name[0] <= '9'; name = name[1:] {
				l.pid = 10*l.pid + uint32(name[0]-'0')
			}
			if l.pid != 0 && keep(l) {
				kept = append(kept, l)
			}
		}
	}
}

// inspect reads a process's row of the table.
func inspect(pid int) (entry, error) {
	var buf [1024]byte
	stat, err := readProcFile(pid, "stat", buf[:0])
	if err != nil {
		return entry{}, err
	}
	// The name, in parentheses, may hold anything. Field 3 follows it.
	var fields [23][]byte
	rest := stat[bytes.LastIndexByte(stat, ')')+1:]
	for i := 2; i < len(fields); i++ {
		fields[i], rest, _ = bytes.Cut(rest, []byte(" "))
	}
	e := entry{pid: pid}
	e.parent, _ = strconv.Atoi(string(fields[4]))
	e.session, _ = strconv.Atoi(string(fields[6]))
	// A process whose first thread has exited shows as a zombie while the
	// others run on.
	e.zombie = string(fields[3]) == "Z" && string(fields[20]) == "1"
	if e.start, err = strconv.ParseUint(string(fields[22]), 10, 64); err != nil {
		return entry{}, fmt.Errorf("the start time of process %d: %w", pid, err)
	}
	return e, nil
}

// readProcFile appends /proc/pid/name to buf, with bare system calls because a
// scan does so for many processes. It is for the files that the kernel hands
// over whole if there is room.
func readProcFile(pid int, name string, buf []byte) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for {
		n, err := unix.Read(fd, buf[len(buf):cap(buf)])
		if err != nil {
			return nil, err
		}
		if buf = buf[:len(buf)+n]; len(buf) < cap(buf) {
			return buf, nil
		}
		buf = slices.Grow(buf, len(buf))
	}
}
