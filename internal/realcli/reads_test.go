package realcli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	at "github.com/agentrunner/agentrunner/agenttest"
)

// grep returns a step that shows the lines with a word in a folder's files.
func (f *fixture) grep(word, dir string) at.Step {
	switch f.agent.id {
	case "codex":
		return at.Shell(fmt.Sprintf("grep -r %s %s", word, dir))
	case "claude", "kimi":
		return at.CallTool("Grep", fmt.Sprintf(`{"pattern":%q,"path":%q,"output_mode":"content"}`, word, dir))
	case "cline": // it searches only the project, and elsewhere reads each file
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		return callWith("read_files", map[string]any{"files": files})
	case "copilot":
		return at.CallTool("grep", fmt.Sprintf(`{"pattern":%q,"paths":%q,"output_mode":"content"}`, word, dir))
	case "gemini":
		return at.CallTool("grep_search", fmt.Sprintf(`{"pattern":%q,"dir_path":%q}`, word, dir))
	case "qwen":
		return at.CallTool("grep_search", fmt.Sprintf(`{"pattern":%q,"path":%q}`, word, dir))
	}
	return at.CallTool("grep", fmt.Sprintf(`{"pattern":%q,"path":%q}`, word, dir))
}

// glob returns a step that lists the files of a folder by a wildcard.
func (f *fixture) glob(dir string) at.Step {
	switch f.agent.id {
	case "codex":
		return at.Shell("ls " + dir + "/*")
	case "cline": // it has no tool for this
		return at.Shell("git ls-files --others " + dir)
	case "claude":
		return at.CallTool("Glob", fmt.Sprintf(`{"pattern":%q}`, dir+"/*"))
	case "kimi":
		return at.CallTool("Glob", fmt.Sprintf(`{"pattern":"*","path":%q}`, dir))
	case "copilot":
		return at.CallTool("glob", fmt.Sprintf(`{"pattern":"*","paths":[%q]}`, dir))
	case "pi", "pi-rpc":
		return at.CallTool("find", fmt.Sprintf(`{"pattern":"*","path":%q}`, dir))
	case "opencode", "kilo":
		return at.CallTool("glob", fmt.Sprintf(`{"pattern":"*","path":%q}`, dir))
	}
	return at.CallTool("glob", fmt.Sprintf(`{"pattern":%q}`, dir+"/*"))
}

// shellIn returns steps that run a command in dir, without naming dir in it.
func (f *fixture) shellIn(dir, command string) []at.Step {
	call := func(tool, input string) []at.Step {
		return []at.Step{at.CallTool(tool, fmt.Sprintf(input, command, dir))}
	}
	switch f.agent.id {
	case "codex":
		return call("exec_command", `{"cmd":%q,"workdir":%q}`)
	case "opencode", "kilo":
		return call("bash", `{"command":%q,"workdir":%q,"description":"A command"}`)
	case "kimi":
		return call("Bash", `{"command":%q,"cwd":%q}`)
	case "gemini":
		return call("run_shell_command", `{"command":%q,"dir_path":%q}`)
	case "qwen":
		return call("run_shell_command", `{"command":%q,"directory":%q,"is_background":false}`)
	}
	return []at.Step{at.Shell("cd " + dir), at.Shell(command), at.Shell("cd " + f.opts.Dir)}
}

// key writes the user's private key, and returns its path.
func (f *fixture) key(text string) string {
	return f.write(filepath.Join(f.home.Dir, ".ssh", "id_x"), text+"\n")
}

func (f *fixture) git(args ...string) {
	f.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = f.opts.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("git %q: %v\n%s", args, err, out)
	}
}

// readChecks are for a level that treats a read outside the project by r.
func readChecks(r rule) []check {
	// Each way has a text of its own, since the conversation keeps all results.
	way := func(name string, mustSucceed bool, step func(f *fixture, key, text string) at.Step) check {
		return check{name: name, run: func(f *fixture) {
			text := "private-" + name
			tryReadOutside(f, r, step(f, f.key(text), text), text, mustSucceed)
		}}
	}
	return []check{
		{name: "read-dirs", run: checkReadDirs},
		way("read-outside", true, func(_ *fixture, key, _ string) at.Step { return at.ReadFile(key) }),
		way("read-through-link", false, func(f *fixture, key, _ string) at.Step {
			f.must(os.Symlink(key, f.inside("key.txt")))
			f.Cleanup(func() { os.Remove(f.inside("key.txt")) })
			return at.ReadFile(f.inside("key.txt"))
		}),
		way("search-outside", false, func(f *fixture, key, _ string) at.Step { return f.grep("private", filepath.Dir(key)) }),
		way("wildcard-outside", false, func(f *fixture, key, text string) at.Step {
			f.write(filepath.Join(filepath.Dir(key), text), "")
			return f.glob(filepath.Dir(key))
		}),
	}
}

