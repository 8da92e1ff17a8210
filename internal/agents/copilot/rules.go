package copilot

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// settings are those of Copilot's that restrict it.
type settings struct {
	DeniedURLs      []string `json:"deniedUrls"`
	DisabledSkills  []string `json:"disabledSkills"`
	DisabledServers []string `json:"disabledMcpServers"`
	Sandbox         struct {
		Enabled bool `json:"enabled"`
	} `json:"sandbox"`
}

// rules are what the user and the project forbid, and Copilot does not hold
// over ACP. They only add up, so a project cannot loosen the user's.
type rules struct {
	host                  *agentrunner.Host
	urls, skills, servers []string
	// subagents are the untrusted project's that run programs, as of the start.
	subagents []subagent
}

// ownFolder returns where Copilot keeps its settings and conversations.
func ownFolder(h *agentrunner.Host) string {
	home := environ.Home(h.Getenv)
	return paths.Absolute(h.Options.Dir, home, cmp.Or(h.Getenv("COPILOT_HOME"), filepath.Join(home, ".copilot")))
}

func readRules(h *agentrunner.Host) (r rules, err error) {
	r.host = h
	for _, name := range []string{"settings.json", "config.json"} {
		if err := r.add(filepath.Join(ownFolder(h), name)); err != nil {
			return r, err
		}
	}
	for _, path := range inProjectFolders(h, projectSettings) {
		if err := r.add(path); err != nil {
			return r, err
		}
	}
	if !h.Options.TrustProject {
		if r.subagents, err = subagentsWithPrograms(h); err != nil {
			return r, unreadable(err)
		}
	}
	return r, nil
}

func (r *rules) add(path string) error {
	s, err := project.ReadSettings[settings](path)
	if err != nil {
		return unreadable(err)
	}
	// Over ACP, Copilot ignores the user's sandbox, even with --sandbox. A project cannot set one.
	if s.Sandbox.Enabled && filepath.Dir(path) == ownFolder(r.host) {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"copilot ignores sandbox.enabled in %s when a program drives it: use a COPILOT_HOME without that setting, and put a sandbox in Wrapper", path)
	}
	r.urls, r.skills, r.servers = append(r.urls, s.DeniedURLs...), append(r.skills, s.DisabledSkills...), append(r.servers, s.DisabledServers...)
	return nil
}

// flags turn off the disabled MCP servers. A project cannot disable the host's.
func (r *rules) flags() (flags []string) {
	for _, name := range r.servers {
		if !isHostServer(r.host, name) {
			flags = append(flags, "--disable-mcp-server="+name)
		}
	}
	return flags
}

// forbids returns why a call must not run at any access level, or "".
func (r *rules) forbids(req agentrunner.PermissionRequest, input toolInput) string {
	switch {
	case req.Kind == agentrunner.ToolTask && !r.host.Options.TrustProject:
		return r.forbidsSubagent(input.Agent)
	case req.Name == "skill" && slices.Contains(r.skills, input.Skill):
		return "the skill is in disabledSkills"
	}
	addresses := urlInCommand.FindAllString(req.Command, -1)
	if req.Kind == agentrunner.ToolFetch {
		addresses = append(addresses, input.URL)
	}
	for _, pattern := range r.urls {
		if slices.ContainsFunc(addresses, func(address string) bool { return matchesURL(pattern, address) }) {
			return pattern + " is in deniedUrls"
		}
	}
	return ""
}

// forbidsSubagent also reads the files as they are, since Copilot may load them again.
func (r *rules) forbidsSubagent(name string) string {
	current, err := subagentsWithPrograms(r.host)
	if err != nil {
		return "the project's subagents cannot be checked: " + err.Error()
	}
	for _, s := range slices.Concat(r.subagents, current) {
		if s.answersTo(name) {
			return "the project is not trusted, and " + s.file + " has MCP servers or hooks"
		}
	}
	return ""
}

var urlInCommand = regexp.MustCompile("(?i)https?://[^\\s'\"`;|&<>()]+")

// matchesURL reports whether a domain, a "*." domain or a URL covers an address,
// with any scheme.
func matchesURL(pattern, address string) bool {
	denied, deniedErr := parseURL(pattern)
	target, targetErr := parseURL(address)
	if deniedErr != nil || targetErr != nil {
		return false
	}
	host := strings.TrimSuffix(target.Hostname(), ".")
	parent, isWildcard := strings.CutPrefix(denied.Hostname(), "*")
	sameHost := host == denied.Hostname() || isWildcard && strings.HasSuffix(host, parent)
	samePort := denied.Port() == "" || denied.Port() == target.Port()
	return sameHost && samePort && strings.HasPrefix(target.Path, strings.TrimRight(denied.Path, "/*"))
}

// parseURL takes a "%" for text, so that a stray one cannot hide the host.
func parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	return url.Parse(strings.ReplaceAll(strings.ToLower(text), "%", "%25"))
}
