package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/agentrunner/agentrunner"
)

// recordVersion is the newest version of the records that Read knows.
const recordVersion = 1

// Read folds the records that "agentrunner run --json" wrote, one on each line.
// They hold no prompts. A turn that has no last record gets [StatusUnknown].
//
// The text is UTF-8, with or without a byte-order mark, and lines may end in
// CRLF. An error names the line, and comes with all that was before that line.
func Read(r io.Reader) (*Transcript, error) {
	t := new(Transcript)
	defer t.End()
	lines := bufio.NewReader(r)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		last := errors.Is(err, io.EOF)
		if err == nil || last {
			err = t.addRecord(line)
		}
		if err != nil {
			return t, fmt.Errorf("transcript: line %d: %w", number, err)
		}
		if last {
			return t, nil
		}
	}
}

func (t *Transcript) addRecord(line []byte) error {
	// Files that were joined have a mark in the middle too.
	if line = bytes.Trim(line, "\ufeff \t\r\n"); len(line) == 0 {
		return nil
	}
	if !utf8.Valid(line) {
		return errors.New("the text is not UTF-8: if it is UTF-16, as Windows PowerShell writes, save it again as UTF-8")
	}
	// The version comes first, since a newer event may have another shape.
	var record struct {
		Version int             `json:"version"`
		Event   json.RawMessage `json:"event"`
	}
	if err := json.Unmarshal(line, &record); err != nil {
		return fmt.Errorf("not a whole JSON record: %w", err)
	}
	if record.Version > recordVersion {
		return fmt.Errorf("the record has version %d, and this program reads up to %d: update agentrunner", record.Version, recordVersion)
	}
	if record.Version < 1 || record.Event == nil {
		return errors.New(`not a record of "agentrunner run --json": it needs "version" and "event"`)
	}
	var e agentrunner.CodingAgentEvent
	if err := json.Unmarshal(record.Event, &e); err != nil {
		return fmt.Errorf("bad event: %w", err)
	}
	if e.Type == "" {
		return errors.New(`the event has no "type"`)
	}
	t.Add(e)
	return nil
}
