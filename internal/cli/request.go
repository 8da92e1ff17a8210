package cli

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/providers"
)

// A request is what the user asks for. The exported fields are the JSON of
// --file, and flags set the same fields.
type request struct {
	Prompt          string                  `json:"prompt"`
	Provider        string                  `json:"provider"`
	Dir             string                  `json:"dir"`
	Model           string                  `json:"model"`
	Effort          string                  `json:"effort"`
	SystemPrompt    string                  `json:"systemPrompt"`
	Skills          []agentrunner.Skill     `json:"skills"`
	MCPServers      []agentrunner.MCPServer `json:"mcpServers"`
	OutputSchema    *json.RawMessage        `json:"outputSchema"`
	SessionID       string                  `json:"sessionId"`
	Fork            bool                    `json:"fork"`
	Access          string                  `json:"access"`
	ReadDirs        []string                `json:"readDirs"`
	WriteDirs       []string                `json:"writeDirs"`
	AsksFirst       bool                    `json:"asksFirst"`
	TrustProject    bool                    `json:"trustProject"`
	Command         string                  `json:"command"`
	Args            []string                `json:"args"`
	ExtraArgs       []string                `json:"extraArgs"`
	Wrapper         []string                `json:"wrapper"`
	Via             []string                `json:"via"`
	Env             []string                `json:"env"`
	KeepDescendants bool                    `json:"keepDescendants"`
	StartTimeout    duration                `json:"startTimeout"`
	IdleTimeout     duration                `json:"idleTimeout"`
	RetryTimeout    duration                `json:"retryTimeout"`
	SleepAfter      duration                `json:"sleepAfter"`
	Budget          agentrunner.Budget      `json:"budget"`
	Plan            bool                    `json:"plan"`
	Attach          []string                `json:"attach"`

	systemPromptFlag             bool
	systemPromptFile, schemaFile string
	mcpFiles, imageFiles         []string
	timeout                      duration
}

// flags returns the flags that run and chat share.
func (r *request) flags(defaultAccess, timeoutCovers string) []flagGroup {
	return []flagGroup{
		{"Agent", []flag{
			r.providerFlag(),
			{"cwd", "DIR", "the folder to work in (default: this one)", nonEmpty(&r.Dir)},
			r.modelFlag(),
			{"effort", "LEVEL", "the reasoning effort, such as low or high", nonEmpty(&r.Effort)},
			{"resume", "ID", "continue the conversation with this id", nonEmpty(&r.SessionID)},
			{"fork", "", "continue in a copy, and leave the original", toggle(&r.Fork)},
		}},
		{"Access", []flag{
			{"access", "LEVEL", "read-only, ask, edit or full (default: " + defaultAccess + ")", nonEmpty(&r.Access)},
			{"read-dir", "DIR", "another folder that the agent may read (repeatable)", pathList(&r.ReadDirs)},
			{"write-dir", "DIR", "another folder that counts as inside (repeatable)", pathList(&r.WriteDirs)},
			r.asksFirstFlag(),
			r.trustFlag(),
			{"plan", "", "ask for plans, and change nothing at any level", toggle(&r.Plan)},
		}},
		{"Context", []flag{
			{"system-prompt", "TEXT", "add to the agent's system prompt", func(s string) error {
				r.SystemPrompt, r.systemPromptFlag = s, true
				return nil
			}},
			{"system-prompt-file", "FILE", "the same, from a file", nonEmpty(&r.systemPromptFile)},
			{"skill", "PATH", "a folder with a SKILL.md (repeatable)", func(s string) error {
				r.Skills = append(r.Skills, agentrunner.Skill{Path: s})
				return nil
			}},
			{"image", "FILE", "a picture for the first prompt (repeatable)", list(&r.imageFiles)},
			{"attach", "FILE", "any file for the first prompt (repeatable)", pathList(&r.Attach)},
			{"mcp-config", "FILE", "an editor's or agent's MCP servers (repeatable)", list(&r.mcpFiles)},
			{"output-schema", "FILE", "a JSON Schema that the answer must fit", nonEmpty(&r.schemaFile)},
		}},
		{"Limits", []flag{
			{"timeout", "DURATION", "a limit for " + timeoutCovers + ", such as 90s or 5m", r.timeout.set},
			{"idle-timeout", "DURATION", "a limit for the agent's silence (default: 30m)", r.IdleTimeout.set},
			{"retry-timeout", "DURATION", "a limit for retries of a failing model", r.RetryTimeout.set},
			{"max-tokens", "COUNT", "stop a turn that has used so many, in and out", positiveCount(&r.Budget.Tokens)},
			{"max-cost", "DOLLARS", "stop a turn that has cost so much", positiveAmount(&r.Budget.CostUSD)},
		}},
		{"Process", append(r.launchFlags(), r.viaFlag())},
	}
}

func (r *request) providerFlag() flag {
	var ids []string
	for _, p := range providers.All() {
		ids = append(ids, p.Info().ID)
	}
	var rows []string
	for row := range slices.Chunk(ids, 5) {
		rows = append(rows, strings.Join(row, ", "))
	}
	return flag{"provider", "ID", strings.Join(rows, ",\n") + ",\nor acp with --command (default: first installed)", nonEmpty(&r.Provider)}
}

func (r *request) trustFlag() flag {
	return flag{"trust-project", "", "let the folder's own hooks and MCP servers run", toggle(&r.TrustProject)}
}

func (r *request) modelFlag() flag {
	return flag{"model", "NAME", "the model, by the agent's own name for it", nonEmpty(&r.Model)}
}

