package proc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience bounds every wait that should end much sooner.
const patience = 20 * time.Second

// TestMain makes the test binary play a role when started as "BINARY role NAME".
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "node.exe" || filepath.Base(os.Args[0]) == "agent.exe" { // behind a shim
		play("report", os.Args)
		syscall.Exit(0)
	}
	if len(os.Args) > 2 && os.Args[1] == "role" {
		play(os.Args[2], os.Args[3:])
		syscall.Exit(0) // without the second that the race detector adds
	}
	goleak.VerifyTestMain(m)
}

func play(role string, args []string) {
	stdin := bufio.NewReader(os.Stdin)
	switch role {
	case "cat":
		_, _ = io.Copy(os.Stdout, stdin)
	case "report":
		dir, _ := os.Getwd()
		_ = json.NewEncoder(os.Stdout).Encode(report{args, dir, os.Environ()})
	case "fail":
		fmt.Print(strings.Repeat("o", 4000))
		fmt.Fprint(os.Stderr, strings.Repeat("e", 1<<20), "the cause")
		syscall.Exit(3)
	case "save": // as an agent saves its transcript after the end of stdin
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, stdin)
		time.Sleep(300 * time.Millisecond)
		_ = os.WriteFile(args[0], nil, 0o600)
	case "tidy": // removes its lock file on SIGTERM
		term := make(chan os.Signal, 1)
		ossignal.Notify(term, syscall.SIGTERM)
		fmt.Println(os.Getpid())
		<-term
		os.Remove(args[0])
	case "deaf":
		fmt.Println(os.Getpid())
		time.Sleep(time.Minute)
	case "large":
		held := bytes.Repeat([]byte{1}, ballast)
		play("deaf", nil)
		runtime.KeepAlive(held)
	case "frozen":
		ossignal.Ignore(syscall.SIGTERM)
		play("deaf", nil)
	case "flood":
		ossignal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
		for end := time.Now().Add(time.Minute); time.Now().Before(end); {
			fmt.Fprint(os.Stderr, "noise")
			fmt.Print("noise")
		}
	case "leave-flood":
		fmt.Print("last words ")
		cmd := command("flood")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		_ = cmd.Start()
		_ = os.WriteFile(args[0], []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
		_, _ = stdin.ReadString('\n')
	case "spawn":
		fmt.Println(spawn(args[0], args[1:]...))
	case "agent": // runs each line as the arguments of spawn, until "crash"
		for {
			line, err := stdin.ReadString('\n')
			words := strings.Fields(line)
			if err != nil && len(args) > 0 { // "agent frozen"
				ossignal.Ignore(syscall.SIGTERM)
				time.Sleep(time.Minute)
			}
			if err != nil || words[0] == "crash" {
				return
			}
			fmt.Println(spawn(words[0], words[1:]...))
		}
	case "host": // relays between its own streams and a process
		cfg := hasty(args[2], args[3:]...)
		if args[2] == "save" { // it needs the real grace period
			cfg.haste = 0
		}
		cfg.PrivateDir, cfg.KeepDescendants = args[0], args[1] == "keep"
		p, err := Start(cfg)
		if err != nil {
			panic(err)
		}
		fmt.Println(p.PID())
		go func() { _, _ = io.Copy(p, stdin) }()
		_, _ = io.Copy(os.Stdout, p)
	}
}

type report struct {
	Args []string
	Dir  string
	Env  []string
}

// spawn starts a descendant that ignores SIGTERM, or plays the given role, and
// returns its pid. How is a list such as "session+bare+orphan": in a session of
// its own, with an empty environment, through a parent that exits at once. A last
// item "with:NAME=value" adds a variable.
func spawn(how string, role ...string) string {
	if len(role) == 0 {
		role = []string{"frozen"}
	}
	orphan := strings.Contains(how, "orphan")
	if orphan {
		role = append([]string{"spawn", "plain"}, role...)
	}
	cmd := command(role[0], role[1:]...)
	if strings.Contains(how, "session") {
		cmd.SysProcAttr = detached()
	}
	if strings.Contains(how, "bare") {
		cmd.Env = []string{}
	}
	if _, entry, has := strings.Cut(how, "with:"); has {
		cmd.Env = append(cmd.Environ(), entry)
	}
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	pid, _ := bufio.NewReader(out).ReadString('\n')
	if orphan {
		_ = cmd.Wait()
	}
	return strings.TrimSpace(pid)
}

func config(role string, args ...string) Config {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return Config{Path: self, Args: append([]string{"role", role}, args...)}
}

// hasty is config for a process that will wait out every grace period.
func hasty(role string, args ...string) Config {
	cfg := config(role, args...)
	cfg.haste = 50 * time.Millisecond
	return cfg
}

func command(role string, args ...string) *exec.Cmd {
	cfg := config(role, args...)
	return exec.Command(cfg.Path, cfg.Args...)
}

func start(t *testing.T, cfg Config) *Process {
	t.Helper()
	p, err := Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Stop(0) })
	return p
}

// tempDir is t.TempDir with a clean-up that may fail, as it does under Wine.
func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "proc")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// privateDir returns a directory with a file in it and a name full of syntax.
func privateDir(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(tempDir(t), "it's $HOME & (é) `x`")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "token"), "secret")
	return dir
}

// canRemoveAll is false under Wine 8, which lacks a call that os.RemoveAll makes.
func canRemoveAll(t *testing.T) bool {
	err := os.RemoveAll(privateDir(t))
	if err != nil && runtime.GOOS == "windows" {
		t.Logf("not checking the private directory: %v", err)
		return false
	}
	return true
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// watched is a process that a test follows, and kills at its end if need be.
type watched struct {
	pid   int
	alive func() bool
}

// readPID reads a line with a pid, and checks that the process is alive.
func readPID(t *testing.T, r io.Reader) watched {
	t.Helper()
	var pid int
	if _, err := fmt.Fscanln(r, &pid); err != nil {
		t.Fatalf("read a pid: %v", err)
	}
	w := follow(t, pid)
	if !w.alive() {
		t.Fatalf("process %d is not alive", pid)
	}
	return w
}

// grow has an agent start one descendant in each of the given ways.
func grow(t *testing.T, agent io.ReadWriter, ways ...string) map[string]watched {
	t.Helper()
	descendants := make(map[string]watched)
	for _, how := range ways {
		fmt.Fprintln(agent, how)
		descendants[how] = readPID(t, agent)
	}
	return descendants
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if poll(patience, done); !done() {
		t.Errorf("still waiting until %s", what)
	}
}

func awaitExited(t *testing.T, p *Process) {
	t.Helper()
	if !await(p.Exited(), patience) {
		t.Fatal("Exited is not closed")
	}
}

// host is a process that has started another with this package.
type host struct {
	io.Reader
	io.Writer
	cmd   *exec.Cmd
	agent watched
}

func startHost(t *testing.T, private, descendants string, role ...string) host {
	t.Helper()
	h := host{cmd: command("host", append([]string{private, descendants}, role...)...)}
	h.cmd.SysProcAttr = detached()
	h.Writer, _ = h.cmd.StdinPipe()
	h.Reader, _ = h.cmd.StdoutPipe()
	if err := h.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = h.cmd.Process.Kill()
		_ = h.cmd.Wait()
	})
	h.agent = readPID(t, h)
	return h
}
