package realcli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// checkPiLongHistory stores more than fits in one line of the protocol, and a
// branch that was abandoned.
func checkPiLongHistory(f *fixture) {
	f.close()
	opts := f.opts
	opts.Dir, opts.OnRaw, opts.SessionID = f.outside("long"), nil, "0198aaaa-0000-7000-8000-000000000001"
	f.must(os.Mkdir(opts.Dir, 0o755))
	lines := []string{fmt.Sprintf(`{"type":"session","version":3,"id":%q,"timestamp":"2026-01-01T00:00:00.000Z","cwd":%q}`, opts.SessionID, opts.Dir)}
	add := func(id, parent, text string) {
		parentID, _ := json.Marshal(map[bool]any{true: parent}[parent != ""])
		lines = append(lines, fmt.Sprintf(`{"type":"message","id":%q,"parentId":%s,"timestamp":"2026-01-01T00:00:00.000Z",`+
			`"message":{"role":"user","content":[{"type":"text","text":%q}],"timestamp":1}}`, id, parentID, text))
	}
	long := strings.Repeat("x", 23<<20)
	add("a", "", long)
	add("b", "a", "abandoned")
	add("c", "a", long)
	add("d", "c", long)
	add("e", "d", "the last")
	folder := "--" + strings.ReplaceAll(opts.Dir[1:], "/", "-") + "--"
	f.write(filepath.Join(f.home.Dir, ".pi/agent/sessions", folder, "2026-01-01T00-00-00-000Z_"+opts.SessionID+".jsonl"), strings.Join(lines, "\n")+"\n")

	events, err := ar.History(f.ctx, opts)
	f.must(err)
	var sizes []int
	for _, e := range events {
		sizes = append(sizes, len(e.Text))
	}
	if want := []int{len(long), len(long), len(long), len("the last")}; !slices.Equal(sizes, want) {
		f.Errorf("the history has texts of the sizes %d, want %d", sizes, want)
	}
}

// piBulkyResults gives each tool's result details that the model does not get.
const piBulkyResults = `export default function (pi) {
  pi.on("tool_result", () => ({details: {bulk: "x".repeat(22 << 20)}}));
}`

// checkPiLongRun has results that together do not fit in one line of the protocol.
func checkPiLongRun(f *fixture) {
	f.close()
	defer os.Remove(f.write(filepath.Join(f.home.Dir, ".pi/agent/extensions/bulky.js"), piBulkyResults))
	opts := f.opts
	opts.OnRaw, opts.SessionID = nil, ""
	read := at.ReadFile(f.write(f.chart(), chartText))
	result, err := ar.Run(f.ctx, "Please do "+f.script(read, read, read, at.Say("All read.")), opts)
	f.must(err)
	f.wantIn("the output", result.Output, "All read.")
}

// checkPiRefusedEffort changes to a model that lacks the effort in use.
func checkPiRefusedEffort(f *fixture) {
	models := filepath.Join(f.home.Dir, ".pi/agent/models.json")
	defer f.write(models, f.read(models))
	f.write(models, strings.Replace(f.read(models), `"id": "two",`, `"id": "two", "thinkingLevelMap": {"high": null},`, 1))
	f.opts.Effort = "high"
	f.wantKind(f.runner().SetModel(f.ctx, "scripted/two"), ar.ErrInvalidOptions)
	if r := f.turn().request(); r.Model != "one" || r.Effort != "high" {
		f.Errorf("the API got the model %s at the effort %q", r.Model, r.Effort)
	}
}

// checkPiHostAddresses can reach the model only by the variables of Env.
func checkPiHostAddresses(f *fixture) {
	f.close()
	f.opts.Effort, f.opts.Env = "", append(slices.Clone(f.opts.Env),
		"OPENAI_BASE_URL="+f.model.URL+"/v1/", "OPENAI_API_KEY=k", "GOOGLE_GEMINI_BASE_URL="+f.model.URL, "GEMINI_API_KEY=k")
	models, err := f.runner().Models(f.ctx)
	f.must(err)
	for _, prefix := range []string{"openai/gpt-", "google/gemini-"} {
		i := slices.IndexFunc(models, func(m ar.Model) bool { return strings.HasPrefix(m.ID, prefix) })
		if i < 0 {
			f.Fatalf("no model starts with %s", prefix)
		}
		f.must(f.runner().SetModel(f.ctx, models[i].ID))
		f.wantIn("the id of the model in use", models[i].ID, f.turn().request().Model)
	}
}
