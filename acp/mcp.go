package acp

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/locate"
)

// mcpServers returns the host's servers with absolute commands, as the protocol
// wants them. A name stays as it is if it is not found, or if a wrapper may give the
// agent other files than ours.
func mcpServers(h *agentrunner.Host) []agentrunner.MCPServer {
	servers := slices.Clone(h.Options.MCPServers)
	for i, s := range servers {
		switch {
		case s.Command == "" || filepath.IsAbs(s.Command) || len(h.Options.Wrapper) > 0:
		case filepath.Base(s.Command) != s.Command:
			servers[i].Command = filepath.Join(h.Options.Dir, s.Command)
		default:
			env := []string{"PATH=" + cmp.Or(s.Env["PATH"], h.Getenv("PATH")), "PATHEXT=" + h.Getenv("PATHEXT")}
			if path, _, err := locate.Command(s.Command, env, false); err == nil {
				servers[i].Command = path
			}
		}
	}
	return servers
}
