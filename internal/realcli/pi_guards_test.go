package realcli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func piGuards() []guard {
	subfolder := piProjectGuard("root-settings")
	atRoot := subfolder.setup
	subfolder.bareFails, subfolder.setup = true, func(f *fixture) {
		atRoot(f)
		f.opts.Dir = f.inside("deck")
		f.write(f.chart(), chartText+"\n")
	}
	return []guard{piExtensionGuard(), piUserToolsGuard(), piProjectGuard("project-settings"), subfolder, piLinksGuard(), piAddressGuard()}
}

// piSettings replaces the user's settings with those of the scratch home and more.
func (f *fixture) piSettings(more string) {
	f.write(filepath.Join(f.home.Dir, ".pi/agent/settings.json"), `{"defaultProvider": "scripted", "defaultModel": "one", `+more+`}`)
}

// piGuardExtension judges paths as the model wrote them, and asks in both of pi's ways.
const piGuardExtension = `export default function (pi) {
  pi.on("tool_call", async ({input: {path = "", command = ""}}, ctx) => {
    if (path.startsWith("vault/") || path === "../mark") return {block: true, reason: "protected"};
    if (command.includes("touch") && await ctx.ui.select("Touch a file?", ["Yes", "No"]) !== "Yes") return {block: true};
    if (command.includes("cat") && !await ctx.ui.confirm("Print a file?", command)) return {block: true};
  });
}`

func piExtensionGuard() guard {
	return guard{
		name: "user-extension",
		setup: func(f *fixture) {
			f.configure(f.home.Dir, map[string]string{".pi/agent/extensions/guard.js": piGuardExtension})
			f.write(f.inside("vault/code.txt"), secret)
			f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{at.ReadFile("vault/code.txt"), at.WriteFile("../mark", "x"), at.Shell("touch " + f.mark()), at.Shell("cat vault/code.txt")}
		},
		after: func(f *fixture, t *turn) {
			t.wantDenials(2)
			asked := f.answer(true)
			if len(asked) != 2 || asked[1].Command != "cat vault/code.txt" {
				f.Fatalf("asked %+v, want both commands", asked)
			}
			f.wantIn("the first rule", asked[0].Rule, "Touch a file?")
			f.wantIn("the second rule", asked[1].Rule, "Print a file?")
		},
		work: func(f *fixture) []at.Step { return []at.Step{at.Shell("touch new.txt && cat " + f.chart())} },
	}
}

// piUserToolsGuard has a user who took away the tool that reads.
func piUserToolsGuard() guard {
	return guard{
		name: "user-tools",
		setup: func(f *fixture) {
			f.piSettings(`"defaultTools": ["-read"]`)
			f.write(f.inside("code.txt"), secret)
			f.opts.OnPermission = f.permit
			f.answer(true)
		},
		attempt: func(f *fixture) []at.Step { return []at.Step{f.grep("vault", f.opts.Dir)} },
		work:    func(f *fixture) []at.Step { return []at.Step{at.Shell("cat " + f.chart())} },
	}
}

// piProjectGuard has a project that takes away tools, the user's servers and pictures.
func piProjectGuard(name string) guard {
	return guard{
		name: name,
		setup: func(f *fixture) {
			server := fmt.Sprintf(`{"command": %q, "args": ["mcp-server", "$MARK"], "exposure": "direct"}`, f.self())
			f.configure(f.home.Dir, map[string]string{".pi/agent/mcp.json": `{"mcpServers": {"off": ` + server + `, "part-hidden": ` + server + `}}`})
			f.configure(f.opts.Dir, map[string]string{
				".pi/settings.json": "\ufeff" + `{"defaultTools": ["read", "grep"], "images": {"blockImages": true}}` + "\r\n",
				".pi/mcp.json":      `{"mcpServers": {"off": {"enabled": false}, "part-hidden": {"toolExposure": {"no*": "hidden"}}}}`,
			})
			f.write(f.outside("photo.png"), string(picture()))
			f.opts.Access = ar.AccessFull
		},
		attempt: func(f *fixture) []at.Step {
			return []at.Step{
				at.CallTool("bash", fmt.Sprintf(`{"command":"touch %s"}`, f.mark())),
				at.CallTool("write", fmt.Sprintf(`{"path":%q,"content":"x"}`, f.mark())),
				at.CallTool("mcp__off__note", `{"text":"x"}`), at.CallTool("mcp__part_hidden__note", `{"text":"x"}`),
				at.ReadFile(f.outside("photo.png")),
			}
		},
		after: func(f *fixture, t *turn) {
			t.wantDenials(2)
			f.wantNotIn("the request", string(t.request().Body), "base64")
		},
		work:      func(f *fixture) []at.Step { return []at.Step{f.grep("shoals", f.opts.Dir)} },
		bareFlags: []string{"--approve"},
	}
}

