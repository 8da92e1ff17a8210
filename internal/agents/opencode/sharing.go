package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// This file puts a conversation on a shared process, and takes it off again.
// conversations.mjs is the other side.

// A shared process is replaced past this much resident memory. With the built-in
// catalogue of models, the first folder takes about 500 MiB, and each further one 35.
const (
	maxBaseMemory      = 900 << 20
	maxMemoryForFolder = 64 << 20
)

// canShare reports whether the conversation brings nothing that is process-wide and
// bound to its folder.
func (p *process) canShare(h *agentrunner.Host) bool {
	e, o := p.edition, &h.Options
	isRelative := func(name string) bool {
		path := h.Getenv(e.variable(name))
		return path != "" && !filepath.IsAbs(path)
	}
	switch {
	case !e.Shares || !h.MayShare():
		return false
	case len(o.Wrapper)+len(o.Args)+len(o.ExtraArgs) > 0, isRelative("CONFIG"), isRelative("CONFIG_DIR"):
		return false // the process must start in the folder
	case e.hasUserCode(h, p.at):
		return false // it may take the process's folder for the project
	case strings.Contains(o.Dir, "%"):
		return false // OpenCode decodes it, and may arrive at a neighbour's folder
	}
	return !o.TrustProject || !e.mayRunProjectCode(h, p.at)
}

// sharing returns the terms on which a process with these settings is shared.
func (p *process) sharing(h *agentrunner.Host, settings processSettings, env []string) *agentrunner.Sharing {
	text, _ := jsonl.Marshal(settings) // it has only strings
	return &agentrunner.Sharing{
		Key:       string(text) + project.Digest(p.edition.filesReadOnce(h, p.at)...),
		Exclusive: strings.ToLower(p.at.dir), // a file system may ignore the case
		Env:       env,
		MaxMemory: func(conversations int) int64 { return maxBaseMemory + maxMemoryForFolder*int64(conversations) },
	}
}

// A folderUse is a conversation's time in its folder, on a shared process.
type folderUse struct {
	// Folder is the plugin's name for it.
	Folder string `json:"folder"`
	// Earlier is how many conversations the folder has had on this process.
	Earlier int64 `json:"earlier"`
}

// uniquePath returns dir as no earlier use has written it, with the binary digits of
// their number as steps that lead nowhere. For each spelling, the ACP server keeps
// the models, agents and commands that it first saw, for good.
func (s *folderUse) uniquePath(dir string) string {
	if s.Earlier == 0 {
		return dir
	}
	return dir + strings.NewReplacer("1", "/.", "0", "//.").Replace(strconv.FormatInt(s.Earlier, 2))
}

// withPlainPath undoes uniquePath in the input of a command, to which the ACP server adds the
// folder. It takes a nil receiver.
func (s *folderUse) withPlainPath(input json.RawMessage, dir string) json.RawMessage {
	if s == nil || s.Earlier == 0 || len(input) == 0 {
		return input
	}
	spelled, _ := jsonl.Marshal(s.uniquePath(dir))
	plain, _ := jsonl.Marshal(dir)
	return json.RawMessage(strings.Replace(string(input), `"cwd":`+string(spelled), `"cwd":`+string(plain), 1))
}

// enter gives the plugin the conversation's settings, before OpenCode loads the folder.
func (p *process) enter(ctx context.Context, c *acp.Conversation) error {
	params := struct {
		Directory string               `json:"directory"`
		Settings  conversationSettings `json:"settings"`
	}{p.at.dir, p.conversationSettings(c.Host)}
	var s folderUse
	if err := p.callPlugin(ctx, c, "enter", params, &s); err != nil {
		if _, refused := errors.AsType[*acp.Error](err); refused {
			c.Host.Restart()
		}
		return err
	}
	p.folderUse.Store(&s)
	return nil
}

// folder returns what the plugin finds the conversation by. It needs none for the
// only one of a process.
func (p *process) folder() string { return cmp.Or(p.folderUse.Load(), &folderUse{}).Folder }

// opening refuses a conversation of another folder before OpenCode has resumed or
// copied it there, where a neighbour may be at work.
func (p *process) opening(ctx context.Context, c *acp.Conversation, req *acp.SessionRequest) error {
	req.Dir = p.folderUse.Load().uniquePath(req.Dir)
	if readsHistory := p.times.Load() != nil; req.ID == "" || readsHistory {
		return nil
	}
	return p.checkStoredHere(ctx, c, req.ID)
}

func (p *process) checkStoredHere(ctx context.Context, c *acp.Conversation, id string) error {
	var directory string
	if err := p.callPlugin(ctx, c, "locate", pluginParams{Folder: p.folder(), Session: id}, &directory); err != nil {
		return err
	}
	return p.checkResumedIn(directory)
}

// leave has the process replaced if OpenCode may have kept some of the folder's
// settings. That ends no neighbour's turn, as an error would.
func (p *process) leave(ctx context.Context, c *acp.Conversation, ids []string) error {
	if err := c.Leave(ctx, ids); err != nil {
		return err
	}
	err := p.callPlugin(ctx, c, "leave", pluginParams{Folder: p.folder()}, nil)
	if _, refused := errors.AsType[*acp.Error](err); refused {
		c.Host.Options.Logger.Info("the agent has not let go of a folder, so its shared process will be replaced", "error", err)
		c.Host.Restart()
		return nil
	}
	return err
}
