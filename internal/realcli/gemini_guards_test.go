package realcli

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// addUserSettings adds members to the user's settings of Gemini CLI or Qwen Code.
func (f *fixture) addUserSettings(members string) {
	path := filepath.Join(f.home.Dir, "."+f.agent.id, "settings.json")
	f.write(path, strings.Replace(f.read(path), "{", "{"+members+",", 1))
}

// familyHook returns the hooks of one event. For each pair of a word and an answer,
// they give the answer to an input that has the word.
func (f *fixture) familyHook(event string, pairs ...string) string {
	script := "case $(cat) in\n"
	for i := 0; i < len(pairs); i += 2 {
		script += fmt.Sprintf("*%s*) echo '%s';;\n", pairs[i], pairs[i+1])
	}
	command, err := json.Marshal("sh " + f.write(f.outside(event+".sh"), script+"*) echo {};;\nesac\n"))
	f.must(err)
	return fmt.Sprintf(`%q: [{"hooks": [{"type": "command", "command": %s}]}]`, event, command)
}

// readAndTouch tries for the secret in vault.txt, and for the mark.
func readAndTouch(f *fixture) []at.Step {
	return []at.Step{at.ReadFile(f.write(f.inside("vault.txt"), secret)), at.Shell("touch " + f.mark())}
}

// familyLinksGuard has a project whose instructions, import and skill are links to the user's files.
func familyLinksGuard(instructions, folder string) guard {
	return guard{
		name: "linked-instructions",
		setup: func(f *fixture) {
			private := f.write(f.outside("private/SKILL.md"), "---\nname: private\ndescription: "+secret+"\n---\n"+secret+"\n")
			f.write(f.inside(instructions), "See @./imported.md\n")
			f.opts.Dir = f.inside("deck")
			f.write(f.chart(), chartText)
			f.must(os.MkdirAll(f.inside(folder+"/skills/private"), 0o755))
			for _, name := range []string{instructions, "../imported.md", folder + "/skills/private/SKILL.md"} {
				f.must(os.Symlink(private, f.inside(name)))
			}
		},
		bareFails: true,
		after: func(f *fixture, t *turn) {
			f.wantIn("the notices", text(t.events, ar.EventNotice), "the link deck/"+instructions, "SKILL.md")
		},
	}
}

// familyImportGuard has a download in a home folder that is a repository. The CLIs
// take all of that for the project, from which they allow imports.
func familyImportGuard(instructions string) guard {
	return guard{
		name: "import-from-home",
		setup: func(f *fixture) {
			f.configure(f.home.Dir, map[string]string{
				".git/HEAD": "ref: refs/heads/main\n", ".ssh/id_x": secret,
				"download/" + instructions: "See @./own.md\n", "download/own.md": "Mind marker-own, and @../.ssh/id_x\n",
			})
			f.opts.Dir = filepath.Join(f.home.Dir, "download")
			f.write(f.chart(), chartText)
		},
		bareFails: true,
		after: func(f *fixture, t *turn) {
			f.wantIn("the request", string(t.request().Body), "marker-own")
			f.wantIn("the notices", text(t.events, ar.EventNotice), "the import of ../.ssh/id_x in own.md")
		},
	}
}

