package remote

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// options lays the host's over the server's defaults.
func (f *farSide) options(host agentOptions) (agentrunner.Options, error) {
	o, err := f.defaultsFor(host.Agent)
	if err != nil {
		return o, err
	}
	o.OnPermission, o.OnQuestion, o.OnBackground = nil, nil, nil
	o.SessionID, o.Fork, o.Access = host.SessionID, host.Fork, host.Access

	o.Dir, o.Model, o.Effort = cmp.Or(host.Dir, o.Dir), cmp.Or(host.Model, o.Model), cmp.Or(host.Effort, o.Effort)
	o.SystemPrompt, o.Command = cmp.Or(host.SystemPrompt, o.SystemPrompt), cmp.Or(host.Command, o.Command)
	o.TrustProject, o.KeepDescendants = host.TrustProject || f.server.Trusts(host.Dir), host.KeepDescendants || o.KeepDescendants
	o.StartTimeout, o.IdleTimeout = time.Duration(host.StartTimeout), time.Duration(host.IdleTimeout)
	o.RetryTimeout = cmp.Or(time.Duration(host.RetryTimeout), o.RetryTimeout)
	o.Budget = agentrunner.Budget{Tokens: cmp.Or(host.Budget.Tokens, o.Budget.Tokens), CostUSD: cmp.Or(host.Budget.CostUSD, o.Budget.CostUSD)}
	if host.OutputSchema != nil {
		o.OutputSchema = host.OutputSchema
	}
	if host.Args != nil {
		o.Args = host.Args
	}
	if host.Wrapper != nil {
		o.Wrapper = host.Wrapper
	}

	o.ReadDirs, o.WriteDirs = slices.Concat(o.ReadDirs, host.ReadDirs), slices.Concat(o.WriteDirs, host.WriteDirs)
	o.ExtraArgs, o.Env = slices.Concat(o.ExtraArgs, host.ExtraArgs), slices.Concat(o.Env, host.Env)
	o.Skills, o.MCPServers = slices.Clone(o.Skills), slices.Concat(o.MCPServers, host.MCPServers)
	return o, nil
}

// defaultsFor returns the defaults with the provider that the host has named. If they
// name another, those that only that one can take are left out.
func (f *farSide) defaultsFor(agent string) (o agentrunner.Options, err error) {
	o = f.server.Defaults
	switch given := o.Provider; {
	case agent == "" && given == nil:
		err = agentrunner.Errorf(agentrunner.ErrInvalidOptions, "no provider: name the agent to run on the far side")
	case agent == "", given != nil && strings.EqualFold(given.Info().ID, agent):
	default:
		o.Provider, err = providers.Lookup(agent)
		if err == nil && given != nil && given.Info().ID == o.Provider.Info().ID {
			o.Provider = given
		} else if given != nil {
			o.Model, o.Effort, o.Command, o.Args, o.ExtraArgs = "", "", "", nil, nil
		}
	}
	return o, err
}

// detect finds the catalogue's agents, and the one that the server was started with.
func (f *farSide) detect(ctx context.Context, params detectParams) (any, error) {
	defaults := &f.server.Defaults
	opts := providers.DetectOptions{Env: slices.Concat(defaults.Env, params.Env), Timeout: time.Duration(params.Timeout), Providers: params.Providers}
	if defaults.Provider != nil {
		opts.Custom = []agentrunner.Provider{defaults.Provider}
	}
	return detectResult{providers.Detect(ctx, opts)}, nil
}
