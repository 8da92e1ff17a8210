//go:build realcli

// Package exampletest runs an example as its user would, with a real agent CLI
// behind which is a scripted model. It changes the whole process, so tests that
// use it cannot be parallel.
package exampletest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
)

// A Machine is a user's machine on which one agent is signed in.
type Machine struct {
	// Dir is the current folder. It starts empty.
	Dir string
	// Model is what the agent calls.
	Model *agenttest.Model
	// Stdin is what the user types.
	Stdin string
	// Args follow the -provider flag.
	Args []string

	t        *testing.T
	provider string
	home     string
}

// New gives the process a scratch home and folder until the test ends.
func New(t *testing.T, provider string) *Machine {
	t.Helper()
	if os.Getenv("AGENTRUNNER_REAL_CLI") == "" {
		t.Fatal("run this with scripts/real-cli test, which keeps it from your own agents and accounts")
	}
	m := &Machine{Dir: filepath.Join(t.TempDir(), "project"), Model: agenttest.NewModel(), t: t, provider: provider, home: t.TempDir()}
	t.Cleanup(m.Model.Close)
	home, err := agenttest.NewHome(m.home, provider, m.Model)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range home.Env {
		name, value, set := strings.Cut(entry, "=")
		if t.Setenv(name, value); !set {
			os.Unsetenv(name)
		}
	}
	if err := os.Mkdir(m.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(m.Dir)
	return m
}

// SignInToo adds an agent to the -provider flag. Model is from then on that agent's.
func (m *Machine) SignInToo(provider string) {
	m.t.Helper()
	m.Model, m.provider = agenttest.NewModel(), m.provider+","+provider
	m.t.Cleanup(m.Model.Close)
	home, err := agenttest.NewHome(m.home, provider, m.Model)
	if err != nil {
		m.t.Fatal(err)
	}
	for _, entry := range home.Env {
		if name, value, set := strings.Cut(entry, "="); set {
			m.t.Setenv(name, value)
		}
	}
}

// Run calls an example's main with the -provider flag, and checks that it prints
// each of want, in order.
func (m *Machine) Run(main func(), want ...string) {
	m.t.Helper()
	stdin, stdout := m.file(m.Stdin), m.file("")
	func() {
		defer swap(&os.Stdin, stdin)()
		defer swap(&os.Stdout, stdout)()
		defer swap(&os.Args, append([]string{"example", "-provider", m.provider}, m.Args...))()
		defer swap(&flag.CommandLine, flag.NewFlagSet("example", flag.ExitOnError))()
		main()
	}()
	printed, err := os.ReadFile(stdout.Name())
	if err != nil {
		m.t.Fatal(err)
	}
	rest := string(printed)
	for _, text := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			m.t.Fatalf("%q is missing or out of order in:\n%s", text, printed)
		}
	}
}

// Heard checks that the model's last request had text from role.
func (m *Machine) Heard(role agenttest.Role, text string) {
	m.t.Helper()
	requests := m.Model.Requests()
	if len(requests) == 0 {
		m.t.Fatal("the model got no request")
	}
	if got := requests[len(requests)-1].Text(role); !strings.Contains(got, text) {
		m.t.Errorf("the model did not get %q from the %s, only:\n%s", text, role, got)
	}
}

func (m *Machine) file(content string) *os.File {
	name := filepath.Join(m.t.TempDir(), "stream")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		m.t.Fatal(err)
	}
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { f.Close() })
	return f
}

func swap[T any](variable *T, value T) (restore func()) {
	old := *variable
	*variable = value
	return func() { *variable = old }
}