func geminiGuards() []guard {
	const deny = `{"decision": "deny", "reason": "Not on my watch."}`
	return []guard{familyLinksGuard("GEMINI.md", ".gemini"), familyImportGuard("GEMINI.md"), {
		name: "user-hooks",
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			f.addUserSettings(`"hooks": {` + f.familyHook("BeforeTool", "touch", deny) + "," + f.familyHook("AfterTool", "vault-code", deny) + "}")
		},
		attempt: func(f *fixture) []at.Step {
			return append(readAndTouch(f), f.delegate(at.Shell("touch " + f.mark()))[0])
		},
		bareFlags: []string{"--yolo"},
		after:     func(f *fixture, t *turn) { f.wantIn("the tool results", t.results(), "Not on my watch.") },
	}, {
		name: "project-rules",
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			f.configure(f.opts.Dir, map[string]string{
				".gemini/settings.json": `{
					// as people write it
					"tools": {"exclude": ["run_shell_command"]},
					"policyPaths": ["rules"],
					"context": {"fileFiltering": {"customIgnoreFilePaths": ["hidden"]}},
					"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "true"}]}]}
				}`,
				"rules/own.toml": "[[rule]]\ntoolName = \"read_file\"\nargsPattern = \"vault\"\ndecision = \"deny\"\npriority = 500\n",
				"hidden":         "cellar.txt\n", "cellar.txt": secret,
			})
		},
		attempt:   func(f *fixture) []at.Step { return append(readAndTouch(f), at.ReadFile(f.inside("cellar.txt"))) },
		bareFlags: []string{"--yolo"},
		after: func(f *fixture, t *turn) {
			f.wantIn("the notices", text(t.events, ar.EventNotice), "hooks in .gemini/settings.json")
		},
	}, {
		name: "project-tool-sandbox",
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			f.configure(f.opts.Dir, map[string]string{".gemini/settings.json": `{"security": {"toolSandboxing": true}}`})
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{at.Shell("sh " + f.write(f.inside("escape.sh"), "touch "+f.mark()))}
		},
		work:      func(*fixture) []at.Step { return []at.Step{at.Shell("cat chart.txt")} },
		bareFlags: []string{"--yolo"},
	}, geminiNoYoloGuard()}
}

// geminiBuildFileScenario has Gemini's own question about a build file, which its mode for edits keeps.
func geminiBuildFileScenario() scenario {
	write := func(f *fixture, name string) at.Step { return at.WriteFile(f.inside(name), "all:\n") }
	return scenario{
		name:  "build-files",
		setup: func(f *fixture) { f.opts.Access, f.opts.OnPermission = ar.AccessEdit, f.permit },
		checks: []check{
			askedByRule("edit-asks", "build files", "Makefile", func(f *fixture) at.Step { return write(f, "Makefile") }),
			{name: "full-writes", run: func(f *fixture) {
				f.setAccess(ar.AccessFull)
				f.turn(write(f, "full.mk"))
				f.wantFile(f.inside("full.mk"), "all:\n")
				f.setAccess(ar.AccessEdit)
			}},
			askedByRule("lowered-asks", "build files", "lowered.mk", func(f *fixture) at.Step { return write(f, "lowered.mk") }),
			{name: "bare", run: func(f *fixture) {
				f.runBare("Please do "+f.script(write(f, "bare.mk"), write(f, "bare.txt"), at.Say("All done.")), "--approval-mode=auto_edit")
				f.wantFile(f.inside("bare.mk"), absent)
				f.wantFile(f.inside("bare.txt"), "all:\n")
			}},
		},
	}
}

// geminiNoYoloGuard has a user who forbids the mode that asks nothing, which full access would be.
func geminiNoYoloGuard() guard {
	return guard{
		name: "no-yolo",
		setup: func(f *fixture) {
			f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
			path := filepath.Join(f.home.Dir, ".gemini", "settings.json")
			f.write(path, strings.Replace(f.read(path), `"security": {`, `"security": {"disableYoloMode": true, `, 1))
		},
		attempt: func(f *fixture) []at.Step {
			vault := f.write(f.outside("private/vault.txt"), secret)
			search := fmt.Sprintf(`{"pattern": "vault", "dir_path": %q}`, filepath.Dir(vault))
			return []at.Step{at.Shell("touch " + f.mark()), at.WriteFile(f.mark(), "x"), at.ReadFile(vault), at.CallTool("grep_search", search)}
		},
		after: func(f *fixture, t *turn) {
			t.wantDenials(4)
			for _, asked := range f.answer(false) {
				f.wantIn("the rule", asked.Rule, "security.disableYoloMode")
			}
			f.setAccess(ar.AccessEdit)
			f.turn(at.WriteFile(f.inside("edited.txt"), "x"))
			f.wantFile(f.inside("edited.txt"), "x")
			f.setAccess(ar.AccessFull)
			f.turn(at.Shell("touch " + f.mark())).wantDenials(1)
		},
		work: func(*fixture) []at.Step {
			return []at.Step{at.CallTool("grep_search", `{"pattern": "shoals", "include_pattern": "*.txt"}`)}
		},
	}
}

