package codex

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// Codex's slash commands belong to its terminal interface. These are the ones that
// the protocol has a way to run: /compact, and each skill by its name. It also has
// /review, whose commands run unasked and so would escape the access level.
const (
	compactCommand = "compact"
	compactMethod  = "thread/compact/start"
)

func (a *agent) Commands(ctx context.Context) ([]agentrunner.Command, error) {
	commands := []agentrunner.Command{{Name: compactCommand, Description: "Summarize the conversation, to make room in the context"}}
	for _, s := range a.host.Options.Skills {
		commands = append(commands, agentrunner.Command{Name: s.Name, Description: describeSkill(s.Path)})
	}
	skills, err := a.usableSkills(ctx)
	for _, s := range skills {
		commands = append(commands, agentrunner.Command{Name: s.Name, Description: s.Description})
	}
	return slices.DeleteFunc(commands, func(c agentrunner.Command) bool { return strings.ContainsFunc(c.Name, unicode.IsSpace) }), callError(err)
}

func describeSkill(file string) string {
	var front struct {
		Description string `yaml:"description"`
	}
	text, _ := project.ReadFile(file)
	_ = project.ParseDocument(file, string(text)).Decode(&front) // a skill needs no description
	return front.Description
}

// usableSkills leaves out the host's, which Codex knows only at times.
func (a *agent) usableSkills(ctx context.Context) ([]skill, error) {
	skills, err := awaitSkills(ctx, a.startSkillList())
	a.feed.mu.Lock()
	kept := a.feed.held.sandbox
	a.feed.mu.Unlock()
	return slices.DeleteFunc(skills, func(s skill) bool {
		isHosts := slices.ContainsFunc(a.host.Options.Skills, func(own agentrunner.Skill) bool { return paths.Real(own.Path) == s.Path })
		return isHosts || !a.mayUse(s) || a.hides(kept, s.Path)
	}), err
}

// commandIn returns the name of the command that p is, or "" if it is none, and
// whether that is all of p.
func commandIn(p agentrunner.Prompt) (name string, isBare bool) {
	if !p.Command {
		return "", false
	}
	words := strings.Fields(p.Text)
	if len(words) == 0 || !strings.HasPrefix(words[0], "/") {
		return "", false
	}
	return words[0][1:], len(words) == 1 && len(p.Images) == 0
}

// skillFor returns what a prompt needs to bring the text of the skill with a name.
func (a *agent) skillFor(ctx context.Context, name string) ([]Input, error) {
	hosts := a.host.Options.Skills
	if i := slices.IndexFunc(hosts, func(s agentrunner.Skill) bool { return s.Name == name }); i >= 0 {
		return nil, a.addHostSkills(ctx, hosts[i:i+1])
	}
	skills, err := a.usableSkills(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(skills, func(s skill) bool { return s.Name == name })
	if i < 0 {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "codex no longer has the skill %q", name)
	}
	return []Input{{Type: "skill", Name: name, Path: skills[i].Path}}, nil
}

// prepareCompaction sends the settings that the request for one has no place for.
func (a *agent) prepareCompaction(ctx context.Context, isBare bool) error {
	if !isBare {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "codex's /%s takes no instructions and no attachments", compactCommand)
	}
	return a.updateSettings(ctx, threadSettings{Model: a.next.Model, Effort: a.next.Effort, SandboxPolicy: a.next.SandboxPolicy})
}
