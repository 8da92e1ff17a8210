package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// shows is what a Git command prints.
type shows int

const (
	showsNames   shows = iota // of commits, branches and files
	showsHistory              // and changes, if an option asks for them
	showsChanges
	showsFiles // whole, as cat does
)

// A gitCommand is the part of a subcommand's usage that only reads. Git takes
// any start of an option's name for the option, so only whole names are known.
type gitCommand struct {
	shows shows
	usage program
}

const (
	diffShort = "BCDG:MRS:U:Wabpsuwz"
	diffLong  = "abbrev binary cached check color color-moved color-words compact-summary diff-algorithm= diff-filter= dirstat dst-prefix= " +
		"exit-code find-copies find-renames full-index function-context histogram ignore-all-space ignore-blank-lines ignore-cr-at-eol " +
		"ignore-space-at-eol ignore-space-change ignore-submodules inter-hunk-context= merge-base minimal name-only name-status no-color " +
		"no-ext-diff no-patch no-prefix no-renames no-textconv numstat patch patch-with-stat patience pickaxe-regex quiet raw relative shortstat " +
		"src-prefix= staged stat summary text unified word-diff word-diff-regex= "
	logShort = "0123456789EFL:Pcgin:"
	logLong  = "abbrev-commit after= all all-match ancestry-path author= before= boundary branches cc cherry cherry-mark cherry-pick committer= " +
		"count date= date-order decorate extended-regexp first-parent fixed-strings follow format full-history graph grep= invert-grep left-only " +
		"left-right max-count= max-parents merges min-parents no-abbrev-commit no-decorate no-merges no-notes no-walk not oneline parents pretty " +
		"regexp-ignore-case remotes reverse right-only simplify-by-decoration since= skip= source tags topo-order until= "
	refLong = "color contains format= list merged no-color no-contains no-merged points-at= sort= "
)

var (
	logUsage = program{short: logShort + diffShort, long: logLong + diffLong}

	gitCommands = map[string]gitCommand{
		"diff":       {showsChanges, program{short: diffShort, long: diffLong + "no-index"}},
		"show":       {showsChanges, logUsage},
		"diff-tree":  {showsChanges, program{short: diffShort + "r", long: diffLong + "no-commit-id root"}},
		"log":        {showsHistory, logUsage},
		"stash list": {showsNames, program{short: "0123456789n:", long: "date= format oneline pretty"}},

		"branch":       {showsNames, program{short: "alrv", long: refLong + "all remotes show-current verbose"}},
		"check-ignore": {showsNames, program{short: "nqv", long: "quiet verbose"}},
		"describe":     {showsNames, program{long: "abbrev all always contains dirty exact-match first-parent long match= tags"}},
		"for-each-ref": {showsNames, program{long: refLong + "count="}},
		"ls-files": {showsNames, program{short: "cdikmostuvz", long: "cached deleted directory eol error-unmatch exclude-standard full-name " +
			"ignored modified others stage unmerged"}},
		"ls-tree":    {showsNames, program{short: "dlrtz", long: "abbrev full-name full-tree long name-only"}},
		"merge-base": {showsNames, program{short: "a", long: "all fork-point is-ancestor"}},
		"remote":     {showsNames, program{short: "v", long: "verbose"}},
		"rev-list":   {showsNames, program{short: "0123456789in:", long: logLong}},
		"rev-parse": {showsNames, program{short: "q", long: "abbrev-ref absolute-git-dir git-common-dir git-dir is-bare-repository " +
			"is-inside-work-tree is-shallow-repository quiet short show-cdup show-prefix show-toplevel symbolic-full-name verify"}},
		"shortlog": {showsNames, program{short: "0123456789ens", long: logLong + "email numbered summary"}},
		"show-ref": {showsNames, program{short: "dqs", long: "hash head heads quiet tags verify"}},
		"status": {showsNames, program{short: "bsu:z", long: "ahead-behind branch ignore-submodules ignored long no-ahead-behind no-renames " +
			"porcelain renames short show-stash untracked-files"}},
		"tag": {showsNames, program{short: "0123456789ln", long: refLong}},

		"blame":    {showsFiles, program{short: "CL:Mefhlnpstw", long: "abbrev date= line-porcelain porcelain show-email"}},
		"cat-file": {showsFiles, program{short: "epst"}},
		"grep": {showsFiles, program{short: "0123456789A:B:C:EFGHILPWace:hilm:nopqvwz", long: grepLong +
			"all-match and break cached extended-regexp full-name heading max-depth= name-only no-color not or perl-regexp"}},
	}

	// A command that is given one of these options shows changes.
	patchOptions = strings.Fields("L U W c p u binary cc check color-words function-context patch patch-with-stat unified word-diff word-diff-regex")
	// A command that is given one of these shows none, unless it has one of the above.
	summaryOptions = strings.Fields("s name-only name-status no-patch numstat quiet raw shortstat stat")

	plainGlobalOptions = strings.Fields("-P --no-pager --no-optional-locks --literal-pathspecs")
	plainGlobalSetting = regexp.MustCompile(`^(?:(?i:color\.\w+|core\.quotepath)=\w+|core\.pager=cat)$`)
)

