package redact

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Line masks a line of an agent's protocol: the private texts, the set's
// secrets, and whatever has the place or the form of a secret. The last is for
// the user's own settings, which agents quote and the set cannot know.
func (s *Set) Line(line string, private ...string) string {
	// A known text is only found whole, so it goes before the patterns cut into it.
	return inline(s.Redact(Text(fields(line), private...)))
}

var (
	// secretHolder names an object or a list in which any value may be a secret.
	secretHolder = regexp.MustCompile(`(?i)env(?:$|_|vars|ironment)|headers|query_?params`)
	// commandLine names a list of a program's arguments.
	commandLine = regexp.MustCompile(`(?i)^(?:args|argv|command)$`)
	// addressName names a URL that is a setting. Some services put the key in its path.
	addressName = regexp.MustCompile(`(?i)(?:url|endpoint)$`)
	addressPath = regexp.MustCompile(`^(https?://[^/?#]+/).+`)
)

// A level is an object or a list that is being read.
type level struct {
	list   bool
	secret bool   // all strings in it are masked, at any depth
	key    string // of the value that comes next; in a list, the list's own
	hasKey bool   // an object's next token is a value
}

func (l *level) hidesValue() bool {
	return l.secret || secretName.MatchString(l.key) || secretHolder.MatchString(l.key)
}

// redact returns what to show for the level's next value.
func (l *level) redact(value string) string {
	switch {
	case value == "":
		return value
	case strings.HasSuffix(l.key, "Base64"): // which may hold any secret, in a form that is not found
		return mask
	case l.hidesValue(), l.list && commandLine.MatchString(l.key):
		return mask
	case addressName.MatchString(l.key):
		return addressPath.ReplaceAllString(value, "${1}"+mask)
	}
	return value
}

// fields masks the strings of a line of JSON whose keys suggest a secret. All
// else stays byte for byte, as does the rest of a line that stops being JSON.
func fields(line string) string {
	var out strings.Builder
	copied := 0
	dec := json.NewDecoder(strings.NewReader(line))
	dec.UseNumber()
	levels := []*level{{list: true}}
	for {
		from := int(dec.InputOffset())
		token, err := dec.Token()
		if err != nil {
			return out.String() + line[copied:]
		}
		current := levels[len(levels)-1]
		text, isString := token.(string)
		switch {
		case token == json.Delim('}'), token == json.Delim(']'):
			levels = levels[:len(levels)-1]
		case token == json.Delim('{'), token == json.Delim('['):
			levels = append(levels, &level{list: token == json.Delim('['), secret: current.hidesValue(), key: current.key})
		case !current.list && !current.hasKey:
			current.key, current.hasKey = text, true
			continue
		case isString:
			if shown := current.redact(text); shown != text {
				quote := from + strings.IndexByte(line[from:], '"')
				out.WriteString(line[copied:quote] + strconv.Quote(shown))
				copied = int(dec.InputOffset())
			}
		}
		current.hasKey = false
	}
}

const (
	anyQuote    = `\\*["']?` // escaped as often as JSON is nested
	secretValue = `((?:(?:bearer|basic|token) )?)([^\s"'\\,;&{}\[\]]{6,})`
)

var (
	urlUser  = regexp.MustCompile(`(://)[^\s"\\/]+@`)
	urlQuery = regexp.MustCompile(`(://[^\s"\\?]+\?)(?:[^\s"'\\]|\\u0026)+`)
	// namedSecret is a header, an assignment or a flag, with its value.
	namedSecret = regexp.MustCompile(`(?i)((?:(?:` + secretWords + `)[\w-]*` + anyQuote + `\s*[:=]` +
		`|--[\w-]*(?:` + secretWords + `)[\w-]*` + anyQuote + `[ ,])\s*` + anyQuote + `)` + secretValue)
)

// inline masks the credentials in running text, such as a command or an error.
func inline(text string) string {
	text = urlUser.ReplaceAllString(text, "${1}"+mask+"@")
	text = urlQuery.ReplaceAllString(text, "${1}"+mask)
	return namedSecret.ReplaceAllStringFunc(text, func(found string) string {
		parts := namedSecret.FindStringSubmatch(found)
		name, scheme, value := parts[1], parts[2], parts[3]
		if isCount := strings.Trim(value, "0123456789") == ""; isCount {
			return found
		}
		return name + scheme + mask
	})
}
