package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

const (
	roleVariable    = "FAULTS_ROLE"
	addressVariable = "FAULTS_ADDRESS"
)

// helperMain plays the processes that are neither the test nor the agent.
func helperMain() {
	switch role, protocol, _ := strings.Cut(os.Getenv(roleVariable), ":"); role {
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		checkIn()
		forever()
	case "launcher": // leaves a daemon behind
		spawn("stubborn", true)
		os.Exit(0)
	case "host":
		os.Unsetenv(roleVariable)
		opts := fake.Options(providers[protocol], "leak/host killed")
		_, err := ar.Run(context.Background(), "stay", opts)
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func spawn(role string, ownSession bool) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr // it holds the agent's pipes
	if ownSession {
		cmd.SysProcAttr = detached()
	}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	return cmd
}

// checkIn connects to the test, which sees the connection end with the process.
// Should the process be left over, it exits when the test hangs up.
func checkIn() {
	conn, err := net.Dial("tcp", os.Getenv(addressVariable))
	if err != nil {
		panic(err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		os.Exit(0)
	}()
}

// litter starts three descendants that ignore SIGTERM: a child, a child in its
// own session, and a daemon. The prompt says what the agent does next.
func litter(a *fake.Agent) {
	checkIn()
	spawn("stubborn", false)
	spawn("stubborn", true)
	_ = spawn("launcher", false).Wait()
	for {
		switch t := a.Next(); t.Text {
		case "crash":
			a.Exit(3, "out of luck")
		default:
			t.Say("working")
			<-t.Interrupts
			t.Aborted()
		}
	}
}

// A census is the connections of litter's processes, the agent's first.
type census []net.Conn

// count returns a function that waits for the processes of one agent.
func (t *trial) count() (wait func() census) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	context.AfterFunc(t.ctx, func() { listener.Close() })
	t.opts.Env = append(t.opts.Env, addressVariable+"="+listener.Addr().String())
	return func() (c census) {
		for range 4 {
			conn, err := listener.Accept()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			c = append(c, conn)
		}
		return c
	}
}

// alive returns how many of the processes outlive a wait.
func (c census) alive(wait time.Duration) (n int) {
	for _, conn := range c {
		_ = conn.SetReadDeadline(time.Now().Add(wait))
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			n++
		}
	}
	return n
}

func (t *trial) wantAlive(c census, want int, wait time.Duration) {
	t.Helper()
	if got := c.alive(wait); got != want {
		t.Errorf("%d processes are alive, want %d", got, want)
	}
}

const moment = 200 * time.Millisecond

var leaks = []fault{
	{name: "leak/close ends its own tree only", agent: litter, check: func(t *trial) {
		wait := t.count()
		first := t.runner()
		ours := wait()
		t.runner()
		others := wait()
		first.Close()
		t.wantAlive(ours, 0, moment)
		t.wantAlive(others, 4, moment)
	}},
	{name: "leak/cancel", agent: litter, check: func(t *trial) {
		wait := t.count()
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		events, err := ar.Stream(ctx, "stay", t.opts)
		if err != nil {
			t.Fatal(err)
		}
		processes := wait()
		cancel()
		for range events {
		}
		t.wantAlive(processes, 0, moment)
	}},
	{name: "leak/crash while a grandchild holds the pipe", alone: true, agent: litter, check: func(t *trial) {
		wait := t.count()
		r := t.runner()
		processes, began := wait(), time.Now()
		t.wantError(t.turn(r, "crash").err(), ar.ErrCrashed, "exit status 3", "out of luck")
		t.within(crashBound, began)
		t.wantAlive(processes, 0, moment)
	}},
	{name: "leak/host killed", early: true, agent: litter, check: func(t *trial) {
		wait, private := t.count(), t.TempDir()
		host := exec.Command(t.opts.Command)
		host.Dir = t.opts.Dir
		host.Env = append(os.Environ(), t.opts.Env[len(t.opts.Env)-1], roleVariable+"=host:"+t.protocol, "TMPDIR="+private, "TMP="+private, "HOME="+t.TempDir())
		if err := host.Start(); err != nil {
			t.Fatal(err)
		}
		processes := wait()
		_ = host.Process.Kill()
		_ = host.Wait()
		t.wantAlive(processes, 0, stopBound)
		for files, _ := os.ReadDir(private); len(files) > 0; files, _ = os.ReadDir(private) {
			if time.Sleep(moment); t.ctx.Err() != nil {
				t.Fatalf("private files are left: %v", files)
			}
		}
	}},
	{name: "leak/descendants kept on request", agent: litter, check: func(t *trial) {
		wait := t.count()
		t.opts.KeepDescendants = true
		r := t.runner()
		processes := wait()
		r.Close()
		t.wantAlive(processes[:1], 0, moment)
		t.wantAlive(processes[1:], 3, moment)
		for _, conn := range processes {
			_ = conn.(*net.TCPConn).CloseWrite()
		}
		processes.alive(stopBound)
	}},
	{
		name: "leak/transcript saved after end of file",
		agent: func(a *fake.Agent) {
			a.AtEOF = func() {
				time.Sleep(500 * time.Millisecond)
				note("transcript", "saved")
			}
			a.Echo()
		},
		check: func(t *trial) {
			if _, err := ar.Run(t.ctx, "go", t.opts); err != nil || t.notes("transcript") == "" {
				t.Errorf("the transcript is not saved when Run returns (%v)", err)
			}
		},
	},
}
