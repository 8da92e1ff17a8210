// Package geminicore holds what Gemini CLI and its fork Qwen Code have in common.
package geminicore

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed core.mjs calls.mjs chats.mjs conversation.mjs process.mjs project.mjs server.mjs
var coreModules embed.FS

// A CLI is what differs between the two, for one launch.
type CLI struct {
	// Modules has shim.mjs, which Node loads ahead of the CLI, and what that imports.
	Modules embed.FS
	// NoRelaunch is the variable that keeps the CLI from starting itself a second time.
	NoRelaunch string
	// SandboxVariable overrides the setting tools.sandbox.
	SandboxVariable string
	// UserSettings is the path of the user's settings.
	UserSettings string
	// SystemSettings are the paths of the administrator's.
	SystemSettings []string
	// Home is the folder that the CLI takes for the user's.
	Home string
	// StartFiles are the user's other files that the CLI reads only once.
	StartFiles []string
	// Login is a file that the CLI reads only once, and rewrites as it renews a token.
	Login string
	// Unshared are the keys of the settings with which a conversation needs a process
	// of its own, besides those that both CLIs have.
	Unshared []string
	// Folder is the name of the folder with a project's settings.
	Folder string
	// Settings are those that hold also without trust.
	Settings []Setting
	// Runs are a project's files and folders that the CLI loads only with trust.
	Runs []string
	// GitPrograms are what the CLI's own "git status" would run, which is then skipped.
	GitPrograms []string
	// Overridden are the flags that a host may not pass, besides those that both CLIs have.
	Overridden []string
	// Mark puts [TextMark] wherever the CLI would take a prompt for more than text.
	Mark func(text string) string
}

// PDF is the one type of file that the CLIs can give a model, besides pictures.
const PDF = "application/pdf"

// TextMark is two noncharacters, which the shim takes out of a prompt once the ACP
// server has looked for commands and mentions.
const TextMark = "\uFDD0\uFDEF"

// processSettings are the shim's ProcessSettings.
type processSettings struct {
	Shared        bool               `json:"shared"`
	TrustProject  bool               `json:"trustProject"`
	HostVariables []string           `json:"hostVariables"`
	HostEnv       map[string]*string `json:"hostEnv"`
	First         projectSettings    `json:"first"`
	FirstIsStored bool               `json:"firstIsStored"`
}

// projectSettings are the part of a conversation's that the CLI also needs to start.
type projectSettings struct {
	Dir           string        `json:"dir"`
	Root          string        `json:"root"`
	Restrictions  []restriction `json:"restrictions"`
	SkipGitStatus bool          `json:"skipGitStatus"`
}

// conversationSettings are the shim's Settings.
type conversationSettings struct {
	projectSettings
	ID           string   `json:"id"`
	Instructions string   `json:"instructions,omitempty"`
	Model        string   `json:"model,omitempty"`
	Servers      []string `json:"servers"`
	Env          []string `json:"env,omitempty"`
}

// sessionMeta tells the shim which conversation a request opens.
type sessionMeta struct {
	ID string `json:"agentrunner/conversation"`
}

// idParams name a conversation or a prompt.
type idParams struct {
	ID string `json:"id"`
}

// Dialect returns what Gemini CLI and Qwen Code have in common.
func (cli *CLI) Dialect(h *agentrunner.Host) (acp.Dialect, error) {
	if err := cli.refuseFlags(h); err != nil {
		return acp.Dialect{}, err
	}
	found, err := cli.survey(h)
	if err != nil {
		return acp.Dialect{}, err
	}
	paths, shimErr := shim.WriteModules(h, "agents/cli/", cli.Modules)
	_, coreErr := shim.WriteModules(h, "agents/geminicore/", coreModules)
	nodeOptions := []string{"NODE_OPTIONS=" + strings.TrimSpace(h.Getenv("NODE_OPTIONS")+" --import "+shim.FileURL(paths["shim.mjs"]))}
	own := conversationSettings{
		projectSettings: projectSettings{
			Dir: h.Options.Dir, Root: found.root, Restrictions: found.restrictions, SkipGitStatus: len(cli.GitPrograms) > 0,
		},
		ID: rand.Text(), Instructions: h.Instructions(), Model: h.Options.Model, Servers: []string{},
	}
	for _, server := range h.Options.MCPServers {
		own.Servers = append(own.Servers, server.Name)
	}
	settings := processSettings{
		TrustProject: h.Options.TrustProject, HostVariables: hostVariables(h), HostEnv: shim.ReplacedEnv(h, nodeOptions),
		First: own.projectSettings, FirstIsStored: h.Options.SessionID != "",
	}
	sharing := found.sharing(settings)
	settings.Shared = sharing != nil
	s := &turnState{mark: cli.Mark, calls: map[string]*toolCall{}}
	return acp.Dialect{
		Env: append(nodeOptions, cli.NoRelaunch+"=true"), OwnInstructions: true, Orderly: true,
		Explain: explainShim, Sharing: sharing, SessionMeta: sessionMeta{own.ID},
		Initialized: own.greetShim, Leave: own.leave,
		Opened: func(ctx context.Context, c *acp.Conversation) error {
			return opened(ctx, c, slices.Concat(found.skipped, cli.GitPrograms))
		},
		Prompts: storedPrompts, Forget: forget,
		Prompt: s.prompt, Finish: s.finish, Update: s.update, Permission: s.permission, Extension: s.extension,
	}, cmp.Or(shimErr, coreErr, shim.WriteChannel(h, settings))
}

