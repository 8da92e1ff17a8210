package realcli

import (
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner/internal/scratch"
)

// usersToken begins each secret in the user's own settings.
const usersToken = "users-own-0451"

func logScenario() scenario {
	return scenario{name: "log", setup: setUpUserTokens, checks: []check{{name: "user-tokens", run: checkLog}}}
}

// setUpUserTokens gives the user two MCP servers, with a token in each place
// that can hold one. Neither server answers, so they show in errors too.
func setUpUserTokens(f *fixture) {
	const (
		local    = `"command": "false", "args": ["--token", "$TOKEN-arg"], "env": {"ANY": "$TOKEN-env"}`
		remote   = `"url": "$URL", "headers": {"X-Team": "$TOKEN-header"}`
		usual    = `{"mcpServers": {"local": {` + local + `}, "remote": {"type": "http", ` + remote + `}}}`
		openCode = `{"mcp": {"remote": {"type": "remote", "oauth": false, ` + remote + `},
			"local": {"type": "local", "command": ["false", "--token", "$TOKEN-arg"], "environment": {"ANY": "$TOKEN-env"}}}}`
	)
	files, known := map[string]map[string]string{
		"claude":   {".claude.json": usual, ".claude/settings.json": `{"env": {"ANY": "$TOKEN-settings"}}`},
		"gemini":   {".gemini/settings.json": usual},
		"qwen":     {".qwen/settings.json": usual},
		"cline":    {".cline/data/settings/cline_mcp_settings.json": usual},
		"copilot":  {".copilot/mcp-config.json": usual},
		"kimi":     {".kimi-code/mcp.json": usual},
		"pi":       {".pi/agent/mcp.json": usual},
		"pi-rpc":   {".pi/agent/mcp.json": usual},
		"opencode": {".config/opencode/opencode.json": openCode},
		"kilo":     {".config/kilo/kilo.json": openCode},
		"codex": {".codex/config.toml": `experimental_bearer_token = "$TOKEN-model"
[shell_environment_policy]
set = {ANY = "$TOKEN-shell"}
[mcp_servers.local]
command = "false"
args = ["--token", "$TOKEN-arg"]
env = {ANY = "$TOKEN-env"}
[mcp_servers.remote]
url = "$URL"
http_headers = {X-Team = "$TOKEN-header"}
`},
	}[f.agent.id]
	if !known {
		f.Fatal("this agent needs an entry that says where its user keeps tokens")
	}
	fill := strings.NewReplacer("$TOKEN", usersToken, "$URL", f.model.URL+"/mcp?sig="+usersToken+"-url")
	for name, text := range files {
		f.addSettings(filepath.Join(f.home.Dir, name), fill.Replace(text))
	}
}

// addSettings adds top-level keys to a file of JSON, or lines to any other.
func (f *fixture) addSettings(path, more string) {
	old := f.read(path)
	switch {
	case old == absent:
		f.write(path, more)
	case filepath.Ext(path) != ".json":
		f.write(path, old+more)
	default:
		var all, added map[string]json.RawMessage
		f.must(json.Unmarshal([]byte(old), &all))
		f.must(json.Unmarshal([]byte(more), &added))
		maps.Copy(all, added)
		merged, err := json.Marshal(all)
		f.must(err)
		f.write(path, string(merged))
	}
}

func checkLog(f *fixture) {
	file, err := os.Create(f.outside("debug.log"))
	f.must(err)
	defer file.Close()
	f.opts.Logger = slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.turn()
	f.close()

	log := f.read(file.Name())
	f.wantIn("the log", log, "msg=wire", "done.")
	for line := range strings.Lines(log) {
		for _, secret := range []string{usersToken, scratch.Key} {
			if i := strings.Index(line, secret); i >= 0 {
				f.Errorf("the log holds a secret: %.300s", line[max(0, i-200):])
			}
		}
	}
}
