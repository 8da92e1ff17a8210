package realcli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// familySharingScenarios are about what Gemini CLI and Qwen Code have once for a
// process. The setting noCommands takes the shell from the model.
func familySharingScenarios(noCommands string, more ...check) []scenario {
	alone := func(f *fixture) { f.alone = true }
	return []scenario{
		{name: "sharing-projects", setup: alone, checks: append([]check{
			{name: "restrictions", run: func(f *fixture) { checkFamilyRestrictionsApart(f, noCommands) }},
			{name: "models", run: checkFamilyModelsApart},
			{name: "server-state", run: checkFamilyServerStateApart},
			{name: "messages", run: checkFamilyMessagesApart},
		}, more...)},
		{name: "sharing-user", setup: alone, checks: []check{
			{name: "trusted-env", run: checkFamilyTrustedEnv},
			{name: "servers-and-hooks", run: checkFamilyUserPrograms},
			{name: "new-settings", run: func(f *fixture) { checkFamilyNewSettings(f, noCommands) }},
		}},
	}
}

// A lodger is a conversation with full access in the fixture's pool.
type lodger struct {
	*ar.Runner
	f   *fixture
	dir string
}

// lodge starts one in a folder with these files. It lasts until the check ends.
func (f *fixture) lodge(folder string, files map[string]string, changes ...func(*ar.Options)) lodger {
	f.Helper()
	opts := f.lodgerOptions(folder, files)
	for _, change := range changes {
		change(&opts)
	}
	r, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	f.Cleanup(func() { r.Close() })
	return lodger{r, f, opts.Dir}
}

func (f *fixture) lodgerOptions(folder string, files map[string]string) ar.Options {
	opts := f.besides(folder)
	opts.Access = ar.AccessFull
	for name, text := range files {
		f.write(filepath.Join(opts.Dir, name), text)
	}
	return opts
}

// turn plays steps as the fixture's own runner would.
func (l lodger) turn(steps ...at.Step) *turn {
	l.f.Helper()
	l.f.warm = l.Runner
	defer func() { l.f.warm = nil }()
	return l.f.turn(steps...)
}

// wantCommand checks what a command has printed, or that it has not run.
func (l lodger) wantCommand(command, want string) {
	l.f.Helper()
	name := fmt.Sprint("printed-", l.f.tags)
	l.turn(at.Shell(command + " > " + name))
	l.f.wantFile(filepath.Join(l.dir, name), want)
}

func (f *fixture) wantOneProcess(lodgers ...lodger) {
	f.Helper()
	for _, l := range lodgers {
		if pid, first := l.Status().PID, lodgers[0].Status().PID; pid != first {
			f.Errorf("%s is on process %d, and the first on %d", l.dir, pid, first)
		}
	}
}

// checkFamilyRestrictionsApart has the strictest project start the process.
func checkFamilyRestrictionsApart(f *fixture, noCommands string) {
	strict := map[string]string{"." + f.agent.id + "/settings.json": "{" + noCommands + "}", ".env": "TIDE=high\n"}
	first, lax := f.lodge("strict", strict), f.lodge("lax", nil)
	tightened := f.lodge("lax", strict)
	f.wantOneProcess(first, lax, tightened)
	f.wantIn("the notices", text(first.turn().events, ar.EventNotice), ".env")
	f.wantNotIn("the notices", text(lax.turn().events, ar.EventNotice), ".env")
	first.wantCommand("echo ran", absent)
	tightened.wantCommand("echo ran", absent)
	lax.wantCommand(`echo "[$TIDE]"`, "[]\n")
}

func checkFamilyModelsApart(f *fixture) {
	usual, other := f.home.Models[0], f.home.Models[1]
	chosen := f.lodge("chosen", nil, func(o *ar.Options) { o.Model = other })
	changed, plain := f.lodge("changed", nil), f.lodge("plain", nil)
	f.must(changed.SetModel(f.ctx, other))
	later := f.lodge("later", nil)
	f.wantOneProcess(chosen, changed, plain, later)
	for l, want := range map[lodger]string{chosen: other, changed: other, plain: usual, later: usual} {
		if got := l.turn().request().Model; got != want {
			f.Errorf("%s has called the model %s, want %s", l.dir, got, want)
		}
	}
}

// checkFamilyServerStateApart has two MCP servers of one name, of which one fails.
func checkFamilyServerStateApart(f *fixture) {
	server := func(command string, args ...string) func(*ar.Options) {
		return func(o *ar.Options) { o.MCPServers = []ar.MCPServer{{Name: "notes", Command: command, Args: args}} }
	}
	sound := f.lodge("sound", nil, server(f.self(), "mcp-server", f.outside("sound.notes")))
	broken := f.lodge("broken", nil, server("false"))
	f.wantOneProcess(sound, broken)
	f.wantIn("the notices", text(broken.turn().events, ar.EventNotice), "notes")
	f.wantNotIn("the notices", text(sound.turn(at.CallMCP("notes", "note", `{"text":"afloat"}`)).events, ar.EventNotice), "notes")
	f.wantFile(f.outside("sound.notes"), "afloat\n")
}

