package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/locate"
)

// DetectOptions configures [Detect]. The zero value probes every provider.
type DetectOptions struct {
	// Env changes the host's environment, as [agentrunner.Options.Env] does. If
	// it sets PATH, only that PATH is searched. Otherwise the search goes on to
	// the usual install and version-manager folders, as a launch's does.
	Env []string
	// Timeout bounds all the probes together. Zero means 15 seconds.
	Timeout time.Duration
	// Providers are the ids to probe, in any form that [Lookup] takes. Empty
	// means those of [All].
	Providers []string
}

// Auth says whether an agent has credentials. It does not say whether their
// service will accept them: only a turn can tell.
type Auth string

// The values of [Auth].
const (
	AuthSignedIn  Auth = "signed_in"
	AuthSignedOut Auth = "signed_out"
	// AuthUnknown is for an agent that could not be asked, or that may have
	// credentials where Detect does not look, or need none.
	AuthUnknown Auth = "unknown"
)

// An Agent is what [Detect] found out about one provider.
type Agent struct {
	// Provider is the id, for [Lookup].
	Provider string `json:"provider"`
	// Installed means that the provider's commands were found.
	Installed bool `json:"installed"`
	// Path is the command that a launch with the same Env starts.
	Path string `json:"path,omitempty"`
	// Version is what that command reports, such as "2.1.358".
	Version string `json:"version,omitempty"`
	// Outdated means that the command, or another that it needs, is older than
	// any that this library was tested with. It may still work.
	Outdated bool `json:"outdated,omitempty"`
	// OldestTested is the oldest tested Version, if any was tested.
	OldestTested string `json:"oldestTested,omitempty"`
	// Auth says whether it is signed in.
	Auth Auth `json:"auth"`
	// Reason says why the agent cannot run, and is empty if it can.
	Reason string `json:"reason,omitempty"`
	// Fix is the command for the user to run, to install the agent or, unless
	// it is known to be signed in, to sign in.
	Fix string `json:"fix,omitempty"`
	// SearchPath is the PATH that the probe ran with, as a launch will.
	SearchPath string `json:"searchPath,omitempty"`
}

// Ready reports whether nothing is known to keep the agent from running.
func (a Agent) Ready() bool { return a.Reason == "" }

// Detect probes the agents in parallel, and returns an entry for each provider
// in the order of opts.Providers or of [All]. A failure is that entry's Reason.
//
// It never signs in or calls a model. What a CLI writes even when it is only
// asked for its version goes to a temporary folder, which Detect removes.
func Detect(ctx context.Context, opts DetectOptions) []Agent {
	timeout := cmp.Or(opts.Timeout, 15*time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()

	ids := opts.Providers
	if len(ids) == 0 {
		for _, p := range All() {
			ids = append(ids, p.Info().ID)
		}
	}
	_, ownPath := environ.Get(opts.Env, "PATH")
	d := &detector{env: environ.Merge(os.Environ(), opts.Env), search: !ownPath}
	agents := make([]Agent, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		if p, err := Lookup(id); err != nil {
			agents[i] = Agent{Provider: id, Auth: AuthUnknown, Reason: err.Error()}
		} else {
			wg.Go(func() { agents[i] = d.detect(ctx, p.Info()) })
		}
	}
	wg.Wait()
	return agents
}

// detector is one call of Detect.
type detector struct {
	env    []string
	search bool
	asked  sync.Map // path to a func() (string, error) that asks for its version once
}

func (d *detector) detect(ctx context.Context, info agentrunner.ProviderInfo) Agent {
	how := detectionFor(info.Command)
	a := Agent{Provider: info.ID, Auth: AuthUnknown, OldestTested: how.oldest, Fix: info.Install}
	if info.Command == "" {
		a.Reason = info.ID + " has no command of its own to look for"
		return a
	}
	main, err := d.find(info.Command, d.env)
	a.Path = main.path
	var needed probed
	if err == nil && how.needs != "" {
		needed, err = d.find(how.needs, main.env)
	}
	if err != nil {
		a.Reason = err.Error()
		return a
	}
	a.Installed = true
	a.SearchPath = main.getenv("PATH")

	var wg sync.WaitGroup
	var neededOld bool
	var neededErr error
	auth := AuthUnknown
	if how.needs != "" {
		wg.Go(func() {
			how := detectionFor(how.needs)
			version, err := d.version(ctx, needed, how)
			neededOld, neededErr = olderVersion(version, how.oldest), err
		})
	}
	if how.auth != nil {
		wg.Go(func() { auth = how.auth(ctx, main) })
	}
	a.Version, err = d.version(ctx, main, how)
	wg.Wait()
	a.Outdated = olderVersion(a.Version, how.oldest) || neededOld

	if err = cmp.Or(err, neededErr); err != nil {
		a.Reason = err.Error()
		if ctx.Err() != nil { // slow, perhaps, and not broken
			a.Fix = ""
		}
		return a
	}
	a.Auth, a.Fix = auth, info.Login
	switch auth {
	case AuthSignedIn:
		a.Fix = ""
	case AuthSignedOut:
		a.Reason = info.Name + " is not signed in"
	}
	return a
}

func (d *detector) find(name string, env []string) (probed, error) {
	path, env, err := locate.Command(name, env, d.search)
	if errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("%s is not installed", name)
	}
	return probed{path, env}, err
}

// version asks each command once, though two providers may need it.
func (d *detector) version(ctx context.Context, c probed, how detection) (string, error) {
	ask, _ := d.asked.LoadOrStore(c.path, sync.OnceValues(func() (string, error) { return how.version(ctx, c) }))
	return ask.(func() (string, error))()
}
