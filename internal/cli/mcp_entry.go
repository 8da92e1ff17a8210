package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// An mcpEntry is one server of an [mcpFile].
type mcpEntry struct {
	Type    string            `json:"type"`
	Command commandLine       `json:"command"`
	Args    []scalar          `json:"args"`
	Env     map[string]scalar `json:"env"`
	EnvFile string            `json:"envFile"`
	Cwd     string            `json:"cwd"`
	URL     string            `json:"url"`
	Headers map[string]scalar `json:"headers"`
	Ask     bool              `json:"ask"`
	Trust   *bool             `json:"trust"`
	// [mcpFile.disables] reads these two. Here their spelling and type are checked.
	Disabled bool `json:"disabled,case:strict"`
	Enabled  bool `json:"enabled,case:strict"`

	// Other programs' names for Env and URL.
	Environment map[string]scalar `json:"environment"`
	HTTPURL     string            `json:"httpUrl"`
	ServerURL   string            `json:"serverUrl"`
}

var (
	// harmlessKeys are for other clients, and forbid nothing. A key that is in none
	// of these lists is an error, because it might.
	harmlessKeys = strings.Fields(`$comment name description icon gallery version source scope dev timeout discoveryTimeoutMs
		versionNegotiation alwaysLoad alwaysLoadTools deferTools isDefaultServer autoApprove alwaysAllow`)
	// restrictingKeys have, for each, the value that restricts nothing.
	restrictingKeys = map[string]string{
		"tools": `["*"]`, "includeTools": "null", "excludeTools": "[]", "disabledTools": "[]", "sandboxEnabled": "false",
	}
	signInKeys = []string{"oauth", "auth", "authProviderType", "headersHelper"}

	notInServerName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// A commandLine is a program, or in some files a program and its arguments.
type commandLine []scalar

func (c *commandLine) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]scalar)(c))
}

// A scalar is a string, or a number or a boolean as it is written. Null is empty.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' || data[0] == '[' || data[0] == '{' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

func decodeMCPEntry(where string, data json.RawMessage) (e mcpEntry, err error) {
	var keys object
	if err := decodeStrictly(where, data, &keys); err != nil {
		return e, err
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value := strings.Join(strings.Fields(string(keys[key])), "")
		unrestricted, restricts := restrictingKeys[key]
		signsIn := slices.Contains(signInKeys, key)
		switch {
		case restricts && value != unrestricted && value != "null":
			return e, cannotEnforce(where, strconv.Quote(key))
		case signsIn && value != "false" && value != "null":
			return e, invalid(`%s: agentrunner cannot sign in as %q asks: give a token in "headers" instead`, where, key)
		case restricts || signsIn || slices.Contains(harmlessKeys, key):
			delete(keys, key)
		}
	}
	data, _ = json.Marshal(keys) // it has just been decoded
	if err := decodeStrictly(where, data, &e); err != nil {
		return e, err
	}
	switch strings.ToLower(strings.TrimSpace(e.Type)) {
	case "", "stdio", "local", "http", "streamable-http", "streamable_http", "streamablehttp", "remote":
		return e, nil
	}
	return e, invalid(`%s: the type %q is not supported; use "stdio" or "http"`, where, e.Type)
}

// server returns the entry in the library's terms, with its variables expanded.
func (e mcpEntry) server(ctx context.Context, name string, vars *variables) (agentrunner.MCPServer, error) {
	distrusted := e.Trust != nil && !*e.Trust
	s := agentrunner.MCPServer{
		Name:    notInServerName.ReplaceAllString(name, "-"),
		URL:     vars.expand(cmp.Or(e.HTTPURL, e.URL, e.ServerURL)),
		Env:     vars.expandValues(e.Environment, e.Env),
		Headers: vars.expandValues(e.Headers),
		Ask:     e.Ask || distrusted,
	}
	if len(e.Command) > 0 {
		s.Command, e.Args = vars.expand(string(e.Command[0])), slices.Concat(e.Command[1:], e.Args)
	}
	for _, arg := range e.Args {
		s.Args = append(s.Args, vars.expand(string(arg)))
	}
	dir, envFile := vars.expandPath(e.Cwd), vars.expandPath(e.EnvFile)
	if len(vars.problems) > 0 {
		return s, errors.New(strings.Join(vars.problems, "; "))
	}
	if envFile != "" {
		if err := addEnvFile(ctx, s.Env, envFile); err != nil {
			return s, err
		}
	}
	if dir != "" && s.Command != "" {
		return serverInDir(s, dir)
	}
	return s, nil
}

// envLine has a name, and a value in double quotes, in single quotes or in none.
var envLine = regexp.MustCompile(`^(?:export\s+)?([\w.-]+)\s*=(?:\s*"([^"]*)"|\s*'([^']*)'|\s*([^\s"'#].*?)|)(?:\s+#.*)?$`)

// addEnvFile adds to env the variables of a .env file that env lacks.
func addEnvFile(ctx context.Context, env map[string]string, path string) error {
	text, err := fileSource("envFile", path).text(ctx)
	if err != nil {
		return err
	}
	own := maps.Clone(env)
	for i, line := range lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		m := envLine.FindStringSubmatch(line)
		if m == nil {
			return fmt.Errorf("envFile %s, line %d: this is not NAME=VALUE on one line", path, i+1)
		}
		env[m[1]] = strings.ReplaceAll(m[2], `\n`, "\n") + m[3] + m[4]
	}
	maps.Copy(env, own)
	return nil
}
