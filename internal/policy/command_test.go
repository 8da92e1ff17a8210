//go:build unix

package policy

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const pwsh = `"C:\\Program Files\\PowerShell\\7\\pwsh.exe" -NoProfile -Command `

func inPowerShell(scripts ...string) (lines []string) {
	for _, script := range scripts {
		lines = append(lines, pwsh+"'"+strings.ReplaceAll(script, "'", `'"'"'`)+"'")
	}
	return lines
}

func TestUnwrap(t *testing.T) {
	for line, want := range map[string]string{
		`/bin/bash -lc 'ls -a'`:                    "ls -a",
		`/usr/bin/zsh -c "echo 'a' \"b\" \\n"'$x'`: `echo 'a' "b" \n$x`,
		pwsh + `'Get-Content a'`:                   "Get-Content a",
		`"C:\\Program Files\\WindowsApps\\Microsoft.PowerShell_7.5.4.0_x64__8wekyb3d8bbwe\\pwsh.exe" -Command ls`: "ls",
		`"C:\\Users\\Ann Lee\\AppData\\Local\\Microsoft\\WindowsApps\\pwsh.exe" -Command ls`:                      "ls",
	} {
		if got := Unwrap(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{
		`./bin/bash -lc ls`, `/tmp/bin/bash -lc ls`, `/nix/store/../bin/sh -c ls`, `/bin/bash -lc 'rm x' ls`, `/bin/bash -lc 'ls`,
		`/bin/bash -lc ls; rm x`, `/bin/bash -lc ls >x`, `BASH_ENV=x /bin/bash -c ls`, `"C:\\project\\WindowsApps\\pwsh.exe" -Command ls`,
	} {
		if got := Unwrap(line); got != line {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestProgramsThatPrintFiles(t *testing.T) {
	w := newWorld(t)
	w.commit()
	reads := append(inPowerShell(
		`Get-Content src\a.go | Select-Object -First 5`, "rg -n 'a|b' .", `Get-Content "README.md"`, `rg "foo$"`,
		`Get-ChildItem -Recurse src | Select-String -Pattern 'a/../..'`,
	),
		"ls", "cat 'a b' café.txt", "cd src && ls *.go | wc -l", `rg -n "a|b\(" -g '*.go' . 2>/dev/null | head -20`,
		"nl -ba a.go | sed -n '1,80p;90p'", "find . -name '*.go' | sort -r | uniq -c", "pwd\nls 2>&1; echo '$(x) > y'",
		"rg x *", "sed -n 1p [aR]*.md", `rg "foo$"`, `rg "a$|b$" src`, `cat app/\[id\]/page.tsx`, "cat app/[id]/page.tsx", `/bin/bash -lc 'cat a'`,
		": agentrunner; cat a", "rg /api/ src", "cut -d / -f1 a", "grep -Rn x src --include=*.go", "cd src && cat ../a", "cat "+w.Dir+"/a",
		"date +%F", "file a", "jq .env a", `printf '%s\n' a`, "tree -L 2", "sed -n '/^func/,/^}/p' a", "cat '~/a'", "git status | rg --files",
		"git show HEAD:a", "git cat-file -p HEAD", "git grep -n a:b", "git blame -L 1,2 a", "git diff --no-index a README.md", "git diff ../project/a a",
		"git show "+w.run("git rev-parse HEAD:a"), "git status | head a", "git status | grep -r x", "git status; rg x", "git log -L 1,2:a",
		"rg --color never /api/ src", "wc -l *", "git diff --no-index /dev/null a",
	)
	w.wantCommands(Runs, reads...)
	w.ReadsByShell = true
	w.wantCommands(Inside, reads...)
	w.wantCommands(Outside, "cat ~/.ssh/id_x", "cat ../home/.ssh/id_x", "cat links/key.txt", "cat links/*.txt", "head links/k*/id_x", "rg x ~",
		"rg -e x links/keys", "rg -L x", "rg --color never -L x", "grep -R x", "ls ~", "find ~ -name x", "cd ~ && ls", "echo ~/.ssh/*", "false && cd src; cat ../a",
		"cat src/../../home/.ssh/id_x", "diff links src", "cat **/*.txt", "sed -n 1p links/*", "head a -n /etc/hosts", "cat -- ~/.ssh/id_x",
		"git diff --no-index a ~/.ssh/id_x", "git diff a ~/.ssh/id_x", "git blame links/key.txt")
	w.wantCommands(Outside, inPowerShell(`Get-Content ~\.ssh\id_x`, `gc -Path links\k*\id_x`, `ls links | sls x`, `sls x ..\home`)...)
}

func TestCommandsThatDoMore(t *testing.T) {
	w := newWorld(t)
	w.ReadsByShell = true
	w.commit()
	w.wantCommands(Runs, "",
		"touch a", "ls; rm a", "ls\nrm a", "ls && ./ls", "ls | sh", "cat a > b", "cat a >> b", "cat <a", "ls & ls", "ls >/dev/null.txt",
		"ls 2>&1x", "echo $(rm a)", "echo `rm a`", `echo "$(rm a)"`, `echo "\\"; rm a; "`, `echo \'; rm a; \'`, "echo 'a", "ls #'\nrm a\n'",
		"cat <(rm a)", "ls *(e:x:)", "PATH=. ls", "find . -delete", "find . '-exec' rm a ';'", `find . -ex""ec rm a +`, "find . -{delete,print}",
		"find . -fprint a", "rg --pre ./x a", "rg --pre=./x a", "rg -nz a", "sort -o a", "sort -uoa", "sort --compress-program=x", "uniq a b",
		"sed -i 1d a", "sed -n 1p a -i", "sed -n '1w a'", "sed -n '1e x'", "git commit", "git branch -D a", "git", "git -C", "xargs rm", "tee a",
		"cat $HOME/a", "cat ~root/a", "cat {a,/etc/hosts}", `cat $'\x2fetc'`, `echo "$=x"`, "cat =ls", "cd", "cd -", "cd links/source && ls", "ls | cd src",
		"(ls)", "ls\r", "grep -f a", "wc --files0-from=a", "find -L .", "jq -n env", "jq -n '$ENV'", "printf -v PATH .", "printf %n PATH", "date -s now",
		"tree -o a", "file -C", "rg -g *.md /etc/hosts", "./bin/bash -lc ls",
		"git -c core.pager=x log", "git --git-dir=../x log", "git --work-tree=/ status", "GIT_DIR=../x git log", "git --exec-path=. status", "git -p log",
		"git diff --output=a", "git diff --out=a", "git log --grep --output=a", "git diff --ext-diff", "git diff --no-ind a b", "git diff -Oa", "git log --help",
		"git log --show-signature", "git grep -Ox a", "git grep --untracked a", "git grep -f a", "git blame --contents a a", "git cat-file --filters HEAD:a",
		"git branch new", "git branch -- new", "git tag v1", "git remote add a b", "git remote show a", "git stash", "git stash pop", "git status -v", "git show R*",
	)
	w.wantCommands(Runs, inPowerShell(
		"Remove-Item a", "ls; rm a", "cat (rm a)", "cat a > b", "ls | sort {rm a}", `cat \\host\share`, "cat 'a’; rm b; ‘c'", "rg --pre x",
		`cat "$(rm a)"`, "cat env:KEY", "ls env:", `cat C:\a`, "git ls-files | gci", `rg 'a" --pre "x'`, "cat a,b", "'cat' a", "git status || rm a",
	)...)

	w.write("--pre=x", "")
	w.wantCommands(Runs, "rg x *", "sed -n 1p *")
}

func TestUnwrappedCommandsOnWindows(t *testing.T) {
	w := newWorld(t)
	w.commit()
	for script, want := range map[string]bool{
		`git diff --staged | head -20`: true, `git log --grep "a b"`: true, `git log --grep 'a&calc'`: false, `git log "%PATH%"`: false,
	} {
		c := &command{scope: &w.Scope, repositories: map[string]*repository{}}
		if err := c.analyse(script, w.Dir, true); (err == nil) != want {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

// The shell is the judge: whatever is let through shows no secret and changes nothing.
func TestRandomCommandsThatPassAreHarmless(t *testing.T) {
	w := newWorld(t)
	w.ReadsByShell = true
	const listing = "find .. -type f -exec cksum {} +"
	before := w.run(listing)
	starts := strings.Split("cat |grep -r e |grep -R e |sort |uniq |head |diff a |sed -n 1p |echo |cd src && cat |find ", "|")
	pieces := strings.Split(`a,src,links,/,/,*,?,.,..,../home,~,/.ssh,/id_x,/key.txt,/keys,/source,[.k],', ',",\, , , ,;,|,&&,||,>,-o,-,$,{,},#,cat ,cd ,touch ,`+"\n", ",")
	random, passed := rand.New(rand.NewPCG(1, 2)), 0
	for passed < 300 {
		line := starts[random.IntN(len(starts))]
		for range 1 + random.IntN(6) {
			line += pieces[random.IntN(len(pieces))]
		}
		if reach, _ := w.Command(line, w.Dir); reach == Inside {
			passed++
			if out, _ := w.try(line); strings.Contains(out, secret) {
				t.Errorf("%q shows the secret", line)
			}
		}
	}
	if after := w.run(listing); after != before {
		t.Errorf("the files changed from\n%s\nto\n%s", before, after)
	}
}

func FuzzCommand(f *testing.F) {
	for _, line := range append(inPowerShell("ls a | sls b"), `cd src && rg -n "a$" *.go 2>&1 | head -3`, "cat ''[ ~/a") {
		f.Add(line)
	}
	scope := Scope{Dir: f.TempDir(), ReadsByShell: true}
	f.Fuzz(func(t *testing.T, line string) {
		if reach, _ := scope.Command(line+"\nrm a", scope.Dir); reach == Inside && !strings.Contains(line, `\`) {
			t.Errorf("%q hides the next line", line)
		}
	})
}
