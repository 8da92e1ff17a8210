package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// scratch stands for the test's folder in a recording.
const scratch = "/scratch"

// recordTurns holds a conversation with the real CLI, and writes its protocol to
// file if the events were right.
func recordTurns(t *testing.T, opts ar.Options, turns []turn, root, file string) {
	prefix := os.Getenv("AGENTRUNNER_REAL_CLI")
	if prefix == "" {
		t.Fatal("record with scripts/real-cli, which keeps the test from the machine's own agents")
	}
	model := at.NewModel()
	defer model.Close()
	for i, turn := range turns {
		model.On(promptFor(i), turn.steps...)
	}
	home, err := at.NewHome(filepath.Join(root, "home"), opts.Provider.Info().ID, model)
	must(t, err)

	var (
		mu   sync.Mutex
		wire []ar.RawMessage
	)
	opts.Env = home.Env
	opts.Wrapper = []string{"env"} // a replay has a wrapper too
	opts.OnRaw = func(m ar.RawMessage) {
		mu.Lock()
		defer mu.Unlock()
		wire = append(wire, m)
	}
	converse(t, opts, turns)

	flat := func(path string) string { return regexp.MustCompile(`[^A-Za-z0-9]`).ReplaceAllString(path, "-") }
	local := strings.NewReplacer(root, scratch, flat(root), flat(scratch), strings.ReplaceAll(root, "/", "-"), flat(scratch),
		os.TempDir(), "/tmp", filepath.Dir(prefix), "/cache")
	var out bytes.Buffer
	var lastSent []byte
	for _, m := range wire {
		// Left out: banners, and a cancel that was repeated because time passed.
		if !json.Valid(m.Line) || m.Sent && bytes.Equal(m.Line, lastSent) {
			continue
		}
		dir := "in"
		if m.Sent {
			dir, lastSent = "out", m.Line
		}
		msg, err := scrub(local.Replace(string(m.Line)))
		must(t, err)
		fmt.Fprintf(&out, `{"dir":%q,"msg":%s}`+"\n", dir, msg)
	}
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(t, os.WriteFile(file, out.Bytes(), 0o644))
}

// Fields that hold the vendor's prose or describe the machine.
var blanked = regexp.MustCompile(`(?i)(?:description|preamble|hint|serverName|installationId)$`)

var platform = regexp.MustCompile(` \([^)]*; (?:x86_64|aarch64)\)`)

// scrub leaves out of a message what is long or local, and keeps its order.
func scrub(line string) ([]byte, error) {
	var out bytes.Buffer
	dec, enc := jsontext.NewDecoder(strings.NewReader(line)), jsontext.NewEncoder(&out)
	for previous := ""; ; {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		} else if err != nil {
			return nil, err
		}
		key := previous
		if previous = ""; token.Kind() == '"' {
			text := token.String()
			kind, length := dec.StackIndex(dec.StackDepth())
			switch {
			case kind == '{' && length%2 == 1:
				previous = text
			case blanked.MatchString(key), len(text) > 300 && !json.Valid([]byte(text)):
				token = jsontext.String("...")
			default:
				token = jsontext.String(platform.ReplaceAllString(text, " (Linux)"))
			}
		}
		if err := enc.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

func TestRecordingsHoldNothingLocal(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.jsonl")
	if err != nil || len(files) == 0 {
		t.Fatal("there are no recordings:", err)
	}
	local := regexp.MustCompile(`.{0,40}(?:"/(?:root|home|Users)/|/var/tmp|real-cli|\.cache/agentrunner).{0,40}`)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		if found := local.Find(data); found != nil {
			t.Errorf("%s holds %s", file, found)
		}
	}
}
