package providers

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/proc"
	"github.com/agentrunner/agentrunner/internal/redact"
)

// detection says how to probe one command.
type detection struct {
	oldest  string // the oldest tested version
	version func(context.Context, probed) (string, error)
	auth    func(context.Context, probed) Auth // nil if there is no telling
	needs   string                             // a command that it starts in turn
}

func detectionFor(command string) detection {
	switch command {
	case "codex":
		return detection{oldest: "0.177.4", version: versionFlag("--version", "CODEX_HOME"), auth: codexAuth}
	case "claude":
		return detection{oldest: "2.1.358", version: versionFlag("--version", "CLAUDE_CONFIG_DIR"), auth: claudeAuth}
	case "cursor-agent":
		return detection{version: versionFlag("--version"), auth: cursorAuth}
	case "opencode":
		return detection{oldest: "1.19.5", version: openCodeVersion, auth: openCodeAuth}
	case "pi-acp":
		return detection{oldest: "0.0.34", version: handshakeVersion, auth: piAuth, needs: "pi"}
	case "pi":
		return detection{oldest: "1.11.0", version: versionFlag("--version", "PI_CODING_AGENT_DIR"), auth: piAuth}
	case "gemini":
		return detection{oldest: "0.72.0", version: versionFlag("--version", "GEMINI_CLI_HOME"), auth: geminiAuth}
	case "copilot":
		// With --version it would first unpack over 200 MB.
		return detection{oldest: "1.0.102", version: versionFlag("--binary-version", "COPILOT_HOME", "COPILOT_CACHE_HOME"), auth: copilotAuth}
	case "qwen":
		return detection{oldest: "0.24.4", version: versionFlag("--version", "QWEN_HOME"), auth: qwenAuth}
	}
	return detection{version: versionFlag("--version")}
}

// probed is a command that was found, with the environment of its launch.
type probed struct {
	path string
	env  []string
}

func (c probed) getenv(key string) string {
	value, _ := environ.Get(c.env, key)
	return value
}

// folder returns the value of the variable key, or else a folder in the home.
func (c probed) folder(key string, inHome ...string) string {
	home := c.getenv("HOME")
	if runtime.GOOS == "windows" {
		home = c.getenv("USERPROFILE")
	}
	if home == "" {
		home, _ = os.UserHomeDir()
	}
	return cmp.Or(c.getenv(key), filepath.Join(home, filepath.Join(inHome...)))
}

// probeRun is one run of a command.
type probeRun struct {
	args []string
	// divert names the variables that tell the CLI where to write. HOME is not
	// among them, because a version manager's shim needs the real one.
	divert []string
	input  string
	// enough, if set, ends the run at the first line of which it is true.
	enough func(line []byte) bool
}

// run returns the command's stdout, also with the error of a non-zero exit.
func (c probed) run(ctx context.Context, r probeRun) (_ []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", strings.Join(append([]string{filepath.Base(c.path)}, r.args...), " "), err)
		}
	}()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	scratch, err := os.MkdirTemp("", "agentrunner-")
	if err != nil {
		return nil, err
	}
	env := []string{"NO_COLOR=1", "NODE_DISABLE_COMPILE_CACHE=1", "GEMINI_CLI_NO_RELAUNCH=true"}
	for _, key := range slices.Concat(r.divert, []string{"TMPDIR", "TMP", "TEMP"}) {
		env = append(env, key+"="+scratch)
	}
	// In the scratch folder no project's settings apply.
	p, err := proc.Start(proc.Config{Path: c.path, Args: r.args, Dir: scratch, Env: environ.Merge(c.env, env), PrivateDir: scratch})
	if err != nil {
		return nil, err
	}
	defer p.Stop(0)
	defer context.AfterFunc(ctx, func() { p.Stop(0) })()

	if r.input != "" {
		_, _ = io.WriteString(p, r.input) // a failure shows in the exit status
	} else {
		p.CloseStdin()
	}
	var out []byte
	lines := bufio.NewScanner(io.LimitReader(p, 1<<20))
	for lines.Scan() {
		if r.enough != nil && r.enough(lines.Bytes()) {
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
		secrets.AddEnv(c.env)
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

// versionPattern also fits Cursor's dates, such as 2026.08.11-e8db854.
var versionPattern = regexp.MustCompile(`(\d+)\.(\d+)\.(\d+)(-[0-9A-Za-z]+(?:[.-][0-9A-Za-z]+)*)?`)

// versionFlag asks for the version with a flag, diverting the given variables.
func versionFlag(flag string, divert ...string) func(context.Context, probed) (string, error) {
	return func(ctx context.Context, c probed) (string, error) {
		out, err := c.run(ctx, probeRun{args: []string{flag}, divert: divert})
		if err != nil {
			return "", err
		}
		// A version manager's shim may print a line of its own first.
		for _, line := range slices.Backward(bytes.Split(out, []byte("\n"))) {
			if version := versionPattern.Find(line); version != nil {
				return string(version), nil
			}
		}
		return "", nil
	}
}

// openCodeVersion diverts the XDG folders, which OpenCode fills at any start,
// but not from mise, whose shim may be what starts it.
func openCodeVersion(ctx context.Context, c probed) (string, error) {
	var divert, mise []string
	for kind, inHome := range map[string]string{"CONFIG": ".config", "CACHE": ".cache", "DATA": ".local/share", "STATE": ".local/state"} {
		xdg, own := "XDG_"+kind+"_HOME", "MISE_"+kind+"_DIR"
		divert = append(divert, xdg)
		if runtime.GOOS != "windows" && c.getenv(own) == "" {
			mise = append(mise, own+"="+filepath.Join(c.folder(xdg, inHome), "mise"))
		}
	}
	c.env = environ.Merge(c.env, mise)
	return versionFlag("--version", divert...)(ctx, c)
}

// handshakeVersion is for pi-acp, which ignores --version and serves ACP.
func handshakeVersion(ctx context.Context, c probed) (string, error) {
	var reply struct {
		Result *struct {
			AgentInfo struct {
				Version string `json:"version"`
			} `json:"agentInfo"`
		} `json:"result"`
	}
	_, err := c.run(ctx, probeRun{
		input:  `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}}` + "\n",
		enough: func(line []byte) bool { return jsonl.Unmarshal(line, &reply) == nil && reply.Result != nil },
	})
	if err != nil {
		return "", err
	}
	if reply.Result == nil {
		return "", fmt.Errorf("%s exited without answering the handshake", filepath.Base(c.path))
	}
	return versionPattern.FindString(reply.Result.AgentInfo.Version), nil
}

// olderVersion reports whether version is known to come before the release
// oldest. So does a preview of that release.
func olderVersion(version, oldest string) bool {
	a, b := versionPattern.FindStringSubmatch(version), versionPattern.FindStringSubmatch(oldest)
	if a == nil || b == nil {
		return false
	}
	order := slices.CompareFunc(a[1:4], b[1:4], func(x, y string) int {
		m, _ := strconv.Atoi(x)
		n, _ := strconv.Atoi(y)
		return cmp.Compare(m, n)
	})
	return order < 0 || order == 0 && a[4] != ""
}