// hostVariables returns the names of those that the host has set.
func hostVariables(h *agentrunner.Host) []string {
	names := []string{}
	for _, name := range environ.Names(h.Options.Env) {
		if h.Getenv(name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// overridden are the flags of both CLIs that choose what the options do.
var overridden = []string{
	"--approval-mode", "--yolo", "-y", "--allowed-tools", "--sandbox", "-s", "--worktree", "-w", "--model", "-m",
	"--prompt", "-p", "--prompt-interactive", "-i", "--resume", "-r", "--session-id",
}

// innerDash matches where the CLIs also take a capital letter, as in --approvalMode.
var innerDash = regexp.MustCompile(`\b-[a-z]`)

func (cli *CLI) refuseFlags(h *agentrunner.Host) error {
	var spellings []string
	for _, flag := range slices.Concat(overridden, cli.Overridden) {
		camelCase := innerDash.ReplaceAllStringFunc(flag, func(s string) string { return strings.ToUpper(s[1:]) })
		spellings = append(spellings, flag, camelCase)
	}
	return adapter.RefuseFlags(h, spellings...)
}

// Ask calls one of the shim's methods, for the conversation that is open on c.
func Ask(ctx context.Context, c *acp.Conversation, method string, params, result any) error {
	return c.Client.Call(ctx, shim.Prefix+method, struct {
		SessionID string `json:"sessionId,omitempty"`
		Params    any    `json:"params"`
	}{c.Session().ID, params}, result)
}

func storedPrompts(ctx context.Context, c *acp.Conversation) (prompts []agentrunner.StoredPrompt, err error) {
	var stored []struct {
		ID   string `json:"id"`
		Text string `json:"text"`
	}
	err = Ask(ctx, c, "prompts", struct{}{}, &stored)
	for _, p := range stored {
		prompts = append(prompts, agentrunner.StoredPrompt(p))
	}
	return prompts, err
}

func forget(ctx context.Context, c *acp.Conversation, id string) error {
	return Ask(ctx, c, "forget", idParams{id}, nil)
}

// opened passes on what the shim has learned as the conversation was opened.
func opened(ctx context.Context, c *acp.Conversation, skipped []string) error {
	var report struct {
		Failed   map[string]string `json:"failed"`
		Readable []string          `json:"readable"`
		Skipped  []string          `json:"skipped"`
		Damaged  bool              `json:"damaged"`
	}
	if err := Ask(ctx, c, "opened", struct{}{}, &report); err != nil {
		return err
	}
	h := c.Host
	h.AllowReads(report.Readable...)
	for _, name := range slices.Sorted(maps.Keys(report.Failed)) {
		adapter.FailedServers{}.Report(h, name, report.Failed[name])
	}
	if !h.Options.TrustProject {
		adapter.Skipped(h, append(skipped, report.Skipped...))
	}
	if report.Damaged {
		h.Notify(agentrunner.NoticeWarning, "the stored conversation is damaged, so the model has only the part after the damage")
	}
	return nil
}

// greetShim announces the conversation, and refuses a CLI that runs without the shim.
func (s conversationSettings) greetShim(ctx context.Context, c *acp.Conversation) error {
	if seat := c.Host.Seat(); seat != nil {
		s.Env = seat.Env
	}
	err := Ask(ctx, c, "hello", s, nil)
	if err != nil {
		if unsupported := explainShim(err.Error()); unsupported != nil {
			return unsupported
		}
	}
	if reply, ok := errors.AsType[*acp.Error](err); ok && reply.Code == rpc.CodeMethodNotFound {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"%s %s has not loaded the shim that holds the access level: use its npm package, turn off its own sandbox, and let a wrapper pass NODE_OPTIONS",
			c.Host.Options.Provider.Info().Name, c.Handshake.Agent.Version)
	}
	return err
}

// leave needs no ids: the shim knows what it has loaded for the conversation.
func (s conversationSettings) leave(ctx context.Context, c *acp.Conversation, _ []string) error {
	return Ask(ctx, c, "leave", idParams{s.ID}, nil)
}

func explainShim(output string) *agentrunner.Error {
	_, rest, found := strings.Cut(output, "Error: agentrunner cannot drive this version")
	if !found {
		return nil
	}
	line, _, _ := strings.Cut(rest, "\n")
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "cannot hold the access level on this version of the agent%s", line)
}
