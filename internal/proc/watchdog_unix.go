//go:build linux || darwin

package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
)

// A Watchdog cleans up after a host that has died. Processes that share one are
// all found in the same scans of the process table, by one shell, which runs only
// while it has a process to watch.
//
// The zero value is ready to use, and needs no closing. It is safe for concurrent use.
type Watchdog struct {
	mu sync.Mutex // guards the fields below
	// trees has the request that describes each tree to the shell, or "" while
	// its process is being started.
	trees   map[mark]string
	scanner *scanner       // of all the trees
	shell   *watchdogShell // nil until there is a tree, and on a system without a shell
}

// expect announces a process that is about to start, and returns the scanner for
// its tree. The caller must call forget.
func (w *Watchdog) expect(m mark, old elders) *scanner {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A later list could hold a member of an earlier tree.
	if len(w.trees) == 0 {
		w.trees, w.scanner = map[mark]string{}, &scanner{elders: old}
	}
	w.trees[m] = ""
	return w.scanner
}

// watch describes the started process. A root without a start time is one that
// the process table does not show.
func (w *Watchdog) watch(m mark, root entry, cfg Config) error {
	if _, err := os.Stat(shellPath); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	scope := "tree"
	if root.start == 0 {
		scope = "blind"
	} else if cfg.KeepDescendants {
		scope = "root"
	}
	request := fmt.Sprintf("watch %v %s %d:%s %s\n", m, scope, root.pid, watchdogStart(root), escapeForPrintf(cfg.PrivateDir))

	w.mu.Lock()
	defer w.mu.Unlock()
	w.trees[m] = request
	if w.sendLocked(request) {
		return nil
	}
	// There is no shell yet, or somebody has killed it.
	var all []string
	for _, request := range w.trees {
		if request != "" {
			all = append(all, request)
		}
	}
	var err error
	w.shell, err = startWatchdogShell(all, w.scanner.elders, cmp.Or(cfg.haste, watchdogWait))
	return err
}

// escapeForPrintf returns a path as one word that `printf %b` restores, whatever
// bytes it holds.
func escapeForPrintf(path string) string {
	var word strings.Builder
	for _, b := range []byte(path) {
		if b <= ' ' || b > '~' || b == '\\' {
			fmt.Fprintf(&word, `\0%03o`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return word.String()
}

// endNow has the shell clean up after one tree, and reports whether it did. It takes
// no new descriptor. The members and sessions are those that the host knows of.
func (w *Watchdog) endNow(m mark, members, sessions string) bool {
	w.mu.Lock()
	sent := w.sendLocked(fmt.Sprintf("end %v %s,%s\n", m, members, sessions))
	shell := w.shell
	w.mu.Unlock()
	return sent && shell.awaitEnd(m)
}

// forget takes a tree off the list, and ends the shell with the last.
func (w *Watchdog) forget(m mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.trees, m)
	if w.sendLocked(fmt.Sprintf("forget %v\n", m)) && len(w.trees) == 0 {
		w.shell.close()
		w.shell = nil
	}
}

// sendLocked reports whether there is a shell that has got the request. One that
// does not take it is ended, since its list would be wrong.
func (w *Watchdog) sendLocked(request string) bool {
	if w.shell != nil && w.shell.send(request) != nil {
		w.shell.kill()
		w.shell = nil
	}
	return w.shell != nil
}
