package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

const bodyPartSize = 64 << 10

// hostServers makes the agent's requests to the MCP servers on the host's loopback.
// The far side picks a server by its name. It never chooses an address, and never
// sees a server's URL or headers.
type hostServers struct {
	onLoopback, others []agentrunner.MCPServer
	// transport uses no proxy.
	transport http.Transport
}

func newHostServers(servers []agentrunner.MCPServer) *hostServers {
	s := &hostServers{}
	for _, server := range servers {
		if isOnLoopback(server.URL) {
			s.onLoopback = append(s.onLoopback, server)
		} else {
			s.others = append(s.others, server)
		}
	}
	return s
}

func isOnLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	name := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
	ip := net.ParseIP(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

func (s *hostServers) offered() (offered []hostServer) {
	for _, server := range s.onLoopback {
		offered = append(offered, hostServer{Name: server.Name, Ask: server.Ask})
	}
	return offered
}

// forward makes a request, and passes the response to send as it comes.
func (s *hostServers) forward(ctx context.Context, far httpRequest, send func(httpPart) error) error {
	req, err := s.newRequest(ctx, far)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &s.transport, CheckRedirect: stayOnEndpoint}
	response, err := client.Do(req)
	if err != nil {
		return errors.New("the host cannot reach the server")
	}
	defer response.Body.Close()
	if err := send(httpPart{Exchange: far.Exchange, Status: response.StatusCode, Headers: protocolHeaders(response.Header)}); err != nil {
		return err
	}
	for buffer := make([]byte, bodyPartSize); ; {
		n, err := response.Body.Read(buffer)
		if n > 0 {
			if err := send(httpPart{Exchange: far.Exchange, Body: buffer[:n]}); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New("the server's response broke off")
		}
	}
}

// stayOnEndpoint follows a redirect only as from /mcp to /mcp/, which many servers make.
// The host has offered nothing else at that address.
func stayOnEndpoint(next *http.Request, earlier []*http.Request) error {
	endpoint := func(u *url.URL) string { return u.Scheme + "://" + u.Host + strings.TrimSuffix(u.Path, "/") }
	if len(earlier) > 1 || endpoint(next.URL) != endpoint(earlier[0].URL) {
		return http.ErrUseLastResponse
	}
	return nil
}

func (s *hostServers) newRequest(ctx context.Context, far httpRequest) (*http.Request, error) {
	i := slices.IndexFunc(s.onLoopback, func(server agentrunner.MCPServer) bool { return server.Name == far.Server })
	if i < 0 || !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, far.Method) {
		return nil, errors.New("the host offers no such server or method")
	}
	server := s.onLoopback[i]
	req, err := http.NewRequestWithContext(ctx, far.Method, server.URL, bytes.NewReader(far.Body))
	if err != nil {
		return nil, errors.New("the server's URL is not valid")
	}
	req.Header = protocolHeaders(far.Headers)
	for name, value := range server.Headers {
		req.Header.Set(name, value)
	}
	return req, nil
}

// protocolHeaders returns those that MCP needs. No other crosses, in either direction.
func protocolHeaders(all http.Header) http.Header {
	kept := http.Header{}
	for name, values := range all {
		name = http.CanonicalHeaderKey(name)
		if strings.HasPrefix(name, "Mcp-") || name == "Accept" || name == "Content-Type" || name == "Last-Event-Id" {
			kept[name] = values
		}
	}
	return kept
}

func (s *hostServers) close() { s.transport.CloseIdleConnections() }
