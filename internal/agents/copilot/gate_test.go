package copilot_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

// passes is the gate's answer to a call that may run.
const passes = "{}"

// A fakeCopilot plays Copilot's side of the hook.
type fakeCopilot struct {
	ar.Provider
	t     *testing.T
	opts  ar.Options
	hooks string // the file that has the gate's address
	play  func(*fake.Call)
	asked []ar.PermissionRequest
}

// newFakeCopilot lays out files, by their path from the project. The home folder is ../home.
func newFakeCopilot(t *testing.T, files map[string]string) *fakeCopilot {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	f := &fakeCopilot{t: t}
	f.Provider = fake.NewServer(fake.Script{"session/set_mode": fake.Result(`{}`), "session/prompt": func(c *fake.Call) {
		f.play(c)
		c.Reply(fake.EndTurn)
	}}).Behind(providers.Copilot())
	f.opts = ar.Options{
		Provider: f, Dir: filepath.Join(root, "project"),
		Env: []string{"PATH=" + root, "COPILOT_HOME=" + filepath.Join(root, "home")},
	}
	f.write("a.txt", "old\n")
	for name, text := range files {
		f.write(name, text)
	}
	return f
}

func (f *fakeCopilot) Launch(h *ar.Host) (ar.Launch, error) {
	launch, err := f.Provider.Launch(h)
	if i := slices.Index(launch.Flags, "--plugin-dir"); i >= 0 {
		f.hooks = filepath.Join(launch.Flags[i+1], "hooks.json")
	}
	return launch, err
}

func (f *fakeCopilot) write(name, text string) {
	path := filepath.Join(f.opts.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		f.t.Fatal(err)
	}
}

// answers sets the access level to ask, with a host that gives one answer.
func (f *fakeCopilot) answers(allow bool) {
	f.opts.Access = ar.AccessAsk
	f.opts.OnPermission = func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		f.asked = append(f.asked, req)
		return ar.Decision{Allow: allow}, nil
	}
}

func (f *fakeCopilot) address() string {
	text, _ := os.ReadFile(f.hooks) // a post to no address fails the test
	return regexp.MustCompile(`http://[^"]*/permit`).FindString(string(text))
}

