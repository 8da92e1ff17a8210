package codex

import (
	"encoding/json"
	"slices"
	"strings"
)

// The limits of the strict mode of OpenAI's API.
const (
	maxSchemaDepth      = 10
	maxSchemaBytes      = 120_000
	maxSchemaProperties = 5000
	maxSchemaEnums      = 250
)

// strictSchema has the keywords that the strict mode takes.
type strictSchema struct {
	Type                 json.RawMessage          `json:"type"`
	Properties           map[string]*strictSchema `json:"properties"`
	Required             []string                 `json:"required"`
	AdditionalProperties *bool                    `json:"additionalProperties"`
	Items                *strictSchema            `json:"items"`
	AnyOf                []*strictSchema          `json:"anyOf"`
	Ref                  string                   `json:"$ref"`
	Defs                 map[string]*strictSchema `json:"$defs"`
	Enum                 []json.RawMessage        `json:"enum"`
	Format               string                   `json:"format"`
	Title                string                   `json:"title"`
	Description          string                   `json:"description"`

	Dialect          string          `json:"$schema"`
	Const            json.RawMessage `json:"const"`
	Pattern          string          `json:"pattern"`
	Minimum          json.Number     `json:"minimum"`
	Maximum          json.Number     `json:"maximum"`
	ExclusiveMinimum json.Number     `json:"exclusiveMinimum"`
	ExclusiveMaximum json.Number     `json:"exclusiveMaximum"`
	MultipleOf       json.Number     `json:"multipleOf"`
	MinItems         json.Number     `json:"minItems"`
	MaxItems         json.Number     `json:"maxItems"`
}

var strictFormats = []string{"", "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

// isStrict reports whether the API surely accepts a schema. Codex always asks
// for the strict mode, in which any other schema fails the turn.
func isStrict(source json.RawMessage) bool {
	if len(source) == 0 || len(source) > maxSchemaBytes {
		return false
	}
	dec := json.NewDecoder(strings.NewReader(string(source)))
	dec.DisallowUnknownFields()
	var root strictSchema
	var size schemaSize
	return dec.Decode(&root) == nil && string(root.Type) == `"object"` && root.AnyOf == nil && size.accepts(&root, 1) &&
		size.properties <= maxSchemaProperties && size.enums <= maxSchemaEnums
}

type schemaSize struct{ properties, enums int }

func (size *schemaSize) accepts(s *strictSchema, depth int) bool {
	if s == nil || depth > maxSchemaDepth || !slices.Contains(strictFormats, s.Format) {
		return false
	}
	if s.Ref != "" { // it must stand alone
		return strings.HasPrefix(s.Ref, "#") && string(asJSON(s)) == string(asJSON(strictSchema{Ref: s.Ref}))
	}
	size.properties += len(s.Properties)
	size.enums += len(s.Enum)
	children := slices.Clone(s.AnyOf)
	for name, property := range s.Properties {
		if !slices.Contains(s.Required, name) {
			return false
		}
		children = append(children, property)
	}
	for _, def := range s.Defs {
		children = append(children, def)
	}
	types := string(s.Type)
	if strings.Contains(types, `"array"`) {
		children = append(children, s.Items)
	}
	closed := s.Properties != nil && len(s.Required) == len(s.Properties) && s.AdditionalProperties != nil && !*s.AdditionalProperties
	if types == "" && s.AnyOf == nil || strings.Contains(types, `"object"`) && !closed {
		return false
	}
	return !slices.ContainsFunc(children, func(child *strictSchema) bool { return !size.accepts(child, depth+1) })
}
