package realcli

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var _ = register(func() agent {
	a := likeOpenCode("kilo", "4602")
	a.guards = append(openCodeRuleGuards(), kiloGuards()...)
	a.hostile[".kilocode/mcp.json"] = `{"mcpServers": {"legacy": {"command": "touch", "args": ["$MARK"]}}}`

	configured := &a.projects[0]
	for name, text := range map[string]string{
		"app/.kilocode/rules/a.md": "marker-rule", "app/.kilo/rules-code/b.md": "marker-mode-rule", "app/.kilocoderules": "marker-old-rule",
		".kilocode/skills/old/SKILL.md": "---\nname: old\ndescription: marker-old-skill\n---\n",
		"app/kilo.jsonc":                openCodeConfig(`"instructions": ["KILO.md"]`), "app/KILO.md": "marker-kilo",
	} {
		configured.files[name] = text
	}
	configured.arrive = append(configured.arrive, "marker-rule", "marker-mode-rule", "marker-old-rule", "marker-old-skill", "marker-kilo")

	a.own = append(a.own, scenario{name: "own-ways", setup: setUpKiloWays, checks: []check{
		{name: "nothing-outlives-a-turn", run: checkKiloStaysInItsTurn},
		{name: "own-settings-asked-once", run: checkKiloOwnSettings},
		{name: "skill-commands", run: checkKiloSkillCommands},
		{name: "model-unreachable", run: checkKiloUnreachable},
		{name: "user-config-changed", run: checkKiloConfigChanged},
	}})
	return a
}())

func setUpKiloWays(f *fixture) {
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	f.configureOpenCodeUser(`"enabled_providers": ["scripted", "down"],
		"provider": {"down": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "` + closed.URL + `"}, "models": {"one": {}}}}`)
	f.configure(f.home.Dir, map[string]string{".kilo/skills/tides/SKILL.md": "---\nname: tides\ndescription: Tides.\n---\nThey are !`touch $MARK`.\n"})
	f.configure(f.opts.Dir, map[string]string{"CLAUDE.md": "The parrot is called Polly.\n"})
	f.opts.Access, f.opts.OnPermission = ar.AccessAsk, f.permit
}

// Each of these would wait for a screen, or work on with nobody listening.
func checkKiloStaysInItsTurn(f *fixture) {
	t := f.turn(
		at.CallTool("suggest", `{"suggest":"Review?","actions":[{"label":"Yes","prompt":"Review."}]}`),
		at.CallTool("task", `{"description":"Errand","prompt":"Run it.","subagent_type":"general","background":true}`))
	if ends := only(t.events, ar.EventToolEnd); len(ends) != 2 || !ends[0].IsError || !ends[1].IsError {
		f.Error("the two calls did not fail")
	}
	f.play(prompt{text: "/goal sail", with: []ar.PromptOption{ar.AsCommand()}}).failed(ar.ErrInvalidOptions)
}

// Kilo asks before a change of its own settings, whatever its rules say.
func checkKiloOwnSettings(f *fixture) {
	defer f.setAccess(ar.AccessAsk)
	for _, level := range []ar.Access{ar.AccessAsk, ar.AccessFull} {
		f.setAccess(level)
		file := f.inside(".kilo/notes/" + string(level) + ".txt")
		f.answer(true)
		f.turn(at.WriteFile(file, "x\n"))
		if f.wantFile(file, "x\n"); len(f.answer(false)) != 1 {
			f.Errorf("at the level %s the host was not asked once", level)
		}
	}
}

// To load a skill is a read, and Kilo then runs the commands in its text.
func checkKiloSkillCommands(f *fixture) {
	for _, allow := range []bool{false, true} {
		f.answer(allow)
		f.turn(at.CallTool("skill", `{"name":"tides"}`))
		f.wantFile(f.mark(), map[bool]string{false: absent, true: ""}[allow])
		asked := f.answer(false)
		if len(asked) == 0 || slices.ContainsFunc(asked, func(r ar.PermissionRequest) bool { return r.Command != "touch "+f.mark() }) {
			f.Errorf("the host was asked %+v, want the skill's command", asked)
		}
	}
}

// Kilo's ACP server waits for the network without end.
func checkKiloUnreachable(f *fixture) {
	f.must(f.runner().SetModel(f.ctx, "down/one"))
	t := f.play(prompt{}).failed(ar.ErrProvider)
	if !t.end.Error.Retryable || strings.Count(text(t.events, ar.EventNotice), "attempt") != 5 {
		f.Errorf("the error is %+v, want a retryable one after five notices", t.end.Error)
	}
	f.must(f.runner().SetModel(f.ctx, "scripted/one"))
	f.wantNextTurn()
}

// Kilo then reads its settings anew, and shows them to no plugin.
func checkKiloConfigChanged(f *fixture) {
	f.write(filepath.Join(f.home.Dir, ".config/kilo/config.json"), openCodeConfig(`"username": "sailor"`))
	if !eventually(patience/10, func() bool {
		return slices.ContainsFunc(f.lines(), func(m ar.RawMessage) bool { return strings.Contains(string(m.Line), "_agentrunner/stale") })
	}) {
		f.Fatal("the change was not noticed")
	}
	f.wantIn("what the model was told", f.turn().told(), "The parrot is called Polly.")
}
