package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// A usage describes a command, for its parser and its help.
type usage struct {
	name     string
	words    string // what follows the flags; empty if the command takes nothing
	about    string
	groups   []flagGroup
	epilogue string
}

type flagGroup struct {
	title string
	flags []flag
}

type flag struct {
	name  string
	value string // the value's name in the help; empty for a switch
	help  string
	set   func(string) error
}

// nonEmpty refuses an empty value, which is usually a shell variable that is not
// set: --resume "$ID" must not start a fresh conversation.
func nonEmpty(p *string) func(string) error {
	return func(s string) error {
		if s == "" {
			return errors.New("the value is empty")
		}
		*p = s
		return nil
	}
}

func list(p *[]string) func(string) error {
	return func(s string) error {
		*p = append(*p, s)
		return nil
	}
}

// pathList is a list that refuses an empty value, which would mean the current folder.
func pathList(p *[]string) func(string) error {
	return func(s string) error {
		*p = append(*p, s)
		return nonEmpty(&s)(s)
	}
}

func toggle(p *bool) func(string) error {
	return func(s string) (err error) {
		if *p, err = strconv.ParseBool(s); err != nil {
			return fmt.Errorf("%q is not true or false", s)
		}
		return nil
	}
}

func positiveCount(p *int64) func(string) error {
	return func(s string) (err error) {
		if *p, err = strconv.ParseInt(s, 10, 64); err != nil || *p <= 0 {
			return fmt.Errorf("%q is not a whole number above 0, such as 200000", s)
		}
		return nil
	}
}

func positiveAmount(p *float64) func(string) error {
	return func(s string) (err error) {
		if *p, err = strconv.ParseFloat(s, 64); err != nil || *p <= 0 {
			return fmt.Errorf("%q is not a number above 0, such as 0.50", s)
		}
		return nil
	}
}

// A duration is written as in Go, such as "90s".
type duration time.Duration

func (d *duration) set(s string) error {
	parsed, err := time.ParseDuration(s)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 5m or 1h30m", s)
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) UnmarshalText(text []byte) error { return d.set(string(text)) }

func (a *app) jsonFlag(help string) flag { return flag{"json", "", help, toggle(&a.json)} }

// notAFlag is put before an argument to keep pflag from reading it as a flag. No
// real argument holds a NUL.
const notAFlag = "\x00"

var (
	// prose matches an argument such as "- a list item".
	prose = regexp.MustCompile(`^[^=]*\s`)
	// shortFlags matches what pflag would split into letters, taking "-header" for -h.
	shortFlags = regexp.MustCompile(`^-[^-]`)
)

// parse sets the flags in args, which may stand anywhere before "--", and
// returns the other words.
func (a *app) parse(u usage, args []string) (words []string, err error) {
	set := pflag.NewFlagSet(u.name, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, group := range u.groups {
		for _, f := range group.flags {
			f.addTo(set)
		}
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if prose.MatchString(arg) || shortFlags.MatchString(arg) && arg != "-h" {
			args[i] = notAFlag + arg
		}
	}
	err = u.explain(set.Parse(args))
	for i, word := range set.Args() {
		word = strings.TrimPrefix(word, notAFlag)
		afterDashes := set.ArgsLenAtDash() >= 0 && i >= set.ArgsLenAtDash()
		if !afterDashes && shortFlags.MatchString(word) && !prose.MatchString(word) {
			err = cmp.Or(err, u.unknown(word))
		}
		words = append(words, word)
	}
	switch {
	case errors.Is(err, pflag.ErrHelp):
		a.help(u)
	case err != nil:
		a.json = a.json || slices.Contains(args, "--json") // pflag stops at the mistake
	case u.words == "" && len(words) > 0:
		err = invalid(`%s takes only flags, not %q: see "agentrunner %[1]s --help"`, u.name, words[0])
	}
	return words, err
}

func (f flag) addTo(set *pflag.FlagSet) {
	define := set.Func
	if f.value == "" {
		define = set.BoolFunc
	}
	define(f.name, f.help, func(value string) error { return f.set(strings.TrimPrefix(value, notAFlag)) })
}

// explain words an error of pflag's.
func (u usage) explain(err error) error {
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return err
	}
	if e, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return u.unknown("--" + e.GetSpecifiedName())
	}
	if e, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return invalid("--%s needs a value", e.GetSpecifiedName())
	}
	if e, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return invalid("--%s: %v", e.GetFlag().Name, e.Unwrap())
	}
	return invalid("%v", err)
}

func (u usage) unknown(spelled string) error {
	hint := ""
	if strings.Contains(u.words, "PROMPT") {
		hint = `, or put "--" before a prompt that has such a word`
	}
	return invalid(`%s has no flag %s: see "agentrunner %[1]s --help"%[3]s`, u.name, spelled, hint)
}

func (a *app) help(u usage) {
	fmt.Fprintf(a.stdout, "Usage: %s\n\n%s\n", strings.TrimSpace("agentrunner "+u.name+" [flags] "+u.words), u.about)
	for _, group := range u.groups {
		fmt.Fprintf(a.stdout, "\n%s:\n", group.title)
		for _, f := range group.flags {
			help := strings.ReplaceAll(f.help, "\n", "\n"+strings.Repeat(" ", 29))
			fmt.Fprintf(a.stdout, "  %-26s %s\n", "--"+f.name+" "+f.value, help)
		}
	}
	if u.epilogue != "" {
		fmt.Fprintf(a.stdout, "\n%s\n", u.epilogue)
	}
}
