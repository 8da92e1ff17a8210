package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	tolerant = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	// skipMismatches costs a second pass, so it is used only after a mismatch.
	skipMismatches = jsonv2.JoinOptions(tolerant, jsonv1.ReportErrorsWithLegacySemantics(true))
	unescaped      = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsonv2.WithMarshalers(numbers))
	// numbers is needed because the encoder knows only its own Number, and takes this one for a string.
	numbers = jsonv2.MarshalFunc(func(n json.Number) ([]byte, error) { return json.Marshal(n) })
)

// Unmarshal decodes an agent's JSON. Names must match in case. A field whose
// value has an unexpected type is left out, like an unknown one, so the only
// errors are bad syntax and [ErrTooDeep].
func Unmarshal(data []byte, v any) error {
	err := jsonv2.Unmarshal(data, v, tolerant)
	if err == nil {
		return nil
	}
	if _, mismatch := errors.AsType[*jsonv2.SemanticError](err); mismatch {
		err = jsonv2.Unmarshal(data, v, skipMismatches)
		if _, bad := errors.AsType[*jsonv1.SyntaxError](err); !bad {
			return nil
		}
	}
	// The decoder has no value or type for this error.
	if strings.Contains(err.Error(), "exceeded max depth") {
		return ErrTooDeep
	}
	return err
}

// Decode returns what fits T of an agent's JSON, which may be absent.
func Decode[T any](data []byte) (v T) {
	if len(data) > 0 {
		_ = Unmarshal(data, &v)
	}
	return v
}

// Marshal encodes v on one line as encoding/json does, but leaves <, > and &.
func Marshal(v any) ([]byte, error) { return jsonv2.Marshal(v, unescaped) }

// noise matches what a terminal-minded program prints before a message: a
// byte-order mark, and control sequences such as colours and window titles.
var noise = regexp.MustCompile(`^(?:\s|\x{FEFF}|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-Z\\^-~])+`)

func trimNoise(line []byte) []byte {
	line = bytes.TrimSpace(line)
	if len(line) > 0 && line[0] != '{' {
		line = line[len(noise.Find(line)):]
	}
	if len(line) > 0 && line[0] == '{' && line[len(line)-1] != '}' {
		if end := bytes.IndexByte(line, 0x1b); end > 0 { // JSON never holds a bare escape
			line = line[:end]
		}
	}
	return line
}

var errNotBatch = errors.New("not a JSON object or array")

// splitBatch returns the objects in a JSON array.
func splitBatch(line []byte) (objects [][]byte, err error) {
	if line[0] != '[' {
		return nil, errNotBatch
	}
	var values []jsontext.Value
	if err := Unmarshal(line, &values); err != nil {
		return nil, err
	}
	for _, v := range values {
		if v.Kind() == '{' {
			objects = append(objects, v)
		}
	}
	return objects, nil
}
