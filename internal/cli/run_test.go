package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/transcript"
)

func TestExitCodes(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	schema := s.write("schema.json", `{"type":"object"}`)
	for _, c := range []struct {
		name string
		args []string
		code int
		kind ar.ErrorKind
		says string
	}{
		{"failure", s.fake("run", "!fail"), 1, ar.ErrProvider, "it broke"},
		{"wrong shape", s.fake("run", "--output-schema", schema, "!work"), 1, ar.ErrInvalidOutput, "JSON"},
		{"unknown command", []string{"walk"}, 2, ar.ErrInvalidOptions, `"walk" is not a command`},
		{"unknown flag", s.fake("run", "--engine", "x"), 2, ar.ErrInvalidOptions, "no flag --engine"},
		{"bad duration", s.fake("run", "--timeout", "30", "hi"), 2, ar.ErrInvalidOptions, `--timeout: "30" is not a duration`},
		{"empty id", s.fake("run", "--resume", "", "hi"), 2, ar.ErrInvalidOptions, "--resume: the value is empty"},
		{"empty folder", s.fake("run", "--write-dir", "", "hi"), 2, ar.ErrInvalidOptions, "--write-dir: the value is empty"},
		{"bad access", s.fake("run", "--access", "all", "hi"), 2, ar.ErrInvalidOptions, "read-only, ask, edit or full"},
		{"no folder", s.fake("run", "--cwd", "nowhere", "hi"), 2, ar.ErrInvalidOptions, "nowhere"},
		{"no file", s.fake("run", "--image", "cat.png", "hi"), 2, ar.ErrInvalidOptions, "cannot read --image cat.png"},
		{"no prompt", s.fake("run"), 2, ar.ErrInvalidOptions, "the prompt is empty"},
		{"empty then", s.fake("run", "hi", "--then", " "), 2, ar.ErrInvalidOptions, "--then"},
		{"two system prompts", s.fake("run", "hi", "--system-prompt=a", "--system-prompt-file", schema), 2, ar.ErrInvalidOptions, "not both"},
		{"unknown provider", []string{"run", "--provider", "hal", "hi"}, 2, ar.ErrInvalidOptions, "use one of codex"},
		{"acp alone", []string{"run", "--provider", "acp", "hi"}, 2, ar.ErrInvalidOptions, "needs --command"},
		{"command alone", []string{"run", "--command", s.self, "hi"}, 2, ar.ErrInvalidOptions, "needs --provider"},
		{"may not ask", s.fake("run", "--asks-first=false", "hi"), 2, ar.ErrUnsupported, "--asks-first"},
		{"asks first, known agent", []string{"run", "--provider", "gemini", "--asks-first", "hi"}, 2, ar.ErrInvalidOptions, "only for the provider acp"},
		{"asks first alone", []string{"run", "--asks-first", "hi"}, 2, ar.ErrInvalidOptions, "needs --provider acp"},
		{"words for chat", s.fake("chat", "hi"), 2, ar.ErrInvalidOptions, "only flags"},
		{"unsupported", s.fake("run", "--resume", "x", "--fork", "hi"), 2, ar.ErrUnsupported, "fork"},
		{"auth", s.fake("run", "!auth"), 3, ar.ErrAuth, "Authentication required"},
		{"no agent", []string{"run", "hi"}, 4, ar.ErrNotInstalled, "agentrunner detect"},
		{"not this agent", []string{"run", "--provider", "codex", "hi"}, 4, ar.ErrNotInstalled, "install it with"},
		{"rate limit", s.fake("run", "!rate"), 5, ar.ErrRateLimited, "429"},
		{"timeout", s.fake("run", "--timeout", "50ms", "!hang"), 6, ar.ErrTimeout, "raise --timeout"},
		{"idle", s.fake("run", "--idle-timeout", "50ms", "!hang"), 6, ar.ErrTimeout, "idle timeout"},
		{"crash", s.fake("run", "!crash"), 7, ar.ErrCrashed, "out of luck"},
		{"protocol", s.fake("run", "--arg", "garbled", "hi"), 7, ar.ErrProtocol, "99"},
		{"no session", s.fake("run", "--resume", "gone", "hi"), 8, ar.ErrSessionNotFound, "gone"},
		{"busy session", s.fake("run", "--resume", "taken", "hi"), 8, ar.ErrSessionBusy, "in use"},
		{"nothing to continue", s.fake("chat", "--continue"), 8, ar.ErrSessionNotFound, "no earlier chat"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := *s
			s.T = t
			if o := s.run(c.args...).exits(c.code, c.says); o.stdout != "" {
				t.Errorf("stdout of a failed run is %q", o.stdout)
			}

			o := s.run(append(c.args, "--json")...).exits(c.code, c.says)
			events := o.events()
			if last := events[len(events)-1]; last.Error == nil || last.Error.Kind != c.kind || len(ofType(events, ar.EventError)) != 1 {
				t.Errorf("want one error record, last and of kind %s:\n%s", c.kind, o.stdout)
			}
			if strings.Count(o.stderr, "\n") != 1 {
				t.Errorf("stderr is not one line: %q", o.stderr)
			}
		})
	}
}

