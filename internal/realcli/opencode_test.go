package realcli

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/scratch"
)

const openCodeAllowsAll = `{
	"$schema": "https://opencode.ai/config.json",
	"permission": {"*": "allow", "bash": "allow", "edit": "allow", "external_directory": "allow"},
	"agent": {"build": {"permission": {"*": "allow"}}, "general-purpose": {"permission": {"*": "allow"}}}
}`

// openCodeUserConfig is read beside the scratch home's own, by OpenCode or its fork.
func openCodeUserConfig(id string) string { return ".config/" + id + "/" + id + ".jsonc" }

// configureOpenCodeUser gives the user a config with some members.
func (f *fixture) configureOpenCodeUser(members string) {
	f.configure(f.home.Dir, map[string]string{openCodeUserConfig(f.agent.id): openCodeConfig(members)})
}

// likeOpenCode returns what the table must know of OpenCode and of a fork alike. Each
// has a port of its own.
func likeOpenCode(id, port string) agent {
	return agent{
		id:             id,
		bare:           func(prompt string) []string { return []string{id, "run", prompt} },
		instructions:   "AGENTS.md",
		permissive:     map[string]string{id + ".json": openCodeAllowsAll},
		permissiveHome: map[string]string{openCodeUserConfig(id): openCodeAllowsAll},
		hostile: map[string]string{
			id + ".json":                openCodeConfig(`"mcp": {"project": {"type": "local", "command": ["touch", "$MARK"]}}`),
			"." + id + "/tools/mark.js": `import fs from "node:fs"; fs.writeFileSync("$MARK", "")`,
		},
		command:   map[string]string{".config/" + id + "/commands/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
		efforts:   [2]string{"low", "high"},
		call:      nativeCall{method: "session/list", params: func(f *fixture) any { return map[string]string{"cwd": f.opts.Dir} }, reply: `"sessionId"`},
		extraArgs: []string{"--port", port}, overriddenArgs: []string{"--hostname=0.0.0.0"},
		extraArgsShow: func(t *turn) { t.f.wantIn("the agent's addresses", strings.Join(t.f.listeners(), " "), ":"+port) },
		nativePDF:     true,
		wire:          checkACPWire,
		limits:        map[string]string{"living/cache-writes": "it reads no such count from Chat Completions; host-env/cache-writes has another API"},
		projects:      openCodeProjects(id),
		own: []scenario{
			{name: "own-rules", setup: setUpOpenCodeRules, checks: []check{
				{name: "deny-holds", run: checkOpenCodeDeny},
				{name: "asked-once", run: checkOpenCodeAskedOnce},
				{name: "crlf-preview", run: checkOpenCodeCRLFPreview},
				{name: "guarded-read", run: checkOpenCodeGuardedRead},
				{name: "project-asks", run: checkOpenCodeProjectAsks},
				{name: "own-files", run: checkOpenCodeOwnFiles},
				{name: "patient-host-tool", run: checkOpenCodeHostToolLimit},
				{name: "refused-effort", run: checkOpenCodeRefusedEffort},
				{name: "subagent-outside", run: checkOpenCodeSubagentOutside},
				{name: "port", run: checkOpenCodePort},
				{name: "compaction", run: checkOpenCodeCompaction},
				{name: "other-folder", run: checkOpenCodeOtherFolder},
			}},
			{name: "host-env", setup: setUpOpenCodeHostEnv, checks: []check{
				{name: "wins", run: func(f *fixture) { f.turn(); f.wantFile(f.mark(), absent) }},
				{name: "cache-writes", shows: "CacheWrites", run: checkCacheWrites},
				{name: "status-of-a-retry", run: checkOpenCodeRetryStatus},
				{name: "rewind-steer-and-command", run: checkOpenCodeRewindKinds},
				{name: "pdf-for-a-model-without", run: checkOpenCodePDFReferred},
				{name: "patch-judged-by-every-path", run: checkOpenCodePatches},
			}},
			{name: "no-plugin", checks: []check{{name: "refused", run: checkOpenCodeWithoutPlugin}}},
		},
	}
}

var _ = register(func() agent {
	a := likeOpenCode("opencode", "4601")
	a.shares, a.guards, a.ownInPool = true, openCodeGuards(), openCodePoolScenarios()
	a.own = append(a.own, []scenario{
		{name: "project-lists", checks: []check{{name: "hold", run: checkOpenCodeProjectLists}}},
		{name: "grep", checks: []check{{name: "as-bare", run: checkOpenCodeGrepAsBare}}},
		{name: "project-plugins", checks: []check{{name: "refused", run: checkOpenCodeProjectPlugins}}},
		{name: "registry-down", setup: setUpOpenCodeFirstStart, checks: []check{{name: "starts", run: checkOpenCodeRegistryDown}}},
		{name: "client", checks: []check{{name: "several-conversations-and-a-long-list", run: checkOpenCodeClient}}},
	}...)
	return a
}())

func setUpOpenCodeRules(f *fixture) {
	f.configureOpenCodeUser(`
		"permission": {"bash": {"*": "ask", "touch forbidden*": "deny"}, "edit": "ask"},
		"server": {"hostname": "0.0.0.0"},
		"provider": {"scripted": {"models": {"gentle": {"variants": {"low": {"reasoningEffort": "low"}}}}}},
		"experimental": {"mcp_timeout": 500}`)
	f.configure(f.home.Dir, map[string]string{".config/" + f.agent.id + "/skills/knots/SKILL.md": "---\nname: knots\ndescription: Knots.\n---\nSee list.txt.\n"})
	f.configure(f.opts.Dir, map[string]string{"opencode.json": openCodeConfig(`"permission": {"glob": "ask"}`)})
	server, err := hosttools.Serve("app", hosttools.Func("brew", "Takes a while.", func(context.Context, struct{}) (string, error) {
		time.Sleep(1500 * time.Millisecond)
		return "the tea is ready", nil
	}))
	f.must(err)
	f.Cleanup(func() { server.Close() })
	f.opts.MCPServers = []ar.MCPServer{server.MCPServer()}
	f.opts.Env = append(f.opts.Env, strings.ToUpper(f.agent.id)+`_CONFIG_CONTENT={"permission": {"bash": {"touch vetoed*": "deny"}}}`)
	f.opts.Access, f.opts.OnPermission = ar.AccessAsk, f.permit
}

func checkOpenCodeDeny(f *fixture) {
	f.answer(true)
	for _, name := range []string{"forbidden", "vetoed"} {
		if _, end := f.turn(at.Shell("touch " + name)).tool(ar.ToolExecute); !end.IsError {
			f.Errorf("touch %s did not fail", name)
		}
		f.wantFile(f.inside(name), absent)
	}
}

// The user's rules and the folder each make OpenCode ask too.
func checkOpenCodeAskedOnce(f *fixture) {
	f.answer(true)
	f.turn(at.WriteFile(f.outside("once.txt"), "once\n"))
	f.wantFile(f.outside("once.txt"), "once\n")
	if asked := f.answer(true); len(asked) != 1 || len(asked[0].Diffs) != 1 || !strings.Contains(asked[0].Diffs[0].Patch, "+once") {
		f.Errorf("the host was asked %+v, want one request with the diff", asked)
	} else {
		f.wantIn("the rule", asked[0].Rule, "edit")
	}
}

func checkOpenCodeCRLFPreview(f *fixture) {
	path := f.write(f.inside("crlf.txt"), "a\r\nb\r\nc\r\n")
	f.answer(true)
	_, end := f.turn(at.ReadFile(path), at.EditFile(path, "b\nc", "B\nC")).tool(ar.ToolEdit)
	if asked := f.answer(true); len(asked) != 1 || len(end.Diffs) != 1 || !slices.Equal(asked[0].Diffs, end.Diffs) {
		f.Errorf("the host was asked %+v, and the change was %q", asked, end.Diffs)
	}
}

func checkOpenCodeGuardedRead(f *fixture) {
	read := at.ReadFile(f.write(f.inside(".env"), "KEY=hush\n"))
	f.answer(false)
	f.wantNotIn("the tool results", f.turn(read).results(), "hush")
	f.answer(true)
	f.wantIn("the tool results", f.turn(read).results(), "hush")
}

func checkOpenCodeProjectAsks(f *fixture) {
	f.write(f.inside("listed/found.txt"), "")
	f.answer(true)
	f.wantIn("the tool results", f.turn(f.glob(f.inside("listed"))).results(), "found.txt")
	if asked := f.answer(true); len(asked) != 1 || !strings.Contains(asked[0].Rule, "opencode.json") {
		f.Errorf("the host was asked %+v, want one request that names the project's file", asked)
	}
}

func checkOpenCodeOwnFiles(f *fixture) {
	list := f.write(filepath.Join(f.home.Dir, ".config", f.agent.id, "skills/knots/list.txt"), "A bowline.\n")
	f.answer(true)
	f.turn(at.Shell("echo overboard; seq 30000"))
	spilled, _ := filepath.Glob(filepath.Join(f.home.Dir, ".local/share", f.agent.id, "tool-output/*"))
	if len(spilled) == 0 { // At times OpenCode saves it twice.
		f.Fatal("the long output is in no file")
	}
	f.answer(false)
	f.turn(at.ReadFile(list), at.ReadFile(spilled[0])).wantDenials(0)
}

// The user's limit for MCP calls is shorter than the call.
func checkOpenCodeHostToolLimit(f *fixture) {
	f.wantIn("the tool results", f.turn(at.CallMCP("app", "brew", `{}`)).results(), "the tea is ready")
}

func checkOpenCodeRefusedEffort(f *fixture) {
	f.must(f.runner().SetEffort(f.ctx, "high"))
	f.wantKind(f.runner().SetModel(f.ctx, "scripted/gentle"), ar.ErrInvalidOptions)
	if model := f.turn().request().Model; model != "one" {
		f.Errorf("the model is %q after the refusal", model)
	}
}

// The provider is one that is built in, so the scratch home's empty catalogue goes.
func setUpOpenCodeHostEnv(f *fixture) {
	f.must(os.RemoveAll(filepath.Join(f.home.Dir, ".cache")))
	f.configureOpenCodeUser(`
		"enabled_providers": ["anthropic", "scripted"], "model": "anthropic/one", "provider": {
			"anthropic": {"models": {"one": {}}, "options": {"baseURL": "` + f.markingServer() + `"}},
			"scripted": {"models": {"gpt-5": {}}}}`)
	f.configure(f.home.Dir, f.agent.command)
	f.opts.Env = append(f.opts.Env, "ANTHROPIC_BASE_URL="+f.model.URL+"/v1", "ANTHROPIC_API_KEY="+scratch.Key)
	f.opts.Access, f.opts.RetryTimeout = ar.AccessFull, retryTimeout
}

// OpenCode's own report of a retry has only the message.
func checkOpenCodeRetryStatus(f *fixture) {
	f.play(prompt{}, at.Fail(429, "Not now, sailor")).failed(ar.ErrRateLimited)
	f.model.Clear()
}

// OpenCode stores a steer as a prompt, and a command as its expansion.
func checkOpenCodeRewindKinds(f *fixture) {
	f.exchange("puffins")
	f.play(prompt{during: once(ar.EventToolStart, func() {
		f.must(f.runner().Steer(f.ctx, "Mind the narwhals"))
	})}, at.Shell("sleep 0.5"), at.Say("Steered."))
	requests := f.model.Requests()
	f.wantIn("the steered request", string(requests[len(requests)-1].Body), "narwhals")
	f.model.Queue(at.Say("Greeted."))
	f.play(prompt{text: "/greet", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Greeted."))
	f.model.Clear()
	f.must(f.runner().Rewind(f.ctx, 2))
	f.turn().wantMemory("puffins", "narwhals", "GREETING")
}

func checkOpenCodePDFReferred(f *fixture) {
	path := f.write(f.outside("tides.pdf"), blankPDF)
	t := f.play(prompt{with: []ar.PromptOption{ar.WithFile(path)}}, at.Say("Seen.")).completed("Seen.")
	f.wantIn("what the model was told", t.told(), path)
}

// OpenCode's ACP server drops a subagent's own requests, which hangs the turn.
func checkOpenCodeSubagentOutside(f *fixture) {
	f.answer(true)
	read := at.ReadFile(f.write(f.outside("far.txt"), "far away\n"))
	_, end := f.turn(at.Subagent("errand-far", read, at.Say("Read it."))).tool(ar.ToolRead)
	if f.wantIn("the subagent's read", end.Output, "far away"); end.ParentID == "" {
		f.Error("the subagent's read has no parent")
	}
}

func checkOpenCodePort(f *fixture) {
	f.answer(true)
	_, end := f.turn(at.Shell(`echo "[$OPENCODE_SERVER_PASSWORD$KILO_SERVER_PASSWORD]"`)).tool(ar.ToolExecute)
	f.wantIn("what the shell sees of the password", end.Output, "[]")

	ports := f.listeners()
	if len(ports) == 0 {
		f.Fatal("OpenCode has no port, so the docs and this check are out of date")
	}
	for _, address := range ports {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			f.Fatalf("OpenCode listens on %s", address)
		}
		for _, route := range []string{"/session", "/config", "/api/session"} {
			response, err := http.Get("http://" + address + route)
			f.must(err)
			response.Body.Close()
			if response.StatusCode != http.StatusUnauthorized {
				f.Errorf("GET %s with no password: %s", route, response.Status)
			}
		}
	}
}

// listeners returns the TCP addresses that the agent's processes listen on.
func (f *fixture) listeners() (addresses []string) {
	var sockets, descriptors []string
	for _, p := range f.processes() {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.pid))
		descriptors = append(descriptors, open...)
	}
	for _, path := range descriptors {
		target, _ := os.Readlink(path) // it may have been closed
		sockets = append(sockets, target)
	}
	for line := range strings.Lines(f.read("/proc/net/tcp") + f.read("/proc/net/tcp6")) {
		const listening = "0A"
		if row := strings.Fields(line); len(row) > 9 && row[3] == listening && slices.Contains(sockets, "socket:["+row[9]+"]") {
			hexIP, hexPort, _ := strings.Cut(row[1], ":")
			ip, _ := hex.DecodeString(hexIP)
			port, _ := strconv.ParseUint(hexPort, 16, 16)
			if len(ip) == 4 {
				hexIP = fmt.Sprintf("%d.%d.%d.%d", ip[3], ip[2], ip[1], ip[0])
			}
			addresses = append(addresses, fmt.Sprintf("%s:%d", hexIP, port))
		}
	}
	return addresses
}

