package remote

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
)

// farServers returns what the agent is given for the host's servers, and all that has crossed.
func farServers(t *testing.T, servers ...ar.MCPServer) (given []ar.MCPServer, wire func() string) {
	var (
		mu    sync.Mutex
		lines strings.Builder
	)
	agent := at.NewAgent(at.Say("Ready."))
	_, opts := startFar(t, ar.Options{Provider: agent})
	opts.MCPServers, opts.OnRaw = servers, func(m ar.RawMessage) {
		mu.Lock()
		defer mu.Unlock()
		lines.Write(m.Line)
	}
	run(t, newRunner(t, opts), "go")
	return agent.Received()[0].Options.MCPServers, func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines.String()
	}
}

// agentOf makes requests as an agent does that has been given a server.
type agentOf ar.MCPServer

func (a agentOf) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range a.Headers {
		req.Header.Set(name, value)
	}
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
}

func (a agentOf) request(ctx context.Context, t *testing.T, method, url string) *http.Response {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	must(t, err)
	req.Header.Set("X-Forwarded-Host", "elsewhere")
	response, err := a.RoundTrip(req)
	must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func TestHostToolsWorkThroughTheConnection(t *testing.T) {
	type input struct {
		Text string `json:"text"`
	}
	tools, err := hosttools.Serve("host", hosttools.Func("shout", "Shouts.", func(_ context.Context, in input) (string, error) {
		return strings.ToUpper(in.Text), nil
	}))
	must(t, err)
	defer tools.Close()
	offered, elsewhere := tools.MCPServer(), ar.MCPServer{Name: "docs", URL: "https://docs.invalid/mcp"}
	offered.Ask = true
	given, wire := farServers(t, elsewhere, offered)
	if len(given) != 2 || given[0].URL != elsewhere.URL || given[1].Name != "host" || !given[1].Ask {
		t.Fatalf("the agent was given %+v", given)
	}

	transport := &mcp.StreamableClientTransport{Endpoint: given[1].URL, HTTPClient: &http.Client{Transport: agentOf(given[1])}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	defer session.Close()
	text := strings.Repeat("ahoy ", 100_000)
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "shout", Arguments: input{text}})
	must(t, err)
	if got := result.Content[0].(*mcp.TextContent).Text; got != strings.ToUpper(text) {
		t.Errorf("the tool gave %.40q", got)
	}
	if crossed := wire(); strings.Contains(crossed, offered.URL) || strings.Contains(crossed, offered.Headers["Authorization"]) {
		t.Error("the host's address or token has crossed")
	}
}

func TestOnlyTheAgentReachesOnlyWhatWasOffered(t *testing.T) {
	var reached atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		if r.RequestURI != "/mcp?a=1" || r.Header.Get("X-Team") != "blue" || r.Header.Get("X-Forwarded-Host")+r.Header.Get("Authorization") != "" {
			t.Errorf("the server got %s with %v", r.RequestURI, r.Header)
		}
		http.Redirect(w, r, "/admin", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	given, _ := farServers(t, ar.MCPServer{Name: "host", URL: server.URL + "/mcp?a=1", Headers: map[string]string{"X-Team": "blue"}})
	agent, url := agentOf(given[0]), given[0].URL

	for _, c := range []struct {
		who         agentOf
		method, url string
		want        int
	}{
		{agentOf{}, http.MethodPost, url, http.StatusUnauthorized},
		{agent, http.MethodPost, url + "/admin", http.StatusBadGateway},
		{agent, http.MethodPut, url, http.StatusBadGateway},
		{agent, http.MethodGet, url + "?b=2", http.StatusTemporaryRedirect},
	} {
		if got := c.who.request(t.Context(), t, c.method, c.url); got.StatusCode != c.want || got.Header.Get("Location") != "" {
			t.Errorf("%s %s: %s with %v", c.method, c.url, got.Status, got.Header)
		}
	}
	if reached.Load() != 1 {
		t.Errorf("the server was reached %d times", reached.Load())
	}
}

func TestAResponseStreamsUntilEitherEndLeaves(t *testing.T) {
	left := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "data: first")
		_ = http.NewResponseController(w).Flush()
		if r.Method == http.MethodPost {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
		close(left)
	}))
	defer server.Close()
	given, _ := farServers(t, ar.MCPServer{Name: "host", URL: server.URL})
	agent := agentOf(given[0])

	ctx, hangUp := context.WithCancel(t.Context())
	if line, err := bufio.NewReader(agent.request(ctx, t, http.MethodGet, agent.URL).Body).ReadString('\n'); line != "data: first\n" {
		t.Errorf("got %q and %v", line, err)
	}
	hangUp()
	<-left

	if body, err := io.ReadAll(agent.request(t.Context(), t, http.MethodPost, agent.URL).Body); err == nil {
		t.Errorf("a response that broke off came as whole: %q", body)
	}
}
