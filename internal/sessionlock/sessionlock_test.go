package sessionlock

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestOneHolderAtATime(t *testing.T) {
	home := t.TempDir()
	first, second := New(home), New(home)
	want := func(got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	want(first.Hold("../a"), nil)
	want(first.Hold("../a"), nil)
	want(second.Hold("../A"), ErrBusy)
	want(first.Hold("b"), nil)
	want(second.Hold("../a"), nil)
	want(second.Hold("b"), ErrBusy)
	first.Release()
	want(first.Hold("c"), nil)
	want(second.Hold("c"), nil)
	want(second.Hold("b"), nil)
	second.Release()

	if left, err := os.ReadDir(folders(home)[0]); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestRemovingTheFileLetsNoSecondHolderIn(t *testing.T) {
	home := t.TempDir()
	var holders, held atomic.Int32
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 300 {
				lock := New(home)
				if lock.Hold("a") != nil {
					continue
				}
				held.Add(1)
				if holders.Add(1) > 1 {
					t.Error("two hold the conversation")
				}
				_, _ = os.Stat(home) // gives the others time
				holders.Add(-1)
				lock.Release()
			}
		})
	}
	if wg.Wait(); held.Load() == 0 {
		t.Error("nobody got the lock")
	}
}

func TestHomeThatIsMissingIsNotMade(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	home := filepath.Join(t.TempDir(), "none")
	lock := New(home)
	defer lock.Release()
	if err := lock.Hold("a"); err != nil || !errors.Is(New(home).Hold("a"), ErrBusy) {
		t.Errorf("the conversation is not held: %v", err)
	}
	if _, err := os.Stat(home); err == nil {
		t.Error("the home was made")
	}
}

func TestHomeThatTakesNoLockFile(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	home := t.TempDir()
	first, second := New(home), New(home)
	if err := first.Hold("a"); err != nil {
		t.Fatal(err)
	}
	path := first.file.Path()
	first.Release()
	// The folder exists, as in a home that is mounted read-only. This stops root too.
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	defer second.Release()
	if err := second.Hold("a"); err != nil || !errors.Is(New(home).Hold("a"), ErrBusy) {
		t.Errorf("the conversation is not held: %v", err)
	}
}
