package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

var errHelpShown = errors.New("help was shown")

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

// text refuses an empty value, which is usually a shell variable that is not
// set: --resume "$ID" must not start a fresh conversation.
func text(p *string) func(string) error {
	return func(s string) error {
		if *p = s; s == "" {
			return errors.New("the value is empty")
		}
		return nil
	}
}

func list(p *[]string) func(string) error {
	return func(s string) error {
		*p = append(*p, s)
		return nil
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

// parse sets the flags in args, which may stand anywhere before "--", and
// returns the other words. It reads on after a mistake, because a later --json
// decides how the mistake is reported.
func (a *app) parse(u usage, args []string) (words []string, err error) {
	var flags []flag
	for _, group := range u.groups {
		flags = append(flags, group.flags...)
	}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			words = append(words, args...)
			break
		}
		spelled, value, hasValue := strings.Cut(arg, "=")
		if len(spelled) < 2 || spelled[0] != '-' || strings.ContainsAny(spelled, " \t\n") {
			words = append(words, arg)
			continue
		}
		name := strings.TrimPrefix(spelled[1:], "-")
		if name == "help" || name == "h" {
			a.help(u)
			return nil, errHelpShown
		}
		i := slices.IndexFunc(flags, func(f flag) bool { return f.name == name })
		switch {
		case i < 0:
			err = cmp.Or(err, u.unknown(spelled))
			continue
		case hasValue:
		case flags[i].value == "":
			value = "true"
		case len(args) == 0:
			err = cmp.Or(err, invalid("--%s needs a value: --%[1]s %s", name, flags[i].value))
			continue
		default:
			value, args = args[0], args[1:]
		}
		if problem := flags[i].set(value); problem != nil {
			err = cmp.Or(err, invalid("--%s: %v", name, problem))
		}
	}
	if u.words == "" && len(words) > 0 {
		err = cmp.Or(err, invalid(`%s takes only flags, not %q: see "agentrunner %[1]s --help"`, u.name, words[0]))
	}
	return words, err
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
