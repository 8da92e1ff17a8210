package remote

import "io/fs"

// isOnlyOurs is true, since each user has a temporary folder of their own.
func isOnlyOurs(fs.FileInfo) bool { return true }