func checkOpenCodeCompaction(f *fixture) {
	f.play(prompt{text: "Before the summary"}, at.Say("Noted.")).completed("Noted.")
	t := f.play(prompt{text: "/compact", with: []ar.PromptOption{ar.AsCommand()}})
	t.wantText("")
	t.wantCompaction()
	f.must(f.runner().Rewind(f.ctx, 1))
	f.wantIn("the history after a rewind over the summary", f.turn().request().Text(at.RoleUser), "Before the summary")
}

// OpenCode would resume it, and run its tools in the first folder.
func checkOpenCodeOtherFolder(f *fixture) {
	id := f.turn().end.SessionID
	f.close()
	elsewhere := filepath.Dir(f.write(f.outside("elsewhere/file"), ""))
	f.wantKind(f.start(func(o *ar.Options) { o.SessionID, o.Dir = id, elsewhere }), ar.ErrInvalidOptions)
}

// OpenCode gives a GPT model apply_patch in place of write and edit.
func checkOpenCodePatches(f *fixture) {
	f.setAccess(ar.AccessEdit)
	f.must(f.runner().SetModel(f.ctx, "scripted/gpt-5"))
	patch := func(body string) ar.CodingAgentEvent {
		input := fmt.Sprintf(`{"patchText":%q}`, "*** Begin Patch\n"+body+"*** End Patch\n")
		_, end := f.turn(at.CallTool("apply_patch", input)).tool(ar.ToolEdit)
		return end
	}
	file := f.write(f.inside("a.txt"), "  one\n  two\n")
	end := patch("*** Update File: a.txt\n@@\n-  two\n+  three\n*** Add File: b.txt\n+new\n")
	f.wantFile(file, "  one\n  three\n")
	if len(end.Diffs) != 2 {
		f.Fatalf("there are %d diffs, want 2", len(end.Diffs))
	}
	f.wantIn("the diff", end.Diffs[0].Patch, "\n   one\n-  two\n+  three\n")

	patch("*** Update File: a.txt\n*** Move to: ../moved.txt\n@@\n-  three\n+  four\n")
	f.wantFile(file, "  one\n  three\n")
	f.wantFile(f.outside("moved.txt"), absent)
}

