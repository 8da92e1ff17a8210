// Package hosttools gives any agent tools that are Go functions of the host.
//
// [Serve] offers them as an MCP server on loopback, behind a random token, and
// [Server.MCPServer] is the entry for [agentrunner.Options.MCPServers]. One server
// can serve any number of runners.
package hosttools

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentrunner/agentrunner"
)

// maxRequest is the most that one call may hold, in bytes.
const maxRequest = 64 << 20

// validName is what every model's API takes as part of a tool's name.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// A Server serves tools until it is closed.
type Server struct {
	name, address, authorization string

	beat    time.Duration // between two signs of life during a call
	http    http.Server
	stopped chan struct{}
	calls   calls
}

// Serve starts a server for tools. The model sees name in front of each tool's
// own. Names are made of letters, digits, "_" and "-". A bad name or tool is an
// [agentrunner.ErrInvalidOptions]. The caller must call [Server.Close].
func Serve(name string, tools ...Tool) (*Server, error) {
	if err := validate(name, tools); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("hosttools: %w", err)
	}
	s := &Server{
		name:          name,
		address:       listener.Addr().String(),
		authorization: "Bearer " + rand.Text(),
		beat:          heartbeat,
		stopped:       make(chan struct{}),
	}
	s.http.Handler = s.guard(s.calls.track(s.protocol(tools)))
	s.http.ReadHeaderTimeout = time.Minute
	s.http.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // it returns when Close is called
	}()
	return s, nil
}

func validate(name string, tools []Tool) error {
	const rule = `use 1 to 64 letters, digits, "_" and "-"`
	if !validName.MatchString(name) {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "tool server name %q: %s", name, rule)
	}
	if len(tools) == 0 {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "tool server %q has no tools", name)
	}
	seen := map[string]bool{}
	for _, tool := range tools {
		switch {
		case !validName.MatchString(tool.name):
			return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "tool name %q: %s", tool.name, rule)
		case seen[tool.name]:
			return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "two tools are named %q", tool.name)
		case tool.err != nil:
			return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "tool %q: %v", tool.name, tool.err)
		}
		seen[tool.name] = true
	}
	return nil
}

// MCPServer returns the entry that gives an agent the tools. It holds the token.
// The tools are allowed at every access level, unless the caller sets its Ask.
func (s *Server) MCPServer() agentrunner.MCPServer {
	return agentrunner.MCPServer{
		Name:    s.name,
		URL:     "http://" + s.address + "/mcp",
		Headers: map[string]string{"Authorization": s.authorization},
	}
}

// Close stops the server, ends the contexts of the running calls and waits for
// them to return. It may be called more than once, but not from a tool.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.stopped
	s.calls.close()
	return err
}

// protocol returns the MCP endpoint. It keeps no sessions, since an agent that
// is killed would never end its own.
func (s *Server) protocol(tools []Tool) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: s.name, Version: "1"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // the list never changes
	})
	for _, tool := range tools {
		server.AddTool(
			&mcp.Tool{Name: tool.name, Description: tool.description, InputSchema: tool.schema.Schema()},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				defer keepAlive(ctx, req, s.beat)()
				return tool.answer(callContext(ctx), req.Params.Arguments), nil
			})
	}
	return withStream(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: maxRequest}))
}

// guard lets in only those who have the token and are not a web page.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case r.Host != s.address:
			http.Error(w, "wrong host", http.StatusForbidden)
		case origin != "" && origin != "http://"+s.address:
			http.Error(w, "wrong origin", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(s.authorization)) != 1:
			http.Error(w, "wrong token", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
