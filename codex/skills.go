package codex

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// addHostSkills has the text of the host's skills go with the next prompt. Codex
// takes only skills from folders that it searches, and only those with front matter.
func (a *agent) addHostSkills(ctx context.Context) error {
	var roots []string
	for _, skill := range a.host.Options.Skills {
		roots = append(roots, filepath.Dir(skill.Path))
		a.unsentSkills = append(a.unsentSkills, Input{Type: "skill", Name: skill.Name, Path: paths.Real(skill.Path)})
	}
	if len(roots) == 0 {
		return nil
	}
	return a.setSkillRoots(ctx, roots)
}

// dropHostSkills has Codex forget the host's skills once a turn has stored their
// text, so that "$name" in a later prompt adds no copy.
func (a *agent) dropHostSkills(ctx context.Context) error {
	if len(a.unsentSkills) == 0 {
		return nil
	}
	a.unsentSkills = nil
	return a.setSkillRoots(ctx, []string{})
}

func (a *agent) setSkillRoots(ctx context.Context, roots []string) error {
	return optional(a.client.Call(ctx, "skills/extraRoots/set", struct {
		Roots []string `json:"extraRoots"`
	}{roots}, nil))
}

// noteSkills learns the skills that Codex knows, and lets the model read them.
// A project's own are readable unless they lead out of it.
func (a *agent) noteSkills(ctx context.Context, listing *rpc.Pending) error {
	var found page[struct {
		Skills []struct {
			Name    string `json:"name"`
			Path    string `json:"path"`
			Scope   string `json:"scope"`
			Enabled bool   `json:"enabled"`
		} `json:"skills"`
	}]
	err := listing.Wait(ctx, &found)
	root := projectRoot(a.host.Options.Dir, nil)
	for _, folder := range found.Data {
		for _, skill := range folder.Skills {
			a.skillNames = append(a.skillNames, skill.Name)
			dir := filepath.Dir(skill.Path)
			_, inProject := paths.Within(root, dir)
			if skill.Enabled && (skill.Scope != "repo" || a.host.Options.TrustProject || inProject && dir != root) {
				a.host.AllowReads(dir)
			}
		}
	}
	return optional(err)
}

// textBlocks returns a prompt as Codex passes it on unchanged. It would add a
// skill's text for "$name" or "[$name](path)", but not across two blocks.
func textBlocks(text string, skillNames []string) (blocks []Input) {
	start := 0
	for i := range len(text) {
		if text[i] != '$' {
			continue
		}
		namesSkill := slices.ContainsFunc(skillNames, func(name string) bool { return strings.HasPrefix(text[i+1:], name) })
		if namesSkill || i > 0 && text[i-1] == '[' && linkedMention.MatchString(text[i:]) {
			blocks, start = append(blocks, Input{Type: "text", Text: text[start : i+1]}), i+1
		}
	}
	if start < len(text) {
		blocks = append(blocks, Input{Type: "text", Text: text[start:]})
	}
	return blocks
}

var linkedMention = regexp.MustCompile(`^\$[\w:-]+\]\s*\(`)

// promptText undoes [textBlocks], and puts other blocks on lines of their own.
func promptText(it *Item) (text string) {
	for _, block := range jsonl.Decode[[]Input](it.Content) {
		if block.Type != "text" {
			continue
		}
		if text != "" && !strings.HasSuffix(text, "$") {
			text += "\n"
		}
		text += block.Text
	}
	return text
}
