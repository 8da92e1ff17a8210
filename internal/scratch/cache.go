package scratch

import (
	"os"
	"path/filepath"
)

// SharedCache returns the setting of a variable to a folder that all scratch homes
// share. It is for what a CLI unpacks or compiles only on a user's first start.
func SharedCache(variable, folder string) (env []string) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil
	}
	return []string{variable + "=" + filepath.Join(cache, "agentrunner", folder)}
}
