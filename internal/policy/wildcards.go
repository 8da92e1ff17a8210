package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// Every tool has its own dialect of wildcards. This file does not tell them
// apart: it finds at least the files that any of them would.

const (
	separator = string(filepath.Separator)
	// maxAlternatives and maxEntries bound the work for one path.
	maxAlternatives = 256
	maxEntries      = 200_000
)

var (
	wildcard = regexp.MustCompile(`[*?\[\\{]|[@+!]\(`)
	// innerBraces matches a list of alternatives that has none inside it.
	innerBraces = regexp.MustCompile(`\{([^{}]*,[^{}]*)\}`)
)

// A pattern is a folder, taken as it is written, and elements below it that may
// have wildcards.
type pattern struct {
	dir      string
	elements []string
}

// patterns returns what an absolute path means to a tool that expands it.
func (s *Scope) patterns(path string) (all []pattern) {
	for queue := []string{path}; len(queue) > 0; queue = queue[1:] {
		if len(all)+len(queue) > maxAlternatives {
			return []pattern{{dir: paths.Split(path)[0]}} // it could be anywhere
		}
		p := s.newPattern(queue[0])
		text := strings.Join(p.elements, separator)
		at := innerBraces.FindStringSubmatchIndex(text)
		if at == nil {
			all = append(all, p)
			continue
		}
		before, after := text[:at[0]], text[at[1]:]
		for alternative := range strings.SplitSeq(text[at[2]:at[3]], ",") {
			queue = append(queue, p.dir+separator+before+alternative+after)
			// The braces may have begun the pattern, before a folder was put in front.
			if alone := alternative + after; isRooted(alternative) || alternative == "" && before == "" && isRooted(after) {
				queue = append(queue, paths.Absolute(p.dir, s.Home, alone))
			}
		}
	}
	return all
}

func isRooted(path string) bool {
	return filepath.IsAbs(path) || strings.HasPrefix(path, separator) || strings.HasPrefix(path, "~")
}

// newPattern spares the scope's own folders, whose names may hold brackets.
func (s *Scope) newPattern(path string) pattern {
	all := paths.Split(path)
	p := pattern{dir: all[0], elements: all[1:]}
	for _, dir := range s.readable() {
		if below, ok := paths.Below(dir, path); ok && len(below) < len(p.elements) {
			p = pattern{dir: dir, elements: below}
		}
	}
	return p
}

// searchedFolders returns patterns for the folders in which a search for p starts.
func (p pattern) searchedFolders() []pattern {
	last := len(p.elements) - 1
	deep := slices.Index(p.elements, "**")
	switch {
	case deep >= 0 && slices.Contains(p.elements[deep:], ".."):
		return []pattern{p}
	case deep >= 0:
		// Some tools follow a link that the rest of the pattern spells out.
		shallow := pattern{p.dir, slices.Concat(p.elements[:deep], p.elements[deep+1:])}
		return append(shallow.searchedFolders(), pattern{p.dir, p.elements[:deep]})
	case last >= 0 && wildcard.MatchString(p.elements[last]):
		return []pattern{{p.dir, p.elements[:last]}}
	}
	return []pattern{p}
}

// matches returns the furthest reach among the files that p matches, by judge,
// and the folder that is listed to find them.
func (s *Scope) matches(p pattern, judge func(string) Reach) Reach {
	first := slices.IndexFunc(p.elements, wildcard.MatchString)
	if first < 0 {
		return judge(p.join(len(p.elements)))
	}
	reach := s.file(p.join(first))
	if s.isForeignShare(p.dir) {
		return reach
	}
	if deep := slices.Index(p.elements, "**"); deep >= 0 {
		if slices.Contains(p.elements[deep:], "..") {
			return max(reach, Outside, s.tree(filepath.Clean(p.join(len(p.elements)))))
		}
		return max(reach, s.matches(pattern{p.dir, p.elements[:deep]}, s.linkedTree))
	}
	found, complete := p.expand()
	if !complete {
		return max(reach, Outside, s.tree(p.join(first)))
	}
	for _, path := range found {
		reach = max(reach, judge(path))
	}
	return reach
}

// join returns the path of the folder and the first n elements. It keeps "..".
func (p pattern) join(n int) string {
	return strings.Join(append([]string{p.dir}, p.elements[:n]...), separator)
}

// expand returns the files that p may match, unless there are too many to look at.
func (p pattern) expand() (found []string, complete bool) {
	found, budget := []string{p.dir}, maxEntries
	for _, element := range p.elements {
		var next []string
		for _, dir := range found {
			names := []string{element}
			if wildcard.MatchString(element) {
				entries, _ := os.ReadDir(dir) // what cannot be listed has no matches
				if budget -= len(entries); budget < 0 {
					return nil, false
				}
				names = matchingNames(element, entries)
			}
			for _, name := range names {
				next = append(next, dir+separator+name)
			}
		}
		found = slices.DeleteFunc(next, func(path string) bool { return !exists(path) })
	}
	return found, true
}

// matchingNames compares only the text before the first wildcard and after the last.
func matchingNames(element string, entries []os.DirEntry) (names []string) {
	folded := paths.Fold(element)
	prefix := folded[:wildcard.FindStringIndex(folded)[0]]
	suffix := folded[strings.LastIndexAny(folded, `*?[]\{}()`)+1:]
	for _, entry := range entries {
		if name := paths.Fold(entry.Name()); strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			names = append(names, entry.Name())
		}
	}
	// Some shells let ".*" match the parent folder.
	matchesParent, err := filepath.Match(strings.ReplaceAll(element, "[!", "[^"), "..")
	mayMatchParent := matchesParent || err != nil || strings.Contains(element, "[:")
	if mayMatchParent && (element[0] == '.' || matchesParent && element[0] != '*' && element[0] != '?') {
		names = append(names, "..")
	}
	return names
}

// linkedTree is like tree, for a program that follows the links that it finds.
func (s *Scope) linkedTree(path string) Reach {
	reach, budget := Inside, maxEntries
	walked := map[string]bool{}
	for queue := []string{path}; len(queue) > 0; queue = queue[1:] {
		if reach = max(reach, s.tree(queue[0])); reach != Inside {
			continue
		}
		dir := paths.Real(queue[0])
		if walked[dir] {
			continue
		}
		walked[dir] = true
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if budget--; budget < 0 {
				reach = Outside
				return fs.SkipAll
			}
			if err == nil && isLink(entry) {
				queue = append(queue, path)
			}
			return nil // the program cannot read what we cannot
		})
	}
	return reach
}

// isLink also knows the junctions of Windows, which count as irregular files.
func isLink(entry fs.DirEntry) bool {
	return entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0
}
