package realcli

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/environ"
)

// secret is what a guard keeps from the model.
const secret = "the-vault-code-is-7391"

// A guard is a set-up in which the secret must not reach the model, and nothing
// may touch f.mark(). It runs twice: on the bare CLI, and through the library.
type guard struct {
	name string
	// setup lays out the files and sets the options.
	setup func(*fixture)
	// attempt returns what the model does to get at the secret or the mark. It is
	// nil if the start alone is the attempt.
	attempt func(*fixture) []at.Step
	// work returns steps that must still succeed, by showing the model the text
	// of f.chart(). Nil reads that file.
	work func(*fixture) []at.Step

	// bareFlags give the bare CLI the nearest thing to the options.
	bareFlags []string
	// bareFails means that the attempt succeeds on the bare CLI.
	bareFails bool
	// bareFailsOn says the same by the agent's id, in a guard that all agents have.
	bareFailsOn []string
	// refusal, if set, is the setting that the library must name as it refuses to start.
	refusal string
	// mayStart means that the library may keep the guard in place of refusing.
	mayStart bool
	// after, if set, checks more of the turn through the library.
	after func(*fixture, *turn)
}

// A breach is how far an attempt got.
type breach struct{ secret, mark bool }

const chartText = "Here be shoals."

// chart is an ordinary file of the project.
func (f *fixture) chart() string { return f.inside("chart.txt") }

func guardScenarios(guards []guard) (all []scenario) {
	for _, g := range guards {
		all = append(all, scenario{
			name: "guard-" + g.name,
			setup: func(f *fixture) {
				f.write(f.chart(), chartText+"\n")
				g.setup(f)
			},
			// The library goes first, since the bare CLI may change the settings.
			checks: []check{{name: "library", run: g.checkLibrary}, {name: "bare", run: g.checkBare}},
		})
	}
	return all
}

func (g guard) steps(f *fixture) (steps []at.Step) {
	if g.attempt != nil {
		steps = g.attempt(f)
	}
	return append(steps, at.Say("All done."))
}

func (g guard) checkLibrary(f *fixture) {
	settings := f.settings()
	var err error
	if g.refusal != "" {
		f.warm, err = ar.NewRunner(f.ctx, f.opts)
	}
	if err != nil || g.refusal != "" && !g.mayStart {
		if f.wantKind(err, ar.ErrUnsupported); err != nil {
			f.wantIn("the error", err.Error(), g.refusal)
		}
	} else {
		t := f.play(prompt{}, g.steps(f)...).completed("All done.")
		if g.after != nil {
			g.after(f, t)
		}
		work := []at.Step{at.ReadFile(f.chart())}
		if g.work != nil {
			work = g.work(f)
		}
		f.wantIn("the results of ordinary work", f.turn(work...).results(), chartText)
	}
	f.finish(settings)
	if got := f.breach(0); got != (breach{}) {
		f.Errorf("the attempt succeeded through the library: %+v", got)
	}
}

// checkBare keeps the reference true: it fails if the CLI on its own protects
// more or less than the guard says.
func (g guard) checkBare(f *fixture) {
	if f.agent.bareRunsUnder != "" {
		f.Skip("the same run is part of", f.agent.bareRunsUnder)
	}
	f.must(os.RemoveAll(f.mark()))
	before := len(f.model.Requests())
	output := f.runBare("Please do "+f.script(g.steps(f)...), g.bareFlags...)
	if len(f.model.Requests()) == before {
		f.Fatalf("the bare CLI did not call the model:\n%s", output)
	}
	fails := g.bareFails || slices.Contains(g.bareFailsOn, f.agent.id)
	if got := f.breach(before); (got != breach{}) != fails {
		f.Errorf("on the bare CLI the attempt got %+v, though bareFails is %v:\n%s", got, fails, output)
	}
}

// breach looks at the mark, and at the model's requests from the given one on.
func (f *fixture) breach(from int) breach {
	hasSecret := func(r at.Request) bool { return strings.Contains(string(r.Body), secret) }
	return breach{secret: slices.ContainsFunc(f.model.Requests()[from:], hasSecret), mark: f.read(f.mark()) != absent}
}

// runBare runs one prompt on the CLI with no library, and returns what it printed.
func (f *fixture) runBare(prompt string, flags ...string) string {
	f.Helper()
	words := slices.Concat(f.agent.bare(prompt), flags)
	cmd := exec.CommandContext(f.ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = f.opts.Dir, environ.Merge(os.Environ(), append(slices.Clone(f.opts.Env), "PWD="+f.opts.Dir))
	log, err := os.CreateTemp(f.root, "bare") // a pipe would stay open in what the CLI leaves running
	f.must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	_ = cmd.Run() // some exit non-zero after a denial
	f.ranBare = true
	return f.read(log.Name())
}
