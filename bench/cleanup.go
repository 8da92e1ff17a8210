package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agentrunner/agentrunner/internal/fake"
)

// Scripts of the fake agent's program for the cleanup row.
const (
	scriptHost   = "host"   // "host N SCRIPT" is no agent, but the host of N
	scriptDaemon = "daemon" // an agent with a daemon that ignores SIGTERM
	scriptAlone  = "alone"  // an agent that starts nothing
)

// cleanup measures how long it takes until nothing is left of a host's agents,
// beside many processes that have nothing to do with them.
func (b *bench) cleanup(ctx context.Context) error {
	if !b.wants(fake.ACP) {
		return nil
	}
	// What loses its parent comes here, so that its end can be seen.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) }()
	dismiss, err := startBystanders(b.bystanders)
	defer dismiss()
	if err != nil {
		return err
	}
	for _, c := range []struct {
		what, script string
		kill         bool
	}{
		{"Closing %d agents with a daemon each", scriptDaemon, false},
		{"The death of a host of %d agents with a daemon each", scriptDaemon, true},
		{"Closing %d agents that exit at once", scriptAlone, false},
		{"The death of a host of %d agents that exit at once", scriptAlone, true},
	} {
		of := func(agents int) contender {
			return func() (sample, error) { return b.endHost(ctx, agents, c.script, c.kill) }
		}
		m, err := b.compare(0, of(10*b.closedAgents), of(b.closedAgents))
		if err != nil {
			return err
		}
		r := row{
			what: fmt.Sprintf(c.what, 10*b.closedAgents), measured: duration(m[0].took),
			against: fmt.Sprintf("%d: %s", b.closedAgents, duration(m[1].took)), ratio: times(ratio(m[0].took, m[1].took)),
		}
		// Without a grace period to share, all is work for each agent, its own exit included.
		if c.script == scriptDaemon {
			r.target, r.reached = "≤ 3×", m[0].took <= 3*m[1].took
		}
		b.add(r)
	}
	return nil
}

// startBystanders starts n processes that wait for the end of a pipe.
func startBystanders(n int) (dismiss func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return func() {}, err
	}
	defer r.Close()
	var all []*exec.Cmd
	for len(all) < n && err == nil {
		cmd := exec.Command("cat")
		cmd.Stdin = r
		err = cmd.Start()
		all = append(all, cmd)
	}
	return func() {
		w.Close()
		for _, cmd := range all {
			_ = cmd.Wait()
		}
	}, err
}

// endHost starts a host of some agents, has it close them or kills it, and
// measures the time until the agents, their daemons and their watchdogs are gone.
func (b *bench) endHost(ctx context.Context, agents int, script string, kill bool) (sample, error) {
	opts := fake.Options(b.fake(fake.ACP).Provider, fmt.Sprint(scriptHost, " ", agents, " ", script))
	cmd := exec.CommandContext(ctx, opts.Command)
	cmd.Dir, cmd.Env, cmd.Stderr = b.scratch, append(os.Environ(), opts.Env...), os.Stderr
	host, err := startChild(cmd)
	if err != nil {
		return sample{}, err
	}
	defer host.Close()
	says := bufio.NewScanner(host.stdout)
	if !says.Scan() {
		return sample{}, errors.New("the host did not start its agents")
	}
	left, want := descendantsOf(cmd.Process.Pid), 2*agents
	if script == scriptDaemon {
		want += agents
	}
	if len(left) != want {
		return sample{}, fmt.Errorf("the host has %d descendants, want %d", len(left), want)
	}

	began := time.Now()
	if kill {
		_ = cmd.Process.Kill()
	} else if host.stdin.Close(); !says.Scan() {
		return sample{}, errors.New("the host did not close its agents")
	}
	for left = reap(left); len(left) > 0; left = reap(left) {
		if !kill || time.Since(began) > time.Minute {
			return sample{}, fmt.Errorf("%d of the host's descendants are alive", len(left))
		}
		time.Sleep(5 * time.Millisecond)
	}
	return sample{took: time.Since(began)}, nil
}

func descendantsOf(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			all = append(append(all, child), descendantsOf(child)...)
		}
	}
	return all
}

// reap reaps those of the processes that it can, and returns those that still exist.
func reap(pids []int) (left []int) {
	for _, pid := range pids {
		_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
		if syscall.Kill(pid, 0) == nil {
			left = append(left, pid)
		}
	}
	return left
}

// playHost starts agents, and closes them all at once at the end of its stdin.
// It prints a line after each of the two, and exits.
func playHost(a *fake.Agent, args string) {
	count, script, _ := strings.Cut(args, " ")
	n, _ := strconv.Atoi(count)
	b, open := &bench{script: script, scratch: "."}, make([]client, n)
	var starting, closing errgroup.Group
	starting.SetLimit(runtime.NumCPU())
	for i := range open {
		starting.Go(func() (err error) {
			if open[i], err = openOurs(context.Background(), b.fake(fake.ACP)); err == nil {
				_, err = expect(context.Background(), open[i], order(orderDeltas, 1), numbered(1))
			}
			return err
		})
	}
	exitOn(starting.Wait())
	a.AtEOF = func() {
		for _, c := range open {
			closing.Go(c.Close)
		}
		exitOn(closing.Wait())
		fmt.Println("closed")
	}
	fmt.Println("ready")
}

// startDaemon starts a process in a session of its own that only SIGKILL ends.
func startDaemon() {
	cmd := exec.Command("/bin/sh", "-c", "trap '' TERM; echo; exec sleep 120")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	daemon, err := startChild(cmd)
	exitOn(err)
	_, err = daemon.stdout.Read(make([]byte, 1))
	exitOn(err)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
