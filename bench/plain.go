package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/internal/scratch"
)

// preparePlain is [recording.prepare] for a client with none of agentrunner's
// settings. It starts the same executable, and says only what the protocol requires.
func (r *recording) preparePlain(ctx context.Context, opts agentrunner.Options) (*bare, error) {
	id, cwd := opts.Provider.Info().ID, fake.Quote(opts.Dir)
	args, env := r.launch.words, []string{"PWD=" + opts.Dir}
	var lines map[string]string
	switch id {
	case fake.Claude:
		args = strings.Fields("-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages")
		lines = map[string]string{
			"initialize": `{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}`,
			"user":       `{"type":"user","message":{"role":"user"}}`,
		}
	case fake.Pi:
		args, lines = []string{"--mode", "rpc"}, map[string]string{"prompt": `{"type":"prompt"}`}
	case fake.Codex:
		args, lines = []string{"app-server"}, requests(map[string]string{
			"initialize":   `{"clientInfo":{"name":"bench","version":"1"}}`,
			"thread/start": `{"cwd":` + cwd + `}`,
			"turn/start":   `{}`,
		})
	case "cline":
		// Over ACP it needs these to find a model, and would leave the work to a daemon.
		env = append(env, "CLINE_PROVIDER=scripted", "CLINE_MODEL=one", "CLINE_API_KEY="+scratch.Key, "CLINE_SESSION_BACKEND_MODE=local")
		fallthrough
	default:
		lines = requests(map[string]string{
			"initialize":     `{"protocolVersion":1,"clientCapabilities":{}}`,
			"session/new":    `{"cwd":` + cwd + `,"mcpServers":[]}`,
			"session/prompt": `{}`,
		})
	}
	cmd := exec.CommandContext(ctx, r.launch.path, args...)
	cmd.Dir, cmd.Env = opts.Dir, environ.Merge(os.Environ(), slices.Concat(opts.Env, env))
	return &bare{protocol: protocolOf(id), files: io.NopCloser(nil), cmd: cmd, lines: lines}, nil
}

// requests makes JSON-RPC requests out of each method's parameters.
func requests(params map[string]string) map[string]string {
	lines := map[string]string{}
	for method, p := range params {
		lines[method] = `{"jsonrpc":"2.0","id":0,"method":"` + method + `","params":` + p + `}`
	}
	return lines
}