func (f *fakeCopilot) post(address, body string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Post(address, "application/json", strings.NewReader(body))
	if err != nil {
		f.t.Error(err)
		return ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return strings.TrimSpace(string(text))
}

func sendEvent(c *fake.Call, kind, data string) {
	c.Send(fmt.Sprintf(`{"method":"github.com/copilot/sessionEvent","params":{"type":%q,"data":%s}}`, kind, data))
}

// hook announces a call, and returns what the gate says of it.
func (f *fakeCopilot) hook(c *fake.Call, id, tool, input string) string {
	sendEvent(c, "tool.execution_start", fmt.Sprintf(`{"toolCallId":%q,"toolName":%q,"arguments":%s}`, id, tool, input))
	c.Update(fmt.Sprintf(`"sessionUpdate":"tool_call","toolCallId":%q,"rawInput":%s`, id, input))
	return f.post(f.address(), fmt.Sprintf(`{"toolName":%q,"toolArgs":%s}`, tool, input))
}

// turn returns the text that play gives.
func (f *fakeCopilot) turn(play func(*fake.Call) string) string {
	f.play = func(c *fake.Call) { c.Say(play(c)) }
	r := fake.Start(f.t, f.opts)
	defer r.Close()
	events := r.Turn("go")
	return events[len(events)-1].Output
}

// want checks that the gate passes a call, or denies it for a reason.
func (f *fakeCopilot) want(tool, input, reason string) {
	f.t.Helper()
	got := f.turn(func(c *fake.Call) string { return f.hook(c, "t", tool, input) })
	isDenial := strings.Contains(got, `"permissionDecision":"deny"`) && strings.Contains(got, reason)
	if reason == passes && got != passes || reason != passes && !isDenial {
		f.t.Errorf("%s %s: got %s, want %s", tool, input, got, reason)
	}
}

func TestGateHoldsReadOnly(t *testing.T) {
	f := newFakeCopilot(t, nil)
	for _, c := range [][3]string{
		{"view", `{"path":"a.txt"}`, passes},
		{"view", `{"path":"../out"}`, "outside"},
		{"grep", `{"pattern":"/api/","glob":"*.go"}`, passes},
		{"grep", `{"pattern":"a","paths":".."}`, "outside"},
		{"grep", `{"pattern":"a","paths":["sub",".."]}`, "outside"},
		{"glob", `{"pattern":"../*"}`, "outside"},
		{"sql", `{"query":"select 1"}`, passes},
		{"sql", `{"query":"ATTACH 'x' AS y"}`, "read-only"},
		{"bash", `{"command":"touch x"}`, "read-only"},
		{"create", `{"path":"b.txt"}`, "read-only"},
		{"apply_patch", `"*** Begin Patch\n*** Delete File: a.txt\n*** End Patch"`, "read-only"},
		{"from_the_future", `{}`, "read-only"},
	} {
		f.want(c[0], c[1], c[2])
	}
}

func TestGateKeepsThePrivateFolder(t *testing.T) {
	f := newFakeCopilot(t, nil)
	f.answers(true)
	got := f.turn(func(c *fake.Call) string {
		return f.hook(c, "t", "view", `{"path":`+fake.Quote(filepath.Join(f.hooks, "../../mcp.json"))+`}`)
	})
	if !strings.Contains(got, "the host's secrets") || len(f.asked) > 0 {
		t.Errorf("got %s, and the host was asked %+v", got, f.asked)
	}
}

func TestGateDeniesWhatItCannotPlace(t *testing.T) {
	f := newFakeCopilot(t, nil)
	f.opts.Access = ar.AccessFull
	for _, body := range []string{"", `{"toolName":`, `{}`} {
		if got := f.turn(func(*fake.Call) string { return f.post(f.address(), body) }); !strings.Contains(got, `"deny"`) {
			t.Errorf("%q: got %s", body, got)
		}
	}
	fake.Start(t, f.opts)
	const call = `{"toolName":"view","toolArgs":{"path":"a.txt"}}`
	if got := f.post(f.address(), call); !strings.Contains(got, `"deny"`) {
		t.Errorf("between turns: got %s", got)
	}
	if got := f.post(strings.Replace(f.address(), "/permit", "x/permit", 1), call); !strings.Contains(got, "404") {
		t.Errorf("with another secret: got %s", got)
	}
}

func TestGateAsksOnce(t *testing.T) {
	const request = `{"sessionId":"s","toolCall":{"toolCallId":%q,"kind":"edit"},"options":[{"optionId":"yes","kind":"allow_once"}]}`
	for name, c := range map[string]struct {
		id      string
		managed bool
		asks    int
	}{
		"the call that passed":         {"t", false, 1},
		"another call":                 {"u", false, 2},
		"a rule of the organization's": {"t", true, 2},
	} {
		f := newFakeCopilot(t, nil)
		f.answers(true)
		got := f.turn(func(agent *fake.Call) string {
			verdict := f.hook(agent, "t", "edit", `{"path":"a.txt","old_str":"old","new_str":"new"}`)
			sendEvent(agent, "permission.requested", fmt.Sprintf(`{"permissionRequest":{"toolCallId":%q,"managedApprovalRequired":%v}}`, c.id, c.managed))
			sendEvent(agent, "permission.requested", `{"permissionRequest":{"toolCallId":"parallel","managedApprovalRequired":true}}`)
			return verdict + agent.Ask("session/request_permission", fmt.Sprintf(request, c.id))
		})
		if got != passes+`{"outcome":{"outcome":"selected","optionId":"yes"}}` || len(f.asked) != c.asks {
			t.Fatalf("%s: got %s, and the host was asked %+v", name, got, f.asked)
		}
		first, last := f.asked[0], f.asked[c.asks-1]
		if first.ID != "t" || len(first.Diffs) != 1 || !strings.Contains(first.Diffs[0].Patch, "-old\n+new") || (last.Rule != "") != c.managed {
			t.Errorf("%s: the host was asked %+v", name, f.asked)
		}
	}
}

func TestGateJudgesACallAsRewritten(t *testing.T) {
	f := newFakeCopilot(t, nil)
	f.answers(false)
	got := f.turn(func(c *fake.Call) string {
		sendEvent(c, "tool.execution_start", `{"toolCallId":"t","toolName":"sql","arguments":{"query":"select 1"}}`)
		c.Update(`"sessionUpdate":"tool_call","toolCallId":"t"`)
		return f.post(f.address(), `{"toolName":"sql","toolArgs":{"query":"ATTACH 'x' AS y"}}`)
	})
	if !strings.Contains(got, `"deny"`) || len(f.asked) != 1 || f.asked[0].ID != "t" {
		t.Errorf("got %s, and the host was asked %+v", got, f.asked)
	}
}

func TestGateHoldsDenyLists(t *testing.T) {
	f := newFakeCopilot(t, map[string]string{
		"../home/settings.json":         "\uFEFF{\"deniedUrls\": [\"bad.invalid\", \"https://docs.invalid/private\"], // mine\r\n}",
		".github/copilot/settings.json": `{"deniedUrls": ["*.worse.invalid"], "disabledSkills": ["deploy"]}`,
	})
	f.opts.Access = ar.AccessFull
	for _, c := range [][3]string{
		{"web_fetch", `{"url":"https://BAD.invalid./100%"}`, "deniedUrls"},
		{"web_fetch", `{"url":"http://me@a.worse.invalid:81"}`, "deniedUrls"},
		{"web_fetch", `{"url":"https://docs.invalid/private/a"}`, "deniedUrls"},
		{"web_fetch", `{"url":"https://docs.invalid/public"}`, passes},
		{"web_fetch", `{"url":"https://notbad.invalid"}`, passes},
		{"bash", `{"command":"curl 'https://bad.invalid'|head"}`, "deniedUrls"},
		{"skill", `{"skill":"deploy"}`, "disabledSkills"},
		{"skill", `{"skill":"review"}`, passes},
	} {
		f.want(c[0], c[1], c[2])
	}
	f.write("../home/settings.json", `{"deniedUrls": [`)
	if _, err := ar.Run(t.Context(), "go", f.opts); !errors.Is(err, ar.ErrUnsupported) || !strings.Contains(err.Error(), "settings.json") {
		t.Errorf("with broken settings: got %v", err)
	}
}

func TestGateKeepsSubagentsFromRunningPrograms(t *testing.T) {
	const task, denied = `{"agent_type":"Helper"}`, "not trusted"
	for text, want := range map[string]string{
		"---\ndescription: Explains hooks.\n---\nhooks: none\n": passes,
		"---\ndescription: Use: when\\n asked\n---\n":           passes,
		"\uFEFF---\r\nmcp-servers: {a: {}}\r\n---\r\n":          denied,
		"---\n\"h\\x6foks\": {a: {}}\n---\n":                    denied,
		"---\nbase: &b {hooks: {a: {}}}\n<<: *b\n---\n":         denied,
		"---\ndescription: Use: when\nhooks: {a: {}}\n---\n":    denied,
	} {
		f := newFakeCopilot(t, map[string]string{".claude/agents/deep/helper.agent.md": text})
		f.want("task", task, want)
		f.opts.TrustProject = true
		f.want("task", task, passes)
	}
}

func TestGateKeepsASubagentInTheTurn(t *testing.T) {
	f := newFakeCopilot(t, nil)
	got := f.turn(func(c *fake.Call) string { return f.hook(c, "t", "task", `{"mode":"background","prompt":"go"}`) })
	if want := `{"modifiedArgs":{"mode":"sync","prompt":"go"}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