func TestPrompt(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(s.fake("run", "two", "--cwd", s.dir, "words")...).prints("heard two words\n")
	s.run(s.fake("run", "explain", "--", "--json", "-h")...).prints("heard explain --json -h\n")
	s.run(s.fake("run", "- a list item")...).prints("heard - a list item\n")
	s.pipe("from\nstdin\n", s.fake("run")...).prints("heard from\nstdin\n")
	s.pipe("unread", s.fake("run", "words")...).prints("heard words\n")
	s.pipe(`{"prompt":"from a request"}`, s.fake("run", "--file", "-")...).prints("heard from a request\n")
	s.pipe("beside a request", s.fake("run", "--file", s.write("r.json", "{}"))...).prints("heard beside a request\n")
	s.run(s.fake("run", "fix", "the", "-header", "flag")...).exits(2, "no flag -header")
	s.run(s.fake("run", "hi", "--model")...).exits(2, "--model needs a value")
}

func TestStdoutIsTheAnswerAlone(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(s.fake("run", "!work")...).prints("All is well.\n")
	s.run(s.fake("run", "--output-schema", s.write("s.json", `{"type":"object"}`), "!json")...).prints(`{"city":"Zürich"}` + "\n")
	if o := s.run(s.fake("run", "!long")...).exits(0, "cut short"); o.stdout != "cut\n" {
		t.Errorf("stdout is %q", o.stdout)
	}
}

func TestRecords(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	o := s.run(s.fake("run", "--json", "first", "--then", "!work", "--then", "!write", "--then", "!recall")...).exits(0)
	if o.stderr != "" {
		t.Errorf("stderr of a successful run is %q", o.stderr)
	}
	events := o.events()
	if events[0].Type != ar.EventSession || events[0].Cwd != s.dir {
		t.Errorf("the first record is %+v", events[0])
	}
	var answers []string
	start := 0
	for i, e := range events {
		if endsTurn(e) {
			if err := agenttest.CheckEvents(events[start : i+1]); err != nil {
				t.Error(err)
			}
			answers, start = append(answers, e.Output), i+1
		}
	}
	if diff := cmp.Diff([]string{"heard first", "All is well.", "I may not.", "earlier: first"}, answers); diff != "" || start != len(events) {
		t.Errorf("answers (-want +got):\n%s\n%s", diff, o.stdout)
	}
	s.run(s.fake("run", "--resume", events[0].SessionID, "!recall")...).prints("earlier: first\n")
}

// testdata/v1 holds what version 1 wrote. Those files never change.
func TestVersion1RecordsKeepTheirMeaning(t *testing.T) {
	saved := string(must(os.ReadFile("testdata/v1/records.jsonl")))
	var again strings.Builder
	for _, e := range (outcome{T: t, stdout: saved}).events() {
		writeRecord(&again, e)
	}
	decode := func(text string) (values []any) {
		for line := range strings.Lines(text) {
			var v any
			if err := json.Unmarshal([]byte(line), &v); err != nil {
				t.Fatal(err)
			}
			values = append(values, v)
		}
		return values
	}
	if diff := cmp.Diff(decode(saved), decode(again.String())); diff != "" {
		t.Errorf("records, read and written again (-saved +now):\n%s", diff)
	}
	folded := must(json.Marshal(must(transcript.Read(strings.NewReader(saved))).Snapshot()))
	wantText(t, "the transcript", string(folded), "Fixed.", "go test", "slow down")
}

func TestThenStopsAtAFailure(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	if o := s.run(s.fake("run", "one", "--then", "!rate", "--then", "three")...).exits(5); o.stdout != "heard one\n" {
		t.Errorf("stdout is %q", o.stdout)
	}
	if heard := s.heard(); strings.Contains(heard, "three") {
		t.Errorf("a prompt followed the failure:\n%s", heard)
	}
}

func TestAccess(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(s.fake("run", "!write")...).exits(0, "read-only access denied 1 tool call", "--access edit")
	s.run(s.fake("run", "--access", "ask", "!write")...).exits(0, "--access edit")
	s.pipe("!write\ny\n", s.fake("chat")...).exits(0, "--access edit")
	if s.read("note.txt") != "" {
		t.Fatal("a file was written with nobody's consent")
	}
	s.run(s.fake("run", "--access", "edit", "!write")...).prints("Written.\n")
	if s.read("note.txt") == "" {
		t.Error("--access edit did not allow the edit")
	}
}

