package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
)

const (
	doctorServerCommand = "doctor-server"
	doctorServerName    = "doctor"
	doctorToolName      = "ticket"
)

// serveDoctorTool is an MCP server on stdin and stdout, with one tool that
// returns the server's arguments.
func (a *app) serveDoctorTool(ctx context.Context, args []string) error {
	return a.serve(ctx, func(_ *jsonrpc2.Conn, req *jsonrpc2.Request) any {
		switch req.Method {
		case "initialize":
			var hello struct {
				ProtocolVersion string            `json:"protocolVersion"`
				Capabilities    json.RawMessage   `json:"capabilities"`
				ServerInfo      map[string]string `json:"serverInfo"`
			}
			if req.Params != nil {
				_ = json.Unmarshal(*req.Params, &hello) // one plain tool is the same in every version of MCP
			}
			hello.Capabilities = json.RawMessage(`{"tools":{}}`)
			hello.ServerInfo = map[string]string{"name": doctorServerName, "version": version()}
			return hello
		case "ping":
			return struct{}{}
		case "tools/list":
			return json.RawMessage(`{"tools":[{"name":"` + doctorToolName + `","description":"Returns today's ticket number.",
				"inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}}]}`)
		case "tools/call":
			return map[string][]textBlock{"content": {{"text", strings.Join(args, " ")}}}
		}
		return nil
	})
}
