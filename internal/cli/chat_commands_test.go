package cli

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

// failsToFollow is a provider whose agent answers a change of level with an error.
type failsToFollow struct {
	agentrunner.Provider
	agentrunner.Agent
	kind agentrunner.ErrorKind
}

func (p failsToFollow) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch, err := p.Provider.Launch(h)
	connect := launch.Connect
	launch.Connect = func(ctx context.Context, conn io.ReadWriteCloser) (_ agentrunner.Agent, err error) {
		p.Agent, err = connect(ctx, conn)
		return p, err
	}
	return launch, err
}

func (p failsToFollow) SetAccess(context.Context, agentrunner.Access) (bool, error) {
	return false, agentrunner.Errorf(p.kind, "it did not follow")
}

func TestChatShowsTheLevelThatHoldsAfterAFailure(t *testing.T) {
	for kind, want := range map[agentrunner.ErrorKind]agentrunner.Access{
		agentrunner.ErrUnsupported: agentrunner.AccessReadOnly,
		agentrunner.ErrProtocol:    agentrunner.AccessFull,
	} {
		c := new(conversation)
		if err := c.open(t.Context(), agentrunner.Options{Provider: failsToFollow{Provider: agenttest.NewAgent(), kind: kind}}); err != nil {
			t.Fatal(err)
		}
		if _, err := c.changeAccess(t.Context(), "full"); !errors.Is(err, kind) || c.access() != want {
			t.Errorf("after %v the chat shows %s, want %s", err, c.access(), want)
		}
		c.close()
	}
}
