package codex

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/policy"
)

const (
	environmentPolicy = "shell_environment_policy"
	gitSettings       = "GIT_CONFIG_PARAMETERS"
	// noGitStatus is a value that `git status` and `git commit` stop at, before
	// they run a filter. To turn filters off would let a commit pass without them.
	noGitStatus = "'status.aheadBehind=off-because-the-project-is-not-trusted'"
)

// gitEnvironment returns the variable that makes Codex's own `git status` fail,
// where that could run a program of an untrusted repository. Codex does without.
func gitEnvironment(h *agentrunner.Host) []string {
	if h.Options.TrustProject {
		return nil
	}
	programs, err := policy.RepositoryPrograms(h.Options.Dir, environ.Merge(os.Environ(), h.Options.Env))
	if err == nil && len(programs) == 0 || errors.Is(err, exec.ErrNotFound) {
		return nil
	}
	return []string{gitSettings + "=" + strings.TrimSpace(h.Getenv(gitSettings)+" "+noGitStatus)}
}

// commandEnvironment gives the model's commands the host's variables where the
// user's settings set others, and a Git that works.
func (a *agent) commandEnvironment(user table) table {
	set, theirs := table{}, subtable(user, environmentPolicy, "set")
	for key := range theirs {
		if value, ok := environ.Get(a.host.Options.Env, key); ok {
			set[key] = value
		}
	}
	if a.stopsGitStatus && theirs[gitSettings] == nil {
		set[gitSettings] = a.host.Getenv(gitSettings)
	}
	if len(set) == 0 {
		return nil
	}
	return nested(set, environmentPolicy, "set")
}

var dotenvLine = regexp.MustCompile(`(?m)^[ \t\x{FEFF}]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S*))`)

// checkDotenv refuses a .env in Codex's home that would replace a variable of the
// host's, such as its key. Codex takes none of its own variables from there.
func (a *agent) checkDotenv(ctx context.Context) error {
	if a.codexHome == "" || len(a.host.Options.Env) == 0 {
		return nil
	}
	file := filepath.Join(a.codexHome, ".env")
	text, err := a.readFile(ctx, file)
	for _, m := range dotenvLine.FindAllStringSubmatch(string(text), -1) {
		key, theirs := m[1], m[2]+m[3]+m[4]
		if ours, ok := environ.Get(a.host.Options.Env, key); ok && ours != theirs && !strings.HasPrefix(key, "CODEX_") {
			return agentrunner.Errorf(agentrunner.ErrUnsupported, "codex would replace %s of Options.Env with the value in %s: remove one of the two", key, file)
		}
	}
	return optional(err) // Codex ignores a file that it cannot read
}
