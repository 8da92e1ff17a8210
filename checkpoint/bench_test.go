//go:build unix

package checkpoint

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkSave times a Save of 50,000 files, five of them changed, and "git status"
// on the same, in turns.
func BenchmarkSave(b *testing.B) {
	p := newProject(b, "git init -q")
	path := func(i int) string {
		return filepath.Join(p.dir, fmt.Sprintf("part%d/package%d/file%d.go", i/1000, i/20, i))
	}
	for i := range 50_000 {
		check(os.MkdirAll(filepath.Dir(path(i)), 0o755))
		check(os.WriteFile(path(i), fmt.Appendf(nil, "package p%d\n", i), 0o644))
	}
	time.Sleep(timeGrain) // both read a file again that is newer than this
	p.sh("git add .; git config gc.auto 0; commit")
	began := time.Now()
	p.save()
	first := time.Since(began)

	var saving, status time.Duration
	for round := 0; b.Loop(); round++ {
		for i := range 5 {
			check(os.WriteFile(path(i*9973), fmt.Appendf(nil, "package round%d\n", round), 0o644))
		}
		began := time.Now()
		p.save()
		saved := time.Now()
		check(exec.Command("git", "-C", p.dir, "status").Run())
		saving, status = saving+saved.Sub(began), status+time.Since(saved)
	}
	b.ReportMetric(float64(saving.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(saving)/float64(status), "x-git-status")
	b.ReportMetric(first.Seconds(), "s-first-save")
}
