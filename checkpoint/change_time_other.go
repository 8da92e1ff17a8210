//go:build !linux && !darwin

package checkpoint

import "io/fs"

// changeTime is not known here, so a change that keeps a file's size and time is missed.
func changeTime(fs.FileInfo) int64 { return 0 }
