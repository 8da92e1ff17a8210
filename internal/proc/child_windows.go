package proc

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/agentrunner/agentrunner/internal/environ"
)

const (
	attributeJobList = 0x2000d // PROC_THREAD_ATTRIBUTE_JOB_LIST
	pipeSize         = 64 << 10
)

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// child is the system's side of a Process. Only the host has a handle to the
// job, so the system ends all that is in it when the host dies.
type child struct {
	pid      int
	process  windows.Handle
	watchdog *dirWatchdog // nil without a private directory

	mu  sync.Mutex
	job windows.Handle // 0 once released
}

func startChild(cfg Config, stdio [3]*os.File) (*child, error) {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return nil, err
	}
	if _, ok := environ.Get(cfg.Env, "SystemRoot"); !ok {
		// Without it a program cannot even open a socket.
		cfg.Env = append(slices.Clip(cfg.Env), "SystemRoot="+os.Getenv("SystemRoot"))
	}
	path, line := cfg.Path, ""
	if isBatch(path) {
		if resolved, ok := resolveShim(cfg); ok {
			cfg, path = resolved, resolved.Path
		} else if line, err = batchLine(path, cfg.Args); err != nil {
			return nil, err
		} else {
			path = system + `\cmd.exe`
			// Else the script's `node` would be one in the working directory.
			cfg.Env = append(slices.Clip(cfg.Env), "NoDefaultCurrentDirectoryInExePath=1")
		}
	}
	if line == "" {
		line = windows.ComposeCommandLine(append([]string{path}, cfg.Args...))
	}

	c := &child{}
	if c.job, err = newJob(cfg.KeepDescendants); err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	if err := c.create(path, line, cfg, stdio); err != nil {
		c.release()
		return nil, &os.PathError{Op: "start", Path: path, Err: err}
	}
	if cfg.PrivateDir != "" {
		if c.watchdog, err = startDirWatchdog(system, cfg.PrivateDir); err != nil {
			c.endDescendants()
			c.wait()
			c.release()
			return nil, fmt.Errorf("start the watchdog: %w", err)
		}
	}
	return c, nil
}

func newJob(keepDescendants bool) (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if keepDescendants {
		limits.BasicLimitInformation.LimitFlags |= windows.JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK
	}
	// The wrapper takes an address as a number, so the value must not move.
	var pin runtime.Pinner
	pin.Pin(&limits)
	defer pin.Unpin()
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		windows.CloseHandle(job)
		return 0, err
	}
	return job, nil
}

// create starts the process inside the job, which os/exec cannot do: a process
// that joins later may have started others by then.
func (c *child) create(path, line string, cfg Config, stdio [3]*os.File) error {
	pathPtr, pathErr := windows.UTF16PtrFromString(path)
	linePtr, lineErr := windows.UTF16PtrFromString(line)
	block, envErr := environmentBlock(cfg.Env)
	var dirPtr *uint16
	var dirErr error
	if cfg.Dir != "" {
		dirPtr, dirErr = windows.UTF16PtrFromString(cfg.Dir)
	}
	if err := errors.Join(pathErr, lineErr, envErr, dirErr); err != nil {
		return err
	}

	var handles [3]windows.Handle
	for i, f := range stdio {
		handles[i] = windows.Handle(f.Fd())
		if err := windows.SetHandleInformation(handles[i], windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
			return err
		}
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return err
	}
	defer attributes.Delete()
	if err := errors.Join(
		attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&handles), unsafe.Sizeof(handles)),
		attributes.Update(attributeJobList, unsafe.Pointer(&c.job), unsafe.Sizeof(c.job)),
	); err != nil {
		return err
	}

	startup := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List()}
	startup.Cb = uint32(unsafe.Sizeof(startup))
	startup.Flags = windows.STARTF_USESTDHANDLES
	startup.StdInput, startup.StdOutput, startup.StdErr = handles[0], handles[1], handles[2]
	// A hidden console of its own is also out of reach of the host's Ctrl-C.
	const flags = windows.CREATE_NO_WINDOW | windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	var info windows.ProcessInformation
	if err := windows.CreateProcess(pathPtr, linePtr, nil, nil, true, flags, &block[0], dirPtr, &startup.StartupInfo, &info); err != nil {
		return err
	}
	windows.CloseHandle(info.Thread)
	c.pid, c.process = int(info.ProcessId), info.Process
	return nil
}

