//go:build realcli

package main

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
	"github.com/agentrunner/agentrunner/providers"
)

//go:embed testdata/drive.mjs
var driver string

const markup = `<img src=x onerror=document.title=1><script>document.title=2</script><a href=/>x</a>`

const slugTest = `const { slug } = require('./slug.js');
for (const [title, want] of [['Hello, World!', 'hello-world'], ['Tea & biscuits', 'tea-biscuits'], ["What's new?", 'what-s-new']]) {
  require('node:assert').equal(slug(title), want);
  console.log('ok', want);
}
`

func TestBrowserApprovesRealEdit(t *testing.T) {
	for _, id := range []string{"claude", "codex"} {
		t.Run(id, func(t *testing.T) {
			m := exampletest.New(t, id)
			writeFile(t, "slug.js", buggySource)
			writeFile(t, "slug.test.js", slugTest)
			m.Model.Queue(mendBug(filepath.Join(m.Dir, "slug.js"))...)
			m.Model.Queue(
				agenttest.Think(markup), agenttest.Shell("echo '"+markup+"' | tee markup.txt"),
				agenttest.WriteFile(filepath.Join(m.Dir, "denied.html"), markup+"\n"), agenttest.Say(markup))

			drive(t, "edit", start(t, m.Dir, providers.Detect(t.Context(), providers.DetectOptions{Providers: []string{id}})), id)

			// Agents differ in which role a steer has.
			if requests := m.Model.Requests(); !strings.Contains(string(requests[len(requests)-1].Body), "Keep it short") {
				t.Error("the steer did not reach the model")
			}
			if source, err := os.ReadFile("slug.js"); !strings.Contains(string(source), "[^a-z0-9]+") {
				t.Errorf("the allowed edit is not in slug.js: %v\n%s", err, source)
			}
			if _, err := os.Stat("denied.html"); err == nil {
				t.Error("the denied file was written")
			}
		})
	}
}

func TestBrowserSteersStopsAndAnswers(t *testing.T) {
	drive(t, "control", start(t, exampletest.New(t, "claude").Dir, nil), "scripted")
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// drive plays one of the driver's scenarios.
func drive(t *testing.T, scenario string, d daemon, agent string) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(t.TempDir(), "drive.mjs")
	writeFile(t, script, driver)
	node := exec.CommandContext(t.Context(), "node", script, scenario, d.origin+"/#"+d.token, agent)
	// Chromium puts a socket in TMPDIR, and the scratch home's is too long a path for one.
	node.Env = append(os.Environ(), "CHROMIUM="+chromium, "MARKUP="+markup, "TMPDIR=/tmp")
	if output, err := node.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
