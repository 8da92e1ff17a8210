//go:build linux || darwin

package proc

// launcherDepth is how many generations below the process the agent is looked for.
const launcherDepth = 5

// descendants follows the parent chain down, without reading the process table.
func (c *child) descendants() (all []int) {
	generation := []int{c.pid}
	for range launcherDepth {
		var next []int
		for _, pid := range generation {
			next = append(next, children(pid)...)
		}
		all, generation = append(all, next...), next
	}
	return all
}
