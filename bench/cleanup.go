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

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// Scripts of the fake agent's program for the cleanup row.
const (
	scriptHost   = "host"   // "host N SCRIPT POOLED" is no agent, but the host of N
	scriptDaemon = "daemon" // an agent with a daemon that ignores SIGTERM
	scriptAlone  = "alone"  // an agent that starts nothing
)

// An ending says what a host holds, and how it ends.
type ending struct {
	script string // of each agent
	pooled bool   // the agents are in a pool, though each has a process of its own
	kill   bool   // the host gets SIGKILL, and does not close them
}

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
		what string
		ending
	}{
		{"Closing %d agents with a daemon each, in a pool", ending{script: scriptDaemon, pooled: true}},
		{"Closing %d agents with a daemon each", ending{script: scriptDaemon}},
		{"The death of a host of %d agents with a daemon each, in a pool", ending{script: scriptDaemon, kill: true, pooled: true}},
		{"The death of a host of %d agents with a daemon each", ending{script: scriptDaemon, kill: true}},
		{"Closing %d agents that exit at once", ending{script: scriptAlone}},
		{"The death of a host of %d agents that exit at once, in a pool", ending{script: scriptAlone, kill: true, pooled: true}},
		{"The death of a host of %d agents that exit at once", ending{script: scriptAlone, kill: true}},
	} {
		of := func(agents int) contender {
			return func() (sample, error) { return b.endHost(ctx, agents, c.ending) }
		}
		m, err := b.compare(0, of(10*b.closedAgents), of(b.closedAgents))
		if err != nil {
			return err
		}
		// Without a grace period to share, all is work for each agent, its own exit included.
		var limit float64
		if c.script == scriptDaemon {
			limit = 3
		}
		b.add(timeRow(fmt.Sprintf(c.what, 10*b.closedAgents), m[0].took, strconv.Itoa(b.closedAgents), m[1].took, limit))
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
func (b *bench) endHost(ctx context.Context, agents int, e ending) (sample, error) {
	opts := fake.Options(b.fake(fake.ACP).Provider, fmt.Sprintf("%s %d %s %t", scriptHost, agents, e.script, e.pooled))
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
	if e.pooled { // which has one watchdog
		want = agents + 1
	}
	if e.script == scriptDaemon {
		want += agents
	}
	if len(left) != want {
		return sample{}, fmt.Errorf("the host has %d descendants, want %d", len(left), want)
	}

	began := time.Now()
	if e.kill {
		_ = cmd.Process.Kill()
	} else if host.stdin.Close(); !says.Scan() {
		return sample{}, errors.New("the host did not close its agents")
	}
	for left = reap(left); len(left) > 0; left = reap(left) {
		if !e.kill || time.Since(began) > time.Minute {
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
	var (
		n      int
		script string
		pooled bool
	)
	_, err := fmt.Sscan(args, &n, &script, &pooled)
	exitOn(err)
	opts, open := (&bench{script: script, scratch: "."}).fake(fake.ACP), make([]client, n)
	if pooled {
		opts.Pool = agentrunner.NewPool(agentrunner.PoolOptions{})
	}
	var starting, closing errgroup.Group
	starting.SetLimit(runtime.NumCPU())
	for i := range open {
		starting.Go(func() (err error) {
			if open[i], err = openOurs(context.Background(), opts); err == nil {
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
