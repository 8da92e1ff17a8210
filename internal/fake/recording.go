package fake

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// An Entry is one line of a recording of a real agent.
type Entry struct {
	Dir string          `json:"dir"` // "in" is from the agent
	Msg json.RawMessage `json:"msg"`
}

// Recordings returns all of a provider's, for a package at the top of the module.
func Recordings(tb testing.TB, provider string) (recordings [][]Entry) {
	files, _ := filepath.Glob("../internal/replay/testdata/" + provider + "/*.jsonl")
	if len(files) == 0 {
		tb.Fatal("there are no recordings of", provider)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			tb.Fatal(err)
		}
		var entries []Entry
		for line := range bytes.Lines(data) {
			var e Entry
			if err := json.Unmarshal(line, &e); err != nil {
				tb.Fatal(err)
			}
			entries = append(entries, e)
		}
		recordings = append(recordings, entries)
	}
	return recordings
}
