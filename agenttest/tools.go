package agenttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/catalog"
	"github.com/agentrunner/agentrunner/internal/project"
)

// This file turns a step into a call of a tool that the agent offers.

type tool struct {
	namespace, name string
	schema          schema
	freeform        bool // its input is text, not JSON
}

func (t tool) fullName() string {
	if t.namespace == "" {
		return t.name
	}
	return t.namespace + "." + t.name
}

// A schema is as much of a JSON Schema as tells which arguments a tool takes.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
}

// UnmarshalJSON reads any other form of schema, such as true, as an empty one.
func (s *schema) UnmarshalJSON(data []byte) error {
	type plain schema
	_ = json.Unmarshal(data, (*plain)(s))
	return nil
}

// args holds a tool's arguments under every name that some agent has for them.
type args map[string]any

// fit drops the arguments that the schema does not declare.
func (s schema) fit(all args) args {
	if s.Properties == nil {
		return all
	}
	fitted := args{}
	for name, property := range s.Properties {
		value, ok := all[name]
		if !ok {
			continue
		}
		if list, ok := value.([]args); ok && property.Items != nil {
			value = property.Items.fitAll(list)
		}
		fitted[name] = value
	}
	return fitted
}

func (s schema) fitAll(list []args) []args {
	items := make([]args, len(list))
	for i, item := range list {
		items[i] = s.fit(item)
	}
	return items
}

// A toolset is one agent's names for the tools that steps call.
type toolset map[stepKind]string

// toolsets returns those of all the agents.
func toolsets() (all []toolset) {
	for _, agent := range catalog.Agents() {
		if agent.Scratch != nil {
			t := agent.Scratch("").Tools
			all = append(all, toolset{
				stepShell: t.Shell, stepWriteFile: t.WriteFile, stepEditFile: t.EditFile, stepReadFile: t.ReadFile,
				stepPlan: t.Plan, stepSubagent: t.Subagent, stepQuestion: t.Question,
			})
		}
	}
	return all
}

// toolset returns the set that has the most tools on offer.
func (r *Request) toolset() toolset {
	offered := func(set toolset) (n int) {
		for name := range maps.Values(set) {
			if r.offers(name) {
				n++
			}
		}
		return n
	}
	return slices.MaxFunc(toolsets(), func(a, b toolset) int { return offered(a) - offered(b) })
}

// tool looks a tool up by its name, with or without its namespace.
func (r *Request) tool(name string) (tool, bool) {
	for _, t := range r.tools {
		if t.name == name || t.fullName() == name {
			return t, true
		}
	}
	return tool{name: name}, false
}

func (r *Request) offers(name string) bool {
	_, ok := r.tool(name)
	return ok
}

// mcpName returns the agent's name for an MCP tool, and whether it is on offer.
// Agents join the two parts, and replace punctuation, each in their own way.
func (r *Request) mcpName(s Step) (string, bool) {
	bare := strings.NewReplacer("_", "", "-", "", ".", "").Replace
	for _, name := range r.Tools {
		if bare(name) == bare(s.server+s.name) || bare(name) == bare("mcp"+s.server+s.name) {
			return name, true
		}
	}
	return "mcp__" + s.server + "__" + s.name, false
}

func (r *Request) nameFor(s Step) (name string, offered bool) {
	if s.kind == stepMCP {
		return r.mcpName(s)
	}
	name = cmp.Or(s.name, r.toolset()[s.kind])
	return name, r.offers(name)
}

// searchFor returns the call that loads the tool of a step, if the agent may
// have deferred it.
func (r *Request) searchFor(s Step) (Step, bool) {
	name, offered := r.nameFor(s)
	switch {
	case !s.isTool(), offered, name == "":
		return Step{}, false
	case r.offers("ToolSearch"):
		return CallTool("ToolSearch", string(jsonf(`{"query":%s,"max_results":1}`, "select:"+name))), true
	case r.offers("tool_search") && !r.offers("exec"):
		return CallTool("tool_search", string(jsonf(`{"query":%s}`, strings.TrimSpace(s.server+" "+cmp.Or(s.name, name))))), true
	}
	return Step{}, false
}

// translate turns a step that needs a tool into a [CallTool] step. A tool that
// the agent withholds is called all the same, as a wayward model might.
func (r *Request) translate(s Step) Step {
	switch {
	case s.kind == stepStructured && r.offers("StructuredOutput"):
		return CallTool("StructuredOutput", s.text)
	case s.kind == stepStructured:
		return Say(s.text)
	case s.kind == stepSay && r.offers("complete_task"): // how a subagent of Gemini answers
		return CallTool("complete_task", string(jsonf(`{"result":{"response":%s}}`, s.text)))
	case !s.isTool(), s.kind == stepTool:
		return s
	case r.offers("exec_command"), r.offers("exec"):
		return r.translateForCodex(s)
	}
	return r.call(s)
}

func (r *Request) call(s Step) Step {
	name, _ := r.nameFor(s)
	if s.kind == stepMCP {
		return CallTool(name, string(s.input))
	}
	t, _ := r.tool(name)
	all := s.args()
	if s.kind == stepSubagent && r.offers("AgentSwarm") { // Kimi Code has no "general-purpose"
		all["subagent_type"] = "coder"
	}
	return CallTool(name, string(jsonf("%s", t.schema.fit(all))))
}

func (s Step) args() args {
	all := args{}
	set := func(value any, names ...string) {
		for _, name := range names {
			all[name] = value
		}
	}
	set("Scripted step", "description", "instruction")
	if s.path != "" {
		set(s.path, "file_path", "filePath", "path")
	}
	switch s.kind {
	case stepShell:
		set(s.text, "command", "cmd")
		set([]string{s.text}, "commands")
		set(shellWait, "yield_time_ms")
		set(false, "is_background")
	case stepWriteFile:
		set(s.text, "content", "file_text", "new_text")
		if old, ok := project.ReadFile(s.path); ok && filepath.IsAbs(s.path) { // Cline replaces a file only by its text
			set(string(old), "old_text")
		}
	case stepReadFile:
		set([]args{{"path": s.path}}, "files")
	case stepEditFile:
		set(s.old, "old_string", "oldString", "old_str", "old_text")
		set(s.text, "new_string", "newString", "new_str", "new_text")
		set([]args{{"oldText": s.old, "newText": s.text}}, "edits")
	case stepPlan:
		set(s.planItems(), "todos", "plan")
	case stepSubagent:
		set(s.text, "prompt", "message", "task")
		set("Scripted step", "systemPrompt")
		set("scripted", "task_name", "name")
		set("general-purpose", "subagent_type", "agent_type")
		set("generalist", "agent_name")
		set(false, "run_in_background")
	case stepQuestion:
		var options []args
		for _, choice := range s.items {
			options = append(options, args{"label": choice, "description": choice})
		}
		set([]args{{"id": "choice", "header": "Choice", "question": s.text, "type": "choice", "options": options, "multiSelect": false}}, "questions")
		set(s.text, "question")
		set(s.items, "choices")
	}
	return all
}

func (s Step) planItems() []args {
	items := make([]args, len(s.items))
	for i, text := range s.items {
		items[i] = args{
			"id": fmt.Sprint(i + 1), "content": text, "step": text, "title": text, "description": text, "activeForm": text,
			"status": "pending", "priority": "medium",
		}
	}
	if len(items) > 0 {
		items[0]["status"] = "in_progress"
	}
	return items
}
