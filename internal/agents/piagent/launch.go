// Package piagent is what the two ways of running pi have in common: the
// extension that is loaded into it, and the translation of its events.
package piagent

import (
	"cmp"
	_ "embed" // for the extension
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// How to get pi and to sign in to it.
const (
	Package = "@earendil-works/pi-coding-agent"
	Login   = "pi /login"
)

//go:embed extension.mjs
var extension []byte

// config is what the extension reads from the file beside it.
type config struct {
	Instructions string                       `json:"instructions"`
	SearchTools  bool                         `json:"searchTools"`
	Servers      map[string]adapter.MCPServer `json:"servers"`
}

// sessionID matches what pi cannot take for a flag or a path.
var sessionID = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// Flags writes the extension and its settings, and returns the flags that load
// it, set the project's trust and make a fork. Resuming is left to the caller.
func Flags(h *agentrunner.Host) ([]string, error) {
	o := &h.Options
	if o.SessionID != "" && (!sessionID.MatchString(o.SessionID) || strings.HasSuffix(o.SessionID, ".jsonl")) {
		return nil, NoSession(o.SessionID)
	}
	servers := adapter.MCPFormat{EscapeEnv: escapeValue, EscapeHeader: escapeValue}.Servers(o.MCPServers)
	c := config{Instructions: h.Instructions(), SearchTools: o.Access != agentrunner.AccessFull, Servers: servers}
	if _, err := adapter.WriteJSON(h, "config.json", c); err != nil {
		return nil, err
	}
	path, err := h.WriteFile("extension.mjs", extension, false)
	if err != nil {
		return nil, err
	}
	flags := []string{"-e", path}
	if o.TrustProject {
		flags = append(flags, "--approve")
	} else {
		flags = append(append(flags, "--no-approve"), ownSessionDir(h)...)
	}
	if o.Fork {
		flags = append(flags, "--fork", o.SessionID)
	}
	return flags, nil
}

// ownSessionDir returns the flags that keep sessions where the user has them.
// pi takes that one setting from a project even if it does not trust it, which
// would let the project choose where pi writes and what it resumes.
func ownSessionDir(h *agentrunner.Host) []string {
	o := &h.Options
	_, err := os.Stat(filepath.Join(o.Dir, ".pi", "settings.json"))
	if err != nil || h.Getenv("PI_CODING_AGENT_SESSION_DIR") != "" || slices.Contains(o.Args, "--session-dir") {
		return nil
	}
	agentDir := cmp.Or(h.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent")
	user, _ := project.ReadSettings[struct { // pi too ignores a broken file
		SessionDir string `json:"sessionDir"`
	}](filepath.Join(paths.Absolute(o.Dir, environ.Home(h.Getenv), agentDir), "settings.json"))
	name := strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(filepath.ToSlash(o.Dir), "/"))
	return []string{"--session-dir", cmp.Or(user.SessionDir, agentDir+"/sessions/--"+name+"--")}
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

// NoSession returns the error for an id that pi does not know.
func NoSession(id string) *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "pi has no session %q", id)
}

var (
	unknownSession = regexp.MustCompile(`No session found matching '(.*)'`)
	foreignSession = regexp.MustCompile(`(?:Session found in different project|Stored session working directory does not exist): ([^\x1b\r\n]*)`)
)

// Explain is the [agentrunner.Launch.Explain] of pi.
func Explain(stderr string) *agentrunner.Error {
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
