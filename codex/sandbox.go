package codex

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// ownProfile names the permissions profile that carries a plain sandbox's hidden files.
const ownProfile = "agentrunner"

// A sandbox is what some settings confine commands to. A plain one reads all
// but its hidden files, and writes nowhere or in the workspace and some folders.
type sandbox struct {
	source  string // the setting and its file
	profile string // its name, if it is a profile of the user's or the project's

	readOnly, network         bool
	roots                     []string // writable besides the workspace
	withoutTmpdir, noSlashTmp bool
	// filesystem has the entries of a profile and of those that it extends.
	filesystem table
	// base is the built-in profile that those extend, if there is one.
	base string
}

// sandboxOf returns the sandbox that the last of the layers to choose one has
// chosen. It is nil for none.
func sandboxOf(stack layers) (*sandbox, error) {
	config := stack.merged()
	for _, l := range slices.Backward(stack) {
		if name, ok := l.Config["default_permissions"].(string); ok {
			return profileSandbox(name, subtable(config, "permissions"), "default_permissions in "+l.file())
		}
		if mode, ok := l.Config["sandbox_mode"].(string); ok {
			return modeSandbox(mode, subtable(config, "sandbox_workspace_write"), "sandbox_mode in "+l.file()), nil
		}
	}
	// These options are for the sandbox that Codex has by default.
	if options := subtable(config, "sandbox_workspace_write"); len(options) > 0 {
		return modeSandbox("workspace-write", options, "sandbox_workspace_write"), nil
	}
	return nil, nil
}

func modeSandbox(mode string, options table, source string) *sandbox {
	switch mode {
	case "danger-full-access":
		return nil
	case "workspace-write":
		return &sandbox{
			source: source, roots: texts(options["writable_roots"]), network: options["network_access"] == true,
			withoutTmpdir: options["exclude_tmpdir_env_var"] == true, noSlashTmp: options["exclude_slash_tmp"] == true,
		}
	}
	return &sandbox{source: source, readOnly: true}
}

func profileSandbox(name string, profiles table, source string) (*sandbox, error) {
	if name == ":danger-full-access" {
		return nil, nil
	}
	s, flat := &sandbox{source: source}, table{}
	var chain []string
	for name != "" && !strings.HasPrefix(name, ":") {
		profile := subtable(profiles, name)
		if profile == nil || slices.Contains(chain, name) {
			return nil, cannotHold("%s leads to the profile %q, which is missing or extends itself", source, name)
		}
		s.profile, chain, flat = cmp.Or(s.profile, name), append(chain, name), merge(profile, flat)
		name, _ = profile["extends"].(string)
	}
	s.base, s.filesystem = name, subtable(flat, "filesystem")
	s.readOnly, s.network = s.base != ":workspace", subtable(flat, "network")["enabled"] == true
	for root, enabled := range subtable(flat, "workspace_roots") {
		if enabled == true {
			s.roots = append(s.roots, root)
		}
	}
	slices.Sort(s.roots)
	return s, nil
}

const scanDepth = "glob_scan_max_depth"

// hiding returns the entries of a profile's filesystem that hide files, and
// whether there are others.
func hiding(filesystem table) (hidden table, others bool) {
	hidden = table{}
	for path, access := range filesystem {
		if below, ok := access.(table); ok {
			entries, more := hiding(below)
			if others = others || more; len(entries) > 0 {
				hidden[path] = entries
			}
		} else if access == "deny" || access == "none" || path == scanDepth {
			hidden[path] = access
		} else {
			others = true
		}
	}
	return hidden, others
}

func (s *sandbox) isPlain() bool {
	_, others := hiding(s.filesystem)
	return s.profile == "" || s.base != "" && !others && !s.network // a profile's network may have rules
}

