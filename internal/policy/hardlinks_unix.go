//go:build unix

package policy

import (
	"os"
	"syscall"
)

func hasOtherHardLinks(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}