// A gitCall is a reading command, taken apart.
type gitCall struct {
	name string
	gitCommand
	dir     string
	options map[string]bool
	// operands come before "--", and pathspecs after it. values belong to options.
	operands, pathspecs, values []word
}

func (c *command) git(call call) error {
	g, err := parseGit(call)
	if err != nil {
		return err
	}
	c.usesGit = true
	if c.reaches(c.scope.file(g.dir)); c.reach != Inside {
		return nil
	}
	repo, err := c.safeRepository(g.dir)
	if err != nil {
		return err
	}
	if g.name == "diff" && g.comparesFiles(repo) {
		c.reads(g.dir, g.words(), c.scope.linkedTree)
	}
	if repo == nil {
		return nil
	}
	namesContent := g.shows != showsNames && repo.namesContent(g.revisions())
	c.printsFiles = c.printsFiles || g.shows == showsFiles || g.options["L"] || namesContent
	if g.name == "blame" { // it prints the file in the working tree, and quotes a bad line of this one
		c.reads(g.dir, g.words(), c.scope.file)
		for _, s := range repo.settings {
			if s.key == "blame.ignorerevsfile" {
				c.reaches(c.scope.file(paths.Absolute(repo.top, c.scope.Home, s.value)))
			}
		}
	}
	seesWholeTree := c.scope.file(repo.top) == Inside
	if !seesWholeTree && (namesContent || g.showsText() && !g.isLimited(c.scope)) {
		c.reaches(Outside)
		c.hint = `the folder is only a part of its repository, so end Git's arguments with "-- ."`
	}
	return nil
}

func parseGit(call call) (*gitCall, error) {
	g := &gitCall{dir: call.dir, options: map[string]bool{}}
	args := call.args
	for len(args) > 1 && strings.HasPrefix(args[0].text, "-") {
		switch option, value := args[0].text, args[1]; {
		case slices.Contains(plainGlobalOptions, option):
			args = args[1:]
		case option == "-c" && plainGlobalSetting.MatchString(value.text):
			args = args[2:]
		case option == "-C" && !value.wild:
			g.dir, args = absolute(g.dir, value.text), args[2:]
		default:
			return nil, errUnknown
		}
	}
	if len(args) == 0 {
		return nil, errUnknown
	}
	g.name, args = args[0].text, args[1:]
	if g.name == "stash" && len(args) > 0 {
		g.name, args = "stash "+args[0].text, args[1:]
	}
	var known bool
	if g.gitCommand, known = gitCommands[g.name]; !known {
		return nil, errUnknown
	}
	if err := g.parseArguments(args); err != nil {
		return nil, err
	}
	// Given a name, these make something of that name, unless they are told to list.
	if g.name == "branch" || g.name == "tag" || g.name == "remote" {
		lists := g.options["l"] || g.options["list"] || g.options["contains"] || g.options["merged"] || g.options["no-merged"]
		return g, unknownIf(!lists && len(g.operands)+len(g.pathspecs) > 0)
	}
	return g, nil
}

