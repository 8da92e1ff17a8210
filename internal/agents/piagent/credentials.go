package piagent

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
)

// An endpoint says how the host's Env names a provider's address and key. pi
// reads no address from there, and prefers any key that the user has stored.
type endpoint struct {
	Provider string `json:"provider"`
	// Address and Key are the names of variables. Either may be empty.
	Address string `json:"address,omitempty"`
	Key     string `json:"key,omitempty"`
	// Path follows the address.
	Path string `json:"path,omitempty"`
}

// namedEndpoints have the variables of the vendors' own libraries. Any other
// provider's key is PROVIDER_API_KEY.
var namedEndpoints = []endpoint{
	{Provider: "anthropic", Address: "ANTHROPIC_BASE_URL", Key: "ANTHROPIC_API_KEY"},
	{Provider: "openai", Address: "OPENAI_BASE_URL", Key: "OPENAI_API_KEY"},
	{Provider: "google", Address: "GOOGLE_GEMINI_BASE_URL", Key: "GEMINI_API_KEY", Path: "/v1beta"},
	{Provider: "azure", Key: "AZURE_OPENAI_API_KEY"},
}

type address struct {
	BaseURL string `json:"baseUrl"`
}

// modelSettings is a models.json.
type modelSettings struct {
	Providers map[string]struct {
		address
		Models []address `json:"models"`
	} `json:"providers"`
}

func (m modelSettings) redirects(provider string) bool {
	p := m.Providers[provider]
	return p.BaseURL != "" || slices.ContainsFunc(p.Models, func(a address) bool { return a.BaseURL != "" })
}

// hostEndpoints returns what the host's Env sets. It leaves out a key that would
// go to an address of the user's.
func hostEndpoints(h *agentrunner.Host, u user) ([]endpoint, error) {
	candidates, set := slices.Clone(namedEndpoints), map[string]string{}
	for _, name := range environ.Names(h.Options.Env) {
		if h.Getenv(name) == "" {
			continue
		}
		set[name] = name
		known := slices.ContainsFunc(candidates, func(e endpoint) bool { return e.Key == name })
		if prefix, isKey := strings.CutSuffix(name, "_API_KEY"); isKey && !known {
			candidates = append(candidates, endpoint{Provider: strings.ReplaceAll(strings.ToLower(prefix), "_", "-"), Key: name})
		}
	}
	var endpoints []endpoint
	models, err := readSettings[modelSettings](u.localDir, "models.json")
	for _, e := range candidates {
		if e.Address, e.Key = set[e.Address], set[e.Key]; cmp.Or(e.Address, e.Key) == "" {
			continue
		}
		if err != nil {
			return nil, err
		}
		if e.Address != "" || !models.redirects(e.Provider) {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, nil
}
