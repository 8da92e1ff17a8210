package cli

import (
	"cmp"
	"context"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
	"github.com/agentrunner/agentrunner/remote"
)

// With --via the agent is elsewhere, so --cwd and the paths in events are not this machine's.

// farSideDir stands for the folder when --cwd has named none.
const farSideDir = "the far side's folder"

func (c *conversation) dirName() string { return cmp.Or(c.opts.Dir, farSideDir) }

func (r *request) viaFlag() flag {
	return flag{"via", "WORD", "a command, such as ssh, that leads to \"agentrunner\nserve\" where the agent is (repeatable)", list(&r.Via)}
}

func (r *request) isRemote() bool { return len(r.Via) > 0 }

func isRemote(opts agentrunner.Options) bool {
	return opts.Provider != nil && opts.Provider.Info().Remote
}

// remoteProvider leaves it to the far side to know the agent, or to choose one.
func (r *request) remoteProvider() (agentrunner.Provider, error) {
	if r.AsksFirst {
		return nil, invalid(`with --via, give --asks-first to "agentrunner serve" on the far side`)
	}
	return remote.Provider{Agent: r.Provider, Command: r.Via}, nil
}

// detectAll looks where the agent would run.
func (r *request) detectAll(ctx context.Context) ([]providers.Agent, error) {
	opts := providers.DetectOptions{Env: r.Env}
	if r.isRemote() {
		return remote.Detect(ctx, r.Via, opts)
	}
	return providers.Detect(ctx, opts), nil
}

// agentDir is resolveDir for the folder that the agent works in.
func (r *request) agentDir(path string) (string, error) {
	if r.isRemote() {
		return path, nil
	}
	return resolveDir(path)
}
