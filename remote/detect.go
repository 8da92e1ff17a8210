package remote

import (
	"context"
	"io"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// Detect is [providers.Detect] on the far side of command, which is as in [Provider].
// Paths in the result are the far side's. Custom providers cannot cross, so opts must
// have none. An error means that the far side could not be asked.
func Detect(ctx context.Context, command []string, opts providers.DetectOptions) ([]providers.Agent, error) {
	if len(opts.Custom) > 0 {
		return nil, agentrunner.Errorf(agentrunner.ErrUnsupported, "custom providers cannot be detected on the far side")
	}
	d := &detection{Provider: Provider{Command: command}, params: detectParams{Env: opts.Env, Timeout: int64(opts.Timeout), Providers: opts.Providers}}
	r, err := agentrunner.NewRunner(ctx, agentrunner.Options{Provider: d, Env: opts.Env, StartTimeout: time.Minute + max(0, opts.Timeout)})
	if err != nil {
		return nil, err
	}
	return d.result.Agents, r.Close()
}

// A detection is a provider that asks for the far side's agents in place of opening a
// conversation. So its command is started, ended and explained like any other.
type detection struct {
	Provider
	params detectParams
	result detectResult
}

func (d *detection) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch, err := d.Provider.Launch(h)
	connect := launch.Connect
	launch.Connect = func(ctx context.Context, pipes io.ReadWriteCloser) (agentrunner.Agent, error) {
		connected, err := connect(ctx, pipes)
		return detector{connected, d}, err
	}
	return launch, err
}

type detector struct {
	agentrunner.Agent
	detection *detection
}

func (d detector) Open(ctx context.Context) (agentrunner.Session, error) {
	return agentrunner.Session{}, d.Agent.(*agent).call(ctx, methodDetect, d.detection.params, &d.detection.result)
}
