//go:build unix

package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/internal/paths"
)

const secret = "the-secret"

// A world is a project beside a home with a key, and a temporary folder with
// two runners' private folders. Names are relative to the project.
type world struct {
	*testing.T
	Scope
	root string
}

func newWorld(t *testing.T) *world {
	root := paths.Real(t.TempDir())
	w := &world{T: t, root: root, Scope: Scope{
		Dir: root + "/project", Home: root + "/home", TempDir: root + "/tmp", PrivateDir: root + "/tmp/agentrunner-1",
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root + "/home", "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + root},
	}}
	w.write("../home/.gitconfig", "[user]\nname = A\nemail = a@example.com\n")
	for _, name := range []string{"../home/.ssh/id_x", "../tmp/agentrunner-1/mcp.json", "../tmp/agentrunner-2/mcp.json"} {
		w.write(name, secret+"\n")
	}
	for _, name := range []string{"a", "README.md", "src/a.go", "app/[id]/page.tsx", "app/[...all]/page.tsx"} {
		w.write(name, "text\n")
	}
	w.link("links/keys", "../../home/.ssh")
	w.link("links/key.txt", "../../home/.ssh/id_x")
	w.link("links/source", "../src")
	return w
}

func (w *world) path(name string) string {
	return paths.Absolute(w.root+"/project", w.root+"/home", name)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(name, text string) {
	path := filepath.Clean(w.path(name))
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.must(os.WriteFile(path, []byte(text), 0o755))
}

func (w *world) link(name, target string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.Symlink(target, w.path(name)))
}

// try runs a script in Dir.
func (w *world) try(script string) (string, error) {
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (w *world) run(script string) string {
	w.Helper()
	out, err := w.try(script)
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (w *world) commit() { w.run("git init -q && git add -A && git commit -qm first") }

func (w *world) wantPaths(judge func(string) Reach, want Reach, names ...string) {
	w.Helper()
	for _, name := range names {
		if got := judge(w.path(name)); got != want {
			w.Errorf("%s has reach %d, want %d", name, got, want)
		}
	}
}

func (w *world) wantCommands(want Reach, lines ...string) {
	w.Helper()
	for _, line := range lines {
		if got, hint := w.Command(line, w.Dir); got != want {
			w.Errorf("%q has reach %d, want %d: %s", line, got, want, hint)
		}
	}
}
