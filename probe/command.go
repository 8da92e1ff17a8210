package probe

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/proc"
	"github.com/agentrunner/agentrunner/internal/redact"
)

// Command is a command that was found, with the environment of its launch.
type Command struct {
	Path string
	Env  []string
}

// Getenv returns a variable of the command's environment.
func (c Command) Getenv(key string) string {
	value, _ := environ.Get(c.Env, key)
	return value
}

// Folder returns the value of the variable key, or else a folder in the home.
func (c Command) Folder(key string, inHome ...string) string {
	return cmp.Or(c.Getenv(key), filepath.Join(environ.Home(c.Getenv), filepath.Join(inHome...)))
}

// Run is one run of a command.
type Run struct {
	Args []string
	// Divert names the variables that tell the CLI where to write. HOME is not
	// among them, because a version manager's shim needs the real one.
	Divert []string
	Input  string
	// Enough, if set, ends the run at the first line of which it is true.
	Enough func(line []byte) bool
}

// Run returns the command's stdout, also with the error of a non-zero exit.
func (c Command) Run(ctx context.Context, r Run) (_ []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", strings.Join(append([]string{filepath.Base(c.Path)}, r.Args...), " "), err)
		}
	}()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	scratch, err := os.MkdirTemp("", "agentrunner-")
	if err != nil {
		return nil, err
	}
	env := []string{"NO_COLOR=1", "NODE_DISABLE_COMPILE_CACHE=1"}
	for _, key := range slices.Concat(r.Divert, []string{"TMPDIR", "TMP", "TEMP"}) {
		env = append(env, key+"="+scratch)
	}
	// In the scratch folder no project's settings apply.
	p, err := proc.Start(proc.Config{Path: c.Path, Args: r.Args, Dir: scratch, Env: environ.Merge(c.Env, env), PrivateDir: scratch})
	if err != nil {
		return nil, err
	}
	defer p.Stop(0)
	defer context.AfterFunc(ctx, func() { p.Stop(0) })()

	if r.Input != "" {
		_, _ = io.WriteString(p, r.Input) // a failure shows in the exit status
	} else {
		p.CloseStdin()
	}
	var out []byte
	lines := bufio.NewScanner(io.LimitReader(p, 1<<20))
	for lines.Scan() {
		if r.Enough != nil && r.Enough(lines.Bytes()) {
			return out, nil
		}
		out = append(append(out, lines.Bytes()...), '\n')
	}
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	switch code, status := p.Status(); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case code != 0:
		var secrets redact.Set
		secrets.AddEnv(c.Env)
		return out, fmt.Errorf("%s%s", status, stderrGist(secrets.Redact(p.Stderr())))
	}
	return out, nil
}

var errorLine = regexp.MustCompile(`(?m)^\w*Error\b.*`)

// stderrGist returns ": " and the line that says most: the message above a
// stack trace, or else the last line.
func stderrGist(stderr string) string {
	stderr = strings.TrimSpace(stderr)
	line := cmp.Or(errorLine.FindString(stderr), stderr[strings.LastIndexByte(stderr, '\n')+1:])
	if line == "" {
		return ""
	}
	return fmt.Sprintf(": %.300s", strings.TrimSpace(line))
}
