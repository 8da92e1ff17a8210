package schema

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func compile(t *testing.T, source string) *Schema {
	t.Helper()
	s, err := Compile([]byte(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return s
}

func wantError(t *testing.T, what string, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("%s gives %v, want an error with %q", what, err, says)
	}
}

func TestValidate(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, c := range []struct{ schema, fits, misfit, says string }{
		{`{"pattern":"^(?!\\.)[a-z.]+$"}`, `"a.b"`, `".ab"`, "does not match pattern"},
		{`{"pattern":"(?<=a)b"}`, `"ab"`, `"cb"`, "does not match"},
		{`{"pattern":"^(a|b)\\1$"}`, `"aa"`, `"ab"`, "does not match"},
		{`{"pattern":"^\\d+$"}`, `"12"`, `"12\n"`, "does not match"},
		{`{"pattern":"^\\d+$"}`, `"12"`, `"١٢"`, "does not match"},
		{`{"pattern":"^\\S+$"}`, `"ab"`, `"a\u00a0b"`, "does not match"},
		{`{"pattern":"^\\p{L}\\u00e9\\u{1F600}.$"}`, `"жé😀😀"`, `"1é😀😀"`, "does not match"},
		{`{"pattern":"(?i)^(?P<word>[[:alpha:]]+)-x\\z"}`, `"ab-X"`, `"a1-x"`, "does not match"},
		{`{"pattern":"^[\\w-.]+$"}`, `"a-b.c"`, `"a b"`, "does not match"},
		{`{"patternProperties":{"^(?!x)":{"type":"integer"}}}`, `{"x":""}`, `{"y":""}`, "at '/y': got string, want integer"},
		{`{"multipleOf":0.01}`, `19.99`, `19.991`, "multipleOf"},
		{`{"maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`, "maximum"},
		{`{"const":9007199254740993}`, `9007199254740993`, `9007199254740992`, "must be"},
		{`{"type":"integer"}`, `3.0`, `3.0000000000000000001`, "want integer"},
		{`{` + draft7 + `"type":"string","format":"date-time"}`, `"2026-01-02T03:04"`, `5`, "want string"},
		{`{"items":[{"$ref":"#/definitions/n"}],"definitions":{"n":{"type":"null"}}}`, `[null,1]`, `[1]`, "at '/0'"},
		{`{"items":{"type":"null"}}`, `[]`, `[1,2,3,4,5,6,7]`, "and 2 more"},
		{`{"required":["a"]}`, `{"a":1}`, `{}`, "missing property 'a'"},
	} {
		s := compile(t, c.schema)
		if err := s.Validate([]byte(c.fits)); err != nil {
			t.Errorf("%s refuses %s: %v", c.schema, c.fits, err)
		}
		mismatch, _ := errors.AsType[MismatchError](s.Validate([]byte(c.misfit)))
		wantError(t, c.schema+" on "+c.misfit, mismatch, c.says)
	}
}

// The files are the output of zod 4 and pydantic 2 for the same type.
func TestGeneratedSchemas(t *testing.T) {
	const order = `{"email":"a@example.com","price":19.99,"code":"AB-12","parts":[]}`
	for _, name := range []string{"zod.json", "pydantic.json"} {
		source, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		s := compile(t, string(source))
		if err := s.Validate([]byte(strings.Replace(order, "[]", "["+order+"]", 1))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		wantError(t, name, s.Validate([]byte(strings.Replace(order, "19.99", "19.999", 1))), "at '/price'")
		wantError(t, name, s.Validate([]byte(strings.Replace(order, "AB-", "XX-", 1))), "at '/code'")
	}
}

func TestBadSchemas(t *testing.T) {
	for source, says := range map[string]string{
		`{"properties":{"a":{"items":{"type":"int"}}}}`: `unknown type "int"`,
		`{"type":["string","none"]}`:                    `unknown type "none"`,
		`{"prefixItems":[{"type":"str"}]}`:              `unknown type "str"`,
		`{"required":"a"}`:                              "at '/required': got string, want array",
		`{"pattern":"(a"}`:                              "at '/pattern'",
		`{"$ref":"#/$defs/gone"}`:                       `"#/$defs/gone" not found`,
		`{"multipleOf":0}`:                              "at '/multipleOf'",
		`{"maximum":1e99999999}`:                        "more than 1000 digits",
		`[]`:                                            "got array",
	} {
		_, err := Compile([]byte(source))
		wantError(t, source, err, says)
	}
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	file, err := filepath.Abs("testdata/zod.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL + "/a.json", "file:///" + strings.TrimPrefix(filepath.ToSlash(file), "/"), "testdata/zod.json"} {
		for _, key := range []string{"$ref", "$dynamicRef", "$schema"} {
			source := fmt.Sprintf(`{%q:%q}`, key, address)
			_, err := Compile([]byte(source))
			wantError(t, source, err, "nothing is fetched")
		}
	}
}

func TestValuesThatCannotBeChecked(t *testing.T) {
	const slow = `{"pattern":"^(a+)+$"}`
	endless := `"` + strings.Repeat("a", 64) + `!"`
	for _, c := range []struct{ schema, value, says, fits string }{
		{slow, endless, `the pattern "^(a+)+$" took more than`, `"a"`},
		{`{"not":` + slow + `}`, endless, "took more than", `"b"`},
		{`{"items":` + slow + `}`, "[" + strings.Repeat(endless+",", 9999) + "1]", "took more than", `["a"]`},
		{`{"minimum":0}`, `1e99999999999999999999`, "more than 1000 digits", `1e308`},
		{`{"minimum":0}`, `1E-9999999`, "more than 1000 digits", `5e-324`},
	} {
		s := compile(t, c.schema)
		s.patterns.limit = time.Millisecond
		err := s.Validate([]byte(c.value))
		wantError(t, c.schema, err, c.says)
		if _, mismatch := errors.AsType[MismatchError](err); mismatch {
			t.Errorf("%s: %v is reported as a mismatch", c.schema, err)
		}
		s.patterns.limit = matchLimit
		if err := s.Validate([]byte(c.fits)); err != nil {
			t.Errorf("%s then refuses %s: %v", c.schema, c.fits, err)
		}
	}
}
