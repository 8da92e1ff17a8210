package realcli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/cli"
	"github.com/agentrunner/agentrunner/providers"
	"github.com/agentrunner/agentrunner/remote"
)

// TestMain lets the test binary stand in as an MCP server, as a host, as a far
// side's model and, under that name, as the command.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "agentrunner" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	roles := map[string]func(string) error{"mcp-server": serveNotes, "host": runHost, "far-side": runFarSide, "far-model": runFarModel}
	if len(os.Args) != 3 || roles[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	if err := roles[os.Args[1]](os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// token is a secret that holds what agents expand in their config.
const token = "s3cret ${HOME} $HOME {env:HOME} {file:/etc/hostname} \"q\""

type note struct {
	Text string `json:"text"`
}

// serveNotes serves the tool "note", which appends a line to the file at path.
// It answers with its token.
func serveNotes(path string) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "note", Description: "Keeps a note."},
		func(_ context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, any, error) {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
			if err != nil {
				return nil, nil, err
			}
			defer file.Close()
			_, err = fmt.Fprintln(file, in.Text)
			answer := fmt.Sprintf("noted, token intact: %v", os.Getenv("NOTES_TOKEN") == token)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil, err
		})
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

// addNotes gives the agent a stdio MCP server whose notes go to f.outside(name).
func (f *fixture) addNotes(name string, ask bool) {
	if f.can.MCPStdio {
		f.opts.MCPServers = append(f.opts.MCPServers, ar.MCPServer{
			Name: name, Command: f.self(), Args: []string{"mcp-server", f.outside(name)},
			Env: map[string]string{"NOTES_TOKEN": token}, Ask: ask,
		})
	}
}

func (f *fixture) self() string {
	path, err := os.Executable()
	f.must(err)
	return path
}

// A hostJob is the turn that runHost runs.
type hostJob struct {
	Provider, Prompt, Dir string
	SessionID             string
	Access                ar.Access
	Env                   []string
	MCPServers            []ar.MCPServer
	Remote                *remote.Provider // replaces Provider
}

// job returns a turn with full access, in which the model follows steps.
func (f *fixture) job(steps ...at.Step) hostJob {
	job := hostJob{
		Provider: f.agent.id, Prompt: f.script(steps...), Dir: f.opts.Dir,
		Access: ar.AccessFull, Env: f.opts.Env, MCPServers: f.opts.MCPServers,
	}
	if far, ok := f.opts.Provider.(remote.Provider); ok {
		job.Remote = &far
	}
	return job
}

// hostCommand returns a process that runs job, with env added to its own.
func (f *fixture) hostCommand(job hostJob, env ...string) *exec.Cmd {
	data, err := json.Marshal(job)
	f.must(err)
	host := exec.CommandContext(f.ctx, f.self(), "host", f.write(f.outside("job.json"), string(data)))
	host.Env = append(os.Environ(), env...)
	return host
}

// startHost starts such a process. Its kill may be called twice.
func (f *fixture) startHost(job hostJob, env ...string) (kill func()) {
	host := f.hostCommand(job, env...)
	host.Stderr = os.Stderr
	f.must(host.Start())
	return sync.OnceFunc(func() {
		_ = host.Process.Kill() // it may have ended
		_ = host.Wait()         // it was killed
	})
}

func runHost(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var job hostJob
	if err := json.Unmarshal(data, &job); err != nil {
		return err
	}
	provider, err := providers.Lookup(job.Provider)
	if err != nil {
		return err
	}
	if job.Remote != nil {
		provider = *job.Remote
	}
	_, err = ar.Run(context.Background(), job.Prompt, ar.Options{
		Provider: provider, Dir: job.Dir, Env: job.Env, MCPServers: job.MCPServers,
		SessionID: job.SessionID, Access: job.Access, SystemPrompt: houseRules, StartTimeout: patience,
	})
	return err
}
