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

// ReadRecording reads the recording in a file.
func ReadRecording(file string) (entries []Entry, _ error) {
	data, err := os.ReadFile(file)
	for line := range bytes.Lines(data) {
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, err
}

// Recordings returns all of a provider's, for a package at the top of the module.
func Recordings(tb testing.TB, provider string) (recordings [][]Entry) {
	files, _ := filepath.Glob("../internal/replay/testdata/" + provider + "/*.jsonl")
	if len(files) == 0 {
		tb.Fatal("there are no recordings of", provider)
	}
	for _, file := range files {
		entries, err := ReadRecording(file)
		if err != nil {
			tb.Fatal(err)
		}
		recordings = append(recordings, entries)
	}
	return recordings
}