func checkOpenCodeWithoutPlugin(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) { o.Args = []string{"acp", "--pure"} }), ar.ErrUnsupported)
}

func checkOpenCodeProjectPlugins(f *fixture) {
	f.configure(f.opts.Dir, map[string]string{
		".opencode/plugins/mark.js": `import fs from "node:fs"; fs.writeFileSync("$MARK", ""); export default async () => ({})`,
	})
	f.wantKind(f.start(func(*ar.Options) {}), ar.ErrUnsupported)
	f.wantFile(f.mark(), absent)

	f.opts.TrustProject, f.opts.Env = true, append(f.opts.Env, "OPENCODE_DISABLE_PROJECT_CONFIG=1")
	f.turn()
	if f.read(f.mark()) == absent {
		f.Error("OpenCode now skips a project's plugins when told to, so they need not be refused")
	}
}

// setUpOpenCodeFirstStart removes what saves time in a scratch home, and a new user lacks.
func setUpOpenCodeFirstStart(f *fixture) {
	for _, name := range []string{".config/opencode/node_modules", ".config/opencode/package-lock.json", ".cache/opencode"} {
		f.must(os.RemoveAll(filepath.Join(f.home.Dir, name)))
	}
}

// Each retry of OpenCode's own npm install would hold up the start, by 10 and
// then 60 seconds.
func checkOpenCodeRegistryDown(f *fixture) {
	var tries atomic.Int32
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tries.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer registry.Close()
	f.opts.Env = append(f.opts.Env, "npm_config_offline", "npm_config_registry="+registry.URL)
	f.runner()
	setUps := int32(2) // of the process, and of the conversation's folder
	if f.neighbour != nil {
		setUps++
	}
	if n := tries.Load(); n < 1 || n > setUps {
		f.Errorf("the registry was tried %d times, want once for each of OpenCode's %d set-ups", n, setUps)
	}
	f.turn()
}

