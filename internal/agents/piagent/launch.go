// Package piagent is what the two ways of running pi have in common: the
// extension that is loaded into it, and the translation of its events.
package piagent

import (
	"cmp"
	_ "embed" // for the extension
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/project"
)

// How to get pi and to sign in to it.
const (
	Package = "@earendil-works/pi-coding-agent"
	Login   = "pi /login"
)

var (
	//go:embed extension.mjs
	extension []byte
	//go:embed preload.cjs
	preload []byte
)

// config is what the extension reads from the file beside it.
type config struct {
	Dir          string                       `json:"dir"`
	Instructions string                       `json:"instructions"`
	SearchTools  []string                     `json:"searchTools,omitempty"`
	BlockImages  bool                         `json:"blockImages"`
	Servers      map[string]adapter.MCPServer `json:"servers"`
	Endpoints    []endpoint                   `json:"endpoints,omitempty"`
	Texts        texts                        `json:"texts"`
	// NodeOptions is the user's value, if pi starts with another.
	NodeOptions *string `json:"nodeOptions,omitempty"`
}

// A Launch says how to start pi. Resuming is left to the caller.
type Launch struct {
	// Flags load the extension, set the project's trust and make a fork.
	Flags []string
	// NodeOptions is the value of NODE_OPTIONS for pi, if that is not the user's.
	NodeOptions string
	Process     *Process
}

// sessionID matches what pi cannot take for a flag or a path.
var sessionID = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// Prepare reads the settings of the user and the project, and writes the extension.
// args are the host's own words for pi.
func Prepare(h *agentrunner.Host, args []string) (Launch, error) {
	o := &h.Options
	if err := checkArgs(h, args); err != nil {
		return Launch{}, err
	}
	if o.SessionID != "" && (!sessionID.MatchString(o.SessionID) || strings.HasSuffix(o.SessionID, ".jsonl")) {
		return Launch{}, NoSession(o.SessionID)
	}
	u, err := readUser(h, args)
	if err != nil {
		return Launch{}, err
	}
	s, err := surveyProject(h, u, args)
	if err != nil {
		return Launch{}, err
	}
	c, err := newConfig(h, u, s)
	if err != nil {
		return Launch{}, err
	}

	l := Launch{Process: newProcess(h, s.restrictions)}
	if oldCommands(o.Dir) != "" {
		c.NodeOptions = new(h.Getenv("NODE_OPTIONS"))
		if l.NodeOptions, err = Preload(h, "preload.cjs", preload); err != nil {
			return Launch{}, err
		}
	}
	_, configErr := adapter.WriteJSON(h, "config.json", c)
	path, extensionErr := h.WriteFile("extension.mjs", extension, false)
	l.Flags = append([]string{"-e", path}, s.restrictions.flags(args)...)
	if o.TrustProject {
		l.Flags = append(l.Flags, "--approve")
	} else {
		l.Flags = append(append(l.Flags, "--no-approve"), ownSessionDir(h, u, args)...)
	}
	if o.Fork {
		l.Flags = append(l.Flags, "--fork", o.SessionID)
	}
	adapter.Skipped(h, s.skipped)
	return l, cmp.Or(configErr, extensionErr)
}

func newConfig(h *agentrunner.Host, u user, s *survey) (c config, err error) {
	o := &h.Options
	c = config{
		Dir: o.Dir, Instructions: h.Instructions(), BlockImages: s.restrictions.blockImages, Texts: s.texts,
		Servers: adapter.MCPFormat{EscapeEnv: escapeValue, EscapeHeader: escapeValue}.Servers(o.MCPServers),
	}
	// Without these pi searches with its shell, which the level or the project may deny.
	removed := removedTools(u.DefaultTools)
	c.SearchTools = slices.DeleteFunc(slices.Clone(searchTools), func(name string) bool { return slices.Contains(removed, name) })
	c.Endpoints, err = hostEndpoints(h, u)
	return c, err
}

// Preload writes a script, and returns the value of NODE_OPTIONS that runs it first.
func Preload(h *agentrunner.Host, name string, source []byte) (nodeOptions string, err error) {
	path, err := h.WriteFile(name, source, false)
	require := `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
	return strings.TrimSpace(h.Getenv("NODE_OPTIONS") + " " + require), err
}

// ownSessionDir returns the flags that keep sessions where the user has them.
// pi takes that one setting from a project even if it does not trust it, which
// would let the project choose where pi writes and what it resumes.
func ownSessionDir(h *agentrunner.Host, u user, args []string) []string {
	o := &h.Options
	chosen := h.Getenv("PI_CODING_AGENT_SESSION_DIR") != "" || hasFlag(args, "--session-dir")
	if chosen || !project.Exists(filepath.Join(o.Dir, ".pi", "settings.json")) {
		return nil
	}
	name := strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(filepath.ToSlash(o.Dir), "/"))
	return []string{"--session-dir", cmp.Or(u.SessionDir, u.dir+"/sessions/--"+name+"--")}
}

// escapeValue keeps pi from expanding "$NAME" and from running "!command".
func escapeValue(text string) string { return strings.NewReplacer("$", "$$", "!", "$!").Replace(text) }

// Literal returns what to send so that the model gets text as it is. One that
// looks like a command goes behind a zero-width space, which the extension takes
// off before the text is stored or sent on.
func Literal(text string) string {
	blank := func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }
	if strings.HasPrefix(strings.TrimLeftFunc(text, blank), "/") {
		return "\u200b" + text
	}
	return text
}

var commandStart = regexp.MustCompile(`^\s*(/\S+)\s?`)

// AsCommand returns a command as pi recognizes one: its name comes first, and ends at a space.
func AsCommand(text string) string {
	start := commandStart.FindStringSubmatch(text)
	if start == nil {
		return text
	}
	return strings.TrimSuffix(start[1]+" "+text[len(start[0]):], " ")
}

// NoSession returns the error for an id that pi does not know.
func NoSession(id string) *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "pi has no session %q", id)
}

var (
	wrongFolder    = regexp.MustCompile(`pi was started in [^\r\n]*`)
	unknownSession = regexp.MustCompile(`No session found matching '(.*)'`)
	foreignSession = regexp.MustCompile(`(?:Session found in different project|Stored session working directory does not exist): ([^\x1b\r\n]*)`)
)

// Explain is the [agentrunner.Launch.Explain] of pi.
func Explain(stderr string) *agentrunner.Error {
	if message := wrongFolder.FindString(stderr); message != "" {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "%s: a wrapper must keep the working folder", message)
	}
	if m := unknownSession.FindStringSubmatch(stderr); m != nil {
		return NoSession(m[1])
	}
	if m := foreignSession.FindStringSubmatch(stderr); m != nil {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "the session belongs to the folder %s: resume it there, or fork it", m[1])
	}
	if strings.Contains(stderr, "No models available") {
		return NoModels()
	}
	return nil
}

// NoModels returns the error for a pi that has no credentials.
func NoModels() *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrAuth, "pi has no model that it is signed in to")
}
