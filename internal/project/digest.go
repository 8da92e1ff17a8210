package project

import (
	"crypto/sha256"
	"fmt"
)

// Digest returns a text that changes with what the files hold, and with whether they
// can be read. It is for the key of a shared process that reads them only as it starts.
func Digest(files ...string) string {
	sum := sha256.New()
	for _, file := range files {
		text, ok := ReadFile(file)
		fmt.Fprintf(sum, "%t %d %s", ok, len(text), text)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
