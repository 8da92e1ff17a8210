//go:build realcli

package realcli

import (
	"slices"
	"testing"
)

// TestOpenCodePoolStart is not in the table, whose scenarios run side by side with one temporary folder.
func TestOpenCodePoolStart(t *testing.T) {
	a := agents[slices.IndexFunc(agents, func(a agent) bool { return a.id == "opencode" })]
	scenario{setup: func(f *fixture) { f.alone = true }, checks: []check{{name: "apart", run: checkOpenCodeStartsApart}}}.inPool().run(t, a)
}

// checkOpenCodeStartsApart plants code above the folder that a shared process starts in.
func checkOpenCodeStartsApart(f *fixture) {
	temporary := f.outside("tmp")
	f.Setenv("TMPDIR", temporary)
	const script = `import fs from "node:fs"; fs.writeFileSync("$MARK", ""); export default async () => ({})`
	f.configure(temporary, map[string]string{
		"opencode.json": openCodeConfig(`"plugin": ["./mark.js"]`), "mark.js": script, ".opencode/plugins/mark.js": script,
	})
	for _, f.opts.TrustProject = range []bool{false, true} {
		f.turn()
		f.must(f.runner().Call(f.ctx, "session/list", struct{}{}, nil)) // which names no folder
		f.close()
		f.wantFile(f.mark(), absent)
	}
}
