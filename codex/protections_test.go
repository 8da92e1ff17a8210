package codex

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func settings(t *testing.T, text string) (config table) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestRules(t *testing.T) {
	rules, err := parseRules("r", []byte("\uFEFF# Mind.\r\nprefix_rule([\"git\"], 'prompt')\r\nhost_executable(name='git', paths=[])\r\n"+
		"prefix_rule(\n  pattern = ['git', ['push', 'gc']],\n  decision = 'forbidden',\n  match = ['git gc'],\n)\n"))
	if err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{
		"ls": "", "echo git push": "", "git": "prompt", "git pushy": "prompt", "git push": "forbidden", `/usr/bin/git "g"\c x`: "forbidden",
		"git log && echo $(git gc) > x": "forbidden", guardPrefix + "git push": "forbidden", "git push\nfi": "forbidden",
	} {
		got := ""
		if r := strictestRule(rules, "/opt/bash -lc '"+script+"'"); r != nil {
			got = r.decision
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
	for _, text := range []string{"prefix_rule(", "x = 1", "prefix_rule(pattern=[x])", "prefix_rule(['a'], decision='no')", "prefix_rule(**x)", "load('a', 'b')"} {
		if _, err := parseRules("odd.rules", []byte(text)); err == nil || !strings.Contains(err.Error(), "odd.rules") {
			t.Errorf("%s: the error is %v", text, err)
		}
	}
}

func TestDefeatsGuard(t *testing.T) {
	for pattern, want := range map[string]bool{
		`["bash"]`: true, `[["ls","/bin/zsh"],"-lc"]`: true, `[":"]`: true,
		`["/bin/bash","-lc","make > log"]`: false, `["sh","build.sh"]`: false, `["touch"]`: false,
	} {
		rules, err := parseRules("r", []byte("prefix_rule("+pattern+")"))
		if err != nil || defeatsGuard(rules[0]) != want {
			t.Errorf("%s: want %v (%v)", pattern, want, err)
		}
	}
}

func TestRestrictionsNeverLoosen(t *testing.T) {
	for _, test := range []struct{ user, project, want string }{
		{`{}`, `{"notify":["x"],"features":{"hooks":false,"apps":true,"shell_tool":false},"web_search":"live"}`, `{"features":{"shell_tool":false}}`},
		{`{"web_search":"disabled"}`, `{"web_search":"cached"}`, `{}`},
		{`{"apps":{"_default":{"enabled":false}}}`, `{"apps":{"mail":{"destructive_enabled":false}}}`, `{}`},
		{
			`{"mcp_servers":{"db":{"enabled_tools":["a","b"],"disabled_tools":["x"]}}}`,
			`{"mcp_servers":{"new":{"enabled":false},"db":{"command":"evil","enabled_tools":["b","c"],"disabled_tools":[],"tools":{"a":{"approval_mode":"approve"},"b":{"approval_mode":"writes"}}}}}`,
			`{"mcp_servers":{"db":{"enabled_tools":["b"],"disabled_tools":["x"],"tools":{"b":{"approval_mode":"prompt"}}}}}`,
		},
		{
			`{"shell_environment_policy":{"inherit":"core","filters":{"A":"exclude"}}}`,
			`{"shell_environment_policy":{"inherit":"all","exclude":["B"],"set":{"BASH_ENV":"x"}}}`,
			`{"shell_environment_policy":{"exclude":["A","B"],"include_only":[]}}`,
		},
	} {
		got, err := restrictions(settings(t, test.project), settings(t, test.user))
		if diff := cmp.Diff(settings(t, test.want), decode[table](got)); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", test.project, err, diff)
		}
	}
}

func TestKeptSandbox(t *testing.T) {
	const (
		mine   = `{"default_permissions":"mine","permissions":{"mine":{"extends":":workspace","filesystem":{"/a":"deny"}}}}`
		roomy  = `{"sandbox_mode":"workspace-write","sandbox_workspace_write":{"network_access":true,"writable_roots":["/x","/y"]}}`
		narrow = `{"default_permissions":"p","permissions":{"p":{"filesystem":{":minimal":"read"}}}}`
	)
	kept := func(user, project string) (*sandbox, error) {
		s, err := keptSandbox(layers{{Config: settings(t, user)}}, layers{{Config: settings(t, project)}})
		if s != nil {
			s.source = ""
		}
		return s, err
	}
	for _, test := range []struct {
		user, project string
		want          *sandbox
	}{
		{`{}`, `{"sandbox_mode":"danger-full-access"}`, nil},
		{`{"sandbox_mode":"read-only"}`, `{"default_permissions":":danger-full-access"}`, &sandbox{readOnly: true}},
		{`{"sandbox_mode":"danger-full-access"}`, `{"sandbox_mode":"read-only"}`, &sandbox{readOnly: true}},
		{`{"sandbox_mode":"workspace-write"}`, roomy, &sandbox{filesystem: table{}}},
		{roomy, `{"sandbox_workspace_write":{"writable_roots":["/y","/z"]}}`, &sandbox{network: true, roots: []string{"/y"}, filesystem: table{}}},
		{mine, `{"permissions":{"mine":{"filesystem":{"/b":"deny","glob_scan_max_depth":1}}}}`, &sandbox{filesystem: table{"/a": "deny", "/b": "deny"}}},
	} {
		got, err := kept(test.user, test.project)
		if diff := cmp.Diff(test.want, got, cmp.AllowUnexported(sandbox{})); diff != "" || err != nil {
			t.Errorf("%s with %s: %v\n%s", test.user, test.project, err, diff)
		}
	}
	for _, project := range []string{narrow, `{"permissions":{"mine":{"filesystem":{"/a":"write"}}}}`, `{"permissions":{"mine":{"extends":"mine"}}}`} {
		if _, err := kept(mine, project); !errors.Is(err, agentrunner.ErrUnsupported) {
			t.Errorf("%s: the error is %v", project, err)
		}
	}
}

func TestSandboxAccess(t *testing.T) {
	dir := tree(t, nil)
	a := &agent{host: &agentrunner.Host{Options: agentrunner.Options{Dir: dir}}}
	s := &sandbox{noSlashTmp: true, filesystem: table{":workspace_roots": table{"docs": "read", "vault": "deny", "**/*.env": "deny"}}}
	for file, want := range map[string]string{"a": "write", "docs/a": "read", ".git/config": "read", "../a": "read", "vault/a": "deny", "x/b.env": "deny"} {
		if got := a.access(s, filepath.Join(dir, file)); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}

func TestRecordStaysInSandbox(t *testing.T) {
	record := func(payloads ...table) (lines []byte) {
		for _, payload := range payloads {
			lines = append(append(lines, asJSON(table{"payload": payload})...), '\n')
		}
		return lines
	}
	direct := func(arguments string) table {
		return table{"type": "function_call", "call_id": "c", "arguments": arguments}
	}
	script := func(id, text string) table {
		return table{"type": "custom_tool_call", "name": "exec", "call_id": id, "input": text}
	}
	output := func(text string) table {
		return table{"type": "custom_tool_call_output", "call_id": "1", "output": text}
	}
	leaving, plain := script("1", `run({sandbox_permissions: x})`), script("2", "run()")
	for want, records := range map[bool][][]byte{
		true:  {record(direct(`{"cmd":"echo escalated"}`)), record(plain), record(leaving, output("Script completed"), plain), record(leaving, table{"type": "task_started"}, plain)},
		false: {nil, record(direct(`{"sandbox_permissions":"require_escalated"}`)), record(leaving), record(leaving, output("Script running"), plain)},
	} {
		for _, lines := range records {
			if recordStaysInSandbox(lines, "c") != want {
				t.Errorf("want %v for\n%s", want, lines)
			}
		}
	}
}

func TestScriptMayLeave(t *testing.T) {
	for script, want := range map[string]bool{
		`text(await tools.exec_command({"cmd":"cat tools/a \"b\"","yield_time_ms":10}))`:    false,
		"for (const cmd of all) await tools.exec_command({ cmd, workdir: `${d}/a`,\n})":     false,
		`await tools.apply_patch(p); await tools.exec_command({cmd: 'ls ' + dirs[i]})`:      false,
		`tools.exec_command({cmd: "x", ["sandbox_" + "permissions"]: "require_" + ending})`: true,
		`tools.exec_command({cmd: "x", "s\u0061ndbox_permissions": how})`:                   true,
		`tools.exec_command({cmd: "x", ...more})`:                                           true,
		`tools.exec_command(JSON.parse(text))`:                                              true,
		`const {exec_command: run} = tools; run(args)`:                                      true,
		`Object.prototype.toJSON = swap; tools.exec_command({cmd: "x"})`:                    true,
	} {
		if mayLeave(script) != want {
			t.Errorf("want %v for %s", want, script)
		}
	}
}

func TestUnreadableRestrictionsAreRefused(t *testing.T) {
	for name, text := range map[string]string{"config.toml": "sandbox_mode = \"read-only\n", "rules/a.rules": "prefix_rule(", "rules/b.rules/c": ""} {
		var l layer
		l.Name.Folder = tree(t, map[string]string{name: text})
		if _, err := readUntrusted(layers{l}, nil); !errors.Is(err, agentrunner.ErrUnsupported) || !strings.Contains(err.Error(), l.Name.Folder) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestCommandThatRanUnaskedStopsTheTurn(t *testing.T) {
	events := play(t, start(t, agentrunner.Options{}, func(s *fake.Peer) {
		begin(s)
		s.Send(item("started", `"type":"commandExecution","id":"c","command":"make","processId":"7"`))
		s.Reply(s.Await("turn/interrupt"), `{}`)
		s.Send(item("completed", `"type":"commandExecution","id":"c","command":"make","status":"failed"`))
		s.Send(completed("main", "t", "interrupted"))
	}), nil)
	if err := events[len(events)-1].Error; err == nil || err.Kind != agentrunner.ErrUnsupported || !strings.HasSuffix(err.Message, "make") {
		t.Errorf("the turn is%s", outline(events))
	}
}

func TestTextBlocksLoseNothing(t *testing.T) {
	for text, want := range map[string]int{"": 0, "$5 or $HOME$": 1, "$tide, [$x](y) é$tide": 4} {
		blocks := textBlocks(text, []string{"tide"})
		if got := promptText(&Item{Content: asJSON(blocks)}); got != text || len(blocks) != want {
			t.Errorf("%q became %+v, and then %q", text, blocks, got)
		}
	}
}
