package remote

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// These are the places where a connection could make a difference that a host would feel.

func TestRefusedApprovalIsNotRemembered(t *testing.T) {
	var r *ar.Runner
	agent, asked := at.NewAgent(at.Shell("make"), at.Say("Done."), at.EndTurn(), at.Shell("make"), at.Say("Done.")), 0
	r = newRunner(t, ar.Options{Provider: pipeTo(t, agent), OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
		asked++
		return ar.Decision{Allow: true, Remember: true}, r.SetAccess(ctx, ar.AccessReadOnly)
	}})
	run(t, r, "one")
	must(t, r.SetAccess(t.Context(), ar.AccessAsk))
	if run(t, r, "two"); asked != 2 {
		t.Errorf("the host was asked %d times", asked)
	}
}

func TestServersTrustStaysInItsFolder(t *testing.T) {
	trusted := t.TempDir()
	for dir, want := range map[string]bool{"": true, trusted: true, t.TempDir(): false} {
		agent := at.NewAgent(at.Say("Done."))
		p := pipeTo(t, agent)
		p.defaults.Dir, p.defaults.TrustProject = trusted, true
		if run(t, newRunner(t, ar.Options{Provider: p, Dir: dir}), "go"); agent.Received()[0].Options.TrustProject != want {
			t.Errorf("whether %q is trusted is %v", dir, !want)
		}
	}
}

func TestHostServerMayAddASlash(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	routes.HandleFunc("POST /mcp/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	server := httptest.NewServer(routes)
	defer server.Close()
	servers := newHostServers([]ar.MCPServer{{Name: "notes", URL: server.URL + "/mcp"}, {Name: "named", URL: "http://app.localhost./mcp"}})
	defer servers.close()
	var statuses []int
	must(t, servers.forward(t.Context(), httpRequest{Server: "notes", Method: http.MethodPost}, func(part httpPart) error {
		statuses = append(statuses, part.Status)
		return nil
	}))
	if !slices.Equal(statuses, []int{http.StatusAccepted}) || len(servers.others) > 0 {
		t.Errorf("the statuses are %v, and %v would cross to the far side", statuses, servers.others)
	}
}

func TestLogHasNoEncodedSecret(t *testing.T) {
	const attached, prompt = "the attached secret", "a private prompt here"
	var log bytes.Buffer
	_, opts := startFar(t, ar.Options{Provider: at.NewAgent(at.Say("Done."))})
	opts.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r := newRunner(t, opts)
	run(t, r, prompt, ar.WithFile(write(t, filepath.Join(t.TempDir(), "notes.txt"), []byte(attached), 0o600)))
	must(t, r.Rewind(t.Context(), 1))
	must(t, r.Close())
	for _, text := range []string{attached, prompt} {
		if strings.Contains(log.String(), base64.StdEncoding.EncodeToString([]byte(text))) || !strings.Contains(log.String(), methodWriteFile) {
			t.Errorf("the log has %q, or lacks the protocol", text)
		}
	}
}

func TestStartThatHangsHasTheAgentsStderr(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the agent is a shell script")
	}
	_, opts := startFar(t, ar.Options{Provider: providers.ACP()})
	opts.Command, opts.Args = "/bin/sh", []string{"-c", "echo please log in first >&2; while read -r line; do :; done"}
	opts.Env, opts.Access, opts.StartTimeout = []string{"HOME=" + t.TempDir()}, ar.AccessFull, time.Second
	_, err := ar.NewRunner(t.Context(), opts)
	if failure := wantKind(t, err, ar.ErrTimeout); !strings.Contains(failure.Stderr, "please log in first") {
		t.Errorf("the error is %+v", failure)
	}
}

func TestInterruptOnASlowLinkLosesNothing(t *testing.T) {
	for _, reads := range []int{8, 24} { // the latter take longer than an agent gets to stop
		synctest.Test(t, func(t *testing.T) {
			steps := slices.Repeat([]at.Step{at.ReadFile("a").Returns(strings.Repeat("x", 256<<10), 0)}, reads)
			for i := range 60 {
				steps = append(steps, at.WriteFile(fmt.Sprint("f", i), "x"))
			}
			p := pipeTo(t, at.NewAgent(append(steps, at.Say("Once "), at.Stall())...))
			p.rate = 400 << 10
			r := newRunner(t, ar.Options{Provider: p, Access: ar.AccessFull})
			stream, err := r.Stream(t.Context(), "go")
			must(t, err)
			time.AfterFunc(200*time.Millisecond, func() { _ = r.Interrupt(t.Context()) })
			events := at.Collect(t, stream)
			last := events[len(events)-1]
			edits := slices.DeleteFunc(events, func(e ar.CodingAgentEvent) bool { return e.Type != ar.EventToolEnd || e.Kind != ar.ToolEdit })
			if len(edits) != 60 || last.StopReason != ar.StopInterrupted || last.Output != "Once " {
				t.Errorf("behind %d reads, %d edits were reported, and the turn ended with %+v", reads, len(edits), last)
			}
			must(t, r.Close())
			time.Sleep(time.Minute) // for a write that is still being throttled
		})
	}
}

func TestFarSideThatIsStoppedHasCrashed(t *testing.T) {
	agent := at.NewAgent(at.Say("Working "), at.Stall())
	life, stop := context.WithCancel(t.Context())
	defer stop()
	far := listen(t, func(conn net.Conn) { _ = Serve(life, conn, conn, ar.Options{Provider: agent}) })
	r := newRunner(t, ar.Options{Provider: Provider{Command: far.command}})
	if failure := play(t.Context(), t, r, "go", stop).Error; failure == nil || failure.Kind != ar.ErrCrashed || !failure.Retryable {
		t.Errorf("the turn ended with %+v", failure)
	}
}

func TestFarSideThatHearsNothingHasCrashed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipeTo(t, at.NewAgent(at.Say("Working "), at.Stall(), at.EndTurn(), at.Say("Back.")))
		r := newRunner(t, ar.Options{Provider: p})
		wantKind(t, play(t.Context(), t, r, "go", func() { close(p.link(0).mute) }).Error, ar.ErrCrashed)
		run(t, r, "again")
	})
}
