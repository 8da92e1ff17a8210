package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"
)

// escapes are the ways of starting a descendant that no clean-up may miss.
var escapes = []string{"plain", "session", "orphan", "session+bare+orphan"}

func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

func killGroup(leader *os.Process) { _ = leader.Kill() }

func follow(t *testing.T, pid int) watched {
	h, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return watched{pid, func() bool { return false }}
	}
	t.Cleanup(func() {
		_ = windows.TerminateProcess(h, 1)
		windows.CloseHandle(h)
	})
	return watched{pid, func() bool {
		// A process leaves its job a moment before its handle says so.
		event, _ := windows.WaitForSingleObject(h, 100)
		return event == uint32(windows.WAIT_TIMEOUT)
	}}
}

// install puts the test binary at path.
func install(t *testing.T, path string) {
	t.Helper()
	binary, err := os.ReadFile(config("").Path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	write(t, path, string(binary))
}

func TestBatchFileGetsOnlyInertArguments(t *testing.T) {
	script := filepath.Join(tempDir(t), "my agent.cmd")
	write(t, script, `@"`+config("").Path+`" role report %*`+"\r\n")
	args := []string{"acp", "two words", "", `C:\Program Files (x86)\`, "a=b,c"}
	if r := readReport(t, Config{Path: script, Args: args}); !slices.Equal(r.Args, args) {
		t.Errorf("got %q, want %q", r.Args, args)
	}
	for _, arg := range []string{"a&b", "%PATH%", `"`, "a\nb", "a|b", "a>b", "a^b", "!x!"} {
		for _, path := range []string{script, script + ". "} {
			p, err := Start(Config{Path: path, Args: []string{"acp", arg}})
			if err == nil {
				p.Stop(0)
			}
			if err == nil || !strings.Contains(err.Error(), "argument 2") {
				t.Errorf("%q: got %v, want a refusal", arg, err)
			}
		}
	}
}

// The shims have the form that npm's cmd-shim 7 and pnpm's fork of it write.
func TestShimsAreResolved(t *testing.T) {
	const (
		npmHead  = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nSETLOCAL\nCALL :find_dp0\n"
		npmNode  = npmHead + "IF EXIST \"%dp0%\\node.exe\" (\n  SET \"_prog=%dp0%\\node.exe\"\n) ELSE (\n  SET \"_prog=node\"\n)\n" + `endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" `
		pnpmHead = "@SETLOCAL\n@IF NOT DEFINED NODE_PATH (\n  @SET \"NODE_PATH=C:\\store\"\n) ELSE (\n  @SET \"NODE_PATH=C:\\store;%NODE_PATH%\"\n)\n"
	)
	dir := tempDir(t)
	node, script, native := filepath.Join(dir, "nodejs", "node.exe"), filepath.Join(dir, "pkg", "cli.js"), filepath.Join(dir, "pkg", "agent.exe")
	install(t, node)
	install(t, native)
	for name, tc := range map[string]struct {
		shim string
		want []string
	}{
		"npm script":            {npmNode + ` "%dp0%\pkg\cli.js" %*`, []string{node, script}},
		"npm script with flags": {npmNode + `--no-warnings=X "%dp0%\pkg\cli.js" %*`, []string{node, "--no-warnings=X", script}},
		"npm program":           {npmHead + `"%dp0%\pkg\agent.exe"   %*`, []string{native}},
		"pnpm script":           {pnpmHead + "@IF EXIST \"%~dp0\\node.exe\" (\n  \"%~dp0\\node.exe\"  \"%~dp0\\pkg\\cli.js\" %*\n) ELSE (\n  node  \"%~dp0\\pkg\\cli.js\" %*\n)", []string{node, script}},
		"pnpm program":          {pnpmHead + `@"%~dp0\pkg\agent.exe"   %*`, []string{native}},
	} {
		t.Run(name, func(t *testing.T) {
			shim := filepath.Join(dir, "agent.cmd")
			write(t, shim, strings.ReplaceAll(tc.shim+"\n", "\n", "\r\n"))
			r := readReport(t, Config{Path: shim, Args: awkwardArgs, Env: []string{"Path=" + filepath.Dir(node)}})
			if want := append(tc.want, awkwardArgs...); !slices.Equal(r.Args, want) {
				t.Errorf("got %q, want %q", r.Args, want)
			}
			if got, want := slices.Contains(r.Env, `NODE_PATH=C:\store`), strings.HasPrefix(name, "pnpm"); got != want {
				t.Errorf("NODE_PATH is set: %t, want %t", got, want)
			}
		})
	}
}
