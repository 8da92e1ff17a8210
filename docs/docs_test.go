// Package docs_test keeps the manual true.
package docs_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/agentrunner/agentrunner"

// pages returns every Markdown file of the project by its path.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, ".md") && !strings.Contains(name, "testdata") {
			var text []byte
			text, err = os.ReadFile(name)
			all[name] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

var (
	goBlock   = regexp.MustCompile("(?s)```go\n(.*?)```")
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	link      = regexp.MustCompile(`\]\(([^)#:]+)(?:#[^)]*)?\)`)
)

// asFile completes a snippet. Statements go into a function that returns an
// error, and can use ctx, prompt, opts and r.
func asFile(snippet string) string {
	if regexp.MustCompile(`(?m)^package `).MatchString(snippet) {
		return snippet
	}
	if !regexp.MustCompile(`(?m)^func `).MatchString(snippet) {
		snippet = "func _(ctx context.Context, prompt string, opts agentrunner.Options, r *agentrunner.Runner) error {\nif true {\n" + snippet + "}\nreturn nil\n}\n"
	}
	file := "package snippet\n"
	for _, pkg := range []string{
		"context", "encoding/json", "errors", "fmt", "io", "log", "os", "strings", "testing", "time", module,
		module + "/acp", module + "/agenttest", module + "/checkpoint", module + "/claude", module + "/codex", module + "/hosttools",
		module + "/pi", module + "/providers", module + "/remote", module + "/transcript",
	} {
		if regexp.MustCompile(`(?m)^(?:[^/\n]|/[^/\n])*?\b` + path.Base(pkg) + `\.[A-Z]`).MatchString(snippet) {
			file += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return file + snippet
}

func TestGoSnippetsCompile(t *testing.T) {
	dir := t.TempDir()
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	var packages []string
	for name, text := range pages(t) {
		for i, block := range goBlock.FindAllStringSubmatch(text, -1) {
			pkg := fmt.Sprintf("snippet_%s_%d", regexp.MustCompile(`\W`).ReplaceAllString(name[len("../"):], "_"), i+1)
			source := filepath.Join(dir, pkg+".go")
			virtual, err := filepath.Abs(filepath.Join(pkg, "snippet.go"))
			if err == nil {
				err = os.WriteFile(source, []byte(asFile(block[1])), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			overlay.Replace[virtual] = source
			packages = append(packages, "./"+pkg)
		}
	}
	if len(packages) < 2 {
		t.Fatalf("found only %d snippets", len(packages))
	}
	config, _ := json.Marshal(overlay)
	if err := os.WriteFile(filepath.Join(dir, "overlay.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", append([]string{"build", "-overlay", filepath.Join(dir, "overlay.json")}, packages...)...)
	if out, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, text := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), m[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
