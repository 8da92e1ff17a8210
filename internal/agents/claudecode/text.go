package claudecode

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

const (
	maxText        = 1 << 20 // bytes after which no further file is added at one time
	maxImportDepth = 4
	// maxPart is less than Claude Code takes from one hook before it shows only the start.
	maxPart = 9000
)

// Text is what Claude Code would show the model of a project that it had loaded:
// its instructions, and a list of its skills.
type Text struct {
	// AtStart belongs in the system prompt.
	AtStart string
	// Subagents are the project's, by name, with nothing that runs.
	Subagents map[string]Subagent
	// Readable are the places of the skills in AtStart.
	Readable []string
	// Commands are those skills. Claude Code passes "/name" on to the model, which knows them.
	Commands []agentrunner.Command

	dir, root string // the working folder, and its repository's or the same
	config    string // the user's folder, which Claude Code reads by itself
	// importsOutside means that the user lets an import leave dir.
	importsOutside bool
	withheld       []string // globs of absolute paths
	skillOverrides map[string]any
	// usesAgentsFile means that there is no CLAUDE.md in dir or above it.
	usesAgentsFile bool
	first          *reading

	mu       sync.Mutex          // guards withheld, readings, and each of those
	readings map[string]*reading // by subagent; "" is the main thread
}

// A reading is what one thread of the conversation has been given.
type reading struct {
	*Text
	seen    map[string]bool // files and folders
	waiting []conditional
	parts   []string // that are yet to be handed over

	out      strings.Builder
	imported []string // files, as written and as resolved
	commands []agentrunner.Command
	skipped  []string
	err      error
}

// A conditional is text that is due once the model reaches a file that matches.
type conditional struct {
	globs []string
	add   func(*reading)
}

// load reads all that the model gets at the start. folders are those whose skills
// and subagents count, nearest first.
func (t *Text) load(folders []string) (skipped []string, err error) {
	r := &reading{Text: t, seen: map[string]bool{}}
	lineage := project.Lineage(t.dir)
	t.usesAgentsFile = !slices.ContainsFunc(lineage, t.hasClaudeFile)
	for _, folder := range slices.Backward(lineage) {
		r.addInstructions(folder)
	}
	t.Subagents = map[string]Subagent{}
	for _, folder := range folders {
		if !t.isUsers(folder) {
			t.Readable = append(t.Readable, r.addSkills(folder)...)
			r.addSubagents(folder)
			r.noteUnloaded(folder)
		}
	}
	t.AtStart, t.Commands, t.first = r.out.String(), r.commands, r
	return r.skipped, r.err
}

// withhold keeps more files out of the text that is yet to come. It returns one
// that AtStart has imported already, or "".
func (t *Text) withhold(globs []string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.withheld = append(t.withheld, globs...)
	for _, file := range t.first.imported {
		if matchesAny(globs, file) {
			return file
		}
	}
	return ""
}

// Next notes that a thread has reached files, and returns the next part of the
// text that is due for them, or "".
func (t *Text) Next(thread string, files []string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.readingLocked(thread)
	for _, file := range files {
		r.reach(filepath.Clean(file))
	}
	for rest := r.out.String(); rest != ""; {
		end := len(rest)
		if end > maxPart {
			end = partEnd(rest)
		}
		r.parts, rest = append(r.parts, rest[:end]), rest[end:]
	}
	r.out.Reset()
	if len(r.parts) == 0 {
		return ""
	}
	part := r.parts[0]
	r.parts = r.parts[1:]
	return part
}

// partEnd returns where to cut a long text: after a line, or else between characters.
func partEnd(text string) int {
	if end := strings.LastIndexByte(text[:maxPart], '\n'); end > 0 {
		return end + 1
	}
	end := maxPart
	for end > maxPart-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}

// Forget makes all text but AtStart due again, as it is after a compaction.
func (t *Text) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readings = nil
}

// maxThreads bounds the subagents that are kept track of.
const maxThreads = 256

func (t *Text) readingLocked(thread string) *reading {
	if t.readings == nil || len(t.readings) > maxThreads {
		t.readings = map[string]*reading{}
	}
	if t.readings[thread] == nil {
		t.readings[thread] = &reading{Text: t, seen: maps.Clone(t.first.seen), waiting: slices.Clone(t.first.waiting)}
	}
	return t.readings[thread]
}

// reach adds the text of the folders between dir and a file, and what waits for it.
func (r *reading) reach(file string) {
	below, inside := paths.Below(r.dir, filepath.Dir(file))
	if !inside {
		return
	}
	for depth := range below {
		if folder := filepath.Join(r.dir, filepath.Join(below[:depth+1]...)); !r.seen[folder] {
			r.seen[folder] = true
			r.addInstructions(folder)
			r.addSkills(folder)
		}
	}
	waiting := r.waiting
	r.waiting = nil
	for _, c := range waiting {
		if matchesAny(c.globs, file) {
			c.add(r)
		} else {
			r.waiting = append(r.waiting, c)
		}
	}
}

// addWhenDue calls add at once, unless d names the paths below folder that it is for.
func (r *reading) addWhenDue(d document, folder string, add func(*reading)) {
	patterns := d.list("paths")
	if len(patterns) == 0 || slices.Contains(patterns, "**") {
		add(r)
		return
	}
	c := conditional{add: add}
	for _, pattern := range patterns {
		c.globs = append(c.globs, globsBelow(folder, atAnyDepth(pattern))...)
	}
	r.waiting = append(r.waiting, c)
}