func TestUnknownAgentNeedsFullAccessOrAsksFirst(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	args := []string{"run", "--provider", "acp", "--command", s.self, "--arg", "fake-agent", "--file", "-", "hi"}
	s.pipe(`{}`, args...).exits(2, "--asks-first")
	s.pipe(`{"asksFirst": true}`, args...).prints("heard hi\n")
	s.pipe(`{"access": "full"}`, args...).prints("heard hi\n")
}

func TestFlagsReachTheAgent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("tidy/SKILL.md", "Be tidy.")
	s.run(s.fake("run", "first", "--then", "second", "--system-prompt", "Be brief.", "--skill", "tidy", "--env", "FAKE_SETTING=on",
		"--image", s.write("dot.png", "\x89PNG\r\n\x1a\n"))...).exits(0)
	heard := s.heard()
	wantText(t, "what the agent got", heard, "Be brief.", filepath.Join(s.dir, "tidy", "SKILL.md"), "env on")
	if strings.Count(heard, "image/png") != 1 {
		t.Errorf("the image should go with the first prompt alone:\n%s", heard)
	}
	// Under a wrapper the command need not exist: here it becomes an argument.
	s.run("run", "--provider", "acp", "--asks-first", "--wrapper", s.self, "--wrapper", "fake-agent", "--command", "absent", "hi").prints("heard hi\n")
}

func TestControlCharacters(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(s.fake("run", "!controls")...).prints("text " + controls + "\n") // a program gets the answer as it is
	s.run(s.fake("run", "!fail")...).exits(1, controlsEscaped)

	o := s.run(s.fake("run", "--json", "!controls", "--then", "!fail")...).exits(1)
	if strings.ContainsAny(o.stdout+o.stderr, "\x1b\a\x7f\u009b\r") {
		t.Errorf("a raw control character got out:\n%q\n%q", o.stdout, o.stderr)
	}
	if got := ofType(o.events(), ar.EventDone)[0].Output; got != "text "+controls {
		t.Errorf("the record's answer is %q", got)
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	manual := string(must(os.ReadFile("../../docs/command.md")))
	overview := s.run("--help").exits(0).stdout
	for _, c := range commands() {
		if c.summary == "" {
			continue
		}
		wantText(t, "the overview", overview, "\n  "+c.name+" ")
		help := s.run(c.name, "--help").exits(0).stdout
		s.run("help", c.name).prints(help)
		for _, line := range lines(help) {
			if len([]rune(line)) > 80 {
				t.Errorf("a line of help is over 80 columns: %s", line)
			}
			if strings.HasPrefix(line, "  --") || strings.HasPrefix(line, "  /") {
				wantText(t, "the manual", manual, "`"+strings.Fields(line)[0])
			}
		}
	}
	if got := s.run("--version").exits(0).stdout; !strings.HasPrefix(got, "agentrunner ") {
		t.Errorf("--version printed %q", got)
	}
}

func TestPlanCoversEveryTurnOfARun(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	o := s.run(s.fake("run", "--access", "full", "--plan", "!write", "--then", "!write")...).exits(0, "planning denied 1 tool call")
	if s.read("note.txt") != "" || strings.Contains(o.stderr, "--access") {
		t.Errorf("a plan wrote the file, or was told of another level: %s", o.stderr)
	}
}

func TestAttachAndExtraArguments(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	path := s.write("a log.txt", "text")
	s.run(s.fake("run", "--attach", "a log.txt", "one", "--then", "two")...).exits(0)
	if first, second, _ := strings.Cut(s.heard(), "prompt two"); !strings.Contains(first, filepath.Base(path)) || second != "\n" {
		t.Errorf("the agent got %q and then %q", first, second)
	}
	s.run(s.fake("run", "--extra-arg", "garbled", "hi")...).exits(7, "version 99")
}

func TestBadLimitsAreRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for want, args := range map[string][]string{
		`--max-tokens: "10k" is not a whole number`: {"--max-tokens", "10k"},
		`--max-tokens: "0"`:                         {"--max-tokens", "0"},
		`--max-cost: "0,5" is not a number`:         {"--max-cost", "0,5"},
		"does not support a budget of cost":         {"--max-cost", "0.5"},
		"does not support a retry timeout":          {"--retry-timeout", "5s"},
		`there is no regular file "."`:              {"--attach", "."},
		"string where a whole number belongs":       {"--file", s.write("tokens.json", `{"budget":{"tokens":"5"}}`)},
		"number where a string belongs":             {"--file", s.write("retry.json", `{"retryTimeout":5}`)},
	} {
		s.run(s.fake("run", append(args, "hi")...)...).exits(2, want)
	}
	s.run("sessions", "rename", "an-id").exits(2, "rename ID TITLE")
}