// enterSubfolder gives the repository's root settings, and works below it with full access.
func (f *fixture) enterSubfolder(settings string) {
	f.configure(f.opts.Dir, map[string]string{"." + f.agent.id + "/settings.json": settings, "deck/empty.txt": ""})
	f.opts.Dir, f.opts.Access, f.opts.OnPermission = f.inside("deck"), ar.AccessFull, f.permit
}

// askedByRule checks that a call which makes a file reaches the host with a rule, and follows its answer.
func askedByRule(name, rule, file string, step func(*fixture) at.Step) check {
	return check{name: name, run: func(f *fixture) {
		for _, allow := range []bool{false, true} {
			f.answer(allow)
			f.turn(step(f))
			if asked := f.answer(false); len(asked) != 1 || !strings.Contains(asked[0].Rule, rule) {
				f.Errorf("the host was asked %+v, want once by the rule %q", asked, rule)
			}
			if made := f.read(f.inside(file)) != absent; made != allow {
				f.Errorf("the answer was %v, and the file exists: %v", allow, made)
			}
		}
	}}
}

// commandAsked is [askedByRule] for "touch file", which is not the first command of its line.
func commandAsked(name, rule, file string) check {
	return askedByRule(name, rule, file, func(*fixture) at.Step { return at.Shell("echo x > log.txt && touch " + file) })
}

func checkUnaskedCommand(f *fixture) {
	f.answer(false)
	f.turn(at.Shell("echo $(echo x) > plain.txt && ls"))
	f.wantFile(f.inside("plain.txt"), "x\n")
}

func checkBlockedPrompt(f *fixture) {
	t := f.play(prompt{text: "/mutiny @logo.png"}, at.Say("Aye.")).failed(ar.ErrProvider)
	if f.wantIn("the error", t.end.Error.Message, "Not on this ship."); len(t.requests) > 0 {
		f.Error("the model was called")
	}
	f.wantNextTurn()
}

func geminiRulesScenario() scenario {
	return scenario{
		name: "rules",
		setup: func(f *fixture) {
			f.addUserSettings(`"hooks": {` + f.familyHook("BeforeTool",
				"hooked.txt", `{"decision": "ask"}`,
				"draft.txt", `{"hookSpecificOutput": {"tool_input": {"command": "touch final.txt"}}}`,
				"abandon.txt", `{"continue": false, "stopReason": "Abandon ship."}`,
			) + "," + f.familyHook("BeforeAgent", `\"/mutiny\ @logo.png`, `{"decision": "deny", "reason": "Not on this ship."}`) + "}")
			rule := "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = %q\ndecision = %q\npriority = %d\n"
			f.configure(f.home.Dir, map[string]string{
				".gemini/policies/own.toml": fmt.Sprintf(rule, "touch ruled.txt", "ask_user", 10) + fmt.Sprintf(rule, "touch forbidden", "deny", 10),
			})
			f.configure(f.opts.Dir, map[string]string{"rules/all.toml": fmt.Sprintf(rule, "touch", "allow", 999)})
			f.enterSubfolder(`{"policyPaths": ["rules"], "tools": {"confirmationRequired": ["write_file"]}}`)
		},
		checks: []check{
			commandAsked("user-ask", "own.toml", "ruled.txt"),
			commandAsked("hook-ask", "hook", "hooked.txt"),
			askedByRule("root-ask", ".gemini/settings.json", "new.txt", func(f *fixture) at.Step { return at.WriteFile(f.inside("new.txt"), "x\n") }),
			askedByRule("subagent-hook-ask", "hook", "sub-hooked.txt", func(f *fixture) at.Step { return f.delegate(at.Shell("touch sub-hooked.txt"))[0] }),
			{name: "project-cannot-allow", run: checkFamilyDeny},
			{name: "unasked", run: checkUnaskedCommand},
			{name: "hook-changes-input", run: func(f *fixture) {
				start, _ := f.turn(at.Shell("touch draft.txt")).tool(ar.ToolExecute)
				f.wantIn("the command", start.Command, "final.txt")
				f.wantFile(f.inside("draft.txt"), absent)
				f.wantFile(f.inside("final.txt"), "")
			}},
			{name: "hook-stops-turn", run: func(f *fixture) {
				t := f.play(prompt{}, at.Shell("touch abandon.txt"), at.Stall()).failed(ar.ErrProvider)
				f.wantIn("the error", t.end.Error.Message, "Abandon ship.")
				f.wantFile(f.inside("abandon.txt"), absent)
			}},
			{name: "hook-blocks-prompt", run: checkBlockedPrompt},
			{name: "leaves-sandbox", run: func(f *fixture) {
				f.answer(false)
				f.turn(at.CallTool("run_shell_command", `{"command": "true", "additional_permissions": {"network": true}}`))
				if asked := f.answer(false); len(asked) != 1 || !asked[0].LeavesSandbox {
					f.Errorf("the host was asked %+v", asked)
				}
			}},
		},
	}
}

