package cline

import (
	"cmp"
	"embed"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed key.mjs
var keyModule embed.FS

// blankKey gets past the check for a sign-in. Cline then takes the vendor's own
// variable, or refreshes its token.
const blankKey = "CLINE_API_KEY= "

type keySettings struct {
	Key     string             `json:"key"`
	HostEnv map[string]*string `json:"hostEnv"`
}

// writeKey hands Cline a saved key, which on the bare CLI is in no command's
// environment. A copy of the vendors' file could carry it too, but a sign-in that
// is refreshed in a copy is lost.
func writeKey(h *agentrunner.Host, key string) (env []string, err error) {
	paths, err := shim.WriteModules(h, "agents/cline/", keyModule)
	preload := `"--preload=` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(paths["key.mjs"]) + `"`
	env = []string{"BUN_OPTIONS=" + strings.TrimSpace(h.Getenv("BUN_OPTIONS")+" "+preload)}
	settings := keySettings{Key: key, HostEnv: shim.ReplacedEnv(h, env)}
	// Without the blank, a Cline that skips the module would send this vendor the token of a sign-in.
	return append(env, blankKey), cmp.Or(err, shim.WriteChannel(h, settings))
}
