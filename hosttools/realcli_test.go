//go:build realcli

package hosttools_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
	"github.com/agentrunner/agentrunner/providers"
)

// TestRealAgents checks what depends on an agent's MCP client: that the model
// hears of a panic, and that a call's context ends when its turn is interrupted.
// A proxy that refuses everything must not get in the way.
func TestRealAgents(t *testing.T) {
	if os.Getenv("AGENTRUNNER_REAL_CLI") == "" {
		t.Fatal("run this with scripts/real-cli test")
	}
	for _, provider := range []agentrunner.Provider{providers.Claude(), providers.Codex(), providers.OpenCode(), providers.PiRPC(), providers.Gemini(), providers.Copilot(), providers.Qwen(), providers.Cline()} {
		t.Run(provider.Info().ID, func(t *testing.T) {
			started := make(chan context.Context, 1)
			s := serve(t,
				hosttools.Func("fall", "Panics.", func(context.Context, struct{}) (int, error) { panic("boom") }),
				hosttools.Func("wait", "Waits.", func(ctx context.Context, _ struct{}) (int, error) {
					started <- ctx
					<-ctx.Done()
					return 0, ctx.Err()
				}))
			model := agenttest.NewModel(agenttest.CallMCP("shop", "fall", "{}"), agenttest.CallMCP("shop", "wait", "{}"))
			defer model.Close()
			home, err := agenttest.NewHome(t.TempDir(), provider.Info().ID, model)
			if err != nil {
				t.Fatal(err)
			}
			proxy := httptest.NewServer(http.NotFoundHandler())
			defer proxy.Close()
			home.Env = append(home.Env, "HTTP_PROXY="+proxy.URL, "http_proxy="+proxy.URL)
			r, err := agentrunner.NewRunner(t.Context(), agentrunner.Options{
				Provider: provider, Dir: t.TempDir(), Env: home.Env, MCPServers: []agentrunner.MCPServer{s.MCPServer()},
			})
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			ended := make(chan error, 1)
			go func() {
				_, err := r.Run(t.Context(), "go")
				ended <- err
			}()
			var call context.Context
			select {
			case call = <-started:
			case err := <-ended:
				t.Fatalf("the turn ended before the second call: %v", err)
			}
			requests := model.Requests()
			if got := requests[len(requests)-1].Text(agenttest.RoleTool); !strings.Contains(got, "tool fall panicked: boom") {
				t.Errorf("the model was told %q", got)
			}

			if err := r.Interrupt(t.Context()); err != nil {
				t.Fatal(err)
			}
			select {
			case <-call.Done():
			case <-time.After(20 * time.Second):
				t.Error("the call's context did not end")
			}
		})
	}
}
