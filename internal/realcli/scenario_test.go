package realcli

import (
	"reflect"
	"slices"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// table is what every agent must pass.
func table() []scenario {
	return slices.Concat(turnScenarios(), controlScenarios(), accessScenarios(), sessionScenarios(), processScenarios(),
		storedScenarios(), []scenario{livingScenario(), spendingScenario(), revisedScenario(), errorScenario(), busyScenario(), dirScenario(), logScenario()})
}

// A scenario is a list of checks that share a fixture, and so a process.
type scenario struct {
	name   string
	setup  func(*fixture) // sets the options and lays out files
	checks []check
}

type check struct {
	name string
	// shows names the field of Capabilities that the check proves. On a provider
	// that denies it, refused runs in place of run and must get ErrUnsupported.
	// A field that only describes events has no refused.
	shows   string
	run     func(*fixture)
	refused func(*fixture) error
}

// An agent is what the table must know about one real CLI. Files are given as
// text by relative path; in the text, $MARK is a path that a command may touch.
type agent struct {
	id string

	// instructions is the file of a project that the model should be shown.
	instructions string
	// permissive is project config, and permissiveHome the user's, that lets
	// every tool run unasked. The latter may replace a file of the scratch home.
	permissive, permissiveHome map[string]string
	// hostile is project config whose hooks, plugins and MCP servers touch $MARK.
	hostile map[string]string
	// command is user config for a command "/greet" that expands to "GREETING".
	command map[string]string
	// efforts are two values for Options.Effort that the API gets as they are.
	efforts [2]string
	// call is a request in the CLI's protocol that changes nothing.
	call nativeCall
	// extraArgs has a flag that the CLI takes, and overriddenArgs one that ours would override.
	extraArgs, overriddenArgs []string
	// extraArgsShow checks that a turn has run with extraArgs.
	extraArgsShow func(*turn)
	// inBackground returns a step that leaves a command running, if the CLI can.
	inBackground func(command string) at.Step
	// nativePDF means that the model gets a PDF itself, and not its path.
	nativePDF bool
	// plans returns the steps by which a model hands in a plan, if saying it will not do.
	plans func(f *fixture, plan string) []at.Step
	// filler, if set, is a harmless call for a CLI that ends a turn after six denials
	// in a row. The access scenarios put it between their own.
	filler *at.Step
	// refusesOutwardLinks means that the CLI itself will not write through a link
	// out of an untrusted project, whatever the level.
	refusesOutwardLinks bool
	// shares means that the conversations of a pool share a process.
	shares bool
	// bubblewrap runs the wrapper scenario in a real sandbox.
	bubblewrap bool

	// bare returns the command line that runs one prompt on the CLI with no
	// library and nobody to ask.
	bare func(prompt string) []string
	// bareRunsUnder is another entry with the same CLI and guards, which runs them on the bare CLI.
	bareRunsUnder string
	// guards are set-ups in which the CLI protects its user, or should.
	guards []guard
	// projects are set-ups of instructions that must reach the model as on the bare CLI.
	projects []project

	// limits gives, by "scenario/check", the reason why the CLI cannot pass a
	// check. Each is a limit that the docs must state.
	limits map[string]string
	// setup, if set, prepares each fixture before the scenario does.
	setup func(*fixture)
	// wire, if set, checks the protocol of each scenario.
	wire func(*testing.T, []ar.RawMessage)
	// own are scenarios for this CLI alone.
	own []scenario
	// ownInPool are such scenarios that run only in a pool.
	ownInPool []scenario
}

var agents []agent

// register adds an agent to the table. Each has a file of its own.
func register(a agent) bool {
	agents = append(agents, a)
	return true
}

func (a agent) scenarios() []scenario {
	return slices.Concat(table(), a.own, projectScenarios(a), guardScenarios(a.guards))
}

// withoutBare returns s without its runs of the bare CLI, which the library plays no part in.
func (s scenario) withoutBare() scenario {
	s.checks = slices.DeleteFunc(slices.Clone(s.checks), func(c check) bool { return c.name == "bare" })
	return s
}

func claims(p ar.Provider, capability string) bool {
	return reflect.ValueOf(p.Capabilities()).FieldByName(capability).Bool()
}

func (s scenario) run(t *testing.T, a agent) {
	f := newFixture(t, a)
	if a.setup != nil {
		a.setup(f)
	}
	if s.setup != nil {
		s.setup(f)
	}
	defer f.finish(f.settings())
	for _, c := range s.checks {
		t.Run(c.name, func(t *testing.T) {
			defer f.enter(t)()
			switch limit := a.limits[s.name+"/"+c.name]; {
			case limit != "":
				t.Skip("a limit of this agent:", limit)
			case c.shows == "" || claims(f.opts.Provider, c.shows):
				c.run(f)
			case c.refused != nil:
				f.wantKind(c.refused(f), ar.ErrUnsupported)
			default:
				t.Skip("the provider does not claim", c.shows)
			}
		})
	}
}

func TestEveryClaimIsShown(t *testing.T) {
	for _, p := range providers.All() {
		id := p.Info().ID
		if id == "cursor" {
			continue // Its CLI cannot run without an account: its claims rest on a fake.
		}
		i := slices.IndexFunc(agents, func(a agent) bool { return a.id == id })
		if i < 0 {
			t.Errorf("%s is not in the real-CLI table", id)
			continue
		}
		a, shown, checks := agents[i], map[string]bool{}, map[string]bool{}
		for _, s := range a.scenarios() {
			for _, c := range s.checks {
				name := s.name + "/" + c.name
				checks[name] = true
				shown[c.shows] = shown[c.shows] || a.limits[name] == ""
			}
		}
		for field := range reflect.TypeFor[ar.Capabilities]().Fields() {
			if claims(p, field.Name) && !shown[field.Name] {
				t.Errorf("%s claims %s, which no scenario shows", id, field.Name)
			}
		}
		for name := range a.limits {
			if !checks[name] {
				t.Errorf("%s has a limit for %s, which is no check", id, name)
			}
		}
	}
}
