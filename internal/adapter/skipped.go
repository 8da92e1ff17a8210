package adapter

import (
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// Skipped gives the host the one notice of what was left out because the project
// is not trusted. Each item names a setting and its file, such as "hooks in
// .acme/settings.json". With none there is no notice.
func Skipped(h *agentrunner.Host, items []string) {
	if len(items) > 0 {
		items = slices.Compact(slices.Sorted(slices.Values(items)))
		h.Notify(agentrunner.NoticeWarning, "the project is not trusted, so these were skipped: "+strings.Join(items, "; "))
	}
}
