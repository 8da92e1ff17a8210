package providers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Most CLIs have no way to report their sign-in without writing to the user's
// home, and a copy of the credentials could spend a refresh token that works
// once. So these probes look for the presence of credentials, and keep nothing
// of them. "Signed out" keeps a host from offering an agent: where there is a
// doubt, the answer is "unknown".

// present decodes to whether a JSON value is there and not empty.
type present bool

func (p *present) UnmarshalJSON(data []byte) error {
	*p = present(!slices.Contains([]string{`null`, `""`, `{}`, `[]`, `false`}, string(data)))
	return nil
}

// readSettings decodes a JSON file. What it cannot read stays zero.
func readSettings[T any](path ...string) (v T) {
	if data, err := os.ReadFile(filepath.Join(path...)); err == nil {
		_ = jsonl.Unmarshal(data, &v)
	}
	return v
}

func isAbsent(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return errors.Is(err, fs.ErrNotExist)
}

func (c probed) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c.getenv(key) != "" })
}

// hasLike reports whether a variable with a matching name is set.
func (c probed) hasLike(pattern string) bool {
	return slices.ContainsFunc(c.env, regexp.MustCompile(`^(?:`+pattern+`)=.`).MatchString)
}

// hasModelKey is for the agents that take any vendor's key.
func (c probed) hasModelKey() bool {
	return c.hasAny("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "XAI_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY")
}

func verdict(signedIn, signedOut bool) Auth {
	switch {
	case signedIn:
		return AuthSignedIn
	case signedOut:
		return AuthSignedOut
	}
	return AuthUnknown
}

// claudeAuth keeps the CLI away from a stored login, which even `auth status`
// would refresh, and asks it only about the other ways to sign in.
func claudeAuth(ctx context.Context, c probed) Auth {
	const store = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	dir := c.folder("CLAUDE_CONFIG_DIR", ".claude")
	login := readSettings[map[string]present](cmp.Or(c.getenv(store), dir), ".credentials.json")
	state := readSettings[map[string]present](c.folder("CLAUDE_CONFIG_DIR"), ".claude.json")
	settings := readSettings[struct {
		Helper present            `json:"apiKeyHelper"`
		Env    map[string]present `json:"env"`
	}](dir, "settings.json")
	inKeychain := state["oauthAccount"] && runtime.GOOS == "darwin"
	if login["claudeAiOauth"] || inKeychain || state["primaryApiKey"] || settings.Helper ||
		settings.Env["ANTHROPIC_API_KEY"] || settings.Env["ANTHROPIC_AUTH_TOKEN"] || settings.Env["CLAUDE_CODE_OAUTH_TOKEN"] {
		return AuthSignedIn
	}

	// It exits 1 when signed out.
	out, _ := c.run(ctx, probeRun{args: []string{"auth", "status"}, divert: []string{"CLAUDE_CONFIG_DIR", store}})
	var status struct {
		LoggedIn *bool `json:"loggedIn"`
	}
	if json.Unmarshal(out, &status) != nil || status.LoggedIn == nil {
		return AuthUnknown
	}
	doubt := bool(state["oauthAccount"])
	for key := range settings.Env {
		doubt = doubt || strings.HasPrefix(key, "CLAUDE_CODE_USE_") // a cloud's own credentials
	}
	return verdict(*status.LoggedIn, !doubt)
}

// codexElsewhere matches settings by which Codex needs no auth.json.
var codexElsewhere = regexp.MustCompile(`(?m)^[^#\n]*\b(model_provider|cli_auth_credentials_store|profile)"?\s*=`)

// codexAuth ignores OPENAI_API_KEY, as Codex's app server does.
func codexAuth(_ context.Context, c probed) Auth {
	dir := c.folder("CODEX_HOME", ".codex")
	auth := readSettings[struct {
		Key    present `json:"OPENAI_API_KEY"`
		Tokens present `json:"tokens"`
	}](dir, "auth.json")
	user, _ := os.ReadFile(filepath.Join(dir, "config.toml"))
	signedOut := isAbsent(dir, "auth.json") && !codexElsewhere.Match(user) && isAbsent("/etc/codex") && !c.hasLike(`CODEX_\w*TOKEN`)
	return verdict(bool(auth.Key || auth.Tokens), signedOut)
}

var cursorEmailLine = regexp.MustCompile(`User Email:?[ \t]*(.*)`)

func cursorAuth(ctx context.Context, c probed) Auth {
	if c.hasAny("CURSOR_API_KEY", "CURSOR_AUTH_TOKEN") {
		return AuthSignedIn
	}
	out, _ := c.run(ctx, probeRun{args: []string{"about", "--format", "json"}})
	var about map[string]present
	if json.Unmarshal(out, &about) == nil {
		email, reported := about["userEmail"]
		return verdict(bool(email), reported)
	}
	out, _ = c.run(ctx, probeRun{args: []string{"about"}}) // older builds have no --format
	line := string(cursorEmailLine.Find(out))
	return verdict(strings.Contains(line, "@"), strings.Contains(line, "Not logged in"))
}

// openCodeAuth never says "signed out": OpenCode has models that need no account.
func openCodeAuth(_ context.Context, c probed) Auth {
	stored := readSettings[map[string]present](c.folder("XDG_DATA_HOME", ".local", "share"), "opencode", "auth.json")
	config := readSettings[struct {
		Provider map[string]struct {
			Options struct {
				Key present `json:"apiKey"`
			} `json:"options"`
		} `json:"provider"`
	}](c.folder("XDG_CONFIG_HOME", ".config"), "opencode", "opencode.json")
	signedIn := len(stored) > 0 || c.hasModelKey() || c.hasAny("OPENCODE_API_KEY")
	for _, provider := range config.Provider {
		signedIn = signedIn || bool(provider.Options.Key)
	}
	return verdict(signedIn, false)
}

func piAuth(_ context.Context, c probed) Auth {
	dir := c.folder("PI_CODING_AGENT_DIR", ".pi", "agent")
	models := readSettings[struct {
		Providers map[string]struct {
			Key present `json:"apiKey"`
		} `json:"providers"`
	}](dir, "models.json")
	signedIn := len(readSettings[map[string]present](dir, "auth.json")) > 0 || c.hasModelKey()
	for _, provider := range models.Providers {
		signedIn = signedIn || bool(provider.Key)
	}
	// Extensions and dozens of variables can each bring a provider.
	unconfigured := isAbsent(dir, "settings.json") && isAbsent(dir, "models.json") && isAbsent(dir, "extensions")
	return verdict(signedIn, unconfigured && !c.hasLike(`\w+_(KEY|TOKEN)|(AWS|GOOGLE)_\w+`))
}

func geminiAuth(_ context.Context, c probed) Auth {
	home := c.folder("GEMINI_CLI_HOME")
	signedIn := c.hasAny("GEMINI_API_KEY") || !isAbsent(home, ".gemini", "oauth_creds.json")
	unconfigured := isAbsent(home, ".gemini", "settings.json") && isAbsent(home, ".gemini", ".env") && isAbsent(home, ".env")
	return verdict(signedIn, unconfigured && !c.hasLike(`GOOGLE_\w+|CLOUD_SHELL`))
}

// copilotAuth never says "signed out": the token may be in the system's keychain.
func copilotAuth(_ context.Context, c probed) Auth {
	own := readSettings[map[string]present](c.folder("COPILOT_HOME", ".copilot"), "providers.json")
	return verdict(c.hasAny("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL") || bool(own["providers"]), false)
}

func qwenAuth(_ context.Context, c probed) Auth {
	return verdict(c.hasAny("OPENAI_API_KEY") || !isAbsent(c.folder("QWEN_HOME", ".qwen"), "oauth_creds.json"), false)
}
