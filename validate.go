package agentrunner

import (
	"cmp"
	"log/slog"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agentrunner/agentrunner/internal/paths"
)

const (
	defaultStartTimeout = time.Minute
	defaultIdleTimeout  = 30 * time.Minute
)

var serverName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// complete checks o, fills in its defaults, and detaches it from the caller's
// slices and maps.
func (o *Options) complete() error {
	if o.Provider == nil {
		return Errorf(ErrInvalidOptions, "no provider: set Options.Provider to one from package providers")
	}
	for _, step := range []func() error{o.checkFields, o.resolveAccess, o.resolveDirs, o.resolveSkills, o.checkServers} {
		if err := step(); err != nil {
			return err
		}
	}
	o.Args, o.Wrapper, o.Env = slices.Clone(o.Args), slices.Clone(o.Wrapper), slices.Clone(o.Env)
	o.ExtraArgs, o.OutputSchema = slices.Clone(o.ExtraArgs), slices.Clone(o.OutputSchema)
	o.StartTimeout = cmp.Or(o.StartTimeout, defaultStartTimeout)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, defaultIdleTimeout)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)).With("provider", o.Provider.Info().ID)
	return o.Provider.Capabilities().check(o)
}

func (o *Options) checkFields() error {
	hasNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	switch {
	case o.Fork && o.SessionID == "":
		return Errorf(ErrInvalidOptions, "a fork needs the id of the session to copy")
	case o.StartTimeout < 0 || o.IdleTimeout < 0 || o.RetryTimeout < 0 || o.SleepAfter < 0:
		return Errorf(ErrInvalidOptions, "a timeout is negative")
	case o.Budget.Tokens < 0 || o.Budget.CostUSD < 0 || math.IsNaN(o.Budget.CostUSD):
		return Errorf(ErrInvalidOptions, "a budget is negative or not a number")
	case !utf8.ValidString(o.SystemPrompt):
		return Errorf(ErrInvalidOptions, "the system prompt is not valid UTF-8")
	case len(o.Wrapper) > 0 && o.Wrapper[0] == "":
		return Errorf(ErrInvalidOptions, "the wrapper's command is empty")
	case slices.ContainsFunc(slices.Concat(o.Wrapper, o.Args, o.ExtraArgs, o.Env, []string{o.Command, o.Model, o.Effort, o.SessionID}), hasNUL):
		return Errorf(ErrInvalidOptions, "an argument or an environment variable holds a NUL character")
	}
	for i, entry := range o.Env {
		if entry == "" || entry[0] == '=' {
			return Errorf(ErrInvalidOptions, "environment entry %d has no name: write KEY=value, or KEY to unset", i+1)
		}
	}
	return nil
}

func (o *Options) resolveAccess() error {
	if o.Access == "" && o.OnPermission != nil {
		o.Access = AccessAsk
	}
	o.Access = cmp.Or(o.Access, AccessReadOnly)
	return o.Access.check()
}

// resolveDirs leaves the folders of a remote agent to the far side.
func (o *Options) resolveDirs() error {
	if o.Provider.Info().Remote {
		o.ReadDirs, o.WriteDirs = slices.Clone(o.ReadDirs), slices.Clone(o.WriteDirs)
		return nil
	}
	dir, err := filepath.EvalSymlinks(absolute(o.Dir))
	if err != nil {
		return Errorf(ErrInvalidOptions, "cannot use the folder %q: %w", o.Dir, err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Errorf(ErrInvalidOptions, "%q is not a folder", o.Dir)
	}
	o.Dir = dir
	if o.ReadDirs, err = resolveFolders("ReadDirs", o.ReadDirs); err != nil {
		return err
	}
	o.WriteDirs, err = resolveFolders("WriteDirs", o.WriteDirs)
	return err
}

// resolveFolders returns the folders of an option as absolute paths with no links.
func resolveFolders(option string, dirs []string) (resolved []string, err error) {
	for i, dir := range dirs {
		info, err := os.Stat(dir)
		switch {
		case dir == "":
			return nil, Errorf(ErrInvalidOptions, "entry %d of %s is empty", i+1, option)
		case err != nil && strings.HasPrefix(dir, "~"):
			return nil, Errorf(ErrInvalidOptions, `cannot use the folder %q in %s: only a shell expands "~", so give the whole path`, dir, option)
		case err != nil:
			return nil, Errorf(ErrInvalidOptions, "cannot use the folder %q in %s: %w", dir, option, err)
		case !info.IsDir():
			return nil, Errorf(ErrInvalidOptions, "%q in %s is not a folder", dir, option)
		}
		resolved = append(resolved, paths.Real(absolute(dir)))
	}
	return resolved, nil
}

func (o *Options) resolveSkills() error {
	o.Skills = slices.Clone(o.Skills)
	for i := range o.Skills {
		s := &o.Skills[i]
		if s.Path == "" {
			return Errorf(ErrInvalidOptions, "skill %d has no path", i+1)
		}
		s.Path = absolute(s.Path)
		if filepath.Base(s.Path) != "SKILL.md" {
			s.Path = filepath.Join(s.Path, "SKILL.md")
		}
		if info, err := os.Stat(s.Path); err != nil || info.IsDir() {
			failure := Errorf(ErrInvalidOptions, "there is no skill at %s: give a folder with a SKILL.md, or that file", s.Path)
			failure.Err = err
			return failure
		}
		s.Name = cmp.Or(s.Name, filepath.Base(filepath.Dir(s.Path)))
	}
	return nil
}

func (o *Options) checkServers() error {
	o.MCPServers = slices.Clone(o.MCPServers)
	seen := map[string]bool{}
	for i := range o.MCPServers {
		s := &o.MCPServers[i]
		s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
		problem := ""
		switch u, err := url.Parse(s.URL); {
		case !serverName.MatchString(s.Name):
			problem = `needs a name made of letters, digits, "_" and "-"`
		case seen[s.Name]:
			problem = "is given twice"
		case (s.Command == "") == (s.URL == ""):
			problem = "needs either a command or a URL"
		case s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
			problem = "needs a URL that starts with http:// or https://"
		case s.URL != "" && len(s.Args)+len(s.Env) > 0:
			problem = "has a URL, so it takes headers but no args or env"
		case s.Command != "" && len(s.Headers) > 0:
			problem = "has a command, so it takes args and env but no headers"
		}
		if problem != "" {
			return Errorf(ErrInvalidOptions, "the MCP server %q %s", s.Name, problem)
		}
		seen[s.Name] = true
	}
	return nil
}

// absolute leaves a path as it is when the working folder is unknown, so that
// the use of the path reports the failure.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
