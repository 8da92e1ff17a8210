package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/agentrunner/agentrunner"
)

const inDirCommand = "in-dir"

// serverInDir returns a server that runs in dir. Not every agent can be told a
// server's folder, so the agent starts this program, which starts the server.
func serverInDir(s agentrunner.MCPServer, dir string) (agentrunner.MCPServer, error) {
	if _, err := resolveDir(dir); err != nil {
		return s, invalid(`"cwd": there is no folder %q`, dir)
	}
	self, err := os.Executable()
	if err != nil {
		return s, fmt.Errorf(`cannot find this program's own file, which starts a server that has a "cwd": %w`, err)
	}
	s.Command, s.Args = self, slices.Concat([]string{inDirCommand, dir, s.Command}, s.Args)
	return s, nil
}

// runsInDir reports whether serverInDir has made s.
func runsInDir(s agentrunner.MCPServer) bool { return len(s.Args) > 0 && s.Args[0] == inDirCommand }

// runInDir runs a program in a folder, on this process's own streams.
func (a *app) runInDir(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return invalid("%s needs a folder and a program", inDirCommand)
	}
	cmd := exec.CommandContext(ctx, args[1], args[2:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = args[0], a.stdin, a.stdout.file, a.stderr.file
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second // then it is killed

	extension := strings.ToLower(filepath.Ext(cmd.Path))
	isBatchFile := runtime.GOOS == "windows" && (extension == ".cmd" || extension == ".bat")
	if isBatchFile && strings.ContainsAny(strings.Join(args[2:], ""), "\"%!^&|<>\r\n") {
		return invalid("%s is a batch file, which would read one of its arguments as code: name the program that it starts", cmd.Path)
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", args[1], err)
	}
	return nil
}
