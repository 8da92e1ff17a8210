package adapter

import (
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// RefuseFlags fails if the host's arguments hold one of flags, which the adapter's
// own flags or requests would override. A long flag matches with its "=value", and
// a short one with any text after it.
func RefuseFlags(h *agentrunner.Host, flags ...string) error {
	for _, word := range slices.Concat(h.Options.Args, h.Options.ExtraArgs) {
		name, _, _ := strings.Cut(word, "=")
		if isShort := len(word) > 2 && word[0] == '-' && word[1] != '-'; isShort && !slices.Contains(flags, name) {
			name = word[:2]
		}
		// It would turn the flags that hold the access level into plain words.
		if name == "--" || slices.Contains(flags, name) {
			return agentrunner.Errorf(agentrunner.ErrUnsupported,
				"%s does not support the argument %s, since agentrunner sets that itself: use its options", h.Options.Provider.Info().ID, name)
		}
	}
	return nil
}
