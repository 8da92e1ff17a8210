// Package redact keeps secrets out of errors and logs.
package redact

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	mask = "[redacted]"
	// minLength keeps values such as "1" and "true" from masking ordinary text.
	minLength = 6
)

const secretWords = `key|token|secret|passw|credential|authorization|cookie`

var secretName = regexp.MustCompile(`(?i)` + secretWords)

// A Set is the secrets known so far. The zero value is empty, and it is safe
// for concurrent use.
type Set struct {
	mu      sync.Mutex // guards secrets
	secrets []string   // the longest first, as one may hold another
}

// AddEnv adds the values of the variables whose names suggest a secret.
func (s *Set) AddEnv(env []string) {
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) {
			s.add(value)
		}
	}
}

// AddServer adds what may be secret in an MCP server's settings: all values of
// its environment and headers, the password and query of its URL, and the values
// of arguments whose names suggest a secret.
func (s *Set) AddServer(args []string, env map[string]string, address string, headers map[string]string) {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case strings.Contains(arg, "://"):
			s.addURL(arg[strings.LastIndex(arg[:strings.Index(arg, "://")], "=")+1:])
		case !secretName.MatchString(name):
		case joined:
			s.add(value)
		case strings.Contains(arg, ":"): // a header
			s.addHeader(arg[strings.Index(arg, ":")+1:])
		case strings.HasPrefix(arg, "-") && i+1 < len(args):
			s.add(args[i+1])
		}
	}
	for _, value := range env {
		s.add(value)
	}
	for _, value := range headers {
		s.addHeader(value)
	}
	s.addURL(address)
}

func (s *Set) addHeader(value string) {
	s.add(strings.TrimSpace(value))
	if words := strings.Fields(value); len(words) == 2 { // a scheme, such as Bearer, and a token
		s.add(words[1])
	}
}

func (s *Set) addURL(address string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	password, _ := u.User.Password()
	s.add(password)
	s.add(u.User.String())
	s.add(u.RawQuery)
	for _, values := range u.Query() {
		for _, value := range values {
			s.add(value)
		}
	}
}

func (s *Set) add(secret string) {
	if len(secret) < minLength {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range forms(secret) {
		if !slices.Contains(s.secrets, form) {
			s.secrets = append(s.secrets, form)
		}
	}
	slices.SortStableFunc(s.secrets, longestFirst)
}

func longestFirst(a, b string) int { return len(b) - len(a) }

// Redact masks the set's secrets in text.
func (s *Set) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}

// Text masks each of private in a line of JSON. One that is too short to stand
// out is masked only where it is a whole string.
func Text(line string, private ...string) string {
	for _, text := range slices.SortedFunc(slices.Values(private), longestFirst) {
		for _, form := range forms(text) {
			if len(text) >= minLength {
				line = strings.ReplaceAll(line, form, mask)
			} else if text != "" {
				line = strings.ReplaceAll(line, `"`+form+`"`, strconv.Quote(mask))
			}
		}
	}
	return line
}

// forms returns text as it is, and as JSON encoders write it inside a string.
func forms(text string) []string {
	all := []string{text}
	for _, escapeHTML := range []bool{false, true} {
		var b strings.Builder
		enc := json.NewEncoder(&b)
		enc.SetEscapeHTML(escapeHTML)
		_ = enc.Encode(text)
		all = append(all, b.String()[1:b.Len()-len("\"\n")])
	}
	return slices.Compact(all)
}
