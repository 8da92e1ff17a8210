package qwen

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// These use what Qwen adds to the protocol.

type sessionParams struct {
	ID    string `json:"sessionId"`
	Dir   string `json:"cwd,omitempty"`
	Title string `json:"title,omitempty"`
}

// ownCommands lists the commands under all their names.
func ownCommands(ctx context.Context, c *acp.Conversation) (list []agentrunner.Command, err error) {
	var reply struct {
		Commands []struct {
			acp.AvailableCommand
			Meta struct {
				Aliases []string `json:"altNames"`
			} `json:"_meta"`
		} `json:"availableCommands"`
	}
	err = c.Client.Call(ctx, "qwen/status/session/supported_commands", sessionParams{ID: c.Session().ID}, &reply)
	var aliases []agentrunner.Command
	for _, command := range reply.Commands {
		list = append(list, agentrunner.Command{Name: command.Name, Description: command.Description, Hint: command.Input.Hint})
		for _, name := range command.Meta.Aliases {
			aliases = append(aliases, agentrunner.Command{Name: name, Description: command.Description, Hint: command.Input.Hint})
		}
	}
	return append(list, aliases...), err
}

func named(name string) func(agentrunner.Command) bool {
	return func(c agentrunner.Command) bool { return c.Name == name }
}

// commands adds "compact", which is what other agents call "compress".
func commands(ctx context.Context, c *acp.Conversation) ([]agentrunner.Command, error) {
	list, err := ownCommands(ctx, c)
	if i := slices.IndexFunc(list, named("compress")); i >= 0 {
		list = append(list, agentrunner.Command{Name: "compact", Description: list[i].Description, Hint: list[i].Hint})
	}
	return list, err
}

var compact = regexp.MustCompile(`^\s*/compact(\s|$)`)

// prepare sends /compact under Qwen's name, unless the user has a command of that name.
func prepare(ctx context.Context, c *acp.Conversation, p *agentrunner.Prompt) error {
	if !p.Command || !compact.MatchString(p.Text) {
		return nil
	}
	list, err := ownCommands(ctx, c)
	if !slices.ContainsFunc(list, named("compact")) {
		p.Text = strings.Replace(p.Text, "/compact", "/compress", 1)
	}
	return err
}

// modalitiesWait bounds a question that the shim answers from memory.
const modalitiesWait = 10 * time.Second

// takesFile asks each time, since a command can change the model.
func takesFile(c *acp.Conversation, mediaType string) (takes bool) {
	if mediaType != geminicore.PDF {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), modalitiesWait)
	defer cancel()
	return geminicore.Ask(ctx, c, "takesPDF", struct{}{}, &takes) == nil && takes
}

func rename(ctx context.Context, c *acp.Conversation, title string) error {
	return changeStored(ctx, c, "renameSession", title)
}

func remove(ctx context.Context, c *acp.Conversation) error {
	return changeStored(ctx, c, "deleteSession", "")
}

func changeStored(ctx context.Context, c *acp.Conversation, method, title string) error {
	var reply struct {
		Found bool `json:"success"`
	}
	id := c.Host.Options.SessionID
	err := c.Client.Call(ctx, method, sessionParams{ID: id, Dir: c.Host.Options.Dir, Title: title}, &reply)
	refusal, refused := errors.AsType[*acp.Error](err)
	switch badParams := refused && refusal.Code == rpc.CodeInvalidParams; {
	case err == nil && !reply.Found, badParams && strings.Contains(refusal.Message, "sessionId"):
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "this folder has no conversation %s", id)
	case badParams:
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "%s", refusal.Message)
	}
	return err
}

// askForWork has Qwen report each change of what it has under way.
const askForWork = `{"qwen.daemon.activeWorkHeartbeat":{"v":1,"intervalMs":60000,"categories":["agent","notification","shell","workflow"]}}`

type activeWork struct {
	Sessions []struct {
		ID      string `json:"sessionId"`
		Running bool   `json:"hasRunningBackgroundTasks"`
		// Holds include the work that has ended, until the model has been told.
		Holds []struct{} `json:"holds"`
	} `json:"sessions"`
}

func watchWork(d *acp.Dialect) {
	others := d.Extension
	d.InitializeMeta = json.RawMessage(askForWork)
	d.Extension = func(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
		if method != "qwen/notify/channel/active-work" {
			return others(c, method, params)
		}
		for _, s := range jsonl.Decode[activeWork](params).Sessions {
			if s.ID == c.Session().ID {
				c.Host.SetWorking(s.Running || len(s.Holds) > 0)
			}
		}
		return nil
	}
}