func (r *request) asksFirstFlag() flag {
	return flag{"asks-first", "", "for acp: the agent asks before it changes\nanything, so access can be less than full", toggle(&r.AsksFirst)}
}

func (r *request) launchFlags() []flag {
	return []flag{
		{"command", "PATH", "the agent's executable", nonEmpty(&r.Command)},
		{"arg", "WORD", "replace its default arguments (repeatable)", list(&r.Args)},
		{"extra-arg", "WORD", "add to its default arguments (repeatable)", list(&r.ExtraArgs)},
		{"wrapper", "WORD", "a command to run it under (repeatable)", list(&r.Wrapper)},
		r.envFlag(),
	}
}

func (r *request) envFlag() flag {
	return flag{"env", "KEY=VALUE", "set a variable; a bare KEY unsets (repeatable)", list(&r.Env)}
}

// load reads the files that flags name, and returns the first prompt's attachments.
func (r *request) load(ctx context.Context) (attachments []agentrunner.PromptOption, err error) {
	if r.systemPromptFile != "" {
		if r.systemPromptFlag {
			return nil, invalid("give --system-prompt or --system-prompt-file, not both")
		}
		if r.SystemPrompt, err = fileSource("--system-prompt-file", r.systemPromptFile).text(ctx); err != nil {
			return nil, err
		}
		if r.SystemPrompt == "" {
			return nil, invalid("--system-prompt-file %s is empty", r.systemPromptFile)
		}
	}
	if r.schemaFile != "" {
		r.OutputSchema = new(json.RawMessage)
		if err := fileSource("--output-schema", r.schemaFile).json(ctx, r.OutputSchema); err != nil {
			return nil, err
		}
	}
	for _, path := range r.mcpFiles {
		servers, err := readMCPFile(ctx, path, r.Dir, r.Env)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(servers, runsInDir); i >= 0 && r.isRemote() {
			return nil, invalid(`--mcp-config %s, server %q: a "cwd" does not work with --via`, path, servers[i].Name)
		}
		r.MCPServers = append(r.MCPServers, servers...)
	}
	for _, path := range r.imageFiles {
		data, err := fileSource("--image", path).bytes(ctx)
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, agentrunner.WithImage(data))
	}
	for _, path := range r.Attach {
		// The library checks it too, but in a chat only after the user has typed.
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil, invalid("--attach: there is no regular file %q", path)
		}
		attachments = append(attachments, agentrunner.WithFile(path))
	}
	return attachments, nil
}

// options returns the request in the library's terms.
func (r *request) options(ctx context.Context) (opts agentrunner.Options, err error) {
	opts = r.optionsWithoutProvider()
	opts.Provider, err = r.provider(ctx)
	return opts, err
}

func (r *request) optionsWithoutProvider() agentrunner.Options {
	opts := agentrunner.Options{
		Dir: r.Dir, Model: r.Model, Effort: r.Effort,
		SystemPrompt: r.SystemPrompt, Skills: r.Skills, MCPServers: r.MCPServers,
		SessionID: r.SessionID, Fork: r.Fork,
		Access: agentrunner.Access(r.Access), TrustProject: r.TrustProject, ReadDirs: r.ReadDirs, WriteDirs: r.WriteDirs,
		Command: r.Command, Args: r.Args, ExtraArgs: r.ExtraArgs, Wrapper: r.Wrapper, Env: r.Env, KeepDescendants: r.KeepDescendants,
		StartTimeout: time.Duration(r.StartTimeout), IdleTimeout: time.Duration(r.IdleTimeout),
		RetryTimeout: time.Duration(r.RetryTimeout), SleepAfter: time.Duration(r.SleepAfter), Budget: r.Budget,
	}
	if r.OutputSchema != nil {
		opts.OutputSchema = *r.OutputSchema
	}
	return opts
}

func (r *request) provider(ctx context.Context) (agentrunner.Provider, error) {
	switch {
	case r.isRemote():
		return r.remoteProvider()
	case r.Provider != "":
		return r.namedProvider()
	case r.Command != "":
		return nil, invalid("--command needs --provider, which says how to talk to it: acp for any ACP agent")
	case r.AsksFirst:
		return nil, invalid("--asks-first needs --provider acp and --command")
	}
	// One at a time: a missing agent costs nothing, and each probe costs a start.
	for _, p := range providers.All() {
		if detectOne(ctx, p, r.Env).Installed {
			return p, nil
		}
	}
	return nil, noAgent(ctx)
}

func (r *request) namedProvider() (agentrunner.Provider, error) {
	p, err := providers.Lookup(r.Provider)
	if err != nil {
		return nil, err
	}
	id := p.Info().ID
	unknownAgent, speaksACP := p.(acp.Provider)
	if !speaksACP || id != providers.ACP().Info().ID {
		if r.AsksFirst {
			return nil, invalid("--asks-first is only for the provider acp: leave it out for %s", id)
		}
		return p, nil
	}
	if r.Command == "" {
		return nil, invalid("the provider %s needs --command, the agent's executable", id)
	}
	unknownAgent.AsksFirst = r.AsksFirst
	return unknownAgent, nil
}

// withTimeout applies --timeout to ctx.
func (r *request) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.timeout == 0 {
		return context.WithCancel(ctx)
	}
	d := time.Duration(r.timeout)
	return context.WithTimeoutCause(ctx, d,
		agentrunner.Errorf(agentrunner.ErrTimeout, "the agent did not finish within %v: raise --timeout to give it longer", d))
}
