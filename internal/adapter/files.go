// Package adapter holds what the adapters of several agents share.
package adapter

import (
	"encoding/json"

	"github.com/agentrunner/agentrunner"
)

// WriteJSON writes value to a private file, and returns its path.
func WriteJSON(h *agentrunner.Host, name string, value any) (path string, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return h.WriteFile(name, text, false)
}