func matchesAny(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return project.MatchesGlob(paths.Fold(glob), paths.Fold(filepath.ToSlash(file)))
	})
}

func (t *Text) isUsers(folder string) bool {
	return project.SameFolder(filepath.Join(folder, ".claude"), t.config)
}

func (t *Text) claudeFiles(folder string) []string {
	if t.isUsers(folder) {
		return []string{"CLAUDE.md", "CLAUDE.local.md"}
	}
	return []string{"CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"}
}

func (t *Text) hasClaudeFile(folder string) bool {
	return slices.ContainsFunc(t.claudeFiles(folder), func(name string) bool { return project.Exists(filepath.Join(folder, name)) })
}

// boundary returns the folder that no link or import of folder's files may leave.
func (t *Text) boundary(folder string) string {
	if _, inProject := paths.Below(t.root, folder); inProject {
		return t.root
	}
	return folder
}

func (r *reading) addInstructions(folder string) {
	names, boundary := r.claudeFiles(folder), r.boundary(folder)
	if r.usesAgentsFile && !r.hasClaudeFile(folder) {
		names = []string{"AGENTS.md", ".claude/AGENTS.md"}
	}
	for _, name := range names {
		if d, ok := r.read(boundary, filepath.Join(folder, name)); ok {
			r.addFile(d, boundary, 0)
		}
	}
	if r.isUsers(folder) {
		return
	}
	for _, d := range r.readAll(boundary, filepath.Join(folder, ".claude", "rules")) {
		r.addWhenDue(d, folder, func(r *reading) { r.addFile(d, boundary, 0) })
	}
}

// importable are the kinds of file that Claude Code takes for text.
var importable = strings.Fields(`.adoc .astro .bash .bat .c .cc .cfg .cjs .clj .cmake .conf .cpp .cs .css .csv .cts .dart .diff .env .erl
	.ex .exs .fish .go .gql .gradle .graphql .h .hpp .hs .htm .html .ini .java .js .json .jsonc .jsx .kt .kts .less .lock .log .lua .markdown
	.md .mdc .mdx .mjs .ml .mts .org .patch .php .pl .properties .proto .ps1 .py .pyi .r .rb .rs .rst .sass .scala .scss .sh .sql .svelte
	.swift .tex .text .toml .ts .tsx .txt .vue .xml .yaml .yml .zsh`)

// addFile adds a file and those that it imports.
func (r *reading) addFile(d document, boundary string, depth int) {
	text, prose := d.visible()
	if text == "" || r.out.Len() > maxText {
		return
	}
	r.out.WriteString("Project instructions from " + d.path + ":\n\n" + text + "\n\n")
	if depth == maxImportDepth {
		return
	}
	if !r.importsOutside {
		boundary = r.dir
	}
	for _, name := range imports(prose) {
		extension := strings.ToLower(filepath.Ext(strings.TrimPrefix(filepath.Base(name), ".")))
		if extension != "" && !slices.Contains(importable, extension) {
			continue
		}
		if strings.HasPrefix(name, "~") {
			r.skipped = append(r.skipped, "@"+name+" in "+paths.Short(r.dir, d.path))
			continue
		}
		if imported, ok := r.read(boundary, paths.Absolute(filepath.Dir(paths.Real(d.path)), "", name)); ok {
			r.imported = append(r.imported, filepath.Clean(imported.path), paths.Real(imported.path))
			r.addFile(imported, boundary, depth+1)
		}
	}
}

// read returns a file, unless it has been read, is withheld or is out of bounds.
func (r *reading) read(boundary, path string) (d document, ok bool) {
	if filepath.VolumeName(path) != filepath.VolumeName(boundary) { // a look at a Windows share sends it credentials
		return d, false
	}
	real := paths.Real(path)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || r.seen[real] || !r.inBounds(boundary, path) {
		return d, false
	}
	if matchesAny(r.withheld, filepath.Clean(path)) || matchesAny(r.withheld, real) {
		return d, false
	}
	text, ok := project.ReadInside(boundary, real)
	if !ok {
		r.skipped = append(r.skipped, paths.Short(r.dir, path)+", which cannot be read")
	}
	r.seen[real] = true
	return parseDocument(path, text), ok
}

func (r *reading) inBounds(boundary, path string) bool {
	inside := paths.Within(boundary, path)
	if !inside {
		r.skipped = append(r.skipped, paths.Short(r.dir, filepath.Clean(path))+", which leads outside "+boundary)
	}
	return inside
}

// entries returns what is in a folder, unless it has been listed or is out of bounds.
func (r *reading) entries(boundary, folder string) []fs.DirEntry {
	key := paths.Real(folder) + string(filepath.Separator)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || r.seen[key] || !r.inBounds(boundary, folder) {
		return nil
	}
	r.seen[key] = true
	entries, err := os.ReadDir(folder)
	r.err = errors.Join(r.err, err)
	return entries
}

// readAll returns the Markdown files in a folder and below it, through links.
func (r *reading) readAll(boundary, folder string) (all []document) {
	for _, entry := range r.entries(boundary, folder) {
		path := filepath.Join(folder, entry.Name())
		if filepath.Ext(path) != ".md" {
			all = append(all, r.readAll(boundary, path)...)
		} else if d, ok := r.read(boundary, path); ok {
			all = append(all, d)
		}
	}
	return all
}
