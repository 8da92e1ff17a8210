package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

type promptRequest struct {
	Blocks []contentBlock `json:"prompt"`
}

// A contentBlock is a part of a prompt. Type says which of the other fields are set.
type contentBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Data     []byte `json:"data"` // of an image
	URI      string `json:"uri"`  // of a link
	Resource struct {
		URI  string  `json:"uri"`
		Text *string `json:"text"`
		Blob []byte  `json:"blob"`
	} `json:"resource"`
}

// A draft is a prompt while its blocks are read.
type draft struct {
	words    []string // the user's, with the name of each resource where it was mentioned
	embedded []string // the text of resources, which follows the words
	with     []agentrunner.PromptOption
}

func (t *plainConversation) Prompt(ctx context.Context, params json.RawMessage) (string, []agentrunner.PromptOption, error) {
	req, err := Decode[promptRequest](params)
	if err != nil {
		return "", nil, err
	}
	t.awaitChanges(ctx)
	var d draft
	for _, block := range req.Blocks {
		if err := t.addBlock(&d, block); err != nil {
			return "", nil, err
		}
	}
	// Only what the user has typed can be a command, never the name of a resource.
	if len(req.Blocks) > 0 && req.Blocks[0].Type == "text" && t.isCommand(ctx, req.Blocks[0].Text) {
		d.with = append(d.with, agentrunner.AsCommand())
	}
	return strings.Join(append([]string{joinWords(d.words)}, d.embedded...), "\n\n"), d.with, nil
}

func (t *plainConversation) addBlock(d *draft, block contentBlock) error {
	switch resource := block.Resource; {
	case block.Type == "text":
		d.words = append(d.words, block.Text)
	case block.Type == "image":
		d.with = append(d.with, agentrunner.WithImage(block.Data))
	case block.Type == "resource_link":
		file := localPath(block.URI)
		d.words = append(d.words, cmp.Or(file, block.URI))
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			d.with = append(d.with, agentrunner.WithFile(file))
		}
	case block.Type == "resource" && resource.Text != nil:
		d.words = append(d.words, cmp.Or(localPath(resource.URI), resource.URI))
		d.embedded = append(d.embedded, fmt.Sprintf("<resource uri=%q>\n%s\n</resource>", resource.URI, *resource.Text))
	case block.Type == "resource":
		file, err := t.saveUpload(resource.URI, resource.Blob)
		if err != nil {
			return agentrunner.Errorf(agentrunner.ErrProvider, "cannot save the resource %q: %w", resource.URI, err)
		}
		d.with = append(d.with, agentrunner.WithFile(file))
	default:
		return invalid("a prompt cannot hold content of the type %q", block.Type)
	}
	return nil
}

// joinWords puts a space between two parts that would otherwise run together.
func joinWords(parts []string) string {
	const blanks = " \t\r\n"
	var text strings.Builder
	for _, part := range parts {
		if sofar := text.String(); sofar != "" && part != "" &&
			!strings.ContainsAny(sofar[len(sofar)-1:], blanks) && !strings.ContainsAny(part[:1], blanks) {
			text.WriteByte(' ')
		}
		text.WriteString(part)
	}
	return text.String()
}

// localPath returns the path that a URI names on this machine, or "".
func localPath(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" {
		return ""
	}
	if withDrive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(withDrive) != "" {
		return filepath.FromSlash(withDrive)
	}
	return filepath.FromSlash(u.Path)
}

// saveUpload keeps a file that came in a prompt until the conversation is closed.
// The client's name for it only gives the file its last element.
func (t *plainConversation) saveUpload(uri string, data []byte) (file string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.uploads == "" {
		if t.uploads, err = os.MkdirTemp("", "agentrunner-uploads-"); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp(t.uploads, "")
	if err != nil {
		return "", err
	}
	name := "resource"
	if u, err := url.Parse(uri); err == nil {
		if last := path.Base(u.Path); last != "." && filepath.IsLocal(last) && filepath.Base(last) == last {
			name = last
		}
	}
	file = filepath.Join(dir, name)
	return file, os.WriteFile(file, data, 0o600)
}

// isCommand reports whether text starts with one of the agent's commands. Any
// other text with a slash, such as a path, is for the model.
func (t *plainConversation) isCommand(ctx context.Context, text string) bool {
	if !strings.HasPrefix(text, "/") {
		return false
	}
	name := strings.Fields(text)[0][1:]
	return slices.ContainsFunc(t.commands(ctx), func(c agentrunner.Command) bool { return c.Name == name })
}

// commands returns none if the agent has none, or fails to list them.
func (t *plainConversation) commands(ctx context.Context) []agentrunner.Command {
	if !t.conversation.Runner.Capabilities().Commands {
		return nil
	}
	commands, _ := t.conversation.Runner.Commands(ctx)
	return commands
}

type commandsUpdate struct {
	Type     string             `json:"sessionUpdate"`
	Commands []availableCommand `json:"availableCommands"`
}

type availableCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       struct {
		Hint string `json:"hint"`
	} `json:"input,omitzero"`
}

// Announce names the servers that were left out, and lists the agent's commands.
func (t *plainConversation) Announce() {
	for _, name := range t.skippedServers {
		t.showNotice("warning", fmt.Sprintf("The MCP server %q is left out: this agent takes none on stdio.", name))
	}
	update := commandsUpdate{"available_commands_update", []availableCommand{}}
	for _, c := range t.commands(t.conversation.Context()) {
		command := availableCommand{Name: c.Name, Description: c.Description}
		command.Input.Hint = c.Hint
		update.Commands = append(update.Commands, command)
	}
	t.update(update)
}
