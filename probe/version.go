package probe

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
)

// versionPattern also fits dates, such as 2026.08.11-e8db854.
var versionPattern = regexp.MustCompile(`(\d+)\.(\d+)\.(\d+)(-[0-9A-Za-z]+(?:[.-][0-9A-Za-z]+)*)?`)

// VersionFlag asks for the version with a flag, diverting the given variables.
func VersionFlag(flag string, divert ...string) func(context.Context, Command) (string, error) {
	return func(ctx context.Context, c Command) (string, error) {
		out, err := c.Run(ctx, Run{Args: []string{flag}, Divert: divert})
		if err != nil {
			return "", err
		}
		// A version manager's shim may print a line of its own first.
		for _, line := range slices.Backward(bytes.Split(out, []byte("\n"))) {
			if version := versionPattern.Find(line); version != nil {
				return string(version), nil
			}
		}
		return "", nil
	}
}

// Outdated reports whether version is known to come before the oldest tested
// release. So does a preview of that release.
func (s Spec) Outdated(version string) bool {
	a, b := versionPattern.FindStringSubmatch(version), versionPattern.FindStringSubmatch(s.OldestTested)
	if a == nil || b == nil {
		return false
	}
	order := slices.CompareFunc(a[1:4], b[1:4], func(x, y string) int {
		m, _ := strconv.Atoi(x)
		n, _ := strconv.Atoi(y)
		return cmp.Compare(m, n)
	})
	return order < 0 || order == 0 && a[4] != ""
}

// FindVersion returns the first version number in text, or "".
func FindVersion(text string) string { return versionPattern.FindString(text) }
