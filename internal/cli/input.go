package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxInput caps stdin and each file.
const maxInput = 16 << 20

// A source is stdin or a file that a flag names.
type source struct {
	name string // for messages, such as "--image cat.png"
	open func() (io.ReadCloser, error)
}

func (a *app) stdinSource() source {
	return source{"stdin", func() (io.ReadCloser, error) { return io.NopCloser(a.stdin), nil }}
}

func fileSource(flag, path string) source {
	return source{flag + " " + path, func() (io.ReadCloser, error) { return os.Open(path) }}
}

// unlessCanceled returns what f returns, unless ctx ends first. It is for reads
// that nothing can interrupt, just before the program ends.
func unlessCanceled[T any](ctx context.Context, f func() (T, error)) (T, error) {
	var (
		value, none T
		err         error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = f()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (s source) bytes(ctx context.Context) ([]byte, error) {
	data, err := unlessCanceled(ctx, func() ([]byte, error) {
		r, err := s.open()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return io.ReadAll(io.LimitReader(r, maxInput+1))
	})
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, invalid("cannot read %s: %v", s.name, e.Err)
	}
	if len(data) > maxInput {
		return nil, tooLarge(s.name)
	}
	return data, err
}

func tooLarge(name string) error {
	return invalid("%s is larger than 16 MiB: shorten it, or leave the bulk in a file for the agent to read", name)
}

// textDecoder turns text with a byte-order mark into UTF-8 without one.
func textDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// text returns the contents with LF line endings, and no blanks at the end.
func (s source) text(ctx context.Context) (string, error) {
	data, err := s.bytes(ctx)
	if err != nil {
		return "", err
	}
	if data, _, err = transform.Bytes(textDecoder(), data); err != nil {
		return "", invalid("cannot decode %s: %v", s.name, err)
	}
	if err := checkText(s.name, 1, data); err != nil {
		return "", err
	}
	return strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), " \t\n"), nil
}

// checkText refuses what is not UTF-8 text. The data starts at the given line.
func checkText(name string, line int, data []byte) error {
	isText := func(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }
	if isText(data) {
		return nil
	}
	for content := range bytes.Lines(data) {
		if data = content; !isText(content) {
			break
		}
		line++
	}
	problem := "this is not UTF-8"
	if utf8.Valid(data) {
		problem = "there is a NUL character"
	}
	return invalid("%s, line %d: %s; save the text as UTF-8, or as UTF-16 with a byte-order mark", name, line, problem)
}

// json decodes the contents into v, and refuses keys that v has no field for.
func (s source) json(ctx context.Context, v any) error {
	text, err := s.text(ctx)
	if err != nil {
		return err
	}
	if text == "" {
		return invalid("%s is empty: it must hold a JSON object", s.name)
	}
	return decodeStrictly(s.name, []byte(text), v)
}

// decodeStrictly decodes JSON into v. Its error names the line or the key.
func decodeStrictly(name string, data []byte, v any) error {
	err := json.Unmarshal(data, v, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(data[:e.ByteOffset], []byte("\n"))
		if errors.Is(e, jsontext.ErrDuplicateName) {
			return invalid("%s, line %d: the key %q is given twice; keep one", name, line, e.JSONPointer.LastToken())
		}
		return invalid("%s, line %d: this is not valid JSON: %v", name, line, e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return invalid("%s: %v", name, err)
	}
	path := slices.Collect(e.JSONPointer.Tokens())
	got := map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", '[': "array", '{': "object"}[e.JSONKind]
	switch {
	case len(path) == 0:
		return invalid("%s must be a JSON object, not a JSON %s", name, got)
	case errors.Is(e, json.ErrUnknownName):
		if len(path) > 1 {
			name += ", " + path[0]
		}
		return invalid("%s: unknown key %q; the keys are %s", name, path[len(path)-1], strings.Join(jsonKeys(e.GoType), ", "))
	case got == "string" && e.Err != nil:
		return invalid("%s: %v", name, e.Err)
	}
	return invalid("%s: %q has a JSON %s where %s belongs", name, strings.Join(path, "."), got, jsonType(e.GoType))
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Int64:
		if t != reflect.TypeFor[duration]() {
			return "a whole number"
		}
	}
	return "a string"
}

func jsonKeys(t reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
