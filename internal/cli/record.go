package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"

	"github.com/agentrunner/agentrunner"
)

// formatVersion is the version of all the JSON that the command prints. Users
// store it, so within a version fields are only ever added.
const formatVersion = 1

// A record is one line of --json output.
type record struct {
	Version int                          `json:"version"`
	Event   agentrunner.CodingAgentEvent `json:"event"`
}

func writeRecord(w io.Writer, e agentrunner.CodingAgentEvent) {
	if writeJSON(w, record{formatVersion, e}) != nil {
		// Only the agent's own JSON can fail to encode.
		e.Input, e.Structured = nil, nil
		_ = writeJSON(w, record{formatVersion, e})
	}
}

// writeJSON writes v as one line, in one write, with no raw control characters.
// It reports a failure to encode; a [stream] keeps its own failure to write.
func writeJSON(w io.Writer, v any) error {
	var encoded, line bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	line.Grow(encoded.Len())
	for _, r := range encoded.String() {
		if r != '\n' && unicode.IsControl(r) { // encoding/json leaves DEL and C1 raw
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, _ = w.Write(line.Bytes())
	return nil
}
