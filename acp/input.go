package acp

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// toolInput has the fields that many agents' tools share. The protocol leaves a
// tool's input to the agent.
type toolInput struct {
	Command json.RawMessage `json:"command"`
	Cwd     string          `json:"cwd"`
	Workdir string          `json:"workdir"`
	Folder  string          `json:"working_directory"`
	Env     map[string]any  `json:"env"`
	Args    []any           `json:"args"`
	Shell   string          `json:"shell"`

	Path      string   `json:"path"`
	Paths     []string `json:"paths"`
	FilePath  string   `json:"filePath"`
	SnakePath string   `json:"file_path"`
	DirPath   string   `json:"dir_path"`
	Glob      string   `json:"glob"`
}

// mergeInput takes in a call's input, and returns the paths that it names.
func (t *Tool) mergeInput(raw json.RawMessage) []string {
	if len(raw) == 0 || string(raw) == "null" || string(raw) == "{}" && t.Input != nil {
		return nil
	}
	t.Input = raw
	input := jsonl.Decode[toolInput](raw)
	named := append(input.Paths, input.Path, input.FilePath, input.SnakePath, input.DirPath)
	if t.line = cmp.Or(commandLine(input.Command), t.line); t.line != "" {
		t.Dir = cmp.Or(input.Cwd, input.Workdir, input.Folder, input.DirPath, t.Dir)
		t.customized = len(input.Env) > 0 || len(input.Args) > 0 || input.Shell != ""
	}
	switch t.Kind {
	case agentrunner.ToolExecute:
		t.Command = cmp.Or(t.line, t.Command)
	case agentrunner.ToolSearch:
		return append(named, input.globInFolder())
	case agentrunner.ToolRead, agentrunner.ToolEdit:
		return named
	}
	return nil
}

// globInFolder keeps any "..", whose meaning depends on links.
func (input toolInput) globInFolder() string {
	folder := cmp.Or(input.Path, input.DirPath)
	standsAlone := filepath.IsAbs(input.Glob) || strings.HasPrefix(input.Glob, "~")
	if input.Glob == "" || folder == "" || standsAlone {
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
