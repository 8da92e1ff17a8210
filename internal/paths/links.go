package paths

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// maxLinks is more than any system follows.
const maxLinks = 64

// A Route is the way that a path takes through symbolic links.
type Route struct {
	// Names are all that the file is called on the way: the path as written, and
	// as it reads after each link.
	Names []string
	// Links are the links that it passes.
	Links []string
	// Ends are where it leads. Some agents drop ".." from the text and others
	// leave it to the system, so there can be two. A loop has none.
	Ends []string
}

// Follow returns the route of an absolute path, which need not exist.
func Follow(path string) (route Route) {
	for _, reading := range slices.Compact([]string{path, filepath.Clean(path)}) {
		if !route.follow(reading) {
			route.Ends = nil
			break
		}
	}
	return route
}

// Real returns where the system takes an absolute path, which need not exist.
func Real(path string) string {
	if ends := Follow(path).Ends; len(ends) > 0 {
		return ends[0]
	}
	return filepath.Clean(path)
}

func (r *Route) follow(path string) (ends bool) {
	for range maxLinks {
		r.Names = append(r.Names, filepath.Clean(path))
		link, replaced := replaceFirstLink(path)
		if link == "" {
			end := longName(filepath.Clean(path))
			r.Names, r.Ends = append(r.Names, end), append(r.Ends, end)
			return true
		}
		r.Links, path = append(r.Links, link), replaced
	}
	return false
}

// replaceFirstLink returns the first link in path, if there is one, and path
// with the link's target in its place.
func replaceFirstLink(path string) (link, replaced string) {
	elements := Split(path)
	for i, element := range elements {
		link = filepath.Join(link, element)
		target, err := os.Readlink(link)
		if err != nil {
			continue
		}
		if strings.HasPrefix(target, "~") {
			target = "." + separator + target // only shells and agents expand it
		}
		target = Absolute(filepath.Dir(link), "", target)
		return link, strings.Join(append([]string{target}, elements[i+1:]...), separator)
	}
	return "", path
}

// longName spells out the short names of Windows, such as GIT~1.
func longName(path string) string {
	if runtime.GOOS != "windows" || filepath.Dir(path) == path {
		return path
	}
	if long, err := filepath.EvalSymlinks(path); err == nil {
		return long
	}
	return filepath.Join(longName(filepath.Dir(path)), filepath.Base(path))
}
