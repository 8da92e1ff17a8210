package claude

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

type schemaObject map[string]json.RawMessage

// nativeSchema returns the schema in the form that Claude Code takes, or nil if
// it might not. Claude Code drops a schema that it cannot compile without a
// word, and a tool's input must be an object.
func nativeSchema(source json.RawMessage) json.RawMessage {
	schema := jsonl.Decode[schemaObject](source)
	delete(schema, "$schema") // only draft 7 is known
	if jsonl.Decode[string](schema["type"]) != "object" || schema["anyOf"] != nil || schema["oneOf"] != nil || schema["allOf"] != nil {
		return nil
	}
	native, err := jsonl.Marshal(schema)
	if err != nil || !compiles(native) {
		return nil
	}
	return native
}

// compiles reports whether a schema keeps to the keywords that draft 7 and
// draft 2020-12 share.
func compiles(schema json.RawMessage) bool {
	if kind := jsontext.Value(schema).Kind(); kind != '{' {
		return kind == 't' || kind == 'f'
	}
	object := jsonl.Decode[schemaObject](schema)
	for keyword, value := range object {
		var inner []json.RawMessage
		switch keyword {
		case "type", "enum", "const", "required", "format", "title", "description", "default", "examples", "$comment",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
			"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties":
		case "$ref":
			if !strings.HasPrefix(jsonl.Decode[string](value), "#/") {
				return false
			}
		case "pattern":
			if !portablePattern.MatchString(jsonl.Decode[string](value)) {
				return false
			}
		case "items", "additionalProperties", "propertyNames", "not":
			inner = append(inner, value)
		case "anyOf", "oneOf", "allOf":
			inner = jsonl.Decode[[]json.RawMessage](value)
		case "properties", "$defs", "definitions":
			inner = slices.Collect(maps.Values(jsonl.Decode[schemaObject](value)))
		default:
			return false
		}
		if slices.ContainsFunc(inner, func(s json.RawMessage) bool { return !compiles(s) }) {
			return false
		}
	}
	return true
}

// portablePattern matches regular expressions that are plain enough to compile
// in JavaScript's Unicode mode, which refuses needless escapes and stray brackets.
var portablePattern = regexp.MustCompile(`^(?:[^\\(\[\]{}]|\\[dDwWsSnt^$.*+?()\[\]{}|/\\]|\((?:\?:|[\w^])|\{\d+(?:,\d*)?\}|\[[^\\\[\]]+\])*$`)
