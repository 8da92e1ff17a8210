package claudecode

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// Settings are those of a settings.json. A key is a path with dots in it, such as
// "permissions.deny".
type Settings map[string]any

func (s Settings) get(key string) any {
	var value any = map[string]any(s)
	for name := range strings.SplitSeq(key, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// Strings returns the strings in the list at key.
func (s Settings) Strings(key string) []string { return stringsIn(s.get(key)) }

func stringsIn(value any) (texts []string) {
	list, _ := value.([]any)
	for _, item := range list {
		if text, ok := item.(string); ok && text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Add sets a value as a further file of settings would: objects are merged, and
// lists are joined.
func (s Settings) Add(key string, value any) {
	if texts, ok := value.([]string); ok {
		if len(texts) == 0 {
			return
		}
		list := make([]any, len(texts))
		for i, text := range texts {
			list[i] = text
		}
		value = list
	}
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		value = map[string]any{name: value}
	}
	merge(s, value.(map[string]any))
}

func merge(into, from map[string]any) {
	for name, value := range from {
		switch value := value.(type) {
		case map[string]any:
			object, ok := into[name].(map[string]any)
			if !ok {
				object = map[string]any{}
			}
			merge(object, value)
			into[name] = object
		case []any:
			earlier, _ := into[name].([]any)
			into[name] = slices.Concat(earlier, value)
		default:
			into[name] = value
		}
	}
}

// ConfigDir returns the folder of the user's settings and conversations.
func ConfigDir(h *agentrunner.Host) string {
	return paths.Absolute(h.Options.Dir, environ.Home(h.Getenv), cmp.Or(h.Getenv("CLAUDE_CONFIG_DIR"), "~/.claude"))
}

// A settingsFile is the user's file, or one of a project's.
type settingsFile struct {
	Settings
	path string
	// folder is where a rule's path starts if it has one leading slash.
	folder string
}

const localSettings = "settings.local.json"

func readSettings(path, folder string) (settingsFile, error) {
	settings, err := project.ReadSettings[Settings](path)
	if err != nil {
		return settingsFile{}, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot tell what Claude Code's settings forbid: %w", err)
	}
	return settingsFile{Settings: settings, path: path, folder: folder}, nil
}

// projectSettings returns the project's files, from the one that counts least.
func projectSettings(h *agentrunner.Host) (files []settingsFile, err error) {
	for _, name := range []string{"settings.json", localSettings} {
		for _, folder := range slices.Backward(project.Folders(h)) {
			if project.SameFolder(filepath.Join(folder, ".claude"), ConfigDir(h)) {
				continue
			}
			file, err := readSettings(filepath.Join(folder, ".claude", name), folder)
			if err != nil {
				return nil, err
			}
			if len(file.Settings) > 0 {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

// userState is what Claude Code keeps in .claude.json, where no project can write.
type userState struct {
	Env      map[string]any `json:"env"`
	Projects map[string]struct {
		Trusted        bool `json:"hasTrustDialogAccepted"`
		ImportsOutside bool `json:"hasClaudeMdExternalIncludesApproved"`
	} `json:"projects"`
}

// readUserState takes a file that cannot be read for an empty one, which grants least.
func readUserState(h *agentrunner.Host) userState {
	folder := paths.Absolute(h.Options.Dir, environ.Home(h.Getenv), cmp.Or(h.Getenv("CLAUDE_CONFIG_DIR"), "~"))
	state, _ := project.ReadSettings[userState](filepath.Join(folder, ".claude.json"))
	return state
}

// answers returns what the user has told Claude Code about Dir or its repository.
// A folder further up does not count: anything can be unpacked below it.
func (s userState) answers(h *agentrunner.Host) (trusted, importsOutside bool) {
	for _, folder := range []string{h.Options.Dir, project.Root(h)} {
		entry := s.Projects[filepath.ToSlash(folder)]
		trusted, importsOutside = trusted || entry.Trusted, importsOutside || entry.ImportsOutside
	}
	return trusted, importsOutside
}

// gitTimeout ends a Git that waits, as it does on a config file that is a pipe.
const gitTimeout = 20 * time.Second

// isPersonal reports whether f is a settings.local.json that Claude Code would
// load and that did not come with a clone. It may still have come in an archive.
func (f settingsFile) isPersonal(h *agentrunner.Host, env []string) bool {
	root := project.Root(h)
	isLoaded := f.folder == h.Options.Dir || f.folder == root
	if !isLoaded || filepath.Base(f.path) != localSettings || paths.Real(f.path) != f.path {
		return false
	}
	if !project.Exists(filepath.Join(root, ".git")) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	// So set up, Git neither starts a file monitor nor fetches.
	git := exec.CommandContext(ctx, "git", "--no-literal-pathspecs", "-c", "core.fsmonitor=", "ls-files", "-z", "--", ":(icase).claude")
	git.Dir, git.Env = f.folder, environ.Merge(env, []string{"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1"})
	tracked, err := git.Output()
	holdsFile := func(name string) bool { // the folder itself is listed if it is a submodule
		return strings.EqualFold(name, ".claude") || strings.EqualFold(name, ".claude/"+localSettings)
	}
	return err == nil && !slices.ContainsFunc(strings.Split(string(tracked), "\x00"), holdsFile)
}
