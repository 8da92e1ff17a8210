//go:build realcli

package realcli

import (
	"testing"

	ar "github.com/agentrunner/agentrunner"
)

func TestACPSchemaCheckCanFail(t *testing.T) {
	const server = `"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":"/p","mcpServers":`
	for line, valid := range map[string]bool{
		`{` + server + `[{"name":"a","command":"a","args":[],"env":[]}]}}`:        true,
		`{` + server + `[{"name":"a","command":"a","args":[],"env":{"A":"b"}}]}}`: false,
		`{` + server + `null}}`: false,
		`{"jsonrpc":"2.0","id":0,"result":{"outcome":{"outcome":"cancelled"}}}`:                                     true,
		`{"jsonrpc":"2.0","id":0,"result":{"outcome":"cancelled"}}`:                                                 false,
		`{"jsonrpc":"2.0","id":7,"result":{}}`:                                                                      false,
		`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":"s"}}`:                                    true,
		`{"jsonrpc":"2.0","id":2,"method":"session/cancel","params":{"sessionId":"s"}}`:                             false,
		`{"method":"session/cancel","params":{"sessionId":"s"}}`:                                                    false,
		`{"jsonrpc":"2.0","id":3,"method":"session/prompt","params":{"sessionId":"s","prompt":[{"type":"image"}]}}`: false,
	} {
		err := acpViolations([]ar.RawMessage{
			{Line: []byte(`{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":{}}`)},
			{Sent: true, Line: []byte(line)},
		})
		if valid != (err == nil) {
			t.Errorf("%s: valid is %v, but the check gave: %v", line, valid, err)
		}
	}
}
