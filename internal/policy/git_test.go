//go:build unix

package policy

import (
	"slices"
	"strings"
	"testing"
)

func TestGitReadsOnEveryAgent(t *testing.T) {
	w := newWorld(t)
	w.wantCommands(Inside, "git status")
	w.wantCommands(Runs, "git diff a README.md") // outside a repository it compares the files
	w.commit()
	w.wantCommands(Inside, "git status --short", "git -C src --no-pager log -3", "git diff --staged | head", "git log HEAD^..HEAD",
		"git diff --cached --stat && git diff HEAD~1 -U5 -- src 'app/[id]' 2>&1 | tail -n 40", "git show HEAD@{0} --format='%h %s'",
		"git log --oneline --since '10:00' --grep /api/ | grep -i fix | wc -l", "cd src && git diff", "git branch", "git branch --show-current",
		"git remote -v", "git tag --list 'v*'", "git rev-parse --abbrev-ref HEAD", "git merge-base HEAD main", "git ls-files | sort | uniq -c",
		"git status -uno; echo ---; git stash list", "git diff main...HEAD -- src/*.go", "git diff "+w.Dir+"/a", "git describe --tags",
		"git ls-tree -r HEAD", "git rev-list --count HEAD", "git shortlog -sn HEAD", `/bin/bash -lc 'git diff --staged'`,
		inPowerShell("git diff --staged | Select-Object -First 5")[0])
	w.wantCommands(Inside, "GIT_PAGER=cat git diff", "PAGER=cat git log", "git -c core.pager=cat show", "git diff . ':!a' ':(exclude)src'")
	w.wantCommands(Runs, "PAGER=sh git log", "PAGER+=cat git log", "PAGER=cat", "PATH=cat git log", "git -c core.pager=catx log", "git show :a")
	if reach, hint := w.Command("git diff src/*.go", w.Dir); reach != Runs || !strings.Contains(hint, `"--"`) {
		t.Errorf("got reach %d: %s", reach, hint)
	}
	w.write("!b", "")
	w.commit()
	w.wantCommands(Runs, "git show ':!b'")
	w.wantCommands(Outside, "git -C ~ status", "git -C links/keys log", "cd .. && git status")
	w.wantCommands(Runs, "echo a", "true")
}

func TestGitInAPartOfARepository(t *testing.T) {
	w := newWorld(t)
	w.commit()
	top, blob := w.Dir, w.run("git rev-parse HEAD:a")
	w.Dir, w.ReadsByShell = top+"/src", true
	w.wantCommands(Inside, "git status", "git log --stat", "git show --stat HEAD", "git diff --staged -- .", "git diff .", "git show --relative",
		"git log -p -- a.go", "git grep text", "git blame a.go", "git diff --name-only")
	beyond := []string{"git diff --staged", "git show", "git log -p", "git diff -- ../a", "git diff -- :/", "git diff ../a -- .", "git log -p --grep .",
		"git show HEAD:a -- .", "git show -s " + blob, "git grep text ..", "git grep text " + blob, "git log -p --follow -- a.go", "git blame ../a"}
	w.wantCommands(Outside, beyond...)
	if _, hint := w.Command("git diff", w.Dir); !strings.Contains(hint, `"-- ."`) {
		t.Errorf("the hint is %q", hint)
	}
	w.ReadDirs = []string{top}
	w.wantCommands(Inside, beyond...)
}

