// Package cli is the agentrunner command. It drives agents only through the
// library's public API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/agentrunner/agentrunner"
)

// exitGrace bounds the clean-up after a signal. It is longer than the library
// takes to end a frozen agent, so it runs out only when stdout is stuck.
const exitGrace = 15 * time.Second

// An app is one invocation of the command.
type app struct {
	stdin          *os.File
	stdout, stderr *stream
	json           bool
}

// A command is a word that may follow "agentrunner".
type command struct {
	name string
	// summary is empty for the commands that only this program itself starts.
	summary string
	run     func(a *app, ctx context.Context, args []string) error
}

func commands() []command {
	return []command{
		{"run", "give an agent a prompt and print its answer", (*app).run},
		{"chat", "talk to an agent in the terminal", (*app).chat},
		{"serve", "offer an agent to an editor or a program, over ACP", (*app).serveACP},
		{"sessions", "list, show, rename or delete a folder's conversations", (*app).sessions},
		{"detect", "list the agents on this machine", (*app).detect},
		{"doctor", "check that your agents really work (spends tokens)", (*app).doctor},
		{"demo", "watch a scripted turn; needs no agent and no account", (*app).demo},
		{demoAgentCommand, "", (*app).serveDemoAgent},
		{doctorServerCommand, "", (*app).serveDoctorTool},
		{inDirCommand, "", (*app).runInDir},
	}
}

// Main runs the command with the words that follow its name, and returns the
// exit code.
func Main(args []string) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	a := &app{stdin: os.Stdin, stdout: newStream(os.Stdout), stderr: newStream(os.Stderr)}
	a.stdout.onFailure = cancel

	// Unless it is caught, SIGPIPE ends the program before it stops the agent.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)

	done := make(chan int, 1)
	go func() { done <- a.report(a.dispatch(ctx, args)) }()

	code, name := exitCanceled, "SIGINT"
	select {
	case code := <-done:
		return code
	case s := <-signals:
		if s == syscall.SIGTERM {
			code, name = exitTerminated, "SIGTERM"
		}
	}
	cancel(agentrunner.Errorf(agentrunner.ErrCanceled, "stopped by %s", name))
	select {
	case own := <-done:
		if own == 0 {
			return 0 // the work was complete when the signal came
		}
	case <-signals:
	case <-time.After(exitGrace):
	}
	return code
}

func (a *app) dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		args = []string{"help"}
	}
	name, args := args[0], args[1:]
	switch name {
	case "version", "--version", "-version", "-v":
		fmt.Fprintf(a.stdout, "agentrunner %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return nil
	case "help", "--help", "-help", "-h":
		if len(args) == 0 || args[0] == "help" {
			a.overview()
			return nil
		}
		name, args = args[0], []string{"--help"}
	}
	var names []string
	for _, c := range commands() {
		if c.name == name {
			if err := c.run(a, ctx, args); !errors.Is(err, pflag.ErrHelp) {
				return err
			}
			return nil
		}
		if c.summary != "" {
			names = append(names, c.name)
		}
	}
	a.json = name == "--json" || slices.Contains(args, "--json")
	return invalid("%q is not a command: the first word is one of %s, or help", name, strings.Join(names, ", "))
}

func (a *app) overview() {
	fmt.Fprint(a.stdout, "agentrunner drives Codex, Claude Code and other coding agents in the same way.\n\n",
		"Usage: agentrunner COMMAND [flags]\n\nCommands:\n")
	for _, c := range commands() {
		if c.summary != "" {
			fmt.Fprintf(a.stdout, "  %-8s %s\n", c.name, c.summary)
		}
	}
	fmt.Fprint(a.stdout, `
Start here:
  agentrunner demo
  agentrunner detect
  agentrunner run "What does this project do?"

"agentrunner COMMAND --help" shows a command's flags, and --version the version.
`)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
