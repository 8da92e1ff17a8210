package serve

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// A plainConversation is the [Translator] of plain ACP.
type plainConversation struct {
	*plain
	conversation   *Conversation
	resumedID      string                         // empty for a new conversation
	history        []agentrunner.CodingAgentEvent // until it has been replayed
	skippedServers []string

	mu         sync.Mutex // guards the fields below
	settings   settings
	lastChange chan struct{} // closes when the latest change of a setting has been made
	tools      map[string]*runningTool
	spent      agentrunner.Usage // by the turns that have ended
	uploads    string            // a folder for the files that prompts carry, once one has
}

// openRequest is the parameters of session/new, load and resume.
type openRequest struct {
	SessionID      string      `json:"sessionId"`
	Dir            string      `json:"cwd"`
	AdditionalDirs []string    `json:"additionalDirectories"`
	Servers        []mcpServer `json:"mcpServers"`
	SystemPrompt   *struct {
		Mode    string         `json:"mode"`
		Content []contentBlock `json:"content"`
	} `json:"systemPrompt"`
}

type mcpServer struct {
	Type    string   `json:"type"`
	Name    string   `json:"name"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Env     pairs    `json:"env"`
	URL     string   `json:"url"`
	Headers pairs    `json:"headers"`
}

type pairs []struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type openResponse struct {
	SessionID string         `json:"sessionId,omitempty"`
	Modes     modeState      `json:"modes"`
	Options   []configOption `json:"configOptions"`
}

func (p *plain) Open(ctx context.Context, c *Conversation, call rpc.Request) (opts agentrunner.Options, _ Translator, err error) {
	req, err := Decode[openRequest](call.Params)
	if err != nil {
		return opts, nil, err
	}
	if opts, err = p.optionsIn(req.Dir); err != nil {
		return opts, nil, err
	}
	var skipped []string
	if !opts.Provider.Capabilities().MCPStdio {
		skipped = req.dropStdioServers()
	}
	if err := req.addTo(&opts); err != nil {
		return opts, nil, err
	}
	if call.Method != MethodNew {
		if opts.SessionID = req.SessionID; req.SessionID == "" {
			return opts, nil, invalid("%s needs a sessionId", call.Method)
		}
	}
	t := &plainConversation{
		plain: p, conversation: c, resumedID: opts.SessionID, skippedServers: skipped, tools: map[string]*runningTool{},
		settings: settings{access: opts.Access, model: opts.Model, effort: opts.Effort},
	}
	if call.Method == MethodLoad {
		t.history, err = agentrunner.History(ctx, opts)
	}
	return opts, t, err
}

// optionsIn returns the defaults for a folder that the client has named, or not.
func (p *plain) optionsIn(dir string) (opts agentrunner.Options, err error) {
	opts = p.server.Defaults
	opts.SessionID, opts.Fork = "", false
	if opts.Provider.Capabilities().Approvals {
		opts.Access = cmp.Or(opts.Access, agentrunner.AccessAsk)
	}
	opts.Access = cmp.Or(opts.Access, agentrunner.AccessReadOnly)
	if dir == "" {
		opts.Dir, err = filepath.Abs(opts.Dir)
		return opts, err
	}
	opts.TrustProject = p.server.Trusts(dir)
	opts.Dir = dir
	return opts, checkAbsolute(dir)
}

func checkAbsolute(dir string) error {
	if !filepath.IsAbs(dir) {
		return invalid("the folder %q is not an absolute path", dir)
	}
	return nil
}

// dropStdioServers returns their names. The protocol gives an agent no way to say that
// it takes none, so they are no fault of the client's.
func (req *openRequest) dropStdioServers() (names []string) {
	req.Servers = slices.DeleteFunc(req.Servers, func(s mcpServer) bool {
		if s.Command != "" {
			names = append(names, s.Name)
		}
		return s.Command != ""
	})
	return names
}

// freeName numbers a name that one of the servers has.
func freeName(name string, servers []agentrunner.MCPServer) string {
	free := name
	for n := 2; slices.ContainsFunc(servers, func(s agentrunner.MCPServer) bool { return s.Name == free }); n++ {
		free = name + "-" + strconv.Itoa(n)
	}
	return free
}

// addTo adds what the client asks for to the defaults, whose slices it leaves alone.
func (req openRequest) addTo(opts *agentrunner.Options) error {
	for _, dir := range req.AdditionalDirs {
		if err := checkAbsolute(dir); err != nil {
			return err
		}
	}
	opts.WriteDirs = slices.Concat(opts.WriteDirs, req.AdditionalDirs)

	opts.MCPServers = slices.Clone(opts.MCPServers)
	for _, s := range req.Servers {
		if !slices.Contains([]string{"", "stdio", "http"}, s.Type) {
			return invalid("the MCP server %q has the type %q: only stdio and http are supported", s.Name, s.Type)
		}
		server := s.options()
		server.Name = freeName(server.Name, opts.MCPServers)
		opts.MCPServers = append(opts.MCPServers, server)
	}

	if req.SystemPrompt == nil {
		return nil
	}
	if req.SystemPrompt.Mode != "append" {
		return invalid("a system prompt can only be appended, so its mode cannot be %q", req.SystemPrompt.Mode)
	}
	for _, block := range req.SystemPrompt.Content {
		if block.Type != "text" {
			return invalid("a system prompt takes only text, not %q", block.Type)
		}
		opts.SystemPrompt = strings.TrimSpace(opts.SystemPrompt + "\n\n" + block.Text)
	}
	return nil
}

// notInServerName matches what an editor allows in a server's name, and agents do not.
var notInServerName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// options puts the server's tools under the access level. An editor passes on
// every server that its user has, and expects the modes to hold for them.
func (s mcpServer) options() agentrunner.MCPServer {
	return agentrunner.MCPServer{
		Name: notInServerName.ReplaceAllString(s.Name, "_"), Ask: true,
		Command: s.Command, Args: s.Args, Env: s.Env.byName(), URL: s.URL, Headers: s.Headers.byName(),
	}
}

func (list pairs) byName() map[string]string {
	values := map[string]string{}
	for _, pair := range list {
		values[pair.Name] = pair.Value
	}
	return values
}

func (t *plainConversation) Opened(ctx context.Context) (any, error) {
	var reply openResponse
	if t.resumedID == "" {
		reply.SessionID = t.conversation.ID
	} else {
		t.conversation.ID = t.resumedID // the reply has no way to name another
	}
	runner := t.conversation.Runner
	// A conversation is of use without the choice of a model, so a failure only hides that.
	var models []agentrunner.Model
	if runner.Capabilities().ListModels {
		models, _ = runner.Models(ctx)
	}
	s := t.changeSettings(func(s *settings) { s.can, s.models = runner.Capabilities(), models })
	reply.Modes, reply.Options = s.modes(), s.options()

	for _, e := range t.history {
		t.Event(e)
	}
	t.history = nil
	if err := ctx.Err(); err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrCanceled, "%w", err)
	}
	return reply, nil
}

func (t *plainConversation) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.uploads != "" {
		_ = os.RemoveAll(t.uploads)
	}
}
