package opencode

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// sharingOf returns what the dialect says of sharing, in a pool. It starts nothing.
func sharingOf(t *testing.T, opts agentrunner.Options) (sharing *agentrunner.Sharing) {
	t.Helper()
	enough := errors.New("enough")
	opts.Pool = agentrunner.NewPool(agentrunner.PoolOptions{})
	defer opts.Pool.Close()
	opts.Provider = acp.Provider{Gated: true, Dialect: func(h *agentrunner.Host) (acp.Dialect, error) {
		d, err := upstream().dialect(h)
		if err != nil {
			t.Error(err)
		}
		sharing = d.Sharing
		return d, enough
	}}
	if _, err := agentrunner.NewRunner(t.Context(), opts); err == nil {
		t.Fatal("the agent was started")
	}
	return sharing
}

func writeIn(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func homeEnv(home string) []string {
	return []string{"HOME=" + home, "USERPROFILE=" + home, "XDG_CONFIG_HOME=" + filepath.Join(home, ".config")}
}

func TestWhichProjectsShare(t *testing.T) {
	const provider = `{"provider": {"own": {"npm": "file:///own.js"}}}`
	for _, c := range []struct {
		file, text, env string
		trusted, shares bool
	}{
		{file: "opencode.json", text: `{"model": "a/b", "mcp": {"m": {"type": "local"}}}`, trusted: true, shares: true},
		{file: "opencode.json", text: provider, shares: true},
		{file: "opencode.json", text: provider, trusted: true},
		{file: "opencode.json", text: `{"plugin": ["a"]}`, trusted: true},
		{file: ".opencode/plugins/a.js", trusted: true},
		{file: ".opencode/tools/a.js", shares: true},
		{file: ".opencode/tools/a.js", trusted: true},
		{file: ".claude/skills/a/SKILL.md", text: "---js\n{}\n---\n", trusted: true},
		{file: "own.json", text: "{}", env: "OPENCODE_CONFIG=own.json"},
	} {
		opts := agentrunner.Options{Dir: t.TempDir(), Env: homeEnv(t.TempDir()), TrustProject: c.trusted}
		if c.env != "" {
			opts.Env = append(opts.Env, c.env)
		}
		writeIn(t, opts.Dir, ".git/HEAD", "")
		writeIn(t, opts.Dir, c.file, c.text)
		if shares := sharingOf(t, opts) != nil; shares != c.shares {
			t.Errorf("%+v: whether it shares is %v", c, shares)
		}
	}
}

func TestKeyFollowsWhatIsReadOnce(t *testing.T) {
	home := t.TempDir()
	writeIn(t, home, ".config/opencode/opencode.jsonc", `{"model": "{file:~/model}", "plugin": [ ]}`)
	key := func() string { return sharingOf(t, agentrunner.Options{Dir: t.TempDir(), Env: homeEnv(home)}).Key }
	for file, counts := range map[string]bool{
		".config/opencode/config.json": true, "model": true,
		".config/opencode/AGENTS.md": false, ".local/share/opencode/auth.json": false,
	} {
		before := key()
		if writeIn(t, home, file, "{}"); (key() != before) != counts {
			t.Errorf("whether %s changes the key is %v", file, !counts)
		}
	}
}

func TestUsersCodeIsNeverShared(t *testing.T) {
	for file, text := range map[string]string{
		".config/opencode/opencode.jsonc": `{"plugin": [["a", {}]]}`, ".opencode/opencode.json": `{"plugin": {file:list}}`,
		".config/opencode/plugins/a.ts": "", ".opencode/tool/a.js": "",
	} {
		home := t.TempDir()
		writeIn(t, home, file, text)
		writeIn(t, home, ".opencode/list", `["a"]`)
		if sharingOf(t, agentrunner.Options{Dir: t.TempDir(), Env: homeEnv(home)}) != nil {
			t.Errorf("with %s, the process is shared", file)
		}
	}
}

func TestEachUseOfAFolderHasItsOwnPath(t *testing.T) {
	dir, seen := t.TempDir(), map[string]bool{}
	for earlier := range int64(100) {
		spelled := (&folderUse{Earlier: earlier}).uniquePath(dir)
		if seen[spelled] || filepath.Clean(spelled) != dir {
			t.Fatalf("after %d others, the folder is %s", earlier, spelled)
		}
		seen[spelled] = true
	}
}
