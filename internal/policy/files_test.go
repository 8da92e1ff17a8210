//go:build unix

package policy

import (
	"os"
	"runtime"
	"testing"
)

func TestReadsAndSearches(t *testing.T) {
	w := newWorld(t)
	w.link("loop", "loop")
	for _, judge := range []func(string) Reach{w.Read, w.Search} {
		w.wantPaths(judge, Inside, ".", "a", "missing/a", "src/../a", "links/source/a.go", "src/*.go", "src/**/*.{go,ts}", "{src,app}/*",
			"app/[id]/page.tsx", "app/[...all]/page.tsx", "app/*/page.tsx")
		w.wantPaths(judge, Outside, "~/.ssh/id_x", "../home", "../project-2/a", "links/key.txt", "links/keys", "links/keys/../a", "loop",
			"~/.ssh/*", "../hom?/.ssh/id_x", "links/k*/id_x", "l*/[k]eys/*", "links/{keys,source}/*", "{src,{a,../home}}/*", "{/etc/hosts,a}",
			"{~/.ssh,src}/*", "**/links/keys/*", "src/**/../../home", ".?/home/.ssh/id_x", "[.][.]/home/.ssh/id_x", "links/@(keys)/id_x")
	}
	w.wantPaths(w.Search, Inside, "**/*.txt", "links/*", ".*")
	w.wantPaths(w.Read, Outside, "**/*.txt", "links/*")

	w.ReadDirs = []string{w.root + "/home/.ssh"}
	w.wantPaths(w.Read, Inside, "~/.ssh/id_x", "links/*")
	w.wantPaths(w.Read, Outside, "~/.gitconfig")
}

func TestBracketsInTheFolderAreText(t *testing.T) {
	w := newWorld(t)
	w.write("../[w]{a,b}/a.go", "")
	w.Dir, w.ReadsByShell = w.root+"/[w]{a,b}", true
	w.wantPaths(w.Read, Inside, w.Dir, w.Dir+"/a.go", w.Dir+"/*.go")
	w.wantCommands(Inside, "cat *.go")
}

func TestPrivateFolders(t *testing.T) {
	w := newWorld(t)
	w.link("private", "../tmp/agentrunner-2")
	w.write("../tmp/notes/a", "")
	w.WriteDirs, w.ReadsByShell = []string{w.root}, true
	w.AgentFiles = []string{w.TempDir, w.PrivateDir + "/output"}
	for _, judge := range []func(string) Reach{w.Read, w.Search} {
		w.wantPaths(judge, Private, "../tmp/agentrunner-1/mcp.json", "private/mcp.json", "../tmp", "..", "/", "../tmp/*/mcp.json", "../**/*.json",
			"missing/../../tmp/agentrunner-2", "../tmp/agentrunner-1/output/../mcp.json", "/proc/self/environ", "/proc/1/environ")
		w.wantPaths(judge, Inside, "../tmp/notes", "../tmp/agentrunner-1/output/long.txt")
	}
	w.wantPaths(w.Edit, Private, "private/new", "../tmp/agentrunner-1/output/long.txt")
	w.wantCommands(Private, "cat private/mcp.json", "rg token ../tmp", "grep -R token .", "cd private && ls", "cat ../tmp/*/mcp.json; make")
	w.wantCommands(Inside, "ls ../tmp")
	if runtime.GOOS == "linux" {
		w.wantPaths(w.Read, Private, "/proc/*/environ", "/proc/self/cwd/a", "/dev/fd/0")
	}

	w.Dir = w.TempDir + "/agentrunner-2" // such as a clone of this project
	w.wantPaths(w.Read, Inside, w.Dir+"/mcp.json")
}

