package cli

import (
	"encoding/binary"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	ar "github.com/agentrunner/agentrunner"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// savedForms returns text as editors and shells save it.
func savedForms(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"with a BOM":          "\ufeff" + text,
		"CRLF":                crlf,
		"UTF-16LE and CRLF":   inUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":            inUTF16("\ufeff"+text, binary.BigEndian),
		"a last blank line":   text + "  \n",
		"no final newline":    strings.TrimSuffix(text, "\n"),
		"résumé final (copy)": text,
	}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	for _, c := range []struct {
		flag, sample string
		args, wants  []string
	}{
		{"--file", "request.json", nil, []string{"Où est le café?\n!json", "Réponds en français.", "env from the request", `"--café"`, `"city"`}},
		{"--mcp-config", "mcp.json", []string{"hi"}, []string{`"--café"`, `"tea"`, "http://127.0.0.1:1/mcp", `"blue"`}},
		{"--output-schema", "schema.json", []string{"!json"}, []string{"Genève"}},
		{"--system-prompt-file", "system.txt", []string{"hi"}, []string{"Réponds en français.\n\nKeep it short"}},
	} {
		t.Run(c.flag, func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			result := func(name, content string) string {
				s.write(name, content)
				return s.run(append(s.fake("run", c.flag, name), c.args...)...).exits(0).stdout + s.heard()
			}
			sample := string(must(os.ReadFile("testdata/" + c.sample)))
			want := result("plain", sample)
			wantText(t, "what the agent got", want, c.wants...)
			if strings.Contains(want, "old-server") {
				t.Error("a disabled server was passed on")
			}
			for name, content := range savedForms(sample) {
				if got := result(name, content); got != want {
					t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
				}
			}
		})
	}
}

func TestStdinAsItIsSaved(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, content := range savedForms("thé\ncafé\n") {
		s.pipe(content, s.fake("run")...).prints("heard thé\ncafé\n")
		s.pipe(content, s.fake("chat")...).prints("heard thé\nheard café\n")
	}
}

func TestBadFiles(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, c := range []struct{ flag, content, says string }{
		{"--file", "{\n\"promt\": \"hi\"\n}", `unknown key "promt"; the keys are prompt, provider`},
		{"--file", `{"skills": [{"path": ".", "title": "x"}]}`, `skills: unknown key "title"; the keys are name, path`},
		{"--file", "{\r\n\"prompt\": \"hi\",\r\n}", "line 2: this is not valid JSON"},
		{"--file", "{\"prompt\": \"a\"}\n{\"prompt\": \"b\"}", "line 2: this is not valid JSON"},
		{"--file", "{\"access\": \"read-only\",\n\"access\": \"full\"}", `line 2: the key "access" is given twice`},
		{"--file", `{"args": "acp"}`, `"args" has a JSON string where an array belongs`},
		{"--file", `{"idleTimeout": 30}`, `"idleTimeout" has a JSON number where a string belongs`},
		{"--file", `{"idleTimeout": "soon"}`, `"soon" is not a duration`},
		{"--file", `["hi"]`, "must be a JSON object"},
		{"--file", "\n", "is empty"},
		{"--mcp-config", `{"theme": {}}`, `no "mcpServers" object`},
		{"--mcp-config", `{"mcpServers": {"a": {"cmd": "x"}}}`, `server "a": unknown key "cmd"`},
		{"--mcp-config", `{"mcpServers": {"a": {"type": "sse", "url": "http://127.0.0.1:1"}}}`, `"sse" is not supported`},
		{"--mcp-config", `{"mcpServers": {"a": {}}}`, "either a command or a URL"},
		{"--output-schema", "{\n'type': 'object'}", "line 2: this is not valid JSON"},
		{"--output-schema", `{"type": 5}`, "schema"},
		{"--system-prompt-file", "tea\ncaf\xe9", "line 2: this is not UTF-8"},
		{"--system-prompt-file", inUTF16("no mark", binary.LittleEndian), "a NUL character; save the text as UTF-8, or as UTF-16 with a byte-order mark"},
		{"--system-prompt-file", "\ufeff\r\n", "is empty"},
		{"--image", "not a picture", "not PNG, JPEG, GIF or WebP"},
	} {
		s.run(s.fake("run", "hi", c.flag, s.write("bad", c.content))...).exits(2, c.says)
		if heard := s.heard(); heard != "" {
			t.Errorf("the agent was started for %s %q", c.flag, c.content)
		}
	}
}

func TestFlagsWinOverTheRequest(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	file := s.write("r.json", `{"prompt": "!write", "access": "full", "env": ["FAKE_SETTING=file"]}`)
	s.run(s.fake("run", "--access", "read-only", "--env", "FAKE_SETTING=flag", "--file", file)...).exits(0, "read-only access denied")
	wantText(t, "what the agent got", s.heard(), "env flag")
	s.run(s.fake("run", "--file", file, "words")...).prints("heard words\n")
}

func TestRequestHasEveryOption(t *testing.T) {
	keys := jsonKeys(reflect.TypeFor[request]())
	for _, field := range reflect.VisibleFields(reflect.TypeFor[ar.Options]()) {
		isData := field.Type.Kind() != reflect.Func && field.Name != "Logger" && field.Name != "Pool"
		if isData && !slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, field.Name) }) {
			t.Errorf("a request cannot set Options.%s", field.Name)
		}
	}
}

func TestInputCap(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const limit = 16 << 20
	full := "at the cap" + strings.Repeat("\n", limit-len("at the cap"))
	s.pipe(full, s.fake("run")...).prints("heard at the cap\n")
	s.heard()

	over := strings.Repeat("x", limit+1)
	s.pipe(over, s.fake("run")...).exits(2, "stdin is larger than 16 MiB")
	s.pipe(over, s.fake("run", "--file", "-")...).exits(2, "stdin is larger than 16 MiB")
	s.pipe(over+"\n", s.fake("chat")...).exits(2, "line 1 of stdin is larger than 16 MiB")
	s.pipe(over+over, s.fake("chat")...).exits(2, "line 1 of stdin is larger than 16 MiB")
	s.write("big", over)
	for _, flag := range []string{"--file", "--system-prompt-file", "--mcp-config", "--output-schema"} {
		s.run(s.fake("run", "hi", flag, "big")...).exits(2, flag+" big is larger than 16 MiB")
	}
	if strings.Contains(s.heard(), "prompt") {
		t.Error("a part of an oversized input was sent")
	}
}
