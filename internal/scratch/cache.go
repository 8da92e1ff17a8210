package scratch

import "os"

// NodeCache passes on this process's NODE_COMPILE_CACHE. With it, scratch homes
// share the code that Node compiles, as a user's starts do.
func NodeCache() (env []string) {
	const variable = "NODE_COMPILE_CACHE"
	if folder := os.Getenv(variable); folder != "" {
		env = append(env, variable+"="+folder)
	}
	return env
}
