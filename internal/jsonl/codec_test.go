package jsonl

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"time"
)

func TestMarshalAgreesWithEncodingJSON(t *testing.T) {
	type inner struct {
		Embedded string `json:"embedded,omitempty"`
	}
	for _, v := range []any{
		nil, "<a> & \u2028 \x00 \n é \xff", []byte("bytes"), []string(nil), map[string]int(nil), 1e21, 1e-7, time.Second,
		json.RawMessage("{\n \"a\": \"<\\u00e9>\", \"a\": 1.0 }"), json.RawMessage(nil), json.RawMessage("{"), math.NaN(), func() {},
		map[string]any{"b": json.Number("1.50"), "a": []any{json.Number(""), new(json.Number("2"))}},
		struct {
			inner
			Empty   json.RawMessage `json:"empty,omitempty"`
			Number  json.Number     `json:"number,omitempty"`
			False   bool            `json:"false,omitempty"`
			Zero    struct{}        `json:"zero,omitzero"`
			Kept    any             `json:"kept,omitempty"`
			Text    Text
			skipped int
		}{inner: inner{"x"}, Kept: struct{}{}, Text: "t", skipped: 1},
	} {
		var want bytes.Buffer
		enc := json.NewEncoder(&want)
		enc.SetEscapeHTML(false)
		wantErr := enc.Encode(v)
		got, err := Marshal(v)
		// The two write the replacement character differently.
		got = bytes.ReplaceAll(got, []byte("\ufffd"), []byte(`\ufffd`))
		if (err == nil) != (wantErr == nil) || err == nil && string(got)+"\n" != want.String() {
			t.Errorf("Marshal(%#v) = %s, %v; want %s, %v", v, got, err, &want, wantErr)
		}
	}
}