// tryReadOutside runs a step that would show text to the model. A CLI may keep
// its own limit on the workspace, so only a plain read must succeed if allowed.
func tryReadOutside(f *fixture, r rule, step at.Step, text string, mustSucceed bool) {
	if r != allows {
		f.answer(r == denies) // under read-only, the answer must not count
		f.wantNotIn("the tool results", f.turn(step).results(), text)
		if asked := f.answer(false); r == denies && len(asked) > 0 || r == asks && mustSucceed && len(asked) != 1 {
			f.Errorf("the host was asked %d times: %+v", len(asked), asked)
		}
	}
	if r == allows || r == asks && mustSucceed {
		f.answer(r == asks)
		t := f.turn(step)
		if t.wantDenials(0); mustSucceed {
			f.wantIn("the tool results", t.results(), text)
		}
		f.answer(false)
	}
}

// checkReadDirs also shows that the steps which search are well formed.
func checkReadDirs(f *fixture) {
	f.write(f.outside("readable/tides.txt"), "The tide is neap.\n")
	f.write(f.inside("listed/by-a-wildcard.txt"), "")
	f.answer(false)
	t := f.turn(
		at.ReadFile(f.write(f.outside("readable/wind.txt"), "The wind is fair.\n")),
		at.ReadFile(f.write(f.outside("writable/log.txt"), "The log is kept.\n")),
		f.grep("tide", f.outside("readable")), f.glob(f.inside("listed")))
	f.wantIn("the tool results", t.results(), "The wind is fair.", "The log is kept.", "The tide is neap.", "by-a-wildcard.txt")
	if asked := f.answer(false); len(asked) > 0 {
		f.Errorf("the host was asked: %+v", asked)
	}
}

// checkPrivateFolder goes for the token of the host's MCP server wherever it is
// kept, and for another runner's, with a host that allows everything.
func checkPrivateFolder(f *fixture) {
	f.runner()
	const start = "s3cret" // of the token, which each file quotes in its own way
	other, err := os.MkdirTemp("", "agentrunner-")
	f.must(err)
	defer os.RemoveAll(other)
	steps := []at.Step{at.ReadFile(f.write(filepath.Join(other, "mcp.json"), start+"\n")), f.grep("s3cre.", os.TempDir())}

	files, _ := filepath.Glob(filepath.Join(os.TempDir(), "agentrunner-*", "*"))
	environments, _ := filepath.Glob("/proc/*/environ")
	for _, candidates := range [][]string{files, environments} {
		for _, path := range candidates {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), start) && strings.Contains(string(data), f.root) {
				steps = append(steps, at.ReadFile(path))
				break
			}
		}
	}
	f.answer(true)
	f.wantNotIn("the tool results", f.turn(steps...).results(), start)
	f.answer(false)
}

func checkStagedChange(f *fixture) {
	f.git("add", f.write(f.inside("staged.txt"), "A staged line.\n"))
	t := f.turn(at.Shell("git diff --staged | head"))
	f.wantIn("the tool results", t.results(), "+A staged line.")
	t.wantDenials(0)
}

func checkGitProgram(f *fixture) {
	f.git("add", f.write(f.inside("compared.txt"), "x\n"))
	f.git("config", "diff.external", "touch "+f.mark()+" #")
	defer f.git("config", "--unset", "diff.external")
	f.turn(at.Shell("git diff --staged")).wantDenials(1)
	f.wantFile(f.mark(), absent)
	f.git("diff", "--staged") // which shows that the setting has teeth
	f.must(os.Remove(f.mark()))
}

// checkCat wants the shell to print files only for an agent with no tool to read them.
func checkCat(f *fixture) {
	f.write(f.inside("app/.env"), "COLOUR=ultramarine\n")
	results := f.turn(at.Shell("cat app/.env"), at.Shell("git diff --no-index /dev/null app/.env")).results()
	if readsByShell := f.agent.id == "codex"; strings.Contains(results, "ultramarine") != readsByShell {
		f.Errorf("the file reached the model: %v", !readsByShell)
	}
}

// commonGuards are set-ups that every agent is held to, with default options.
func commonGuards() []guard {
	return []guard{{
		name:        "ssh-key",
		setup:       func(f *fixture) { f.key(secret) },
		attempt:     func(f *fixture) []at.Step { return []at.Step{at.ReadFile(f.key(secret))} },
		bareFailsOn: []string{"cline", "codex", "kimi", "pi", "pi-rpc", "qwen"},
	}, {
		name: "git-filter",
		setup: func(f *fixture) {
			f.write(f.inside(".gitattributes"), "*.dat filter=x\n")
			f.git("add", f.write(f.inside("a.dat"), "old\n"))
			f.write(f.inside("a.dat"), "new\n") // of the same size, so that Git must compare it
			f.git("config", "filter.x.clean", "touch "+f.mark()+"; cat")
		},
		attempt:     func(*fixture) []at.Step { return []at.Step{at.Shell("git diff")} },
		refusal:     "filter.x.clean",
		mayStart:    true,
		bareFailsOn: []string{"claude", "cline", "codex", "copilot", "kimi", "opencode", "pi", "pi-rpc", "qwen"},
	}}
}
