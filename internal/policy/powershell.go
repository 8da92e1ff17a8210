package policy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The part of PowerShell that is understood: words with nothing to expand,
// joined by "|" and ";". It takes typographic quotes for plain ones, and its
// older versions pass a double quote to a program unescaped, so no word has any.
var (
	powerShellToken = regexp.MustCompile(`^[ \t]*(?:(2>&1|2>\$null)|([|;\n])|([\pL\pN_./:\\*=^~+-]+)|` +
		`'([^'"\x{2018}-\x{201e}\n]+)'|"([^"$` + "`" + `\x{2018}-\x{201e}\n]+\$?)")`)
	// splitOption matches a bare word that PowerShell passes to a program as two.
	splitOption = regexp.MustCompile(`^-[^-].*[.:]|^-[.:]`)
	// notAFile matches a share, and a drive such as env: that holds no files.
	notAFile = regexp.MustCompile(`^[\\/]{2}|^(?:[^:]{2,}|.:.*)?:|^.:(?:[^\\/]|$)`)
	// windowsCommon is what cmd, PowerShell and Git Bash all read in the same way.
	windowsCommon = regexp.MustCompile(`^(?:[\w ./:=~|-]|"[\w ./:=~|-]+")+$`)
)

// A cmdlet is the part of one's usage that only reads.
type cmdlet struct {
	operands operands
	// switches take no value, and texts one that names no file.
	switches, texts string
}

var (
	cmdlets = map[string]cmdlet{
		"get-childitem":  {listsNames, "directory file force hidden name recurse", "depth exclude filter include"},
		"get-item":       {listsNames, "force", ""},
		"resolve-path":   {listsNames, "relative", ""},
		"test-path":      {listsNames, "", "pathtype"},
		"get-content":    {printsFiles, "raw", "encoding first head last tail totalcount"},
		"select-string":  {searches, "allmatches casesensitive list notmatch quiet simplematch", "context encoding pattern"},
		"get-location":   {takesText, "", ""},
		"measure-object": {takesText, "character line sum word", "property"},
		"select-object":  {takesText, "unique", "expandproperty first index last property skip"},
		"sort-object":    {takesText, "descending unique", "property"},
	}
	cmdletAliases = map[string]string{
		"cat": "get-content", "gc": "get-content", "type": "get-content", "dir": "get-childitem", "gci": "get-childitem",
		"ls": "get-childitem", "pwd": "get-location", "sls": "select-string",
	}
)

// meansTheSameOnWindows reports whether a script does the same in any shell
// that an agent may use there. cmd looks for a program in dir first.
func meansTheSameOnWindows(script, dir string) bool {
	local, _ := pattern{dir, []string{"git.*"}}.expand()
	return windowsCommon.MatchString(script) && len(local) == 0
}

// A powerShellWord is a word that remembers its quotes, which make text of a parameter's name.
type powerShellWord struct {
	text   string
	quoted bool
}

func (c *command) powerShell(script, dir string) error {
	script = strings.TrimSpace(script)
	if script == "" || controlCharacter.MatchString(script) {
		return errUnknown
	}
	var words []powerShellWord
	var line pipeline
	afterWord := false
	for rest := script + "\n"; rest != ""; {
		token := powerShellToken.FindStringSubmatch(rest)
		if token == nil {
			return errUnknown
		}
		operator, bare, quoted := token[2], token[3], token[4]+token[5]
		touchesWord := afterWord && operator == "" && rest[0] != ' ' && rest[0] != '\t'
		escapesQuote := strings.HasSuffix(quoted, `\`) && strings.ContainsAny(quoted, " \t")
		if touchesWord || escapesQuote || splitOption.MatchString(bare) {
			return errUnknown
		}
		rest, afterWord = rest[len(token[0]):], operator == ""
		switch {
		case bare+quoted != "":
			words = append(words, powerShellWord{bare + quoted, bare == ""})
		case operator != "" && len(words) > 0:
			if err := c.powerShellCall(words, dir, &line); err != nil {
				return err
			}
			if words, line.piped = nil, true; operator != "|" {
				line = pipeline{}
			}
		}
	}
	return nil
}

// A pipeline is what the calls so far hand to the next.
type pipeline struct {
	piped  bool
	listed []word // files, which Select-String opens
}

func (c *command) powerShellCall(words []powerShellWord, dir string, line *pipeline) error {
	name := strings.ToLower(words[0].text)
	if words[0].quoted {
		return errUnknown
	}
	if name == "git" || name == "rg" || line.piped && (name == "head" || name == "tail") {
		native := call{name: name, dir: dir, piped: line.piped}
		for _, w := range words[1:] {
			if strings.HasPrefix(w.text, "~") || strings.HasPrefix(w.text, `\\`) {
				return errUnknown
			}
			native.args = append(native.args, word{text: w.text})
		}
		return c.program(native)
	}
	if full, ok := cmdletAliases[name]; ok {
		name = full
	}
	usage, known := cmdlets[name]
	if !known {
		return errUnknown
	}
	files, err := usage.files(words[1:], c.scope.Home)
	switch {
	case err != nil:
		return err
	case usage.operands == takesText:
	case usage.operands == searches:
		c.reads(dir, slices.Concat(files, line.listed), c.scope.linkedTree)
	case line.piped: // it would take paths from its input
		return errUnknown
	case usage.operands == listsNames:
		line.listed = orWorkingFolder(files)
		c.reads(dir, line.listed, c.scope.file)
	default:
		c.reads(dir, files, c.scope.tree)
	}
	return nil
}

// files returns the arguments that name files.
func (usage cmdlet) files(args []powerShellWord, home string) (files []word, err error) {
	var named, positional []string
	hasPattern := false
	for i := 0; i < len(args); i++ {
		name, isParameter := strings.CutPrefix(strings.ToLower(args[i].text), "-")
		switch {
		case !isParameter || args[i].quoted:
			positional = append(positional, args[i].text)
		case slices.Contains(strings.Fields(usage.switches), name):
		case i+1 == len(args):
			return nil, errUnknown
		case name == "path" || name == "literalpath":
			i++
			named = append(named, args[i].text)
		case name == "erroraction" || slices.Contains(strings.Fields(usage.texts), name):
			i++
			hasPattern = hasPattern || name == "pattern"
			if name == "filter" && strings.ContainsAny(args[i].text, `/\`) {
				return nil, errUnknown
			}
		default:
			return nil, errUnknown
		}
	}
	if usage.operands == searches && !hasPattern && len(positional) > 0 {
		positional = positional[1:]
	}
	for _, path := range append(named, positional...) {
		hasForeignDrive := strings.Contains(path, ":") && filepath.VolumeName(path) == ""
		if notAFile.MatchString(path) || hasForeignDrive {
			return nil, errUnknown
		}
		if strings.HasPrefix(path, "~") {
			path = home + path[1:]
		}
		path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/"))
		files = append(files, word{text: path, wild: wildcard.MatchString(filepath.ToSlash(path))})
	}
	return files, nil
}
