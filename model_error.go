package agentrunner

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// internal/apierrors has the messages that these patterns are for.
var (
	statusInText = anyOf(`(?:^|\b(?:status(?: ?code)?|http|error|code)\W{0,3})([45]\d\d)\b`)

	authText = anyOf(`unauthori[sz]ed`, `unauthenticated`, `authentication`, `not (?:logged|signed) in`,
		`(?:invalid|incorrect|missing|no) (?:x-)?api[ _-]?key`, `api[ _-]?key (?:is )?(?:not valid|invalid|missing|expired)`)
	contextText = anyOf(`context[ _-]?(?:length|window|size)`, `(?:prompt|input) (?:is )?too long`,
		`exceeds the maximum number of tokens`, `maximum prompt length`)
	unknownModelText = anyOf(`model[ _]?not[ _]?found`, `\bmodels?\W+\S+ (?:is |was )?(?:not found|does not exist)`,
		`not a valid model`, `\b(?:unknown|invalid) model\b`)
	// namedModelText is all that Anthropic's 404 says of a model that it lacks.
	namedModelText = anyOf(`\bmodel: \S`)
	transientText  = anyOf(`overloaded`, `timed? ?out`, `disconnected`, `connection (?:reset|refused|error)`,
		`internal server error`, `server had an error`, `unavailable`, `loading model`)

	rateLimitText = anyOf(`rate[ _-]?limit`, `too many requests`, `usage[ _-]?limit`, `quota`, `resource[ _-]?exhausted`)
	noCreditText  = anyOf(`insufficient[ _](?:quota|credits?|balance|funds)`, `credit balance is too low`, `requires more credits`,
		`out of credits`, `spend(?:ing)?[ _-]?(?:limit|cap)`, `usage[ _]limit[ _](?:has been )?reached`,
		`(?:reached|hit) your [\w ]*usage limit`)
	longLimitText  = anyOf(`per[ _-]?(?:day|month)`, `\b(?:daily|weekly|monthly) (?:\w+ )?(?:quota|limit)`, `\blimit: 0\b`)
	overQuotaText  = anyOf(`exceeded your current quota`, `\bquota exceeded\. check your plan`)
	shortLimitText = anyOf(`per[ _-]?min`, `retry in \d`, `ai\.google\.dev`, `resource_exhausted`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

// ModelError returns the error for a failed call of a model's API, for
// providers. It picks the kind from the HTTP status and the message, which may
// be the whole body. A status of 0 means that only the message is known.
//
// Spent credit or quota is an [ErrRateLimited] that is not retryable. A model
// that the API does not know is an [ErrInvalidOptions].
func ModelError(status int, message string) *Error {
	if m := statusInText.FindStringSubmatch(message); status == 0 && m != nil {
		status, _ = strconv.Atoi(m[1])
	}
	err := &Error{Kind: ErrProvider, Message: message}
	switch {
	case isSpent(status, message):
		err.Kind = ErrRateLimited
	case status == http.StatusUnauthorized:
		err.Kind = ErrAuth
	case status == http.StatusTooManyRequests:
		err.Kind, err.Retryable = ErrRateLimited, true
	case contextText.MatchString(message):
		err.Kind = ErrContextExceeded
	case status >= http.StatusInternalServerError:
		err.Retryable = true
	case unknownModelText.MatchString(message), status == http.StatusNotFound && namedModelText.MatchString(message):
		err.Kind = ErrInvalidOptions
	case authText.MatchString(message):
		err.Kind = ErrAuth
	case rateLimitText.MatchString(message):
		err.Kind, err.Retryable = ErrRateLimited, true
	default:
		err.Retryable = transientText.MatchString(message)
	}
	if err.Kind == ErrRateLimited {
		err.ResetsAt = resetTime(message)
	}
	return err
}

var (
	resetStampText = anyOf(`resets?_at\W{1,4}(\d{10})\b`)
	resetDelayText = anyOf(`(?:(?:try again|retry|resets?) (?:in|after) |retryDelay\W{1,6})((?:[\d.]+ ?(?:ms|h|m|s))+)(?:\b|econd|inute|our)`)
)

// resetTime returns when a message says that its limit is lifted, or zero.
func resetTime(message string) time.Time {
	if m := resetStampText.FindStringSubmatch(message); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, 0).UTC()
	}
	if m := resetDelayText.FindStringSubmatch(message); m != nil {
		if delay, err := time.ParseDuration(strings.ReplaceAll(m[1], " ", "")); err == nil {
			return time.Now().Add(delay).UTC()
		}
	}
	return time.Time{}
}

// isSpent reports whether a limit holds until someone pays, or for hours.
func isSpent(status int, message string) bool {
	if status == http.StatusPaymentRequired || noCreditText.MatchString(message) {
		return true
	}
	limited := status == http.StatusTooManyRequests || rateLimitText.MatchString(message)
	if limited && longLimitText.MatchString(message) {
		return true
	}
	// Google has the words of OpenAI's empty account for a limit of one minute.
	return overQuotaText.MatchString(message) && !shortLimitText.MatchString(message)
}
