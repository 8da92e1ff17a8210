package term

import (
	"os"

	"golang.org/x/sys/windows"
)

// EnableEscapeCodes asks a console to obey escape codes, and reports whether it does.
func EnableEscapeCodes(f *os.File) bool {
	var mode uint32
	console := windows.Handle(f.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
