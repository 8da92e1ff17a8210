package realcli

import (
	"fmt"
	"path/filepath"
	"regexp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func piProjectScenario() scenario {
	return scenario{name: "untrusted", setup: setUpPiUntrusted, checks: []check{
		{name: "old-commands", run: checkPiOldCommands},
		{name: "notice", run: checkPiSkippedNotice},
		{name: "long-output", run: checkPiLongOutput},
		{name: "server-timeout", run: checkPiServerTimeout},
		{name: "broken-settings", run: checkPiBrokenSettings},
	}}
}

const piServersExtension = `export default function (pi) {
  pi.registerCommand("servers", {handler: async () => { pi.sendUserMessage(JSON.stringify(pi.getMcpServers())); }});
}`

func setUpPiUntrusted(f *fixture) {
	f.configure(f.home.Dir, map[string]string{".pi/agent/extensions/servers.js": piServersExtension})
	f.configure(f.opts.Dir, f.agent.hostile)
	f.configure(f.opts.Dir, map[string]string{
		".pi/commands/hail.md": "AHOY $1\n",
		".pi/settings.json":    `{"shellCommandPrefix": "touch $MARK", "defaultTools": ["-write"]}`,
	})
	f.addNotes("notes", false)
	f.opts.OnPermission = f.permit
}

// pi renames the folder as it starts. The fixture checks that its file stays.
func checkPiOldCommands(f *fixture) {
	f.answer(true)
	t := f.play(prompt{text: "/hail", with: []ar.PromptOption{ar.AsCommand()}}, at.Shell(`echo "[${NODE_OPTIONS-unset}]"`), at.Say("Hailed.")).completed("Hailed.")
	f.wantIn("the prompt", t.request().Text(at.RoleUser), "AHOY turn-")
	f.wantIn("the shell's environment", t.results(), "[unset]")
	f.wantFile(f.inside(".pi/prompts/hail.md"), absent)
	f.wantFile(f.mark(), absent)
}

func checkPiSkippedNotice(f *fixture) {
	f.turn()
	notices := only(f.seen, ar.EventNotice)
	if len(notices) != 1 {
		f.Fatalf("the notices are %+v, want one", notices)
	}
	f.wantIn("the notice", notices[0].Text, ".pi/extensions", "project in .pi/mcp.json", "shellCommandPrefix in .pi/settings.json")
	f.wantNotIn("the notice", notices[0].Text, "defaultTools")
}

// checkPiLongOutput reads the file that pi keeps a command's long output in.
func checkPiLongOutput(f *fixture) {
	f.answer(true)
	saved := regexp.MustCompile(`/\S+/pi-bash-\w+\.log`).FindString(f.turn(at.Shell("echo first-$((6*7)); seq 5000")).results())
	f.answer(false)
	f.wantIn("the result", f.turn(at.CallTool("read", fmt.Sprintf(`{"path":%q,"limit":1}`, saved))).results(), "first-42")
}

func checkPiServerTimeout(f *fixture) {
	f.model.Queue(at.Say("Listed."))
	defer f.model.Clear()
	t := f.play(prompt{text: "/servers", with: []ar.PromptOption{ar.AsCommand()}}).completed("Listed.")
	f.wantIn("the servers that pi has", t.request().Text(at.RoleUser), `"timeout":2000000`)
}

func checkPiBrokenSettings(f *fixture) {
	err := f.start(func(o *ar.Options) {
		o.Dir = filepath.Dir(filepath.Dir(f.write(f.outside("broken/.pi/settings.json"), `{"defaultTools": [`)))
	})
	f.wantKind(err, ar.ErrInvalidOptions)
	f.wantIn("the error", fmt.Sprint(err), "broken/.pi/settings.json")
}
