package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/locate"
	"github.com/agentrunner/agentrunner/probe"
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
	// means those of [All], and then those of Custom.
	Providers []string
	// Custom are providers from outside the catalogue. One with the id of an
	// entry of the catalogue takes its place. A [probe.Prober] is examined as it
	// says, and any other is asked for --version.
	Custom []agentrunner.Provider
}

// Auth says whether an agent has credentials. It does not say whether their
// service will accept them: only a turn can tell.
type Auth = probe.Auth

// The values of [Auth].
const (
	AuthSignedIn  = probe.AuthSignedIn
	AuthSignedOut = probe.AuthSignedOut
	AuthUnknown   = probe.AuthUnknown // it could not be asked, or may have or need none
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
		for _, p := range slices.Concat(All(), opts.Custom) {
			if id := p.Info().ID; !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	_, ownPath := environ.Get(opts.Env, "PATH")
	d := &detector{env: environ.Merge(os.Environ(), opts.Env), search: !ownPath}
	agents := make([]Agent, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		if p, err := opts.lookup(id); err != nil {
			agents[i] = Agent{Provider: id, Auth: AuthUnknown, Reason: err.Error()}
		} else {
			wg.Go(func() { agents[i] = d.detect(ctx, p) })
		}
	}
	wg.Wait()
	return agents
}

func (o DetectOptions) lookup(id string) (agentrunner.Provider, error) {
	for _, p := range o.Custom {
		if strings.EqualFold(p.Info().ID, id) {
			return p, nil
		}
	}
	return Lookup(id)
}

// detector is one call of Detect.
type detector struct {
	env    []string
	search bool
	asked  sync.Map // path to a func() (string, error) that asks for its version once
}

// target is a command that was found, and how to examine it.
type target struct {
	probe.Command
	spec probe.Spec
}

func (d *detector) detect(ctx context.Context, p agentrunner.Provider) Agent {
	info := p.Info()
	var spec probe.Spec
	if prober, ok := p.(probe.Prober); ok {
		spec = prober.Detection()
	}
	a := Agent{Provider: info.ID, Auth: AuthUnknown, OldestTested: spec.OldestTested, Fix: info.Install}
	if info.Command == "" {
		a.Reason = info.ID + " has no command of its own to look for"
		return a
	}
	targets, err := d.find(info.Command, spec, d.env)
	main := targets[0]
	a.Path = main.Path
	if err != nil {
		a.Reason = err.Error()
		return a
	}
	a.Installed, a.SearchPath = true, main.Getenv("PATH")

	var wg sync.WaitGroup
	auth := AuthUnknown
	if spec.Auth != nil {
		wg.Go(func() { auth = spec.Auth(ctx, main.Command) })
	}
	versions, errs := make([]string, len(targets)), make([]error, len(targets))
	for i, t := range targets {
		wg.Go(func() { versions[i], errs[i] = d.version(ctx, t) })
	}
	wg.Wait()
	a.Version = versions[0]
	for i, t := range targets {
		a.Outdated = a.Outdated || t.spec.Outdated(versions[i])
	}

	if err := cmp.Or(errs...); err != nil {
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

// find returns a command, followed by those that it needs. With an error, the
// last of them is the one that is missing.
func (d *detector) find(name string, spec probe.Spec, env []string) ([]target, error) {
	path, env, err := locate.Command(name, env, d.search)
	if errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("%s is not installed", name)
	}
	targets := []target{{probe.Command{Path: path, Env: env}, spec}}
	for _, needed := range slices.Sorted(maps.Keys(spec.Needs)) {
		if err != nil {
			break
		}
		var more []target
		more, err = d.find(needed, spec.Needs[needed], env)
		targets = append(targets, more...)
	}
	return targets, err
}

// version asks each command once, though two providers may need it.
func (d *detector) version(ctx context.Context, t target) (string, error) {
	version := t.spec.Version
	if version == nil {
		version = probe.VersionFlag("--version")
	}
	ask, _ := d.asked.LoadOrStore(t.Path, sync.OnceValues(func() (string, error) { return version(ctx, t.Command) }))
	return ask.(func() (string, error))()
}