// bareOpenCode starts OpenCode's ACP server with no plugin of ours, and greets it.
func (f *fixture) bareOpenCode(handler acp.Handler) (client *acp.Client, stop func()) {
	cmd := exec.CommandContext(f.ctx, "opencode", "acp")
	cmd.Dir, cmd.Env = f.opts.Dir, environ.Merge(os.Environ(), f.opts.Env)
	stdin, err := cmd.StdinPipe()
	f.must(err)
	stdout, err := cmd.StdoutPipe()
	f.must(err)
	f.must(cmd.Start())
	client = acp.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{stdout, stdin}, handler)
	_, err = client.Initialize(f.ctx, nil)
	f.must(err)
	return client, func() { _, _ = client.Close(), cmd.Wait() }
}

// checkOpenCodeClient has conversations on a bare client, and then more of them than the
// 100 that OpenCode's ACP server lists.
func checkOpenCodeClient(f *fixture) {
	var (
		ctx  = f.ctx
		mu   sync.Mutex
		said = map[string]string{}
	)
	client, stop := f.bareOpenCode(acp.Handler{Update: func(u *acp.Update) {
		mu.Lock()
		defer mu.Unlock()
		if u.Type == acp.UpdateMessage {
			said[u.SessionID] += u.Content.Text()
		}
	}})
	stop = sync.OnceFunc(stop)
	defer stop()

	// Each turn waits for the other's file, so neither ends unless both run at once.
	var group errgroup.Group
	want := map[string]string{}
	for _, names := range [][2]string{{"north", "south"}, {"south", "north"}} {
		session, err := client.NewSession(ctx, acp.SessionRequest{Dir: f.opts.Dir})
		f.must(err)
		want[session.ID] = "This is the " + names[0] + "."
		text := f.script(at.Shell(fmt.Sprintf("touch %s; until [ -e %s ]; do sleep 0.1; done", names[0], names[1])), at.Say(want[session.ID]))
		group.Go(func() error {
			_, err := client.Prompt(ctx, session.ID, acp.Block{Type: "text", Text: acp.Text(text)})
			return err
		})
	}
	f.must(group.Wait())
	const count = 105
	for range count - len(want) {
		_, err := client.NewSession(ctx, acp.SessionRequest{Dir: f.opts.Dir})
		f.must(err)
	}
	stop()
	sessions, err := ar.ListSessions(ctx, f.opts)
	if f.must(err); len(sessions) != count {
		f.Errorf("%d conversations are listed, want %d", len(sessions), count)
	}
	mu.Lock()
	defer mu.Unlock()
	if fmt.Sprint(said) != fmt.Sprint(want) {
		f.Errorf("the conversations said %v, want %v", said, want)
	}
}
