package checkpoint

import (
	"path"
	"slices"
)

// markMovedIn finds what may be the only copy of something that was not saved. A
// checkpoint knows only the name of such a thing, so this goes by that: it has gone,
// and its name has turned up elsewhere, perhaps with the suffix of a backup.
func markMovedIn(byPath map[string]difference, sorted []string) {
	lost := map[string]bool{}
	for _, d := range byPath {
		if (d.before.kind == ignored || d.before.kind == unsaved) && d.after.kind == absent {
			lost[path.Base(d.path)] = true
		}
	}
	for _, p := range sorted {
		d, name := byPath[p], path.Base(p)
		if d.before.kind == absent && (lost[name] || lost[withoutBackupSuffix(name)] || byPath[parent(p)].movedIn) {
			d.movedIn = true
			byPath[p] = d
		}
	}
}

func withoutBackupSuffix(name string) string {
	suffix := path.Ext(name)
	if slices.Contains([]string{".bak", ".backup", ".old", ".orig", ".gz", ".bz2", ".xz", ".zst", ".zip"}, suffix) {
		return name[:len(name)-len(suffix)]
	}
	return name
}
