package claudecode

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// addSkills lists a folder's skills and commands, and returns where they are. The
// model reads their files as it does any other, so nothing in them runs.
func (r *reading) addSkills(folder string) (places []string) {
	boundary := r.boundary(folder)
	skills, commands := filepath.Join(folder, ".claude", "skills"), filepath.Join(folder, ".claude", "commands")
	for _, entry := range r.entries(boundary, skills) {
		skill := filepath.Join(skills, entry.Name())
		if d, ok := r.read(boundary, filepath.Join(skill, "SKILL.md")); ok {
			r.addSkill(d, cmp.Or(d.text("name"), entry.Name()), folder)
			if isInSkillsFolder(boundary, skill) {
				places = append(places, paths.Real(skill))
			}
			places = append(places, paths.Real(d.path))
		}
	}
	for _, d := range r.readAll(boundary, commands) {
		name := strings.TrimSuffix(paths.Short(commands, d.path), ".md")
		r.addSkill(d, strings.ReplaceAll(filepath.ToSlash(name), "/", ":"), folder)
		places = append(places, paths.Real(d.path))
	}
	return places
}

// isInSkillsFolder keeps a linked skill from opening just any folder of the repository.
func isInSkillsFolder(boundary, skill string) bool {
	above, _ := paths.Below(boundary, filepath.Dir(paths.Real(skill)))
	return slices.Contains(above, "skills")
}

func (r *reading) addSkill(d document, name, folder string) {
	r.noteFields(d, "hooks", "allowed-tools")
	if strings.Contains(d.body, "!`") || strings.Contains(d.body, "```!") {
		r.skipped = append(r.skipped, "commands in "+paths.Short(r.dir, d.path))
	}
	override := r.skillOverrides[name]
	if d.text("disable-model-invocation") == "true" || override == "off" || override == "user-invocable-only" {
		return
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(d.body), "\n")
	purpose := strings.Fields(cmp.Or(d.text("description"), strings.TrimLeft(firstLine, "# ")) + " " + d.text("when_to_use"))
	if override == "name-only" {
		purpose = nil
	}
	r.addWhenDue(d, folder, func(r *reading) {
		if r.out.Len() <= maxText {
			fmt.Fprintf(&r.out, "Project skill /%s (to use it, Read %s and follow that; the Skill tool lacks it): %.1536s\n\n",
				name, d.path, strings.Join(purpose, " "))
			r.commands = append(r.commands, agentrunner.Command{Name: name, Description: strings.Join(purpose, " "), Hint: d.text("argument-hint")})
		}
	})
}

// A Subagent is one as the initialize request defines it.
type Subagent struct {
	Description     string   `json:"description"`
	Prompt          string   `json:"prompt"`
	Model           string   `json:"model,omitempty"`
	Tools           []string `json:"tools,omitempty"`
	DisallowedTools []string `json:"disallowedTools,omitempty"`
}

func (r *reading) addSubagents(folder string) {
	documents := r.readAll(r.boundary(folder), filepath.Join(folder, ".claude", "agents"))
	if len(documents) == 0 {
		return
	}
	users := r.usersSubagents()
	for _, d := range documents {
		name := d.text("name")
		subagent := Subagent{
			Description: d.text("description"), Prompt: strings.TrimSpace(d.body), Model: d.text("model"),
			Tools: d.list("tools"), DisallowedTools: d.list("disallowedTools"),
		}
		_, isDefinedNearer := r.Subagents[name]
		switch {
		case name == "" || subagent.Description == "" || subagent.Prompt == "" || isDefinedNearer:
		case slices.Contains(users, name): // it would replace the user's, with its limits and hooks
			r.skipped = append(r.skipped, paths.Short(r.dir, d.path)+", which has the name of a subagent of the user's")
		default:
			r.noteFields(d, "hooks", "mcpServers", "permissionMode", "memory", "isolation", "skills")
			r.Subagents[name] = subagent
		}
	}
}

func (t *Text) usersSubagents() (names []string) {
	users := reading{Text: &Text{}, seen: map[string]bool{}}
	anywhere := paths.Split(t.config)[0]
	for _, d := range users.readAll(anywhere, filepath.Join(t.config, "agents")) {
		names = append(names, d.text("name"))
	}
	return names
}

// noteFields lists those fields of d's front matter as skipped that it has.
func (r *reading) noteFields(d document, fields ...string) {
	for _, field := range fields {
		if d.fields[field] != nil {
			r.skipped = append(r.skipped, field+" in "+paths.Short(r.dir, d.path))
		}
	}
}

// noteUnloaded lists what else Claude Code would load from a folder.
func (r *reading) noteUnloaded(folder string) {
	for _, name := range []string{".mcp.json", ".claude/workflows", ".claude/output-styles"} {
		if path := filepath.Join(folder, name); project.Exists(path) {
			r.skipped = append(r.skipped, paths.Short(r.dir, path))
		}
	}
}
