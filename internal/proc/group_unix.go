//go:build linux || darwin

package proc

import (
	"slices"
	"time"
)

// A Group is the part of a process's tree that has been given a mark of its own,
// such as the commands of one conversation. It can be ended apart from the rest.
type Group struct {
	tree *tree // nil if the descendants are kept or cannot be seen
}

// NewGroup returns a group that has no member yet.
func (p *Process) NewGroup() Group {
	whole := p.child.tree
	if whole == nil {
		return Group{}
	}
	return Group{&tree{root: whole.root, mark: newMark(), scanner: whole.scanner, whole: whole.mark, sessions: map[int]uint64{}}}
}

// Env returns the variables that make a process, and all that it starts, a member.
func (g Group) Env() []string {
	if g.tree == nil {
		return nil
	}
	return []string{g.tree.mark.variable()}
}

// Include makes members of those in the process's tree that have a NAME=value entry.
func (g Group) Include(entry string) {
	if g.tree == nil {
		return
	}
	g.tree.mu.Lock()
	defer g.tree.mu.Unlock()
	if !slices.Contains(g.tree.aliases, entry) {
		g.tree.aliases = append(g.tree.aliases, entry)
	}
}

// Note remembers the present members, for when their parents are gone.
func (g Group) Note() {
	if g.tree != nil {
		g.tree.mu.Lock()
		defer g.tree.mu.Unlock()
		_, _ = g.tree.scanLocked(func(entry) bool { return true })
	}
}

// End ends the members. After an error, some may be alive.
func (g Group) End() error {
	if g.tree == nil {
		return nil
	}
	return retry(time.Second, g.tree.end)
}
