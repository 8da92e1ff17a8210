package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
)

// patience bounds each wait. Nothing should come near it.
const patience = time.Minute

// TestMain lets the test binary stand in for the command, and for an agent.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-test."):
		os.Exit(m.Run())
	case os.Args[1] == "fake-agent":
		fakeAgent(os.Args[2:])
	default:
		demoWordPause = 0
		os.Exit(Main(os.Args[1:]))
	}
}

// A shell runs the command as a user would, on a machine with no agent.
type shell struct {
	*testing.T
	self  string
	dir   string // the working folder
	home  string // also where the fake agent keeps its files
	env   []string
	stdin io.Reader
}

func newShell(t *testing.T) *shell {
	t.Helper()
	s := &shell{T: t, self: must(os.Executable()), dir: must(filepath.EvalSymlinks(t.TempDir())), home: t.TempDir()}
	s.env = []string{
		"PATH=" + t.TempDir(), "AGENTRUNNER_SEARCH_PATH=", "HOME=" + s.home, "USERPROFILE=" + s.home,
		"GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
	}
	tmp := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		s.env = append(s.env, name+"="+tmp)
	}
	t.Cleanup(func() {
		if left := must(os.ReadDir(tmp)); len(left) > 0 && !t.Failed() {
			t.Errorf("the command left %s in the temporary folder", left[0].Name())
		}
	})
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fake returns a command's words with the flags that select the fake agent.
func (s *shell) fake(command string, args ...string) []string {
	return append([]string{command, "--provider", "acp", "--asks-first", "--command", s.self, "--arg", "fake-agent"}, args...)
}

func (s *shell) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, s.self, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, s.env, s.stdin
	return cmd
}

func (s *shell) write(name, content string) string {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := writeFile(path, content); err != nil {
		s.Fatal(err)
	}
	return path
}

// read returns a file of the working folder, or "" if there is none.
func (s *shell) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

// heard returns what the fake agent has been sent since the last call.
func (s *shell) heard() string {
	path := filepath.Join(s.home, fakeLog)
	data, _ := os.ReadFile(path)
	_ = os.Remove(path)
	return string(data)
}

type outcome struct {
	*testing.T
	code           int
	stdout, stderr string
}

func (s *shell) run(args ...string) outcome {
	s.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.Fatal(err)
	}
	return outcome{s.T, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// watch runs cmd, and calls do when the first line with the text is on stdout.
func (s *shell) watch(cmd *exec.Cmd, text string, do func()) outcome {
	s.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stderr = &stderr
	records := bufio.NewScanner(io.TeeReader(must(cmd.StdoutPipe()), &stdout))
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	for do = sync.OnceFunc(do); records.Scan(); {
		if strings.Contains(records.Text(), text) {
			do()
		}
	}
	_ = cmd.Wait()
	return outcome{s.T, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (s *shell) pipe(input string, args ...string) outcome {
	s.Helper()
	piped := *s
	piped.stdin = strings.NewReader(input)
	return piped.run(args...)
}

// exits checks the exit code, and that stderr has each of the texts.
func (o outcome) exits(code int, texts ...string) outcome {
	o.Helper()
	if o.code != code {
		o.Fatalf("exit code %d, want %d\nstdout: %.2000s\nstderr: %s", o.code, code, o.stdout, o.stderr)
	}
	wantText(o.T, "stderr", o.stderr, texts...)
	return o
}

// prints checks that the command succeeded with exactly this output.
func (o outcome) prints(want string) {
	o.Helper()
	if o.exits(0); o.stdout != want || o.stderr != "" {
		o.Errorf("stdout %.300q and stderr %q, want %.300q and nothing", o.stdout, o.stderr, want)
	}
}

// events returns the events on stdout, and checks that it holds only records.
func (o outcome) events() (events []ar.CodingAgentEvent) {
	o.Helper()
	for line := range strings.Lines(o.stdout) {
		var r record
		if err := decodeStrictly("a record", []byte(line), &r); err != nil || r.Version != 1 || !json.Valid([]byte(line)) || !strings.HasSuffix(line, "\n") {
			o.Fatalf("%q is not a record of version 1: %v", line, err)
		}
		events = append(events, r.Event)
	}
	if len(events) == 0 {
		o.Fatalf("no records; stderr: %s", o.stderr)
	}
	return events
}

func ofType(events []ar.CodingAgentEvent, t ar.EventType) []ar.CodingAgentEvent {
	return slices.DeleteFunc(slices.Clone(events), func(e ar.CodingAgentEvent) bool { return e.Type != t })
}

func wantText(t *testing.T, what, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%s lacks %.500q:\n%.4000s", what, text, got)
		}
	}
}
