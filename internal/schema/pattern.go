package schema

import (
	"fmt"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// matchLimit is the time that all the patterns of one validation may take. The
// engine backtracks, so a short text can keep a pattern busy for years.
const matchLimit = 2 * time.Second

// A patternEngine matches one schema's patterns. The validator takes only yes or
// no from a pattern, so running out of time is kept here.
type patternEngine struct {
	limit   time.Duration
	spent   time.Duration
	failure error
}

func (e *patternEngine) reset() { e.spent, e.failure = 0, nil }

func (e *patternEngine) compile(source string) (jsonschema.Regexp, error) {
	// RE2 adds what Python's and Rust's patterns have, such as (?P<name>...).
	re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode|regexp2.RE2)
	if err != nil {
		return nil, err
	}
	return pattern{re, e}, nil
}

type pattern struct {
	re     *regexp2.Regexp
	engine *patternEngine
}

func (p pattern) String() string { return p.re.String() }

func (p pattern) MatchString(text string) bool {
	e := p.engine
	if e.failure != nil {
		return false
	}
	began := time.Now()
	p.re.MatchTimeout = e.limit - e.spent
	matched, err := p.re.MatchString(text)
	e.spent += time.Since(began)
	if err != nil || e.spent >= e.limit {
		e.failure = fmt.Errorf("matching the pattern %q took more than %v: simplify it", p, e.limit)
		return false
	}
	return matched
}
