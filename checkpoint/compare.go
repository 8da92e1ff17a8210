package checkpoint

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A difference is a path whose entry is not the same in two checkpoints.
type difference struct {
	path          string
	before, after entry
	// movedIn means that it is new here, but may be something unsaved from another path.
	movedIn bool
}

// compare returns the differences, each folder ahead of what it holds. It leaves
// out a path that either checkpoint ignores, since nothing is known of it there.
func (s *Store) compare(ctx context.Context, before, after ID) ([]difference, error) {
	byPath, err := s.diffTrees(ctx, before, after)
	if err != nil {
		return nil, err
	}
	isIgnored := func(path string) bool {
		for ; path != ""; path = parent(path) {
			if d := byPath[path]; d.before.kind == ignored || d.after.kind == ignored {
				return true
			}
		}
		return false
	}
	sorted := slices.Sorted(maps.Keys(byPath))
	if isRedo := after < before; !isRedo {
		markMovedIn(byPath, sorted)
	}
	var differences []difference
	for _, path := range sorted {
		if !isIgnored(path) {
			differences = append(differences, byPath[path])
		}
	}
	return differences, nil
}

func (s *Store) diffTrees(ctx context.Context, before, after ID) (map[string]difference, error) {
	args := []string{"diff-tree", "-r", "--no-renames"}
	for _, id := range []ID{before, after} {
		tree, err := s.treeOf(ctx, id)
		if err != nil {
			return nil, err
		}
		args = append(args, tree)
	}
	out, err := output(s.inStore(ctx, args...))
	if err != nil {
		return nil, err
	}
	byPath := map[string]difference{}
	for line := range strings.Lines(out) {
		var oldMode, newMode, oldBlob, newBlob, status, stored string
		if _, err := fmt.Sscan(line, &oldMode, &newMode, &oldBlob, &newBlob, &status, &stored); err != nil {
			return nil, fmt.Errorf("cannot read Git's line %q: %w", line, err)
		}
		path, e, err := parseTreePath(stored)
		if err != nil {
			return nil, err
		}
		d := byPath[path]
		d.path = path
		if status != "A" {
			d.before = entry{e.kind, e.mode, oldBlob}
		}
		if status != "D" {
			d.after = entry{e.kind, e.mode, newBlob}
		}
		byPath[path] = d
	}
	return byPath, nil
}
