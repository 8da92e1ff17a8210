package project

import (
	"maps"
	"slices"
)

// HasEntries reports whether a decoded setting names anything. One that has only
// empty lists and objects, null and false does not.
func HasEntries(setting any) bool {
	switch setting := setting.(type) {
	case map[string]any:
		return HasEntries(slices.Collect(maps.Values(setting)))
	case []any:
		return slices.ContainsFunc(setting, HasEntries)
	}
	return setting != nil && setting != false
}
