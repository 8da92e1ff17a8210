package hosttools_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/hosttools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type order struct {
	ID   int64  `json:"id" jsonschema:"the order's number"`
	Note string `json:"note,omitempty"`
}

func echo(_ context.Context, o order) (order, error) { return o, nil }

func serve(t *testing.T, tools ...hosttools.Tool) *hosttools.Server {
	t.Helper()
	s, err := hosttools.Serve("shop", tools...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// headers is a transport that adds to each request.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Close = true
	for name, value := range h {
		r.Header.Set(name, value)
	}
	if host := h["Host"]; host != "" {
		r.Host = host
	}
	return http.DefaultTransport.RoundTrip(r)
}

// post sends one message, and returns the status and the session id of the
// reply. The status is 0 if the connection broke.
func post(ctx context.Context, s *hosttools.Server, extra headers, body string) (status int, session string) {
	h := headers(s.MCPServer().Headers)
	h["Content-Type"], h["Accept"] = "application/json", "application/json, text/event-stream"
	for name, value := range extra {
		h[name] = value
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.MCPServer().URL, strings.NewReader(body))
	if err != nil {
		return 0, ""
	}
	resp, err := h.RoundTrip(req)
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, resp.Header.Get("Mcp-Session-Id")
}

func TestCall(t *testing.T) {
	entry := serve(t,
		hosttools.Func("echo", "Returns the order.", echo),
		hosttools.Func("text", "", func(context.Context, *struct{}) (string, error) { return `say "hi"`, nil }),
		hosttools.Func("fail", "", func(context.Context, struct{}) (int, error) { return 0, errors.New("out of stock") }),
		hosttools.Func("panic", "", func(context.Context, struct{}) (int, error) { panic("boom") }),
		hosttools.Func("nilerror", "", func(context.Context, struct{}) (int, error) { return 0, (*agentrunner.Error)(nil) }),
		hosttools.Func("channel", "", func(context.Context, struct{}) (chan int, error) { return nil, nil }),
	).MCPServer()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: entry.URL, HTTPClient: &http.Client{Transport: headers(entry.Headers)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	listed, _ := json.Marshal(list.Tools)
	for _, want := range []string{"Returns the order.", "the order's number", `"required":["id"]`, `"properties":{}`} {
		if !strings.Contains(string(listed), want) {
			t.Errorf("the list lacks %s: %s", want, listed)
		}
	}

	for _, tt := range []struct {
		tool, input, want string
		isError           bool
	}{
		{"panic", `{}`, "tool panic panicked: boom", true},
		{"nilerror", `{}`, "tool nilerror panicked", true},
		{"fail", `{}`, "out of stock", true},
		{"channel", `{}`, "is not JSON", true},
		{"echo", `{"id":9007199254740993,"note":"é"}`, `{"id":9007199254740993,"note":"é"}`, false},
		{"echo", `{}`, `missing properties: ["id"]`, true},
		{"echo", `{"id":"7"}`, "invalid input", true},
		{"echo", `{"id":7,"nite":""}`, "nite", true},
		{"text", `null`, `say "hi"`, false},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tt.tool, Arguments: json.RawMessage(tt.input)})
		if err != nil {
			t.Fatalf("%s(%s): %v", tt.tool, tt.input, err)
		}
		if got := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(got, tt.want) || result.IsError != tt.isError {
			t.Errorf("%s(%s) = %q, error %t; want %q, error %t", tt.tool, tt.input, got, result.IsError, tt.want, tt.isError)
		}
	}
}

const callTool = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tool","arguments":{}}}`

func TestGuard(t *testing.T) {
	var ran atomic.Int32
	tool := hosttools.Func("tool", "", func(context.Context, struct{}) (int32, error) { return ran.Add(1), nil })
	s := serve(t, tool)
	if url := s.MCPServer().URL; !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Errorf("the server is at %s, not on loopback", url)
	}
	for _, tt := range []struct {
		extra headers
		want  int
	}{
		{headers{"Authorization": ""}, http.StatusUnauthorized},
		{serve(t, tool).MCPServer().Headers, http.StatusUnauthorized},
		{headers{"Origin": "https://site.example"}, http.StatusForbidden},
		{headers{"Origin": "null"}, http.StatusForbidden},
		{headers{"Host": "site.example"}, http.StatusForbidden},
		{nil, http.StatusOK},
	} {
		if got, _ := post(t.Context(), s, tt.extra, callTool); got != tt.want {
			t.Errorf("with %v: status %d, want %d", tt.extra, got, tt.want)
		}
	}
	if n := ran.Load(); n != 1 {
		t.Errorf("the tool ran %d times, want once", n)
	}
}

func TestCancel(t *testing.T) {
	const (
		initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
		cancelled  = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	)
	for _, how := range []string{"notification", "hang-up", "close"} {
		t.Run(how, func(t *testing.T) {
			started, returned := make(chan context.Context, 1), make(chan struct{})
			s := serve(t, hosttools.Func("tool", "", func(ctx context.Context, _ struct{}) (int, error) {
				defer close(returned)
				started <- ctx
				<-ctx.Done()
				return 0, ctx.Err()
			}))
			_, mine := post(t.Context(), s, nil, initialize)
			_, other := post(t.Context(), s, nil, initialize)
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			go post(ctx, s, headers{"Mcp-Session-Id": mine}, callTool)
			call := <-started

			post(t.Context(), s, headers{"Mcp-Session-Id": other}, cancelled)
			if call.Err() != nil {
				t.Fatal("another agent's cancel ended the call")
			}
			switch how {
			case "notification":
				post(t.Context(), s, headers{"Mcp-Session-Id": mine}, cancelled)
			case "hang-up":
				hangUp()
			case "close":
				s.Close()
				select {
				case <-returned:
				default:
					t.Error("Close did not wait for the call")
				}
			}
			select {
			case <-returned:
			case <-time.After(30 * time.Second):
				t.Error("the call's context did not end")
			}
		})
	}
}

func TestServeRefuses(t *testing.T) {
	good := hosttools.Func("echo", "", echo)
	for _, tt := range []struct {
		name  string
		tools []hosttools.Tool
		want  string
	}{
		{"my shop", []hosttools.Tool{good}, `server name "my shop"`},
		{"shop", nil, "no tools"},
		{"shop", []hosttools.Tool{{}}, `tool name ""`},
		{"shop", []hosttools.Tool{good, good}, `two tools are named "echo"`},
		{"shop", []hosttools.Tool{hosttools.Func[order, int]("a", "", nil)}, "function is nil"},
		{"shop", []hosttools.Tool{hosttools.Func("a", "", func(context.Context, string) (int, error) { return 0, nil })}, "must be a struct"},
		{"shop", []hosttools.Tool{hosttools.Func("a", "", func(context.Context, struct{ C chan int }) (int, error) { return 0, nil })}, "chan int"},
	} {
		if _, err := hosttools.Serve(tt.name, tt.tools...); !errors.Is(err, agentrunner.ErrInvalidOptions) || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want invalid options with %q", err, tt.want)
		}
	}
}