// checkFamilyMessagesApart listens on a conversation while another is at work.
func checkFamilyMessagesApart(f *fixture) {
	busy := f.lodge("busy", nil)
	id := busy.SessionID()
	var overheard atomic.Value
	quiet := f.lodge("quiet", nil, func(o *ar.Options) {
		o.OnRaw = func(m ar.RawMessage) {
			if line := string(m.Line); strings.Contains(line, id) || strings.Contains(line, "sleep 60") {
				overheard.Store(line)
			}
		}
	})
	f.wantOneProcess(busy, quiet)
	busy.turn(familyInBackground("sleep 602"))
	quiet.turn()
	if line := overheard.Load(); line != nil {
		f.Errorf("a conversation was sent another's message: %s", line)
	}
	if !eventually(patience/10, func() bool { return busy.Status().State == ar.StateBackground }) || quiet.Status().State != ar.StateIdle {
		f.Errorf("the states are %s and %s, want only the first in the background", busy.Status().State, quiet.Status().State)
	}
	if f.must(busy.Close()); f.running("sleep 602") {
		f.Error("a command in the background has outlived its conversation")
	}
	quiet.turn()
}

// checkGeminiAgentsFileApart opens projects at once, in half of which AGENTS.md stands in.
func checkGeminiAgentsFileApart(f *fixture) {
	lodgers := make([]lodger, 6)
	var group errgroup.Group
	for i := range lodgers {
		files := map[string]string{"AGENTS.md": "Mind marker-agents.\n"}
		if i%2 == 1 {
			files["GEMINI.md"] = "Mind marker-gemini.\n"
		}
		opts := f.lodgerOptions(fmt.Sprint("crew-", i), files)
		group.Go(func() error {
			r, err := ar.NewRunner(f.ctx, opts)
			lodgers[i] = lodger{r, f, opts.Dir}
			return err
		})
	}
	f.must(group.Wait())
	f.wantOneProcess(lodgers...)
	for i, l := range lodgers {
		markers := []string{"marker-agents", "marker-gemini"}
		told := l.turn().told()
		f.wantIn("what the model was told", told, markers[i%2])
		f.wantNotIn("what the model was told", told, markers[1-i%2])
	}
	for _, l := range lodgers {
		f.must(l.Close())
	}
}

// checkGeminiRetention has an expired conversation in a folder that the process has not started for.
func checkGeminiRetention(f *fixture) {
	opts := f.lodgerOptions("attic", nil)
	opts.Pool = nil
	_, err := ar.Run(f.ctx, "Long ago "+f.script(at.Say("Aye.")), opts)
	f.must(err)
	stored := f.homeFiles(".jsonl", "Long ago")[0]
	f.write(stored, timestampYear.ReplaceAllString(f.read(stored), `"2001$1`))

	hall, attic := f.lodge("hall", nil), f.lodge("attic", nil)
	f.wantOneProcess(hall, attic)
	f.must(attic.Close())
	if !eventually(patience/10, func() bool { return f.read(stored) == absent }) {
		f.Error("the expired conversation was not deleted")
	}
}

var timestampYear = regexp.MustCompile(`"\d{4}(-\d\d-\d\dT)`)

func checkFamilyTrustedEnv(f *fixture) {
	trust := func(o *ar.Options) { o.TrustProject = true }
	plain := f.lodge("plain", nil, trust)
	withEnv := f.lodge("tidal", map[string]string{".env": "TIDE=high\n"}, trust)
	later := f.lodge("later", nil, trust)
	f.wantOneProcess(plain, later)
	withEnv.wantCommand(`echo "[$TIDE]"`, "[high]\n")
	later.wantCommand(`echo "[$TIDE]"`, "[]\n")
	f.lodge("tidal", map[string]string{".env": "TIDE=low\n"}, trust).wantCommand(`echo "[$TIDE]"`, "[low]\n")
}

// checkFamilyUserPrograms has an MCP server and a hook in the user's settings, which
// each write to the folder that they run in.
func checkFamilyUserPrograms(f *fixture) {
	path := filepath.Join(f.home.Dir, "."+f.agent.id, "settings.json")
	defer f.write(path, f.read(path))
	f.addUserSettings(fmt.Sprintf(`"mcpServers": {"users": {"command": %q, "args": ["mcp-server", "users.notes"]}},
		"hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "touch ended"}]}]}`, f.self()))
	first, second := f.lodge("first", nil), f.lodge("second", nil)
	f.wantOneProcess(first, second)
	for _, l := range []lodger{first, second} {
		word := filepath.Base(l.dir)
		l.turn(at.CallMCP("users", "note", `{"text":"`+word+`"}`))
		f.wantFile(filepath.Join(l.dir, "users.notes"), word+"\n")
		f.wantFile(filepath.Join(l.dir, "ended"), absent)
		f.must(l.Close())
		f.wantFile(filepath.Join(l.dir, "ended"), "")
	}
	if f.running(f.self() + " mcp-server users.notes") {
		f.Error("the user's MCP server has outlived the conversations")
	}
}

func checkFamilyNewSettings(f *fixture, noCommands string) {
	f.lodge("cabin", nil).wantCommand("echo ran", "ran\n")
	path := filepath.Join(f.home.Dir, "."+f.agent.id, "settings.json")
	defer f.write(path, f.read(path))
	f.addUserSettings(noCommands)
	f.lodge("cabin", nil).wantCommand("echo ran", absent)
}
