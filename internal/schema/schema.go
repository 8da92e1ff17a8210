// Package schema checks JSON against a JSON Schema as zod, pydantic and people
// write them. Numbers are exact, patterns are ECMAScript's, and a schema never
// leads to the network or the disk.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// base is the address that a schema's relative references start from.
const base = "schema:///"

// A Schema is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema

	mu       sync.Mutex // guards patterns, which compiled uses during a validation
	patterns patternEngine
}

// Compile compiles source, which is valid JSON.
func Compile(source []byte) (*Schema, error) {
	document, err := decode(source)
	if err != nil {
		return nil, err
	}
	s := &Schema{patterns: patternEngine{limit: matchLimit}}
	s.compiled, err = s.compileAs(jsonschema.Draft2020, document)
	if hasDraft7Tuple(err) {
		s.compiled, err = s.compileAs(jsonschema.Draft7, document)
	}
	if err != nil {
		return nil, explainCompileError(err)
	}
	return s, nil
}

// hasDraft7Tuple reports whether a schema was refused for a list under "items".
// That is draft 7, which pydantic 1 writes without saying so.
func hasDraft7Tuple(err error) bool {
	invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err)
	return ok && slices.ContainsFunc(faultsOf(invalid.Err), func(fault *jsonschema.ValidationError) bool {
		wrong, ok := fault.ErrorKind.(*kind.Type)
		return ok && wrong.Got == "array" && strings.HasSuffix(strings.Join(fault.InstanceLocation, "/"), "items")
	})
}

// compileAs uses draft unless the document names its own.
func (s *Schema) compileAs(draft *jsonschema.Draft, document any) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(draft)
	c.UseLoader(nil)
	c.UseRegexpEngine(s.patterns.compile)
	// A format only describes a value. The validator would enforce it in old
	// drafts alone, and more strictly than the program that wrote the schema.
	for name := range strings.FieldsSeq(`date date-time time duration period email hostname ipv4 ipv6 uuid semver
		uri uri-reference uri-template iri iri-reference json-pointer relative-json-pointer`) {
		c.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if err := c.AddResource(base, document); err != nil {
		return nil, err
	}
	return c.Compile(base)
}

func explainCompileError(err error) error {
	if e, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf(`it refers to %q, and nothing is fetched: "$ref" must stay inside the schema, and "$schema" must be draft 4 or later`, strings.TrimPrefix(e.URL, base))
	}
	invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err)
	if !ok {
		return errors.New(strings.ReplaceAll(err.Error(), base, ""))
	}
	faults := faultsOf(invalid.Err)
	for _, fault := range faults {
		enum, ok := fault.ErrorKind.(*kind.Enum)
		if !ok || !slices.Contains(enum.Want, any("integer")) {
			continue
		}
		if name, ok := enum.Got.(string); ok {
			return fmt.Errorf("unknown type %q: use one of object, array, string, number, integer, boolean, null", name)
		}
	}
	return errors.New(describe(faults))
}

// A MismatchError says where a value departs from the schema.
type MismatchError string

func (e MismatchError) Error() string { return string(e) }

// Validate checks value, which is valid JSON. An error that is not a
// [MismatchError] means that the value could not be checked.
func (s *Schema) Validate(value []byte) error {
	decoded, err := decode(value)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.patterns.reset()
	err = s.compiled.Validate(decoded)
	switch {
	case s.patterns.failure != nil: // even if err is nil: under "not", a pattern that gave up lets a value pass
		return s.patterns.failure
	case err != nil:
		return MismatchError(describe(faultsOf(err)))
	}
	return nil
}

// faultsOf returns the innermost causes of an error of validation.
func faultsOf(err error) (faults []*jsonschema.ValidationError) {
	e, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return nil
	}
	if len(e.Causes) == 0 {
		return append(faults, e)
	}
	for _, cause := range e.Causes {
		faults = append(faults, faultsOf(cause)...)
	}
	return faults
}

// describe puts the first few faults on one line.
func describe(faults []*jsonschema.ValidationError) string {
	const shown = 5
	var parts []string
	for _, fault := range faults[:min(len(faults), shown)] {
		parts = append(parts, fmt.Sprintf("%.400s", strings.TrimPrefix(fault.Error(), "at '': ")))
	}
	if len(faults) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(faults)-shown))
	}
	return strings.Join(parts, "; ")
}

// decode keeps numbers as they are written. It refuses one such as 1e999999999,
// which exact arithmetic cannot hold.
func decode(data []byte) (any, error) {
	const maxDigits = 1000
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		number, _ := token.(json.Number)
		digits, exponent, _ := strings.Cut(strings.ToLower(number.String()), "e")
		power, _ := strconv.Atoi(exponent) // 0 if there is none, and the nearest int if it is too large
		if len(digits) > maxDigits || power > maxDigits || power < -maxDigits {
			return nil, fmt.Errorf("the number %.40s has more than %d digits", number, maxDigits)
		}
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}