// environmentBlock returns env as CreateProcess wants it: sorted by name.
func environmentBlock(env []string) ([]uint16, error) {
	env = environ.Merge(env, nil)
	name := func(entry string) string { return strings.ToUpper(entry[:1+strings.IndexByte(entry[1:], '=')]) }
	slices.SortFunc(env, func(a, b string) int { return strings.Compare(name(a), name(b)) })
	if slices.ContainsFunc(env, func(entry string) bool { return strings.Contains(entry, "\x00") }) {
		return nil, syscall.EINVAL
	}
	return utf16.Encode([]rune(strings.Join(env, "\x00") + "\x00\x00")), nil
}

func (c *child) wait() (code int, text string) {
	defer windows.CloseHandle(c.process)
	var status uint32
	_, err := windows.WaitForSingleObject(c.process, windows.INFINITE)
	if err != nil || windows.GetExitCodeProcess(c.process, &status) != nil {
		return -1, "exit status unknown"
	}
	if status >= 1<<16 { // an NTSTATUS, which people know in hexadecimal
		return int(status), fmt.Sprintf("exit status %#x", status)
	}
	return int(status), fmt.Sprintf("exit status %d", status)
}

// terminate kills: Windows has no SIGTERM.
func (c *child) terminate() { c.kill() }

func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.job != 0 {
		_ = windows.TerminateJobObject(c.job, 1)
	}
}

// noteDescendants does nothing: the job knows them.
func (*child) noteDescendants() {}

func (c *child) endDescendants() {
	c.kill()
	accounting := new(struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_                        [4]int64
		_, _, activeProcesses, _ uint32
	})
	var pin runtime.Pinner
	pin.Pin(accounting)
	defer pin.Unpin()
	poll(killWait, func() bool {
		err := windows.QueryInformationJobObject(c.job, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(accounting)), uint32(unsafe.Sizeof(*accounting)), nil)
		return err != nil || accounting.activeProcesses == 0
	})
}

func (c *child) release() {
	if c.watchdog != nil {
		c.watchdog.dismiss()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	windows.CloseHandle(c.job)
	c.job = 0
}

// pipe returns the two ends of a pipe that the child reads or writes. It is a
// named pipe, because a wait on an anonymous one cannot be cancelled.
func pipe(childReads bool) (ours, theirs *os.File, err error) {
	name := `\\.\pipe\agentrunner-` + rand.Text()
	namePtr, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return nil, nil, err
	}
	var direction, access uint32 = windows.PIPE_ACCESS_INBOUND, windows.GENERIC_WRITE | windows.FILE_READ_ATTRIBUTES
	if childReads {
		direction, access = windows.PIPE_ACCESS_OUTBOUND, windows.GENERIC_READ|windows.FILE_WRITE_ATTRIBUTES
	}
	server, err := windows.CreateNamedPipe(namePtr,
		direction|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_REJECT_REMOTE_CLIENTS, 1, pipeSize, pipeSize, 0, nil)
	if err != nil {
		return nil, nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	// The pipe takes one client, so this fails if another came first.
	client, err := windows.CreateFile(namePtr, access, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		windows.CloseHandle(server)
		return nil, nil, os.NewSyscallError("CreateFile", err)
	}
	return os.NewFile(uintptr(server), "|0"), os.NewFile(uintptr(client), "|1"), nil
}

func pipeBuffered(fd uintptr) int {
	var n uint32
	_, _, _ = peekNamedPipe.Call(fd, 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0)
	return int(n)
}