// parseArguments takes no word that starts with "-" for a value or a path, so
// that a mistake about one option cannot hide another.
func (g *gitCall) parseArguments(args []word) (err error) {
	afterDashes, needsValue := false, false
	for _, arg := range args {
		isOption := strings.HasPrefix(arg.text, "-")
		switch {
		case isOption && (needsValue || afterDashes || arg.wild || arg.text == "-"):
			return errUnknown
		case arg.text == "--":
			afterDashes = true
		case isOption:
			if needsValue, err = g.usage.option(arg.text, g.options); err != nil {
				return err
			}
			if strings.HasPrefix(arg.text, "--relative=") {
				return errUnknown
			}
			// -U and -u take a value only in the same word.
			needsValue = needsValue && !strings.HasSuffix(arg.text, "U") && g.name != "status"
		case afterDashes:
			g.pathspecs = append(g.pathspecs, arg)
		case arg.wild: // a file's name can read as a revision
			return errors.New(`put "--" before a path with wildcards`)
		case needsValue:
			g.values, needsValue = append(g.values, arg), false
		default:
			g.operands = append(g.operands, arg)
		}
	}
	return nil
}

func (g *gitCall) words() []word { return slices.Concat(g.operands, g.pathspecs) }

// revisions returns the operands that may name an object.
func (g *gitCall) revisions() []string {
	if startsWithPattern := g.name == "grep" && !g.options["e"] && !g.options["regexp"]; startsWithPattern && len(g.operands) > 0 {
		return texts(g.operands[1:])
	}
	return texts(g.operands)
}

func (g *gitCall) hasAny(options []string) bool {
	return slices.ContainsFunc(options, func(name string) bool { return g.options[name] })
}

// showsText reports whether the command may print lines of files.
func (g *gitCall) showsText() bool {
	switch g.shows {
	case showsHistory:
		return g.hasAny(patchOptions)
	case showsChanges:
		return g.hasAny(patchOptions) || !g.hasAny(summaryOptions)
	}
	return g.shows == showsFiles
}

// comparesFiles reports whether git diff may read its operands from the disk,
// tracked or not. It does so by itself if one is written as outside the tree.
func (g *gitCall) comparesFiles(repo *repository) bool {
	if repo == nil || g.options["no-index"] {
		return true
	}
	prefix, _ := paths.Below(repo.top, repo.dir)
	return slices.ContainsFunc(slices.Concat(g.words(), g.values), func(w word) bool {
		if isRooted(filepath.FromSlash(w.text)) {
			return !holds(repo.top, w.text) || slices.Contains(paths.Split(w.text), "..")
		}
		mayMatchParent := w.wild && (strings.HasPrefix(w.text, ".") || strings.Contains(w.text, "/."))
		return mayMatchParent || !filepath.IsLocal(filepath.Join(".", filepath.Join(prefix...), w.text))
	})
}

// isLimited reports whether the command shows only files within the scope.
func (g *gitCall) isLimited(s *Scope) bool {
	if g.name == "cat-file" || g.name == "diff-tree" || g.options["follow"] || g.options["L"] && g.shows == showsHistory {
		return false
	}
	if g.name == "blame" {
		return true
	}
	isOutside := func(w word) bool {
		return strings.HasPrefix(w.text, ":") || s.file(absolute(g.dir, w.text)) != Inside
	}
	if g.name == "grep" { // it starts at the working folder, unless a word leads elsewhere
		return !slices.ContainsFunc(g.words(), isOutside)
	}
	isFile := func(w word) bool { return exists(absolute(g.dir, w.text)) }
	hasPaths := len(g.pathspecs) > 0 || slices.ContainsFunc(g.operands, func(w word) bool { return isFile(w) && strings.HasPrefix(w.text, ".") })
	return g.options["relative"] || hasPaths && !slices.ContainsFunc(g.words(), isOutside)
}

// safeRepository returns the repository that dir is in, or nil if there is none.
// It fails if Git's reading commands would do more there than read it.
func (c *command) safeRepository(dir string) (*repository, error) {
	if repo, ok := c.repositories[dir]; ok {
		return repo, nil
	}
	repo, err := openRepository(dir, c.scope.Env)
	if repo == nil {
		return nil, err
	}
	found, err := repo.programs(map[string]bool{})
	switch {
	case err != nil:
		return nil, err
	case len(found) > 0:
		return nil, fmt.Errorf("the repository makes Git run a program: %s", found[0])
	case !repo.ownsHistory() || !holds(repo.top, repo.dir):
		return nil, errors.New("the folder is not in the working tree of its repository")
	case slices.ContainsFunc(repo.settings, func(s setting) bool { return s.key == "diff.submodule" && s.value == "diff" }):
		return nil, errors.New("diff.submodule makes Git use the config of any repository that was ever a submodule")
	}
	c.repositories[dir] = repo
	return repo, nil
}
