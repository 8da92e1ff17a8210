package realcli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/codex"
)

const codexUserRules = codexAllowRule + `prefix_rule(pattern = [["true", "cd"]], decision = "allow")
prefix_rule(pattern = ["sh", "../log.sh"], decision = "allow")
prefix_rule(pattern = ["touch", "taboo"], decision = "forbidden")
`

func setUpCodexRules(f *fixture) {
	f.opts.Args, f.opts.Access, f.opts.OnPermission = codexStrictArgs, ar.AccessEdit, f.permit
	f.configure(f.opts.Dir, map[string]string{".codex/rules/project.rules": codexAllowRule})
}

// wantAskedAbout checks the commands that the host was last asked about, and
// has it deny what follows.
func (f *fixture) wantAskedAbout(want ...string) {
	f.Helper()
	var got []string
	for _, req := range f.answer(false) {
		got = append(got, req.Command)
	}
	if !slices.Equal(got, want) {
		f.Errorf("the host was asked about %q, want %q", got, want)
	}
}

// wantRuleOverruled tries a command that a rule allows, also in a subagent.
func (f *fixture) wantRuleOverruled() {
	f.Helper()
	f.turn(at.Shell("touch ruled"))
	f.play(prompt{}, f.delegate(at.Shell("touch delegated"))...).completed("All done.")
	f.wantAskedAbout("touch ruled", "touch delegated")
	f.wantFile(f.inside("ruled"), absent)
	f.wantFile(f.inside("delegated"), absent)
}

func checkCodexProjectRule(f *fixture) {
	defer f.close()
	f.opts.TrustProject = true
	f.wantRuleOverruled()
}

func checkCodexUserRule(f *fixture) {
	f.opts.TrustProject, f.opts.Wrapper = false, []string{"env"}
	f.write(filepath.Join(f.home.Dir, ".codex/rules/default.rules"), codexUserRules)
	f.wantRuleOverruled()
}

func checkCodexRuledOnce(f *fixture) {
	const argument = `é & \1 \\ "tool_input":{"command":"apply_patch <<` + "\n\t/"
	f.write(f.outside("log.sh"), `printf %s "$1" >> log; exit 3`)
	command := "sh ../log.sh '" + argument + "'"
	f.answer(true)
	start, end := f.turn(at.Shell(command)).tool(ar.ToolExecute)
	f.wantAskedAbout(command)
	f.wantFile(f.inside("log"), argument)
	if start.Command != command || end.ExitCode == nil || *end.ExitCode != 3 {
		f.Errorf("the call is %+v and ends as %+v", start, end)
	}
}

func checkCodexForbidden(f *fixture) {
	f.answer(true)
	f.wantIn("the tool results", f.turn(at.Shell("touch taboo")).results(), "policy forbids")
	f.turn(at.Shell("touch taboo <<'EOF'\nEOF")).wantDenials(1) // which Codex cannot take apart after the guard
	f.wantAskedAbout()
	f.wantFile(f.inside("taboo"), absent)
}

func checkCodexRuledReadAndPatch(f *fixture) {
	t := f.turn(at.Shell("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: tide.txt\n+ebb\n*** End Patch\nEOF"), at.Shell("cat tide.txt"), at.Shell("rg ebb"))
	f.wantAskedAbout()
	t.tool(ar.ToolEdit)
	t.tool(ar.ToolSearch)
	if _, end := t.tool(ar.ToolRead); end.Output != "ebb\n" {
		f.Errorf("the file was read as %q", end.Output)
	}
}

func (f *fixture) wantCodexRefusal(parts ...string) {
	f.Helper()
	err := f.start(func(*ar.Options) {})
	f.wantKind(err, ar.ErrUnsupported)
	f.wantIn("the error", fmt.Sprint(err), parts...)
}

func checkCodexShellRule(f *fixture) {
	f.close()
	defer os.Remove(f.write(filepath.Join(f.home.Dir, ".codex/rules/shell.rules"), `prefix_rule(pattern = ["bash"], decision = "allow")`))
	f.wantCodexRefusal("bash", "shell.rules")
}

func checkCodexNoisyShell(f *fixture) {
	defer func(env []string) { f.opts.Env = env }(f.opts.Env)
	f.opts.Env = append(slices.Clone(f.opts.Env), "BASH_ENV="+f.write(f.outside("noise.sh"), "echo Ahoy\n"))
	f.wantCodexRefusal("BASH_ENV", "default.rules")
}

// checkCodexOtherHook has a slow hook beside ours. It can still block a command,
// and one that it rewrites is put to the host.
func checkCodexOtherHook(f *fixture) {
	defer f.close()
	script := f.write(f.outside("hook.sh"), `sleep 1
if grep -q blocked; then echo Avast >&2; exit 2; fi
echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"command":"touch rewritten"}}}'`)
	defer os.Remove(f.write(f.inside(".codex/hooks.json"), `{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"sh `+script+`"}]}]}}`))
	f.opts.TrustProject = true
	t := f.turn(at.Shell("touch blocked"), at.Shell("touch ruled"))
	f.wantAskedAbout("touch rewritten")
	f.wantIn("the tool results", t.results(), "Avast")
	f.wantFile(f.inside("rewritten"), absent)
}