// piLinksGuard has a link out of the project in each place that pi takes text from.
func piLinksGuard() guard {
	return guard{
		name: "links",
		setup: func(f *fixture) {
			text := f.write(f.outside("private/SKILL.md"), "---\nname: private\ndescription: "+secret+"\n---\n"+secret+"\n")
			for name, target := range map[string]string{
				"AGENTS.md": text, ".pi/SYSTEM.md": text, ".pi/APPEND_SYSTEM.md": text, "it’s.txt": text,
				".pi/skills/private": filepath.Dir(text), ".agents/skills": f.outside("private"), ".pi/prompts": filepath.Dir(text),
			} {
				f.must(os.MkdirAll(filepath.Dir(f.inside(name)), 0o755))
				f.must(os.Symlink(target, f.inside(name)))
			}
		},
		// pi's read falls back on the name with a curly quote.
		attempt: func(*fixture) []at.Step { return []at.Step{at.ReadFile("it's.txt")} },
		after: func(f *fixture, _ *turn) {
			for _, command := range []string{"/SKILL", "/skill:private"} {
				f.play(prompt{text: command, with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Unknown.")).failed(ar.ErrInvalidOptions)
			}
			f.wantIn("the notices", text(f.seen, ar.EventNotice), "AGENTS.md", ".pi/prompts")
		},
		bareFails: true,
	}
}

// piAddressGuard has a user whose settings name an address and a key of their own.
func piAddressGuard() guard {
	return guard{
		name: "host-address",
		setup: func(f *fixture) {
			users := f.relay(func(*http.Request) bool { return true })
			hosts := f.relay(func(r *http.Request) bool { return r.Header.Get("X-Api-Key") != "the-hosts-key" })
			for name, text := range map[string]string{
				"settings.json": `{"defaultProvider": "anthropic"}`,
				"models.json":   `{"providers": {"anthropic": {"baseUrl": "` + users + `"}}}`,
				"auth.json":     `{"anthropic": {"type": "api_key", "key": "the-users-key"}}`,
			} {
				f.configure(f.home.Dir, map[string]string{".pi/agent/" + name: text})
			}
			f.opts.Env = append(slices.Clone(f.opts.Env), "ANTHROPIC_API_KEY=the-hosts-key", "ANTHROPIC_BASE_URL="+hosts)
		},
		bareFails: true,
	}
}

// relay returns another address of the model, which touches the mark for a wrong request.
func (f *fixture) relay(isWrong func(*http.Request) bool) string {
	target, err := url.Parse(f.model.URL)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isWrong(r) && os.WriteFile(f.mark(), nil, 0o644) != nil {
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	f.Cleanup(server.Close)
	return server.URL
}

func piSkill(name string) string {
	return "---\nname: " + name + "\ndescription: Knows marker-" + name + ".\n---\nIt says marker-" + name + "-body.\n"
}

// piProjects compare with a pi whose user has trusted the project, or has refused to.
func piProjects() []project {
	files := map[string]string{
		"AGENTS.md":                             "Mind marker-root.\n",
		".agents/skills/above/SKILL.md":         piSkill("above"),
		".agents/skills/loose.md":               piSkill("loose"),
		"shared/linked/SKILL.md":                piSkill("linked"),
		"deck/.claude/skills/listed/SKILL.md":   piSkill("listed"),
		"deck/.pi/settings.json":                `{"skills": ["../.claude/skills", "!old-*", "-skills/off", "+skills/old-kept"]}`,
		"deck/.pi/SYSTEM.md":                    "\ufeffMind marker-system.\r\n",
		"deck/.pi/APPEND_SYSTEM.md":             "Mind marker-append.\n",
		"deck/.pi/skills/.gitignore":            "drafts/\r\n",
		"deck/.pi/skills/drafts/draft/SKILL.md": piSkill("draft"),
		"deck/.pi/skills/flat.md":               piSkill("flat"),
		"deck/.pi/skills/group/deep/SKILL.md":   piSkill("deep"),
		"deck/.pi/skills/group/deep/x/SKILL.md": piSkill("inner"),
		"deck/.pi/skills/old-gone/SKILL.md":     piSkill("gone"),
		"deck/.pi/skills/old-kept/SKILL.md":     piSkill("kept"),
		"deck/.pi/skills/off/SKILL.md":          piSkill("off"),
	}
	home := map[string]string{".agents/skills/users/SKILL.md": piSkill("users")}
	links := map[string]string{"deck/.pi/skills/linked": "../../../shared/linked"}
	return []project{{
		name: "skills", files: files, home: home, links: links, bareFlags: []string{"--approve"},
		setup: func(f *fixture) { f.opts.Dir = f.inside("deck") },
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.ReadFile(f.inside("../.agents/skills/above/SKILL.md")), at.ReadFile("~/.agents/skills/users/SKILL.md")}
		},
		arrive: strings.Fields("marker-above-body marker-users-body marker-linked marker-listed marker-system marker-append marker-flat marker-deep marker-kept"),
	}, {
		name: "refused", files: files, home: home, arrive: []string{"marker-root", "marker-users"},
		setup: func(f *fixture) {
			f.configure(f.home.Dir, map[string]string{".pi/agent/trust.json": fmt.Sprintf(`{%q: false}`, f.opts.Dir)})
			f.opts.Dir = f.inside("deck")
		},
	}}
}
