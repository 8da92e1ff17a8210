package project

import (
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// RefuseLinks returns an error if one of the files that an agent sends the model by
// itself leads outside the project, the host's readable folders and alsoReadable.
func RefuseLinks(h *agentrunner.Host, agent string, files []string, alsoReadable ...string) error {
	readable := slices.Concat([]string{Root(h)}, h.Options.ReadDirs, h.Options.WriteDirs, alsoReadable)
	for _, file := range files {
		holdsFile := func(folder string) bool { return paths.Within(paths.Real(folder), file) }
		if Exists(file) && !slices.ContainsFunc(readable, holdsFile) {
			return agentrunner.Errorf(agentrunner.ErrUnsupported,
				"%s would send the model %s, which leads outside the project: trust the project, or add the link's target to ReadDirs", agent, file)
		}
	}
	return nil
}
