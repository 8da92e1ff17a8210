// Package signin helps to tell whether an agent has credentials.
//
// Most CLIs have no way to report their sign-in without writing to the user's
// home, and a copy of the credentials could spend a refresh token that works
// once. So the probes look for the presence of credentials, and keep nothing
// of them. "Signed out" keeps a host from offering an agent: where there is a
// doubt, the answer is "unknown".
package signin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/probe"
)

// Present decodes to whether a JSON value is there and not empty.
type Present bool

// UnmarshalJSON keeps nothing of the value.
func (p *Present) UnmarshalJSON(data []byte) error {
	*p = Present(!slices.Contains([]string{`null`, `""`, `{}`, `[]`, `false`}, string(data)))
	return nil
}

// ReadJSON decodes a JSON file. What it cannot read stays zero.
func ReadJSON[T any](path ...string) T {
	v, _ := project.ReadSettings[T](filepath.Join(path...))
	return v
}

// Absent reports whether a file is known not to exist.
func Absent(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return errors.Is(err, fs.ErrNotExist)
}

// HasAny reports whether one of the variables is set.
func HasAny(c probe.Command, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c.Getenv(key) != "" })
}

// HasLike reports whether a variable with a matching name is set.
func HasLike(c probe.Command, pattern string) bool {
	return slices.ContainsFunc(c.Env, regexp.MustCompile(`^(?:`+pattern+`)=.`).MatchString)
}

// HasModelKey is for the agents that take any vendor's key.
func HasModelKey(c probe.Command) bool {
	return HasAny(c, "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "XAI_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY")
}

// Verdict turns the evidence for and against a sign-in into an answer.
func Verdict(signedIn, signedOut bool) probe.Auth {
	switch {
	case signedIn:
		return probe.AuthSignedIn
	case signedOut:
		return probe.AuthSignedOut
	}
	return probe.AuthUnknown
}