func TestEdits(t *testing.T) {
	w := newWorld(t)
	w.commit()
	w.run("git config core.hooksPath tools/hooks && git config include.path ../shared.cfg")
	w.link(".claude", "config")
	w.link(".gemini/settings.json", "../gemini.json")
	w.link("tools/hooks/pre-push", "../../scripts/push")
	w.link("~/.zshrc", w.Dir+"/zshrc")
	w.link(".cache/project", "..")
	w.link("editor", ".vscode")
	w.must(os.Link(w.path("README.md"), w.root+"/other"))

	w.wantPaths(w.Edit, Inside, "a", "new/a.go", "links/source/a.go", ".gitignore", ".env.example", ".github/workflows/a.yml",
		"CLAUDE.md", "tools/build.sh", "app/[id]/page.tsx", "package.json")
	w.wantPaths(w.Edit, Outside, "../a", "links/key.txt", "links/keys/new", "~/.bashrc")
	w.wantPaths(w.Edit, Runs, ".git/config", "sub/.git", ".husky/pre-commit", ".envrc", "sub/.ENVRC", ".envrc.", ".vscode/tasks.json", ".idea/a.xml",
		".any-agent/hooks.json", ".mcp.json", ".claude.json", "opencode.jsonc", ".github/hooks/a.json", ".github/agents/a.md", ".gitmodules",
		".npmrc", ".yarnrc.yml", ".pre-commit-config.yaml", "lefthook.yml", "gradle/wrapper/gradle-wrapper.properties", ".devcontainer.json",
		".claude/settings.json", "config/settings.json", "gemini.json", "editor/tasks.json", "zshrc",
		"tools/hooks/pre-commit", "scripts/push", "shared.cfg", "README.md")
}

// Git's reading commands trust the user's config, so an edit there could run at once.
func TestEditsOfTheUsersGitConfig(t *testing.T) {
	w := newWorld(t)
	w.write("git/aliases", "[include]\npath = local\n")
	w.write("git/config", "")
	w.link("~/.config/git/config", w.path("git/config"))
	w.run("git config --global include.path $PWD/git/aliases")
	for range 2 { // with no repository, and with one
		w.wantPaths(w.Edit, Runs, "git/config", "git/aliases", "git/local", "bare/HEAD")
		w.wantPaths(w.Edit, Inside, "git/notes")
		w.commit()
		w.write("a", "changed")
	}

	w.Dir = w.root + "/settings"
	w.write("../settings/notes", "")
	w.Env = append(w.Env, "XDG_CONFIG_HOME="+w.Dir, "GIT_CONFIG_GLOBAL="+w.Dir+"/global")
	w.wantPaths(w.Edit, Runs, w.Dir+"/git/config", w.Dir+"/global")
}

func TestEditsByWhereTheFolderIs(t *testing.T) {
	w := newWorld(t)
	w.Dir = w.Home
	w.wantPaths(w.Edit, Runs, "~/.bashrc", "~/.anyrc", "~/.config/fish/config.fish", "~/Library/LaunchAgents/a.plist", "~/bin/ls")
	w.wantPaths(w.Edit, Inside, "~/notes.txt", "~/code/.gitignore")

	w.Dir = w.Home + "/.some-app/workspaces/1"
	w.wantPaths(w.Edit, Inside, w.Dir+"/a.go")
	w.wantPaths(w.Edit, Runs, w.Dir+"/.husky/pre-commit")

	w.Dir = w.Home + "/.cline/plugins"
	w.wantPaths(w.Edit, Runs, "~/.cline/plugins/a.js")
	w.Dir = w.Home + "/.claude/hooks"
	w.wantPaths(w.Edit, Runs, "~/.claude/hooks/a.sh")
	w.WriteDirs = []string{w.Dir}
	w.wantPaths(w.Edit, Inside, "~/.claude/hooks/a.sh")
	w.wantPaths(w.Edit, Runs, "~/.claude/hooks/.envrc")

	w.write("~/.claude/worktrees/x/src/a.go", "")
	w.Dir = w.Home + "/.claude/worktrees/x"
	w.commit()
	w.Dir += "/src"
	w.wantPaths(w.Edit, Inside, w.Dir+"/a.go")
}

func TestLinkToTheProjectAsAnAgentsFolder(t *testing.T) {
	w := newWorld(t)
	w.link(".claude", ".")
	w.wantPaths(w.Edit, Runs, "settings.json")
}
