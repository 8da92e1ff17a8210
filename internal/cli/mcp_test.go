package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	ar "github.com/agentrunner/agentrunner"
)

var mcpEnv = []string{"TOKEN=s3cret", "EMPTY=", "TRICKY=${TOKEN}", "lower=low", "UNSET", "CLAUDE_PROJECT_DIR"}

func TestMCPFilesOfOtherPrograms(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("project/.env", "# comment\r\nexport A=1 # one\r\nB = \"two # words\"\r\nC='$x'\r\nD=\r\nPORT=1\r\n")
	project, agentDir := filepath.Join(s.dir, "project"), filepath.Dir(s.write("elsewhere/file", ""))
	const url = "http://127.0.0.1:1/mcp"
	type table = map[string]string
	bearer := table{"Authorization": "Bearer s3cret"}

	for _, c := range []struct {
		file, content string
		want          []ar.MCPServer
	}{
		{".mcp.json", `{"mcpServers": {
			"a": {"type": "stdio", "command": "${UNSET:-npx}", "args": ["${EMPTY:-d}${EMPTY}", "${TRICKY}", "$${TOKEN}", "echo $TOKEN", "${CLAUDE_PROJECT_DIR}"],
				"env": {"A": "$TOKEN", "B": "pa$Sword$$ $5", "C": "$$TOKEN", "D": "${UNSET:-{a$}"}},
			"b": {"type": "http", "url": "${UNSET:-http://127.0.0.1:1}/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}, "ask": true},
			"off": {"disabled": true, "command": "${UNSET}", "novel": 1}}}`,
			[]ar.MCPServer{
				{Name: "a", Command: "npx", Args: []string{"d", "${TOKEN}", "${TOKEN}", "echo $TOKEN", agentDir},
					Env: table{"A": "s3cret", "B": "pa$Sword$$ $5", "C": "$TOKEN", "D": "{a$"}},
				{Name: "b", URL: url, Headers: bearer, Ask: true}}},
		{".claude.json", `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}, "projects": {"` + filepath.ToSlash(agentDir) + `":
			{"mcpServers": {"b": {"command": "local"}}, "disabledMcpServers": ["a"]}}}`,
			[]ar.MCPServer{{Name: "b", Command: "local"}}},
		{"claude_desktop_config.json", `{"globalShortcut": "", "mcpServers": {"My Files": {"command": "npx", "args": ["-y"]}}}`,
			[]ar.MCPServer{{Name: "My-Files", Command: "npx", Args: []string{"-y"}}}},
		{".vscode/mcp.json", `{ // a comment
			"inputs": [], /* another */
			"servers": {"io.example/a": {"command": "x", "args": ["${workspaceFolder}${/}${workspaceFolderBasename}", "${userHome}", "${env:TOKEN}",],
				"env": {"PORT": 8080, "ON": true}, "envFile": ".env", "gallery": true, "version": "1", "dev": {}},},
			} // the end`,
			[]ar.MCPServer{{Name: "io-example-a", Command: "x", Args: []string{filepath.Join(project, "project"), must(os.UserHomeDir()), "s3cret"},
				Env: table{"PORT": "8080", "ON": "true", "A": "1", "B": "two # words", "C": "$x", "D": ""}}}},
		{".vscode/settings.json", `{"mcp": {"servers": {"a": {"url": "` + url + `?$top=1"}}}}`, []ar.MCPServer{{Name: "a", URL: url + "?$top=1"}}},
		{".cursor/mcp.json", `{"mcpServers": {"a": {"url": "` + url + `", "headers": {"Authorization": "Bearer ${env:TOKEN}"}}}}`,
			[]ar.MCPServer{{Name: "a", URL: url, Headers: bearer}}},
		{".gemini/settings.json", `{"mcp": {"allowed": ["a", "b", "c1"], "excluded": ["c*"]}, "tools": {"sandbox": false, "exclude": ["write_file"]}, "mcpServers": {
			"a": {"command": "./x", "args": ["--key=$lower"], "cwd": ".", "timeout": 5000, "trust": true, "excludeTools": [ ]},
			"b": {"httpUrl": "` + url + `", "trust": false, "description": "B"}, "c1": {"command": "x"}, "d": {"command": "x"}}}`,
			[]ar.MCPServer{{Name: "a", Command: s.self, Args: []string{inDirCommand, project, "./x", "--key=low"}}, {Name: "b", URL: url, Ask: true}}},
		{"mcp-config.json", `{"mcpServers": {"a": {"type": "local", "command": "x", "tools": [ "*" ]}}}`, []ar.MCPServer{{Name: "a", Command: "x"}}},
		{"opencode.jsonc", `{"permission": {"bash": "ask", "a_*": "allow"}, "mcp": {
			"a": {"type": "local", "command": ["npx", "-y"], "environment": {"A": "{env:TOKEN}"}, "enabled": true},
			"b": {"type": "remote", "url": "` + url + `", "oauth": false}, "c": {"enabled": false}}}`,
			[]ar.MCPServer{{Name: "a", Command: "npx", Args: []string{"-y"}, Env: table{"A": "s3cret"}}, {Name: "b", URL: url}}},
	} {
		got, err := readMCPFile(t.Context(), s.write("project/"+c.file, c.content), agentDir, mcpEnv)
		if diff := cmp.Diff(c.want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", c.file, err, diff)
		}
	}
}

func TestMCPFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("bad.env", "A=1\nB=\"open\n")
	refuses := func(content, says string) {
		t.Helper()
		_, err := readMCPFile(t.Context(), s.write("mcp.json", content), s.dir, mcpEnv)
		if err == nil || asError(err).Kind != ar.ErrInvalidOptions || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v, want an error with %q", content, err, says)
		}
	}
	for member, says := range map[string]string{
		`"args": ["${TOKEN}${UNSET}"]`:    `server "a": the variable UNSET is not set`,
		`"env": {"A": "${env:UNSET}"}`:    "UNSET is not set",
		`"env": {"A": "$UNSET"}`:          "UNSET is not set",
		`"env": {"A": "${input:my-key}"}`: "can fill in ${input:my-key}",
		`"env": {"A": "{file:key}"}`:      "can fill in {file:key}",
		`"args": ["${UNSET:-${TOKEN}}"]`:  "holds another variable",
		`"env": {"A": {}}`:                `"env.A" has a JSON object where a string belongs`,
		`"cwd": "nowhere"`:                "there is no folder",
		`"envFile": "gone.env"`:           "cannot read envFile",
		`"envFile": "bad.env"`:            "line 2",
		`"disabled": "true"`:              "where true or false belongs",
		`"Disabled": true`:                `unknown key "Disabled"`,
		`"excludeTools": ["drop"]`:        `"excludeTools" restricts the server`,
		`"includeTools": []`:              `"includeTools" restricts`,
		`"tools": ["read"]`:               `"tools" restricts`,
		`"sandboxEnabled": true`:          `"sandboxEnabled" restricts`,
		`"blockedTools": ["drop"]`:        `unknown key "blockedTools"`,
		`"oauth": {}`:                     "cannot sign in",
		"\n" + `"command": "y"`:           `line 2: the key "command" is given twice`,
		"\n'args': []":                    "is not valid JSON: line 2",
	} {
		refuses(`{"mcpServers": {"a": {"command": "x", `+member+`}}}`, says)
	}
	refuses(strings.Repeat("[", maxBrackets+1), "lists and objects")
	for _, member := range []string{
		`"permissions": {"deny": ["mcp__a__drop"]}`, `"permissions": {"ask": ["mcp__a"]}`, `"permissions": {"deny": ["mcp__*"]}`,
		`"tools": {"exclude": ["mcp_a_drop"]}`, `"tools": {"a*": false}`, `"permission": {"*": "ask"}`, `"permission": "deny"`,
		`"permission": {"a_drop": {"*": "deny"}}`,
	} {
		refuses(`{"mcpServers": {"a": {"command": "x"}}, `+member+`}`, "the file's rule")
	}
}
