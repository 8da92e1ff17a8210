package piagent

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A survey is what a project has for pi. pi takes all of a project or none of
// it, so we take from one that is not trusted what runs nothing: its
// restrictions and its text.
type survey struct {
	options *agentrunner.Options
	args    []string // the host's own for pi
	// root is the repository's, or else the working folder.
	root string
	home string

	restrictions restrictions
	texts        texts
	skipped      []string
}

func surveyProject(h *agentrunner.Host, u user, args []string) (*survey, error) {
	o := &h.Options
	s := &survey{options: o, args: args, home: paths.Real(environ.Home(h.Getenv)), root: project.Root(h)}
	folders := project.Lineage(o.Dir)
	folders = folders[:slices.Index(folders, s.root)+1]
	for _, folder := range folders {
		if o.TrustProject && folder == o.Dir {
			continue // pi reads that one itself
		}
		if err := s.restrict(filepath.Join(folder, ".pi")); err != nil {
			return nil, err
		}
	}
	if o.TrustProject {
		if commands := oldCommands(o.Dir); commands != "" {
			s.texts.Prompts = []string{commands}
		}
		return s, nil
	}
	s.withholdLinkedContext(folders)
	refused, err := u.refuses(o.Dir)
	if err != nil {
		return nil, err
	}
	own, err := s.noteSkipped(filepath.Join(o.Dir, ".pi"))
	if refused {
		s.noteRefusedTexts(folders)
	} else {
		s.collectTexts(folders, own)
	}
	return s, err
}

func (s *survey) restrict(dir string) error {
	general, err := readSettings[settings](dir, "settings.json")
	if err != nil {
		return err
	}
	s.restrictions.add(general)
	mcp, err := readSettings[mcpSettings](dir, "mcp.json")
	for name, rule := range mcp.Servers {
		rule.name, rule.file = name, s.short(filepath.Join(dir, "mcp.json"))
		s.restrictions.servers = append(s.restrictions.servers, rule)
		if startsServer := rule.Command+rule.URL != ""; startsServer && filepath.Dir(dir) == s.options.Dir {
			s.skipped = append(s.skipped, "the server "+name+" in "+rule.file)
		}
	}
	return err
}

// noteSkipped lists what else pi would have taken from dir, and returns its settings.
func (s *survey) noteSkipped(dir string) (settings, error) {
	if extensions := filepath.Join(dir, "extensions"); project.Exists(extensions) {
		s.skipped = append(s.skipped, "the extensions in "+s.short(extensions)+", and any guards among them")
	}
	all, err := readSettings[map[string]json.RawMessage](dir, "settings.json")
	if err != nil {
		return settings{}, err
	}
	own, err := readSettings[settings](dir, "settings.json")
	addsTool := func(entry string) bool {
		return !strings.HasPrefix(entry, "-") && !slices.Contains(slices.Concat(standardTools, searchTools), strings.TrimPrefix(entry, "+"))
	}
	addsExtension := func(entry string) bool { return !strings.HasPrefix(entry, "-") && !strings.HasPrefix(entry, "!") }
	kept := map[string]bool{
		"$schema": true, "skills": true, "prompts": true, "images": own.Images.Block,
		"defaultTools": !slices.ContainsFunc(own.DefaultTools, addsTool),
		"extensions":   !slices.ContainsFunc(own.Extensions, addsExtension),
	}
	for key := range all {
		if !kept[key] {
			s.skipped = append(s.skipped, key+" in "+s.short(filepath.Join(dir, "settings.json")))
		}
	}
	return own, err
}

// oldCommands returns the folder that pi would rename to "prompts" as it starts, or "".
func oldCommands(dir string) string {
	commands := filepath.Join(dir, ".pi", "commands")
	if !project.Exists(commands) || project.IsFolder(filepath.Join(dir, ".pi", "prompts")) {
		return ""
	}
	return commands
}

func (s *survey) short(path string) string { return paths.Short(s.options.Dir, path) }
