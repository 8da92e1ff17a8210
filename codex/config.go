package codex

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// table is a table of config.toml.
type table = map[string]any

// A layer is one source of settings, such as a config.toml.
type layer struct {
	Name struct {
		Type   string `json:"type"`
		Folder string `json:"dotCodexFolder"` // of a project's layer
		File   string `json:"file"`           // of the user's or the system's
	} `json:"name"`
	Config         table  `json:"config"`
	DisabledReason string `json:"disabledReason"`
}

// folder returns where the layer's rules are, or "" if it can have none.
func (l layer) folder() string {
	if l.Name.File != "" {
		return filepath.Dir(l.Name.File)
	}
	return l.Name.Folder
}

func (l layer) file() string {
	switch {
	case l.Name.Folder != "":
		return filepath.Join(l.Name.Folder, "config.toml")
	case l.Name.File != "":
		return l.Name.File
	}
	return "the settings that Codex was started with"
}

// layers are in order of rising precedence.
type layers []layer

func (stack layers) merged() table {
	var tables []table
	for _, l := range stack {
		tables = append(tables, l.Config)
	}
	return merge(tables...)
}

// flags returns the settings of the command line.
func (stack layers) flags() table {
	return slices.DeleteFunc(slices.Clone(stack), func(l layer) bool { return l.Name.Type != "sessionFlags" }).merged()
}

// readLayers returns the layers that the conversation starts from, and apart from
// them those of a project that the host does not trust.
func (a *agent) readLayers(ctx context.Context) (trusted, untrusted layers, err error) {
	type params struct {
		Cwd           string `json:"cwd"`
		IncludeLayers bool   `json:"includeLayers"`
	}
	reply, err := call[struct {
		Layers layers `json:"layers"`
	}](ctx, a.client, "config/read", params{a.host.Options.Dir, true})
	for _, l := range slices.Backward(reply.Layers) {
		switch {
		case l.Name.Folder != "" && !a.host.Options.TrustProject:
			untrusted = append(untrusted, l)
		case l.DisabledReason == "":
			trusted = append(trusted, l)
		}
	}
	return append(trusted, layer{Config: a.provider.Config}), untrusted, err
}

// decode reads a table as a struct, and leaves out what does not fit.
func decode[T any](t table) T {
	return jsonl.Decode[T](asJSON(t))
}

// asJSON encodes one of our own values, which cannot fail.
func asJSON(v any) json.RawMessage {
	data, _ := jsonl.Marshal(v)
	return data
}

// subtable returns the table under keys, or nil.
func subtable(t table, keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(table)
	}
	return t
}

// nested returns a table that has only value, under keys.
func nested(value any, keys ...string) table {
	if len(keys) > 1 {
		value = nested(value, keys[1:]...)
	}
	return table{keys[0]: value}
}

// texts returns a setting that is a list of strings.
func texts(value any) []string { return jsonl.Decode[[]string](asJSON(value)) }

// merge overlays tables, each over those before it, and changes none of them.
func merge(tables ...table) table {
	merged := table{}
	for _, t := range tables {
		for key, value := range t {
			if over, ok := value.(table); ok {
				value = merge(subtable(merged, key), over)
			}
			merged[key] = value
		}
	}
	return merged
}
