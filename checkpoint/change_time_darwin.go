package checkpoint

import (
	"io/fs"
	"syscall"
)

// changeTime is set by each change to a file, and no program can set it back.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctimespec.Nano() }
