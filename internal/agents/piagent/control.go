package piagent

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// controlCommand is the extension's command, by which it does what pi's protocol
// has no request for.
const controlCommand = "agentrunner"

// A Control works on the conversation that pi has open, outside its runs. Its
// methods are those of the optional interfaces of an [agentrunner.Agent].
type Control struct {
	Process *Process
	// Send sends pi a command of some type, with a message unless that is empty,
	// and decodes the response's data. The lines before that must have been translated.
	Send func(ctx context.Context, kind, message string, data any) error
}

// ask has the extension do something, and decodes its result. Calls must not overlap.
func (c Control) ask(ctx context.Context, action, value string, result any) error {
	c.Process.takeReply() // of a call that was given up
	if err := c.Send(ctx, "prompt", "/"+controlCommand+" "+action+" "+value, nil); err != nil {
		return err
	}
	switch reply := c.Process.takeReply(); {
	case reply == nil:
		return agentrunner.Errorf(agentrunner.ErrProvider, "pi gave no answer to the request %q", action)
	case reply.Error != "":
		return agentrunner.Errorf(agentrunner.ErrProvider, "pi failed at the request %q: %s", action, reply.Error)
	case result != nil && json.Unmarshal(reply.Result, result) != nil:
		return agentrunner.Errorf(agentrunner.ErrProvider, "pi's answer to the request %q cannot be read", action)
	}
	return nil
}

// Sessions lists the folder's conversations.
func (c Control) Sessions(ctx context.Context, _ *agentrunner.Host) (sessions []agentrunner.SessionInfo, err error) {
	err = c.ask(ctx, "sessions", "", &sessions)
	return sessions, err
}

// History replays the conversation.
func (c Control) History(ctx context.Context, h *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	c.Process.replayTo(NewReplayer(h.Options.Dir, emit))
	defer c.Process.replayTo(nil)
	return c.ask(ctx, "history", "", nil)
}

// RenameSession gives the conversation a title.
func (c Control) RenameSession(ctx context.Context, _ *agentrunner.Host, title string) error {
	return c.ask(ctx, "rename", title, nil)
}

// DeleteSession removes the conversation's file.
func (c Control) DeleteSession(ctx context.Context, _ *agentrunner.Host) error {
	return c.ask(ctx, "delete", "", nil)
}

// Prompts lists the prompts of the conversation's present branch.
func (c Control) Prompts(ctx context.Context) (prompts []agentrunner.StoredPrompt, err error) {
	err = c.ask(ctx, "prompts", "", &prompts)
	return prompts, err
}

// Forget moves the conversation to a branch that leaves off before a prompt.
func (c Control) Forget(ctx context.Context, id string) error { return c.ask(ctx, "forget", id, nil) }

type listedCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Source      string `json:"source"`
	SourceInfo  struct {
		Path string `json:"path"`
	} `json:"sourceInfo"`
}

// Commands lists the templates, the skills, the commands of extensions, and /compact.
func (c Control) Commands(ctx context.Context) ([]agentrunner.Command, error) {
	var data json.RawMessage
	if err := c.Send(ctx, "get_commands", "", &data); err != nil {
		return nil, err
	}
	listed := jsonl.Decode[map[string][]listedCommand](data)["commands"]
	commands := []agentrunner.Command{{Name: "compact", Description: "Summarize the conversation to free its context", Hint: "[instructions]"}}
	for _, l := range slices.DeleteFunc(listed, func(l listedCommand) bool { return l.Name == controlCommand }) {
		commands = append(commands, agentrunner.Command{Name: l.Name, Description: l.Description, Hint: l.hint()})
	}
	return commands, nil
}

// hint reads from a template's file what pi shows only in its terminal.
func (l listedCommand) hint() string {
	if l.Source != "prompt" {
		return ""
	}
	var fields struct {
		Hint string `yaml:"argument-hint"`
	}
	if document, err := project.ReadDocument(l.SourceInfo.Path); err != nil || document.Decode(&fields) != nil {
		return ""
	}
	return fields.Hint
}