// keptSandbox returns the sandbox that the user has set up, made as tight as
// that of an untrusted project.
func keptSandbox(trusted, untrusted layers) (*sandbox, error) {
	user, err := sandboxOf(trusted)
	if err != nil {
		return nil, err
	}
	project, err := projectSandbox(trusted, untrusted, user)
	switch {
	case err != nil || project == nil:
		return user, err
	case user == nil:
		if project.profile != "" && project.isPlain() {
			project.profile = ""
		}
		return project, nil
	case !user.isPlain() || !project.isPlain():
		return nil, cannotHold("%s cannot be combined with %s of the untrusted project", user.source, project.source)
	}
	ours, _ := hiding(user.filesystem)
	theirs, _ := hiding(project.filesystem)
	delete(theirs, scanDepth) // a small one would uncover files that the user hides
	return &sandbox{
		source: user.source, filesystem: merge(theirs, ours),
		readOnly: user.readOnly || project.readOnly, network: user.network && project.network,
		withoutTmpdir: user.withoutTmpdir || project.withoutTmpdir, noSlashTmp: user.noSlashTmp || project.noSlashTmp,
		roots: slices.DeleteFunc(user.roots, func(root string) bool { return !slices.Contains(project.roots, root) }),
	}, nil
}

// projectSandbox returns the sandbox that there would be if the project were
// trusted, or nil if the project has no say in it.
func projectSandbox(trusted, untrusted layers, user *sandbox) (*sandbox, error) {
	config := untrusted.merged()
	chooses := config["default_permissions"] != nil || config["sandbox_mode"] != nil
	amendsMode := config["sandbox_workspace_write"] != nil && (user == nil || user.profile == "")
	amendsProfile := config["permissions"] != nil && user != nil && user.profile != ""
	if !chooses && !amendsMode && !amendsProfile {
		return nil, nil
	}
	s, err := sandboxOf(slices.Concat(trusted, untrusted))
	if s != nil && !chooses {
		s.source = "the sandbox settings in " + untrusted[len(untrusted)-1].file()
	}
	return s, err
}

// sandboxes are the policies by which one opened conversation follows the level.
// Both are zero where the level makes no difference.
type sandboxes struct {
	readOnly, other SandboxPolicy
	// needsProfile means that other drops the seal, which only ownProfile brings back.
	needsProfile bool
}

var (
	writesNowhere = SandboxPolicy{Type: "readOnly"}
	noSandbox     = SandboxPolicy{Type: "dangerFullAccess"}
)

func (s sandboxes) at(level agentrunner.Access) SandboxPolicy {
	if level == agentrunner.AccessReadOnly {
		return s.readOnly
	}
	return s.other
}

// tightensAt reports whether a level has a tighter sandbox than the others.
func (s sandboxes) tightensAt(level agentrunner.Access) bool { return s.at(level).Type != s.other.Type }

// confine sets the conversation's sandboxes: the kept one, and for read-only access
// one that writes nowhere. Each hides the seal. When any other sandbox stops an
// approved command halfway, Codex runs it again with none, and without asking.
func (a *agent) confine(s *setup, level agentrunner.Access, user table) table {
	o, p, kept := &a.host.Options, &s.params, s.held.sandbox
	seal := table{a.seal: "deny"}
	// A turn's policy keeps the hidden files and drops the profile's name, which
	// Codex would store and then miss when the user resumed without us.
	defineOwnProfile := func(hidden table) table {
		return table{"default_permissions": ownProfile, "permissions": nested(merge(table{":root": "read"}, hidden, seal), ownProfile, "filesystem")}
	}
	switch {
	case kept == nil && (s.held.full || a.provider.NoSandbox):
		p.Sandbox = "danger-full-access"
		return nil
	case kept == nil:
		canSeal := runtime.GOOS != "windows" // where hiding a file takes an elevated sandbox
		s.sandboxes = sandboxes{readOnly: writesNowhere, other: noSandbox, needsProfile: canSeal}
		switch {
		case level != agentrunner.AccessReadOnly:
			p.Sandbox = "danger-full-access"
		case canSeal:
			p.Permissions = ownProfile
		default:
			p.Sandbox = "read-only"
		}
		if !canSeal {
			return nil
		}
		return defineOwnProfile(nil)
	case kept.profile != "":
		p.Permissions, p.RuntimeWorkspaceRoots = kept.profile, append([]string{o.Dir}, o.WriteDirs...)
		profile := table{"filesystem": seal}
		if isUsers := user["default_permissions"] == kept.profile; !isUsers {
			profile = merge(kept.asProfile(), profile)
		}
		return table{"default_permissions": kept.profile, "permissions": table{kept.profile: profile}}
	}
	p.Permissions, s.sandboxes = ownProfile, sandboxes{readOnly: writesNowhere, other: writesNowhere}
	if !kept.readOnly {
		s.sandboxes.other = SandboxPolicy{
			Type: "workspaceWrite", NetworkAccess: kept.network, WritableRoots: a.writableRoots(kept),
			ExcludeTmpdirEnvVar: kept.withoutTmpdir, ExcludeSlashTmp: kept.noSlashTmp,
		}
	}
	if a.provider.NoSandbox {
		s.sandboxes.readOnly = s.sandboxes.other
	}
	hidden, _ := hiding(kept.filesystem)
	return defineOwnProfile(hidden)
}

