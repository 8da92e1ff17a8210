//go:build realcli

package realcli

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
)

// slowCall is longer than the minute after which most MCP clients give up.
const slowCall = 65 * time.Second

// TestSlowHostTool has all agents wait for a host tool side by side. Their turns
// start before TestTable, whose file sorts later, and are judged after it, so the
// wait takes none of its parallel slots.
func TestSlowHostTool(t *testing.T) {
	if os.Getenv("AGENTRUNNER_REAL_CLI") == "" {
		t.Fatal("run this test with scripts/real-cli, which keeps it from the machine's own agents")
	}
	server, err := hosttools.Serve("app", hosttools.Func("brew", "Takes a while.", func(ctx context.Context, _ struct{}) (string, error) {
		select {
		case <-time.After(slowCall):
			return "the tea is ready", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	var chosen []agent
	for _, a := range agents {
		t.Run(a.id, func(*testing.T) { chosen = append(chosen, a) }) // lets -run choose
	}
	var turns sync.WaitGroup
	defer turns.Wait()
	for _, a := range chosen {
		f := newFixture(t, a)
		if a.setup != nil {
			a.setup(f)
		}
		f.opts.MCPServers = []ar.MCPServer{server.MCPServer()}
		tag := f.script(at.CallMCP("app", "brew", `{}`), at.Say("All done."))
		turns.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), patience+slowCall)
			defer cancel()
			if _, err := ar.Run(ctx, tag, f.opts); err != nil {
				t.Errorf("%s: %v", a.id, err)
				return
			}
			requests := f.model.Requests()
			if got := requests[len(requests)-1].Text(at.RoleTool); !strings.Contains(got, "the tea is ready") {
				t.Errorf("%s: the model was told %q", a.id, got)
			}
		})
	}
	t.Parallel()
}
