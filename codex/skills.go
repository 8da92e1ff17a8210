package codex

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// addHostSkills has the text of some of the host's skills go with the next prompt. Codex
// takes only skills from folders that it searches, and only those with front matter.
func (a *agent) addHostSkills(ctx context.Context, skills []agentrunner.Skill) error {
	if len(skills) == 0 {
		return nil
	}
	for _, s := range skills {
		if block := (Input{Type: "skill", Name: s.Name, Path: paths.Real(s.Path)}); !slices.Contains(a.unsentSkills, block) {
			a.unsentSkills = append(a.unsentSkills, block)
		}
	}
	if a.host.Seat() != nil { // the folders that it searches are those of all its conversations
		return nil
	}
	var roots []string
	for _, s := range a.host.Options.Skills {
		roots = append(roots, filepath.Dir(s.Path))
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

// injectHostSkills does on a shared process what Codex would do for the skills of a prompt.
func (a *agent) injectHostSkills(ctx context.Context) error {
	for len(a.unsentSkills) > 0 && a.host.Seat() != nil {
		s := a.unsentSkills[0]
		if text, ok := project.ReadFile(s.Path); ok {
			err := a.inject(ctx, "user", fmt.Sprintf("<skill>\n<name>%s</name>\n<path>%s</path>\n%s\n</skill>", s.Name, s.Path, text))
			if err != nil {
				return err
			}
		}
		a.unsentSkills = a.unsentSkills[1:]
	}
	return nil
}

func (a *agent) setSkillRoots(ctx context.Context, roots []string) error {
	return optional(a.client.Call(ctx, "skills/extraRoots/set", struct {
		Roots []string `json:"extraRoots"`
	}{roots}, nil))
}

// A skill is an entry of skills/list.
type skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Path        string `json:"path"`
	Scope       string `json:"scope"`
	Enabled     bool   `json:"enabled"`
}

func (a *agent) startSkillList() *rpc.Pending {
	return a.client.conn.Start("skills/list", folders{[]string{a.host.Options.Dir}}, nil)
}

func awaitSkills(ctx context.Context, listing *rpc.Pending) (all []skill, err error) {
	var found page[struct {
		Skills []skill `json:"skills"`
	}]
	err = listing.Wait(ctx, &found)
	for _, folder := range found.Data {
		all = append(all, folder.Skills...)
	}
	return all, optional(err)
}

// mayUse reports whether the model may get a skill's files. It gets those of an
// untrusted project unless they lead out of it.
func (a *agent) mayUse(s skill) bool {
	if s.Scope != "repo" || a.host.Options.TrustProject {
		return s.Enabled
	}
	root, dir := projectRoot(a.host.Options.Dir, nil), filepath.Dir(s.Path)
	inProject := paths.Within(root, dir)
	return s.Enabled && inProject && dir != root
}

// noteSkills learns the skills that Codex knows, and lets the model read them.
func (a *agent) noteSkills(ctx context.Context, listing *rpc.Pending) error {
	skills, err := awaitSkills(ctx, listing)
	for _, s := range skills {
		if a.skillNames = append(a.skillNames, s.Name); a.mayUse(s) {
			a.host.AllowReads(filepath.Dir(s.Path))
		}
	}
	return err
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
