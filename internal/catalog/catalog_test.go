package catalog

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// What is known of an agent belongs in its folder.
func TestRootNamesNoAgent(t *testing.T) {
	var ids []string
	for _, agent := range Agents() {
		ids = append(ids, regexp.QuoteMeta(agent.Provider.Info().ID))
	}
	name := regexp.MustCompile(`(?i)\b(?:` + strings.Join(ids, "|") + `)(?:\b|code)`)
	files, err := filepath.Glob("../../*.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no source: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if found := name.Find(text); found != nil && !strings.HasSuffix(file, "_test.go") {
			t.Errorf("%s names %s", file, found)
		}
	}
}