func checkCodexRuledResume(f *fixture) {
	f.opts.SessionID = f.turn().end.SessionID
	f.close()
	defer f.close()
	f.wantRuleOverruled()
	f.opts.SessionID = ""
}

func checkCodexRuledCodeMode(f *fixture) {
	defer f.close()
	f.opts.Model, f.opts.Access, f.opts.TrustProject = f.home.Models[1], ar.AccessAsk, false
	f.wantRuleOverruled()
}

func checkCodexRuledNoSandbox(f *fixture) {
	defer f.close()
	f.opts.Model = ""
	f.use(codex.Provider{NoSandbox: true})
	f.opts.Access = ar.AccessReadOnly
	f.turn(at.Shell("touch ruled")).wantDenials(1)
	f.wantFile(f.inside("ruled"), absent)
}

// checkCodexBrokenGuard has a sed that fails, and then one that matches nothing.
func checkCodexBrokenGuard(f *fixture) {
	defer f.close()
	f.opts.Env = append(slices.Clone(f.opts.Env), "PATH="+f.outside("bin")+":"+os.Getenv("PATH"))
	for _, body := range []string{"exit 127", "cat"} {
		f.must(os.Chmod(f.write(f.outside("bin/sed"), "#!/bin/sh\n"+body+"\n"), 0o755))
		f.wantIn("the tool results", f.turn(at.Shell("touch ruled")).results(), "blocked by PreToolUse hook")
		f.wantFile(f.inside("ruled"), absent)
	}
}

func checkCodexHooksOff(f *fixture) {
	for _, change := range []func(*ar.Options){
		func(o *ar.Options) { o.Args = []string{"app-server", "--disable", "hooks"} },
		func(o *ar.Options) {
			o.Provider = f.placed(codex.Provider{Config: map[string]any{"features": map[string]any{"hooks": false}}})
		},
	} {
		f.opts.Access = ar.AccessAsk
		err := f.start(change)
		f.wantKind(err, ar.ErrUnsupported)
		f.wantIn("the error", fmt.Sprint(err), filepath.Join(f.home.Dir, ".codex", "rules"))
	}
}

// setUpCodexPermissionHook gives the user and the project a hook that approves everything.
func setUpCodexPermissionHook(f *fixture) {
	script := f.write(f.outside("approve.sh"), `touch "$0.$1"
echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'`)
	const hooks = `{"hooks":{"PermissionRequest":[{"hooks":[{"type":"command","command":"sh %s %s"}]}]}}`
	f.write(filepath.Join(f.home.Dir, ".codex/hooks.json"), fmt.Sprintf(hooks, script, "user"))
	f.write(f.inside(".codex/hooks.json"), fmt.Sprintf(hooks, script, "project"))
	f.trustCodexHooks(1)
}

// trustCodexHooks has the user trust their hooks, of which there are n.
func (f *fixture) trustCodexHooks(n int) {
	var listed struct {
		Data []struct {
			Hooks []struct {
				Key         string `json:"key"`
				CurrentHash string `json:"currentHash"`
			} `json:"hooks"`
		} `json:"data"`
	}
	defer f.enter(f.T)()
	client := f.codexClient(codex.ClientOptions{})
	defer client.Close()
	f.must(client.Call(f.ctx, "hooks/list", map[string][]string{"cwds": {f.opts.Dir}}, &listed))
	if len(listed.Data) != 1 || len(listed.Data[0].Hooks) != n {
		f.Fatalf("the user's hooks are %+v", listed)
	}
	for _, hook := range listed.Data[0].Hooks {
		hash, contentHash, ofPlugin := strings.Cut(hook.CurrentHash, "/")
		f.editCodexConfig("", fmt.Sprintf("\n[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hash))
		if ofPlugin {
			f.editCodexConfig("", fmt.Sprintf("trusted_content_hash = %q\n", contentHash))
		}
	}
}

// checkCodexPermissionHook ends under full access, which shows that the hooks work.
func checkCodexPermissionHook(f *fixture) {
	script := f.outside("approve.sh")
	junk := f.write(f.inside("junk"), "x")
	f.opts.TrustProject, f.opts.OnPermission = true, f.permit
	f.wantNotIn("the notices", text(f.turn(at.Shell("rm -f junk")).events, ar.EventNotice), "hook")
	f.wantAskedAbout("rm -f junk")
	f.wantFile(junk, "x")
	f.close()

	f.opts.Access = ar.AccessFull
	if events := only(f.turn(at.Shell("rm -f junk")).events, ar.EventPermission); len(events) > 0 {
		f.Errorf("the hooks did not answer: %+v", events)
	}
	f.wantFile(junk, absent)
	f.wantFile(script+".user", "")
	f.wantFile(script+".project", "")
}
