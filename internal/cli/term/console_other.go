//go:build !windows

package term

import "os"

// EnableEscapeCodes reports whether a terminal obeys escape codes.
func EnableEscapeCodes(*os.File) bool { return true }
