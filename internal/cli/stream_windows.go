package cli

import (
	"os"
	"syscall"
)

// enableEscapeCodes asks a console to obey escape codes, and reports whether it
// does.
func enableEscapeCodes(f *os.File) bool {
	const virtualTerminalProcessing = 0x4
	var mode uint32
	if syscall.GetConsoleMode(syscall.Handle(f.Fd()), &mode) != nil {
		return false
	}
	ok, _, _ := syscall.NewLazyDLL("kernel32.dll").NewProc("SetConsoleMode").Call(f.Fd(), uintptr(mode|virtualTerminalProcessing))
	return ok != 0
}