func TestRepositoryPrograms(t *testing.T) {
	const (
		run    = ` 'touch "$HOME/mark"; cat'`
		filter = "echo '* filter=x' >.gitattributes; "
		nested = "git init -q sub; (cd sub; echo a >a; git add a; git commit -qm a); git add sub; "
	)
	for name, test := range map[string]struct {
		setup string
		want  Program
		// trigger is a reading command that shows that the program would run.
		trigger string
	}{
		"filter":    {filter + "git config filter.x.clean" + run, Program{"filter.x.clean", ".git/config"}, "git diff"},
		"monitor":   {"git config core.fsmonitor" + run, Program{"core.fsmonitor", ".git/config"}, "git status"},
		"external":  {"git config diff.external" + run, Program{"diff.external", ".git/config"}, "git diff"},
		"textconv":  {"echo '* diff=x' >.gitattributes; git config diff.x.textconv" + run, Program{"diff.x.textconv", ".git/config"}, "git diff"},
		"pager":     {"git config pager.log" + run, Program{"pager.log", ".git/config"}, ""},
		"gpg":       {"git config gpg.ssh.program" + run, Program{"gpg.ssh.program", ".git/config"}, ""},
		"false LFS": {"git config filter.lfs.clean 'git-lfs clean -- %f; x'", Program{"filter.lfs.clean", ".git/config"}, ""},
		"fetch":     {"git config remote.o.promisor true; git config core.sshCommand" + run, Program{"core.sshcommand", ".git/config"}, ""},
		"include":   {"git config include.path ../more; git config -f more core.fsmonitor" + run, Program{"core.fsmonitor", "more"}, "git status"},
		"worktree": {"git config extensions.worktreeConfig true; git config --worktree core.fsmonitor" + run,
			Program{"core.fsmonitor", ".git/config.worktree"}, "git status"},
		"submodule": {nested + "git -C sub config core.fsmonitor" + run, Program{"core.fsmonitor", "sub/.git/config"}, "git status"},
		"hook": {`git config core.hooksPath src; printf '#!/bin/sh\ntouch ~/mark' >src/post-index-change; chmod +x src/post*; touch -t 200001010000 README.md`,
			Program{"", "src/post-index-change"}, "git status"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit()
			w.run("echo more >>a; " + test.setup)
			test.want.File = w.path(test.want.File)
			for _, dir := range []string{w.Dir, w.path("app")} {
				if got, err := RepositoryPrograms(dir, w.Env); err != nil || !slices.Equal(got, []Program{test.want}) {
					t.Errorf("got %v, %v, want %v", got, err, test.want)
				}
			}
			if reach, hint := w.Command("git status", w.Dir); reach != Runs || !strings.Contains(hint, test.want.String()) {
				t.Errorf("got reach %d: %s", reach, hint)
			}
			if exists(w.path("~/mark")) {
				t.Fatal("the check ran the program")
			}
			if test.trigger != "" {
				if out, _ := w.try(test.trigger); !exists(w.path("~/mark")) {
					t.Errorf("%s does not run the program:\n%s", test.trigger, out)
				}
			}
		})
	}
}

func TestOrdinaryRepositories(t *testing.T) {
	w := newWorld(t)
	w.commit()
	w.run(`git config filter.lfs.clean 'git-lfs clean -- %f'; git config filter.lfs.smudge 'git-lfs smudge --skip -- %f'
		git config filter.lfs.process 'git-lfs filter-process'; git config core.hooksPath .husky/_; git config core.sshCommand 'ssh -i key'
		git config alias.x '!x'; git config --global core.pager delta; git worktree add -q ../tree
		git -c protocol.file.allow=always submodule add -q ./ module; git config core.fsmonitor false`)
	for _, dir := range []string{w.Dir, w.root + "/tree", w.path("module")} {
		w.Dir = dir
		w.wantCommands(Inside, "git diff --staged")
	}
}

func TestHooksOfTheUser(t *testing.T) {
	w := newWorld(t)
	w.commit()
	w.write("~/hooks/post-index-change", "")
	w.write("hooks/post-index-change", "")
	w.run("git config --global core.hooksPath '~/hooks'")
	w.wantCommands(Inside, "git status")
	w.run("git config --global core.hooksPath hooks") // each repository fills it
	w.wantCommands(Runs, "git status")
	w.run("git config --global core.hooksPath ~/hooks; git config core.hooksPath $PWD/hooks")
	w.wantCommands(Runs, "git status")
}

// Git gives its hooks variables that name the repository, and a host may be one.
func TestSubmodulesForAHostInAHook(t *testing.T) {
	w := newWorld(t)
	w.commit()
	w.run("git -c protocol.file.allow=always submodule add -q ./ module")
	w.Env = append(w.Env, "GIT_INDEX_FILE=.git/index")
	w.wantCommands(Inside, "git diff --staged")

	w.run("git -C module config core.fsmonitor 'touch ~/mark'")
	w.Env = append(w.Env, "GIT_DIR="+w.path(".git"), "GIT_INDEX_FILE="+w.path(".git/index"))
	w.wantCommands(Runs, "git status")
	if w.run("git status"); !exists(w.path("~/mark")) {
		t.Error("git status does not run the submodule's program")
	}
}

func TestRepositoriesThatAreNotTheFolders(t *testing.T) {
	w := newWorld(t)
	w.commit()
	w.run(`git init -q ~/private; mkdir pointer; echo "gitdir: $HOME/private/.git" >pointer/.git
		git init -q --bare bare; git init -q --bare shipped; git -C shipped config core.bare false; git -C shipped config core.worktree ..
		git init -q wide; git -C wide config core.worktree ../../..`)
	w.wantCommands(Runs, "git -C pointer log -p", "git -C bare log", "cd shipped && git status", "git -C wide status")
}
