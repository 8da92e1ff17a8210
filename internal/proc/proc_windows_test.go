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
