package cli

import (
	"context"
	"encoding/json"
	"strings"
)

const (
	doctorServerCommand = "doctor-server"
	doctorServerName    = "doctor"
	doctorToolName      = "ticket"
)

// serveDoctorTool is an MCP server on stdin and stdout, with one tool that
// returns the server's arguments.
func (a *app) serveDoctorTool(ctx context.Context, args []string) error {
	p := &peer{out: a.stdout.file}
	return serve(ctx, a.stdin, func(m incoming) {
		switch m.Method {
		case "initialize":
			var hello struct {
				ProtocolVersion string            `json:"protocolVersion"`
				Capabilities    json.RawMessage   `json:"capabilities"`
				ServerInfo      map[string]string `json:"serverInfo"`
			}
			_ = json.Unmarshal(m.Params, &hello) // one plain tool is the same in every version of MCP
			hello.Capabilities = json.RawMessage(`{"tools":{}}`)
			hello.ServerInfo = map[string]string{"name": doctorServerName, "version": version()}
			p.reply(m, hello)
		case "ping":
			p.reply(m, struct{}{})
		case "tools/list":
			p.reply(m, json.RawMessage(`{"tools":[{"name":"`+doctorToolName+`","description":"Returns today's ticket number.",
				"inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}}]}`))
		case "tools/call":
			p.reply(m, map[string][]textBlock{"content": {{"text", strings.Join(args, " ")}}})
		default:
			p.refuse(m)
		}
	})
}
