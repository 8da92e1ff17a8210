//go:build unix

package remote

import (
	"io/fs"
	"os"
	"syscall"
)

// isOnlyOurs reports whether no other user can have put anything in a folder.
func isOnlyOurs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().Perm() == 0o700
}
