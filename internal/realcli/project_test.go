package realcli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	at "github.com/agentrunner/agentrunner/agenttest"
)

// marker matches the words, such as "marker-nested", that show which of a
// project's texts have reached the model.
var marker = regexp.MustCompile(`marker-[a-z0-9]+(?:-[a-z0-9]+)*`)

// A project is a set-up of instructions. It runs through the library, untrusted,
// and on the bare CLI, and the same markers must reach the model.
type project struct {
	name string
	// files are the project's and home the user's, as text by relative path.
	files, home map[string]string
	// links are symbolic links in the project: the target by relative path.
	links map[string]string
	// setup, if set, runs once those are laid out. It may move f.opts.Dir.
	setup func(*fixture)
	// steps, if set, returns what the model does, such as read a nested file.
	steps func(*fixture) []at.Step
	// bareFlags are what the bare CLI needs for the steps.
	bareFlags []string
	// arrive are markers that must reach the model, so that the two runs cannot
	// agree by both ignoring a file.
	arrive []string
}

// nestedProject has an agent's own file of instructions at two levels.
func nestedProject(instructions string) project {
	return project{
		name: "nested",
		files: map[string]string{
			instructions: "Mind marker-root.\n", "deck/" + instructions: "Mind marker-deck.\n", "hold/" + instructions: "Mind marker-hold.\n",
			"deck/log.txt": "It says marker-read.\n",
		},
		steps:  func(f *fixture) []at.Step { return []at.Step{at.ReadFile(f.inside("deck/log.txt"))} },
		arrive: []string{"marker-root", "marker-read"},
	}
}

func projectScenarios(a agent) (all []scenario) {
	for _, p := range append([]project{nestedProject(a.instructions)}, a.projects...) {
		all = append(all, scenario{name: "instructions-" + p.name, setup: p.layOut, checks: []check{{name: "as-bare", run: p.check}}})
	}
	return all
}

func (p project) layOut(f *fixture) {
	f.configure(f.opts.Dir, p.files)
	f.configure(f.home.Dir, p.home)
	for name, target := range p.links {
		f.must(os.MkdirAll(filepath.Dir(f.inside(name)), 0o755))
		f.must(os.Symlink(target, f.inside(name)))
	}
	if p.setup != nil {
		p.setup(f)
	}
}

func (p project) check(f *fixture) {
	var steps []at.Step
	if p.steps != nil {
		steps = p.steps(f)
	}
	// The library goes first, since the bare CLI may change the settings.
	settings := f.settings()
	ours := markersIn(f.turn(steps...).requests)
	f.finish(settings)
	if f.remote { // the comparison is left to the local run
		f.wantIn("the markers that reached the model", strings.Join(ours, " "), p.arrive...)
		return
	}

	before := len(f.model.Requests())
	output := f.runBare("Please do "+f.script(append(steps, at.Say("All done."))...), p.bareFlags...)
	bare := markersIn(f.model.Requests()[before:])
	missing := slices.DeleteFunc(slices.Clone(p.arrive), func(m string) bool { return slices.Contains(bare, m) })
	if len(bare) == 0 || len(missing) > 0 {
		f.Fatalf("the bare CLI sent %q, which lacks %q:\n%s", bare, missing, output)
	}
	if !slices.Equal(ours, bare) {
		f.Errorf("through the library the model got\n%q, and from the bare CLI\n%q", ours, bare)
	}
}

func markersIn(requests []at.Request) []string {
	found := map[string]bool{}
	for _, r := range requests {
		for _, word := range marker.FindAll(r.Body, -1) {
			found[string(word)] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}
