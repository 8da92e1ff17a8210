package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// toolInput has the fields that many agents' tools share. The protocol leaves a
// tool's input to the agent.
type toolInput struct {
	Command  json.RawMessage `json:"command"`
	Cmd      json.RawMessage `json:"cmd"`
	Commands json.RawMessage `json:"commands"`
	Cwd      string          `json:"cwd"`
	Workdir  string          `json:"workdir"`
	Folder   string          `json:"working_directory"`
	Env      json.RawMessage `json:"env"`
	Args     json.RawMessage `json:"args"`
	Shell    string          `json:"shell"`

	Path      string   `json:"path"`
	Paths     []string `json:"paths"`
	FilePath  string   `json:"filePath"`
	SnakePath string   `json:"file_path"`
	Notebook  string   `json:"notebook_path"`
	DirPath   string   `json:"dir_path"`
	Glob      string   `json:"glob"`

	Task   string `json:"task"`
	Prompt string `json:"prompt"`
}

// mergeInput takes in a call's input, and returns the paths that it names.
func (t *Tool) mergeInput(raw json.RawMessage) []string {
	if len(raw) == 0 || string(raw) == "null" || string(raw) == "{}" && t.Input != nil {
		return nil
	}
	t.Input = withEarlierFields(raw, t.Input)
	input := jsonl.Decode[toolInput](t.Input)
	named := append(input.Paths, input.Path, input.FilePath, input.SnakePath, input.Notebook, input.DirPath)
	line, isWhole := input.line()
	if t.line = cmp.Or(line, t.line); t.line != "" {
		t.Dir = cmp.Or(input.Cwd, input.Workdir, input.Folder, input.DirPath, t.Dir)
		t.customized = !isWhole || !isEmpty(input.Env) || !isEmpty(input.Args) || input.Shell != ""
	}
	switch t.Kind {
	case agentrunner.ToolInternal:
		if input.Task != "" || input.Prompt != "" { // a subagent, whose own calls may never ask
			t.Kind = agentrunner.ToolOther
		}
	case agentrunner.ToolExecute:
		t.Command = cmp.Or(t.line, t.Command)
	case agentrunner.ToolSearch:
		return append(named, input.globInFolder())
	case agentrunner.ToolRead, agentrunner.ToolEdit:
		return named
	}
	return nil
}

// line returns the commands, each on a line, and whether it could read them all.
func (input toolInput) line() (text string, isWhole bool) {
	commands := []json.RawMessage{input.Command}
	if !bytes.Equal(input.Cmd, input.Command) {
		commands = append(commands, input.Cmd)
	}
	if list := input.Commands; len(list) > 0 && list[0] == '[' {
		commands = append(commands, jsonl.Decode[[]json.RawMessage](list)...)
	} else {
		commands = append(commands, list)
	}
	commands = slices.DeleteFunc(commands, isEmpty)
	var lines []string
	isWhole = true
	for _, raw := range commands {
		line := commandLine(raw)
		isWhole = isWhole && line != "" && standsAlone(line, len(commands))
		lines = append(lines, cmp.Or(line, string(raw)))
	}
	return strings.Join(lines, "\n"), isWhole
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", `""`, "[]", "{}"}, string(value))
}

// isOnlyACommand reports whether an input has no field that a command would not have.
func isOnlyACommand(input json.RawMessage) bool {
	for name := range jsonl.Decode[map[string]json.RawMessage](input) {
		if !slices.Contains([]string{"command", "cmd", "commands", "cwd", "workdir", "working_directory", "description", "timeout"}, name) {
			return false
		}
	}
	return true
}

// standsAlone reports whether one of several commands means the same when they are
// joined. An open quote, or a "cd", would change how those after it are read.
func standsAlone(line string, of int) bool {
	if of == 1 {
		return true
	}
	const last = "end"
	file, err := syntax.NewParser().Parse(strings.NewReader(line+"\n"+last), "")
	if err != nil || changesFolder.MatchString(line) {
		return false
	}
	return file.Stmts[len(file.Stmts)-1].Pos().Offset() == uint(len(line)+1)
}

var changesFolder = regexp.MustCompile(`\b(?:cd|pushd|popd)\b`)

// withEarlierFields adds to an input the fields that only an earlier part had.
func withEarlierFields(input, earlier json.RawMessage) json.RawMessage {
	if earlier == nil || bytes.Equal(input, earlier) {
		return input
	}
	fields, all := jsonl.Decode[map[string]json.RawMessage](input), jsonl.Decode[map[string]json.RawMessage](earlier)
	if fields == nil || all == nil {
		return input
	}
	if maps.Copy(all, fields); len(all) == len(fields) {
		return input
	}
	merged, err := jsonl.Marshal(all)
	if err != nil {
		return input
	}
	return merged
}

// splitContent returns a message's input and its output. Before a call runs, its
// content may be its input as JSON text, whole or in parts, or else describes it.
func (t *Tool) splitContent(call *ToolCall) (input json.RawMessage, output string) {
	text, status := call.Content.Text(), cmp.Or(call.Status, t.Status, StatusPending)
	input = call.RawInput
	if quoted := len(input) > 0 && input[0] == '"'; quoted && isObject(jsonl.Decode[string](input)) {
		input = json.RawMessage(jsonl.Decode[string](input))
	}
	hasText := slices.ContainsFunc(call.Content, func(b Block) bool { return b.Content != nil && b.Content.Type == "text" })
	isEarly, isInputKnown := t.Asking || status == StatusPending, len(input) > len("null") || len(t.Input) > len("{}")
	start := strings.TrimSpace(text)
	switch {
	case status == StatusCompleted || status == StatusFailed:
		t.drafting = false
		return input, text
	case isInputKnown:
		t.drafting = false
		if len(input) > 0 && isObject(text) { // it repeats the input
			return input, ""
		}
	case isObject(text) && (isEarly || t.drafting):
		t.drafting = false
		return json.RawMessage(start), ""
	case hasText && !t.Asking && (t.drafting || isEarly && (start == "" || start[0] == '{')):
		if !strings.HasPrefix(text, t.draft) { // each part is new text, and not all so far
			text = t.draft + text
		}
		if t.draft, t.drafting = text, !isObject(text) && len(text) < maxStreamed; isObject(text) {
			input = json.RawMessage(strings.TrimSpace(text))
		}
		return input, ""
	}
	if isEarly && text != "" {
		t.description = text
	}
	return input, text
}

func isObject(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") && json.Valid([]byte(text))
}

// globInFolder keeps any "..", whose meaning depends on links.
func (input toolInput) globInFolder() string {
	folder := cmp.Or(input.Path, input.DirPath)
	isRooted := filepath.IsAbs(input.Glob) || strings.HasPrefix(input.Glob, "~")
	if input.Glob == "" || folder == "" || isRooted {
		return input.Glob
	}
	return folder + "/" + input.Glob
}

// commandLine reads a command that is a line or a list of words.
func commandLine(raw json.RawMessage) string {
	words := jsonl.Decode[[]string](raw)
	for i, word := range words {
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil {
			words[i] = quoted
		}
	}
	return cmp.Or(jsonl.Decode[string](raw), strings.Join(words, " "))
}
