//go:build realcli

package realcli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/hosttools"
	"github.com/agentrunner/agentrunner/remote"
)

// TestCarriers runs an agent behind programs that really carry the connection.
func TestCarriers(t *testing.T) {
	wantIsolation(t)
	for _, carrier := range []struct {
		name, agent string
		start       func(*fixture) (enter []string)
	}{
		{"ssh", "codex", startSSHD},
		{"container", "claude", startContainer},
	} {
		t.Run(carrier.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, agent{id: carrier.agent})
			defer f.enter(t)()
			far := newFarPlace(f, carrier.start(f))
			defer f.close()
			far.checkApproval()
			far.checkHostTool()
			far.checkCutConnection()
			far.checkResume()
			far.checkCommand()
		})
	}
}

// A farPlace is one that the test reaches only by running commands there.
type farPlace struct {
	*fixture
	toModel   io.Writer
	fromModel *json.Decoder
}

// newFarPlace starts a scripted model there, and points the fixture's options at it.
func newFarPlace(f *fixture, enter []string) *farPlace {
	model := exec.Command(enter[0], slices.Concat(enter[1:], []string{"tests", "far-model", f.agent.id})...)
	model.Stderr = os.Stderr
	stdin, err := model.StdinPipe()
	f.must(err)
	stdout, err := model.StdoutPipe()
	f.must(err)
	f.must(model.Start())
	f.Cleanup(func() {
		stdin.Close()
		_ = model.Wait() // a failure has shown in a report
	})
	far := &farPlace{f, stdin, json.NewDecoder(stdout)}

	type order struct {
		Item string `json:"item"`
	}
	shop, err := hosttools.Serve("shop", hosttools.Func("price", "Gives a price.", func(_ context.Context, o order) (string, error) {
		return "the host sells " + o.Item + " for 3", nil
	}))
	f.must(err)
	f.Cleanup(func() { shop.Close() })

	there := far.report()
	// The variable makes the server one of the processes in a report.
	command := slices.Concat(enter, []string{"env", "FAR_ROOT=" + there.Root + "/", "agentrunner", "serve"})
	f.opts.Provider = remote.Provider{Agent: f.agent.id, Command: command}
	f.opts.Dir, f.opts.Env, f.opts.MCPServers = there.Dir, there.Env, []ar.MCPServer{shop.MCPServer()}
	f.opts.OnPermission = func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		return ar.Decision{Allow: !strings.Contains(req.Command, "denied")}, nil
	}
	return far
}

func (far *farPlace) report() (report farReport) {
	far.Helper()
	_, err := io.WriteString(far.toModel, "?")
	far.must(err)
	far.must(far.fromModel.Decode(&report))
	return report
}

func (far *farPlace) checkApproval() {
	far.play(prompt{text: farApproval}).completed("All done.").wantDenials(1)
	if files := far.report().Files; !slices.Contains(files, "allowed.txt") || slices.Contains(files, "denied.txt") {
		far.Errorf("the far project has the files %q", files)
	}
}

func (far *farPlace) checkHostTool() {
	far.play(prompt{text: farHostTool}).completed("All done.")
	far.wantIn("the tool results", far.report().Results, "the host sells tea for 3")
}

// checkCutConnection kills the carrier while a command and a daemon run.
func (far *farPlace) checkCutConnection() {
	allRun := func() bool {
		running := far.report().Processes
		return slices.Contains(running, "agentrunner serve") && slices.Contains(running, "sleep 600") && slices.Contains(running, "sleep 601")
	}
	t := far.play(prompt{text: farLong, during: once(ar.EventPermission, func() {
		if !eventually(patience/2, allRun) {
			far.Fatalf("the far side runs only %q", far.report().Processes)
		}
		far.kill(far.runner().Status().PID)
	})}).failed(ar.ErrCrashed)
	if !t.end.Error.Retryable {
		far.Error("the error is not retryable")
	}
	far.wantNothingRunning()

	far.play(prompt{text: farAnswer}).completed("All done.")
	far.wantIn("the prompts after the cut", far.report().Prompts, farApproval, farAnswer)
}

func (far *farPlace) checkResume() {
	far.opts.SessionID = far.runner().SessionID()
	far.close()
	far.wantNothingRunning()
	t := far.play(prompt{text: farAnswer}).completed("All done.")
	far.wantIn("the prompts after the resume", far.report().Prompts, farApproval, t.prompt)
}

// checkCommand takes the same way with "agentrunner run --via".
func (far *farPlace) checkCommand() {
	args := []string{"run", "--provider", far.agent.id, "--cwd", far.opts.Dir, farAnswer}
	for _, word := range far.opts.Provider.(remote.Provider).Command {
		args = append(args, "--via="+word)
	}
	for _, entry := range far.opts.Env {
		args = append(args, "--env="+entry)
	}
	far.must(os.Symlink(far.self(), far.outside("agentrunner")))
	far.wantIn("the command's output", far.execute(far.outside("agentrunner"), args...), "All done.")
}

func (far *farPlace) wantNothingRunning() {
	far.Helper()
	if !eventually(20*time.Second, func() bool { return far.report().Processes == nil }) {
		far.Errorf("these are still running on the far side: %q", far.report().Processes)
	}
}