// asProfile defines a project's profile, which Codex does not load. It has no
// network, as the profile's rules for that may start a proxy.
func (s *sandbox) asProfile() table {
	profile := table{"filesystem": s.filesystem}
	if s.base != "" {
		profile["extends"] = s.base
	}
	return profile
}

func (a *agent) writableRoots(s *sandbox) (roots []string) {
	for _, root := range s.roots {
		roots = append(roots, paths.Absolute(a.host.Options.Dir, environ.Home(a.host.Getenv), root))
	}
	return append(roots, a.host.Options.WriteDirs...)
}

// access returns "write", "read" or "deny": what the sandbox lets be done to a
// file. It takes a wildcard to hide a file wherever it is.
func (a *agent) access(s *sandbox, file string) string {
	nearest, access := -1, "deny"
	for path, mode := range a.accessByPath(s) {
		mode, _ := mode.(string)
		if mode == "none" {
			mode = "deny"
		}
		matchesName := func(name string) bool {
			matches, err := filepath.Match(filepath.Base(strings.TrimSuffix(path, "**")), name)
			return matches || err != nil
		}
		if mode == "deny" && strings.ContainsAny(path, "*?[") && slices.ContainsFunc(paths.Split(paths.Real(file)), matchesName) {
			return mode
		}
		path = paths.Real(path)
		_, inside := paths.Below(path, paths.Real(file))
		if isNearer := len(path) > nearest || len(path) == nearest && mode < access; inside && isNearer { // the tighter sorts first
			nearest, access = len(path), mode
		}
	}
	return access
}

// hides reports whether a file that we would read for the model is one that the
// sandbox, which may be nil, keeps from it.
func (a *agent) hides(s *sandbox, file string) bool {
	return s != nil && a.access(s, file) == "deny"
}

// accessByPath returns the sandbox's entries with their paths spelt out.
func (a *agent) accessByPath(s *sandbox) table {
	dir, home := a.host.Options.Dir, environ.Home(a.host.Getenv)
	places := map[string][]string{":root": paths.Split(dir)[:1], ":slash_tmp": {"/tmp"}, ":workspace_roots": append(a.writableRoots(s), dir)}
	if tmp := a.host.Getenv("TMPDIR"); tmp != "" {
		places[":tmpdir"] = []string{tmp}
	}
	entries := table{}
	if s.profile == "" || s.base != "" {
		entries[":root"] = "read"
	}
	if !s.readOnly {
		entries[":workspace_roots"] = table{".": "write", ".git": "read", ".codex": "read", ".agents": "read"}
		if !s.withoutTmpdir {
			entries[":tmpdir"] = "write"
		}
		if !s.noSlashTmp {
			entries[":slash_tmp"] = "write"
		}
	}
	access := table{}
	for key, entry := range merge(entries, s.filesystem) {
		bases := places[key]
		if !strings.HasPrefix(key, ":") {
			bases = []string{paths.Absolute(dir, home, key)}
		}
		below, ok := entry.(table)
		if !ok {
			below = table{".": entry}
		}
		for _, base := range bases {
			for path, mode := range below {
				access[filepath.Join(base, path)] = mode
			}
		}
	}
	return access
}
