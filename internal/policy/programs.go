package policy

import (
	"regexp"
	"slices"
	"strings"
)

// operands says what a program does with the arguments that are not options.
type operands int

const (
	takesText    operands = iota // it opens no file
	takesNothing                 // an operand would be a file to write
	printsFiles                  // or its input, given none
	printsTrees                  // and follows the links in a folder
	listsNames                   // of the working folder, given none
	searches                     // for the first operand, in the others
)

// A program is the part of a command's usage that only reads. An option that
// writes, runs something or names a file is left out.
type program struct {
	operands operands
	// short has the letters of the options, with ":" after one that takes a value.
	short string
	// long has the names of the options, with "=" after one that needs a value.
	long string
}

const grepLong = "after-context= before-context= context= max-count= regexp= color count files-with-matches files-without-match " +
	"fixed-strings ignore-case invert-match line-number line-regexp no-filename no-messages null only-matching quiet text with-filename word-regexp "

var grep = program{searches, "0123456789A:B:C:EFGHILPRZabce:hilm:noqrsvwxz",
	grepLong + "binary-files= exclude= exclude-dir= include= extended-regexp perl-regexp recursive"}

var programs = map[string]program{
	"basename": {takesText, "as:", ""},
	"dirname":  {takesText, "", ""},
	"id":       {takesText, "Ggnru", ""},
	"pwd":      {takesText, "LP", ""},
	"tr":       {takesText, "Ccds", ""},
	"uname":    {takesText, "aimnoprsv", ""},
	"which":    {takesText, "a", ""},
	"whoami":   {takesText, "", ""},
	"uniq":     {takesNothing, "cdf:is:u", "count"},

	"cat":       {printsFiles, "AETbenstuv", "number"},
	"cmp":       {printsFiles, "bln:s", "silent"},
	"cut":       {printsFiles, "b:c:d:f:s", "bytes= characters= complement delimiter= fields="},
	"diff":      {printsTrees, "BNU:abcipqrsuwy", "brief color recursive unified"},
	"file":      {printsFiles, "Lbi", "brief mime mime-type"},
	"head":      {printsFiles, "0123456789c:n:qv", "bytes= lines="},
	"jq":        {printsFiles, "CMRSacejnrs", "compact-output raw-output slurp sort-keys"},
	"md5sum":    {printsFiles, "b", ""},
	"nl":        {printsFiles, "b:i:n:s:v:w:", ""},
	"od":        {printsFiles, "A:N:abcdj:ot:vx", ""},
	"sed":       {printsFiles, "En", ""},
	"sha1sum":   {printsFiles, "b", ""},
	"sha256sum": {printsFiles, "b", ""},
	"sort":      {printsFiles, "MVbdfghk:nrst:uz", ""},
	"tac":       {printsFiles, "", ""},
	"tail":      {printsFiles, "0123456789c:n:qrv", "bytes= lines="},
	"wc":        {printsFiles, "Lclmw", "bytes chars lines words"},

	"df":       {listsNames, "HPTahik", ""},
	"du":       {listsNames, "abcd:hkmsx", "apparent-size exclude= max-depth="},
	"ls":       {listsNames, "1ACFGRSUXacdghiklmnoprstuvx", "all almost-all color full-time group-directories-first human-readable sort= time-style="},
	"readlink": {listsNames, "efmn", ""},
	"realpath": {listsNames, "ems", ""},
	"stat":     {listsNames, "Lc:ft", "format= printf="},
	"tree":     {listsNames, "CFI:L:P:adfhins", "charset= dirsfirst gitignore noreport prune"},

	"grep": grep, "egrep": grep, "fgrep": grep,
	"rg": {searches, "0.A:B:C:FHILM:NPST:Uabcd:e:g:ij:lm:nopqr:st:uvwx", grepLong + "case-sensitive color= column count-matches crlf files follow " +
		"glob= heading hidden iglob= json max-columns= max-columns-preview max-depth= max-filesize= multiline multiline-dotall no-config no-heading " +
		"no-ignore no-ignore-vcs no-line-number pcre2 pretty replace= smart-case sort= sortr= stats trim type= type-list type-not= version vimgrep"},
}

var (
	sedAddress = `(?:\d+|\$|/[^/\\\[\n]*/)`
	// scripts says which first operand a program may be given, if that is a script.
	scripts = map[string]func(string) bool{
		"sed": regexp.MustCompile(`^(?:` + sedAddress + `(?:,(?:\+\d+|` + sedAddress + `))?p;? ?)+$`).MatchString,
		"jq":  func(script string) bool { return !jqBeyondInput.MatchString(script) },
	}
	jqBeyondInput = regexp.MustCompile(`(?:^|[^.\w]|\.\.)(?:env|ENV|import|include|modulemeta)\b`)
	// plainFormat has no conversion with which a shell's printf sets a variable.
	plainFormat = regexp.MustCompile(`^(?:[^%\\]|\\[nt\\]|%%|%-?\d*s)*$`)
	dateUsage   = regexp.MustCompile(`^(?:-u|-R|-I\w*|\+.*)$`)
)

