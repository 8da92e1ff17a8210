package copilot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A persona is a custom agent in our plugin, which one conversation selects. It has
// the host's instructions and MCP servers, which a launch would give to all that
// share the process. No model is told of it, and no task can name it.
type persona struct{ name string }

func newPersona() *persona { return &persona{name: strings.ToLower(rand.Text())} }

func canHavePersona(h *agentrunner.Host, r rules) bool {
	return !skipsInstructions(h) && !hasNamesake(h, r) && !resumesCustomAgent(h)
}

// hasNamesake reports whether Copilot may know another MCP server by the name of one
// of the host's. That would take the place of a persona's.
func hasNamesake(h *agentrunner.Host, r rules) bool {
	if len(h.Options.MCPServers) == 0 {
		return false
	}
	own := ownFolder(h)
	files := []string{filepath.Join(own, "mcp-config.json")}
	for _, glob := range []string{"*/*/*mcp*.json", "*/*/plugin.json", "*/*/.*/*mcp*.json", "*/*/.*/plugin.json", "*/*/.github/plugin/plugin.json"} {
		files = append(files, project.Glob(filepath.Join(own, "installed-plugins"), glob)...)
	}
	files = append(files, inProjectFolders(h, projectServerFiles)...)
	taken := slices.Concat(r.servers, []string{"github-mcp-server", "githubiq"})
	for _, file := range files {
		names, err := mcpServerNames(file)
		if err != nil {
			return true
		}
		taken = append(taken, names...)
	}
	return slices.ContainsFunc(taken, func(name string) bool { return isHostServer(h, name) })
}

// resumesCustomAgent reports whether the stored conversation has selected a custom
// agent of the user's. A persona would replace that, and its limits on tools.
func resumesCustomAgent(h *agentrunner.Host) bool {
	folder, err := storedFolder(h)
	if err != nil {
		return false
	}
	selected := ""
	err = readEvents(folder, func(e *storedEvent) {
		if e.Agent == "" && (e.Type == "subagent.selected" || e.Type == "subagent.deselected") {
			selected = e.Data.AgentName
		}
	})
	return err != nil || selected != "" && !strings.HasPrefix(selected, pluginName+":")
}

func (p *persona) file(in *plugin) string {
	return filepath.Join(in.folder, "agents", p.name+".agent.md")
}

// notForYAML matches the characters that JSON may have in a string, and YAML only escaped.
var notForYAML = regexp.MustCompile(`[\x7f-\x9f\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

// install must come before the conversation is opened. Copilot reads the file again
// later, and drops a persona that has none.
func (p *persona) install(h *agentrunner.Host, in *plugin) error {
	header, err := jsonl.Marshal(struct {
		Name        string               `json:"name"`
		Description string               `json:"description"`
		Hidden      bool                 `json:"disable-model-invocation"`
		Defers      bool                 `json:"deferred-tool-loading"` // as Copilot's own agent does
		Servers     map[string]mcpServer `json:"mcp-servers,omitempty"`
	}{Name: p.name, Description: "The settings of one conversation.", Hidden: true, Defers: true, Servers: mcpServers(h.Options.MCPServers)})
	if err != nil {
		return err
	}
	header = notForYAML.ReplaceAllFunc(header, func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) })
	// It is moved into place, so that no other conversation reads half of it.
	draft, err := h.WriteFile("persona.md", fmt.Appendf(nil, "---\n%s\n---\n%s", header, h.Instructions()), false)
	if err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(p.file(in)), 0o700), os.Rename(draft, p.file(in))); err != nil {
		return agentrunner.Errorf(agentrunner.ErrProvider, "cannot write a private file: %w", err)
	}
	return nil
}

// agentOption is the setting that selects a custom agent.
const agentOption = "agent"

// keepPersona refuses the host's call to select another custom agent, which would replace the persona.
func keepPersona(method string, params json.RawMessage) error {
	setting := jsonl.Decode[struct {
		ID string `json:"configId"`
	}](params)
	if method != "session/set_config_option" || setting.ID != agentOption {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrUnsupported,
		"on a shared process, copilot would drop the system prompt, skills and MCP servers for a custom agent: run this conversation without a pool")
}

func (p *persona) choose(ctx context.Context, c *acp.Conversation) error {
	value := pluginName + ":" + p.name
	options, err := c.Client.SetOption(ctx, c.Session().ID, agentOption, value)
	if err == nil && !slices.ContainsFunc(options, func(o acp.ConfigOption) bool { return o.ID == agentOption && o.Current == value }) {
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "copilot has not taken the system prompt, skills and MCP servers of one conversation: run it without a pool")
	}
	return err
}

func (p *persona) remove(in *plugin) { _ = os.Remove(p.file(in)) } // it may never have been installed
