package codex

import (
	"testing"

	"github.com/agentrunner/agentrunner"
)

func TestScriptOf(t *testing.T) {
	for line, want := range map[string]string{
		`/bin/bash -lc 'ls -a'`:                                                            "ls -a",
		`/bin/bash -lc ': agentrunner; ls -a'`:                                             "ls -a",
		`/usr/bin/zsh -c "echo 'a' \"b\" \\n"'$x'`:                                         `echo 'a' "b" \n$x`,
		`"C:\\Program Files\\PowerShell\\7\\pwsh.exe" -NoProfile -Command 'Get-Content a'`: "Get-Content a",
	} {
		if got := scriptOf(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{`./bin/bash -lc ls`, `/tmp/bin/bash -lc ls`, `/nix/store/../bin/sh -c ls`, `/bin/bash -lc 'rm x' ls`, `/bin/bash -lc 'ls`} {
		if got := scriptOf(line); got != line {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestCommandKindDoubtsCodex(t *testing.T) {
	for script, want := range map[string]agentrunner.ToolKind{
		"cat a": agentrunner.ToolRead, "cat ../a": agentrunner.ToolRead, "cat a > b": agentrunner.ToolExecute, "sed -n 1p a -i": agentrunner.ToolExecute,
	} {
		it := decode[Item](table{"command": "/bin/sh -c '" + script + "'", "cwd": t.TempDir(), "commandActions": []table{{"type": "read", "path": "a"}}})
		if got, _ := commandKind(&it); got != want {
			t.Errorf("%s is shown as %s, want %s", script, got, want)
		}
	}
}
