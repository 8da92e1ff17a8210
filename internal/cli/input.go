package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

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

// await returns what f returns, unless ctx ends first. It is for reads that
// nothing can interrupt, just before the program ends.
func await[T any](ctx context.Context, f func() (T, error)) (T, error) {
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
	data, err := await(ctx, func() ([]byte, error) {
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
	line := func(offset int64) int { return 1 + strings.Count(text[:max(0, min(int(offset), len(text))-1)], "\n") }
	if e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return invalid("%s, line %d: this is not valid JSON: %v", s.name, line(e.Offset), e)
	}
	if key, offset := repeatedKey(json.NewDecoder(strings.NewReader(text))); offset > 0 {
		return invalid("%s, line %d: the key %q is given twice; keep one", s.name, line(offset), key)
	}
	return decodeStrictly(s.name, []byte(text), v)
}

// repeatedKey reads one valid JSON value and returns the first key that an
// object in it has twice, with its offset. The offset is 0 if there is none.
func repeatedKey(d *json.Decoder) (string, int64) {
	opening, _ := d.Token()
	if _, nested := opening.(json.Delim); !nested {
		return "", 0
	}
	seen := map[string]bool{}
	for d.More() {
		if opening == json.Delim('{') {
			token, _ := d.Token()
			key, _ := token.(string)
			if seen[key] {
				return key, d.InputOffset()
			}
			seen[key] = true
		}
		if key, offset := repeatedKey(d); offset > 0 {
			return key, offset
		}
	}
	_, _ = d.Token()
	return "", 0
}

func decodeStrictly(name string, data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return invalid("%s must be a JSON object, not a JSON %s", name, e.Value)
		}
		return invalid("%s: %q has a JSON %s where %s belongs", name, e.Field, e.Value, jsonType(e.Type))
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return unknownKey(name, key, data, reflect.TypeOf(v).Elem())
	}
	return invalid("%s: %v", name, err)
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Bool:
		return "true or false"
	}
	return "a string"
}

// unknownKey says which keys would have done, in the object of type t or else in
// the list of objects under it that has the key.
func unknownKey(name, quoted string, data []byte, t reflect.Type) error {
	var top map[string]json.RawMessage
	_ = json.Unmarshal(data, &top) // it is an object, or no key would be unknown
	for _, field := range reflect.VisibleFields(t) {
		if field.Type.Kind() != reflect.Slice || field.Type.Elem().Kind() != reflect.Struct {
			continue
		}
		var items []json.RawMessage
		_ = json.Unmarshal(top[jsonKey(field)], &items) // an absent list has no items
		for _, item := range items {
			if err := decodeStrictly(name+", "+jsonKey(field), item, reflect.New(field.Type.Elem()).Interface()); err != nil {
				return err
			}
		}
	}
	return invalid("%s: unknown key %s; the keys are %s", name, quoted, strings.Join(jsonKeys(t), ", "))
}

func jsonKeys(t reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(t) {
		if key := jsonKey(field); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func jsonKey(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}
