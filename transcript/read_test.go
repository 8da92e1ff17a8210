package transcript_test

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner/transcript"
)

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// TestReadVersion1 pins both the records and the JSON of a snapshot.
func TestReadVersion1(t *testing.T) {
	records := fixture(t, "v1.jsonl")
	var want any
	if err := json.Unmarshal([]byte(fixture(t, "v1.snapshot.json")), &want); err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{
		"plain":           records,
		"no last newline": strings.TrimSpace(records),
		"blank lines":     strings.ReplaceAll(records, "}\n", "}\n\n"),
		"mark and CRLF":   "\ufeff" + strings.ReplaceAll(records, "}\n", "}\r\n"),
		"joined files":    strings.ReplaceAll(records, "}\n", "}\n\ufeff"),
		"unknown fields":  strings.ReplaceAll(records, `"event":{`, `"new":1,"event":{"new":1,`),
	} {
		t.Run(name, func(t *testing.T) {
			read, err := transcript.Read(strings.NewReader(saved))
			if err != nil {
				t.Fatal(err)
			}
			data, err := json.Marshal(read.Snapshot())
			if err != nil {
				t.Fatal(err)
			}
			var got any
			if err := json.Unmarshal(data, &got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadNamesTheCauseAndTheLine(t *testing.T) {
	const first = `{"version":1,"event":{"type":"text_delta","text":"kept"}}` + "\n"
	for line, want := range map[string]string{
		`{"version":2,"event":[]}`:              "version 2",
		`{"version":1,"event":{"type":"te`:      "not a whole JSON record",
		`agentrunner: a line from stderr`:       "not a whole JSON record",
		`{"type":"done"}`:                       `needs "version" and "event"`,
		`{"version":1,"agents":[]}`:             `needs "version" and "event"`,
		`{"version":1,"event":null}`:            `no "type"`,
		`{"version":1,"event":{"text":1}}`:      "bad event",
		"{\"version\":1,\"event\":\"caf\xe9\"}": "not UTF-8",
		asUTF16(binary.LittleEndian, first):     "UTF-16",
		asUTF16(binary.BigEndian, first):        "UTF-16",
	} {
		read, err := transcript.Read(strings.NewReader(first + line))
		if err == nil || !strings.Contains(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want line 2 and %q", line, err, want)
		}
		if got := outline(read.Snapshot()); got != "unknown[assistant done kept]" {
			t.Errorf("%q: the lines before it gave %s", line, got)
		}
	}
}

func TestReadLongLine(t *testing.T) {
	text := strings.Repeat("x", 5<<20)
	read, err := transcript.Read(strings.NewReader(`{"version":1,"event":{"type":"text_delta","text":"` + text + `"}}`))
	if err != nil || read.Snapshot().Turns[0].Items[0].Text != text {
		t.Errorf("the text did not arrive whole: %v", err)
	}
}
