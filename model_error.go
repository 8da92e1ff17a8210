package agentrunner

import (
	"net/http"
	"regexp"
	"strconv"
)

var (
	statusInText  = regexp.MustCompile(`(?i)(?:^|\b(?:status(?: ?code)?|http|error|code)\W{0,3})([45]\d\d)\b`)
	authText      = regexp.MustCompile(`(?i)unauthori[sz]ed|unauthenticated|authentication|not (?:logged|signed) in|(?:invalid|incorrect|missing|no) (?:x-)?api[ _-]?key|api[ _-]?key (?:is )?(?:not valid|invalid|missing|expired)`)
	rateLimitText = regexp.MustCompile(`(?i)rate[ _-]?limit|too many requests|usage[ _-]?limit|quota|resource[ _-]?exhausted`)
	contextText   = regexp.MustCompile(`(?i)context[ _-]?(?:length|window)|(?:prompt|input) is too long|exceeds the maximum number of tokens`)
	transientText = regexp.MustCompile(`(?i)overloaded|timed? ?out|disconnected|connection (?:reset|refused|error)|internal server error|unavailable`)
)

// ModelError returns the error for a failed call of a model's API, for
// providers. It picks the kind from the HTTP status and the message; a status
// of 0 means that only the message is known.
func ModelError(status int, message string) *Error {
	if m := statusInText.FindStringSubmatch(message); status == 0 && m != nil {
		status, _ = strconv.Atoi(m[1])
	}
	kind := ErrProvider
	switch {
	case status == http.StatusUnauthorized:
		kind = ErrAuth
	case status == http.StatusTooManyRequests:
		kind = ErrRateLimited
	case status >= http.StatusInternalServerError:
	case contextText.MatchString(message):
		kind = ErrContextExceeded
	case authText.MatchString(message):
		kind = ErrAuth
	case rateLimitText.MatchString(message):
		kind = ErrRateLimited
	}
	err := Errorf(kind, "%s", message)
	if kind == ErrProvider {
		err.Retryable = status >= http.StatusInternalServerError || transientText.MatchString(message)
	}
	return err
}
