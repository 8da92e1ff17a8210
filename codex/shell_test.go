package codex

import "testing"

func TestParseCommand(t *testing.T) {
	const powerShell = `"C:\\Program Files\\PowerShell\\7\\pwsh.exe" -NoProfile -Command 'Get-Content a'`
	for line, want := range map[string]command{
		`/bin/bash -lc 'ls -a'`:                    {"ls -a", "sh"},
		`/usr/bin/zsh -c "echo 'a' \"b\" \\n"'$x'`: {`echo 'a' "b" \n$x`, "sh"},
		powerShell:                   {"Get-Content a", "powershell"},
		`./bin/bash -lc ls`:          {},
		`/tmp/bin/bash -lc ls`:       {},
		`/nix/store/../bin/sh -c ls`: {},
		`/bin/bash -lc 'rm x' ls`:    {},
		`/bin/bash -lc 'ls`:          {},
	} {
		if want == (command{}) {
			want.script = line
		}
		if got := parseCommand(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestOnlyReads(t *testing.T) {
	tests := []struct {
		syntax         string
		free, confined bool
		scripts        []string
	}{
		{"sh", true, true, []string{
			"ls", "cat 'a b' café.txt", "cd src && ls *.go | wc -l", `rg -n "a|b\(" -g '*.go' . 2>/dev/null | head -20`,
			"nl -ba a.go | sed -n '1,80p;90p'", "find . -name '*.go' | sort -r | uniq -c", "pwd\nls 2>&1; echo '$(x) > y'",
		}},
		{"sh", false, true, []string{"git status --short", "git -C src --no-pager log -3", "rg x *", "sed -n 1p *"}},
		{"sh", false, false, []string{
			"touch a", "ls; rm a", "ls\nrm a", "ls && ./ls", "ls | sh", "cat a > b", "cat a >> b", "cat <a", "ls & ls", "ls >/dev/null.txt",
			"ls 2>&1x", "echo $(rm a)", "echo `rm a`", `echo "$(rm a)"`, `echo "\\"; rm a; "`, `echo \'; rm a; \'`, "echo 'a", "ls #'\nrm a\n'",
			"cat <(rm a)", "ls *(e:x:)", "PATH=. ls", "find . -delete", "find . '-exec' rm a ';'", `find . -ex""ec rm a +`, "find . -{delete,print}",
			"find . -fprint a", "rg --pre ./x a", "rg --pre=./x a", "rg -nz a", "sort -o a", "sort -uoa", "sort --compress-program=x", "uniq a b",
			"sed -i 1d a", "sed -n 1p a -i", "sed -n '1w a'", "sed -n '1e x'", "git commit", "git branch -D a", "git", "git -C", "xargs rm", "tee a",
		}},
		{"powershell", true, true, []string{`Get-Content src\a.go | Select-Object -First 5`, "rg -n 'a|b' ."}},
		{"powershell", false, false, []string{
			"Remove-Item a", "ls; rm a", "cat (rm a)", "cat a > b", "ls | sort {rm a}", `cat \\host\share`, "cat 'a’; rm b; ‘c'", "rg --pre x",
		}},
		{"", false, false, []string{"ls"}},
	}
	for _, test := range tests {
		for _, script := range test.scripts {
			c := command{script, test.syntax}
			if free, confined := c.onlyReads(false), c.onlyReads(true); free != test.free || confined != test.confined {
				t.Errorf("%q only reads: %v, and if confined: %v", script, free, confined)
			}
		}
	}
}