// program analyses one call.
func (c *command) program(call call) error {
	args := texts(call.args)
	switch call.name {
	case ":", "true", "false", "echo":
		c.reads(call.dir, slices.DeleteFunc(slices.Clone(call.args), func(w word) bool { return !w.wild }), c.scope.file)
		return nil
	case "printf":
		setsVariable := len(args) == 0 || strings.HasPrefix(args[0], "-") && !strings.HasPrefix(args[0], "---")
		return unknownIf(setsVariable || !plainFormat.MatchString(args[0]) || hasWildcards(call.args))
	case "date":
		return unknownIf(hasWildcards(call.args) || slices.ContainsFunc(args, func(arg string) bool { return !dateUsage.MatchString(arg) }))
	case "find":
		return c.find(call)
	case "git":
		return c.git(call)
	}
	p, known := programs[call.name]
	if !known {
		return errUnknown
	}
	options, operands, err := p.parse(call.args)
	if err != nil {
		return err
	}
	if accepts := scripts[call.name]; accepts != nil {
		if len(operands) == 0 || operands[0].wild || !accepts(operands[0].text) {
			return errUnknown
		}
		operands = operands[1:]
	}
	switch p.operands {
	case takesText:
		return unknownIf(hasWildcards(operands))
	case takesNothing:
		return unknownIf(len(operands) > 0)
	case printsFiles:
		c.reads(call.dir, operands, c.scope.tree)
	case printsTrees:
		c.reads(call.dir, operands, c.scope.linkedTree)
	case listsNames:
		c.reads(call.dir, orWorkingFolder(operands), c.scope.file)
	case searches:
		return c.search(call, options, operands)
	}
	return nil
}

func (c *command) search(call call, options map[string]bool, operands []word) error {
	isRipgrep := call.name == "rg"
	if hasPattern := options["e"] || options["regexp"] || options["files"]; !hasPattern && len(operands) > 0 {
		if operands[0].wild {
			return errUnknown
		}
		operands = operands[1:]
	}
	recursive := options["r"] || options["R"] || options["recursive"]
	follows := options["R"]
	if isRipgrep {
		recursive, follows = !call.piped || options["files"], options["L"] || options["follow"]
	}
	if recursive {
		operands = orWorkingFolder(operands)
	}
	if follows {
		c.reads(call.dir, operands, c.scope.linkedTree)
	} else {
		c.reads(call.dir, operands, c.scope.tree)
	}
	return nil
}

// parse returns the names of the options that are set, and the operands.
func (p program) parse(args []word) (options map[string]bool, operands []word, err error) {
	options = map[string]bool{}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg.text == "--" {
			return options, append(operands, args[i+1:]...), nil
		}
		if !strings.HasPrefix(arg.text, "-") || arg.text == "-" {
			operands = append(operands, arg)
			continue
		}
		needsValue, err := p.option(arg.text, options)
		if err != nil || arg.wild {
			return nil, nil, errUnknown
		}
		if !needsValue {
			continue
		}
		if i++; i == len(args) || args[i].wild {
			return nil, nil, errUnknown
		}
		// On macOS most programs take all that follows a file for files.
		if len(operands) > 0 && p.operands != searches {
			operands = append(operands, args[i])
		}
	}
	return options, operands, nil
}

// option adds the options in one argument to set, and reports whether the next
// argument is a value.
func (p program) option(arg string, set map[string]bool) (needsValue bool, err error) {
	if long, isLong := strings.CutPrefix(arg, "--"); isLong {
		name, _, hasValue := strings.Cut(long, "=")
		known := strings.Fields(p.long)
		takesValue := slices.Contains(known, name+"=")
		set[name] = true
		return takesValue && !hasValue, unknownIf(!takesValue && !slices.Contains(known, name))
	}
	for i, letter := range arg[1:] {
		if letter == ':' || !strings.ContainsRune(p.short, letter) {
			return false, errUnknown
		}
		set[string(letter)] = true
		if strings.Contains(p.short, string(letter)+":") {
			return i+2 == len(arg), nil
		}
	}
	return false, nil
}

var (
	findFlags = strings.Fields("( ) ! -a -and -o -or -not -depth -empty -executable -false -ls -print -print0 -prune -quit -readable -true -xdev")
	findTests = strings.Fields("-iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name -path -perm -printf -regex -regextype -size -type -wholename")
)

func (c *command) find(call call) error {
	var starts []word
	args := call.args
	for len(args) > 0 && !strings.HasPrefix(args[0].text, "-") && !slices.Contains(findFlags, args[0].text) {
		starts, args = append(starts, args[0]), args[1:]
	}
	c.reads(call.dir, orWorkingFolder(starts), c.scope.file)
	for i := 0; i < len(args); i++ {
		if slices.Contains(findTests, args[i].text) {
			i++
		} else if !slices.Contains(findFlags, args[i].text) {
			return errUnknown
		}
	}
	return unknownIf(hasWildcards(args))
}

func orWorkingFolder(operands []word) []word {
	if len(operands) == 0 {
		return []word{{text: "."}}
	}
	return operands
}

func hasWildcards(words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool { return w.wild })
}

func unknownIf(unknown bool) error {
	if unknown {
		return errUnknown
	}
	return nil
}