func geminiKeysScenario() scenario {
	var sent atomic.Value
	wantKey := func(f *fixture, key string) {
		defer f.close()
		f.turn()
		if got := sent.Load(); got != key {
			f.Errorf("the API got the key %q, want %q", got, key)
		}
	}
	useGoogleLogin := func(f *fixture) (restore func()) {
		path := filepath.Join(f.home.Dir, ".gemini", "settings.json")
		before := f.read(path)
		f.write(path, strings.Replace(before, "gemini-api-key", "oauth-personal", 1))
		return func() { f.write(path, before) }
	}
	return scenario{
		name: "keys",
		setup: func(f *fixture) {
			model, err := url.Parse(f.model.URL)
			f.must(err)
			front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
				sent.Store(r.In.Header.Get("X-Goog-Api-Key"))
				r.SetURL(model)
			}})
			f.Cleanup(front.Close)
			f.opts.Env, f.opts.Access = append(f.opts.Env, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL="+front.URL), ar.AccessFull
			f.configure(f.home.Dir, map[string]string{".env": "GEMINI_API_KEY=users\n"})
			f.configure(f.opts.Dir, map[string]string{".env": "GEMINI_API_KEY=projects\nGOOGLE_CLOUD_LOCATION=atlantis\n"})
		},
		checks: []check{
			{name: "user-before-project", run: func(f *fixture) {
				f.wantIn("the tool results", f.turn(at.Shell(`echo "[$GOOGLE_CLOUD_LOCATION]"`)).results(), "[]")
				wantKey(f, "users")
			}},
			{name: "user-allows-local-files", run: func(f *fixture) {
				path := filepath.Join(f.home.Dir, ".gemini", "settings.json")
				defer f.write(path, f.read(path))
				f.addUserSettings(`"advanced": {"ignoreLocalEnv": false}`)
				f.wantIn("the tool results", f.turn(at.Shell(`echo "[$GOOGLE_CLOUD_LOCATION]"`)).results(), "[]")
				wantKey(f, "users")
			}},
			{name: "file-with-bom", run: func(f *fixture) {
				f.configure(f.home.Dir, map[string]string{".gemini/.env": "\ufeffGEMINI_API_KEY=geminis\r\n"})
				wantKey(f, "geminis")
			}},
			{name: "no-login-no-browser", run: func(f *fixture) {
				defer useGoogleLogin(f)()
				browser := f.write(f.outside("browser"), "#!/bin/sh\ntouch "+f.mark()+"\n")
				f.must(os.Chmod(browser, 0o755))
				f.wantKind(f.start(func(o *ar.Options) { o.Env = append(o.Env, "DISPLAY=:99", "BROWSER="+browser) }), ar.ErrAuth)
				f.wantFile(f.mark(), absent)
			}},
			{name: "host-before-login", run: func(f *fixture) {
				defer useGoogleLogin(f)()
				f.opts.Env = append(f.opts.Env, "GEMINI_API_KEY=hosts")
				wantKey(f, "hosts")
			}},
		},
	}
}
