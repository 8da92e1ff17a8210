package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

type page struct{ strings.Builder }

func (p *page) Print(_ term.Style, text string) { p.WriteString(term.Escape(text)) }

func TestViewOfATurn(t *testing.T) {
	var p page
	v := newView(&p, &p)
	for _, e := range (outcome{T: t, stdout: string(must(os.ReadFile("testdata/v1/records.jsonl")))}).events() {
		v.show(e)
	}
	rest := p.String()
	for _, want := range []string{
		"codex 1.2.3 · gpt-5.5 · /project\n\nTest first.\n\n",
		"Plan\n  ✓ Test\n  ▸ Fix\n  · Report\n",
		"    ● $ go test\n      │ FAIL\n      ✗ exit code 1\n",
		"● Run the tests\n  │ One test fails.\n",
		"a.go\n  @@ -1 +1 @@\n  -old\n  +new\n  ✓ done\n",
		"Fi\n\n! the agent took back", "! trying again\n\nFixed.\n",
		"100 tokens in, 20 out · $0.0100 · context 1% full\n",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order:\n%s", want, p.String())
		}
	}
}

func TestViewShowsLiveOutputOnce(t *testing.T) {
	var p page
	v := newView(&p, &p)
	e := ar.CodingAgentEvent{Type: ar.EventToolStart, ID: "1", Kind: ar.ToolExecute, Command: "seq 9"}
	v.show(e)
	for _, e.Output = range []string{"1\r\n2", "2\n3"} {
		e.Type = ar.EventToolUpdate
		v.show(e)
	}
	if want := "● $ seq 9\n  │ 1\n  │ 22\n"; p.String() != want {
		t.Errorf("while the command runs: %q, want %q", p.String(), want)
	}
	e.Type, e.Output = ar.EventToolEnd, "1\r\n22\n3\n4\n5\n6\n7\n8\n9\n"
	v.show(e)
	if diff := cmp.Diff("● $ seq 9\n  │ 1\n  │ 22\n  │ 3\n  │ 4\n  │ 5\n  │ 6\n  │ … 3 more lines\n  ✓ done\n", p.String()); diff != "" {
		t.Error(diff)
	}
}

func TestViewMendsLiveOutputThatMissedTheStart(t *testing.T) {
	var p page
	v := newView(&p, &p)
	v.show(ar.CodingAgentEvent{Type: ar.EventToolStart, ID: "1", Kind: ar.ToolExecute, Command: "seq 2"})
	v.show(ar.CodingAgentEvent{Type: ar.EventToolUpdate, ID: "1", Output: "2\n"})
	v.show(ar.CodingAgentEvent{Type: ar.EventToolEnd, ID: "1", Output: "1\n2\n"})
	wantText(t, "the view", p.String(), "  │ 2\n  from the start:\n  │ 1\n  │ 2\n  ✓ done")
}

func TestApprovalHidesNothing(t *testing.T) {
	padding := strings.Repeat("x", 2*maxLineLength)
	for want, req := range map[string]ar.PermissionRequest{
		padding + "; the end":  {Command: "echo " + padding + "; the end"},
		"│ true\n  │ the end":  {Command: "true\nthe end"},
		`\u202ethe end`:        {Command: "true #\u202ethe end"},
		"+the end":             {Kind: ar.ToolEdit, Paths: []string{"a"}, Diffs: []ar.Diff{{Patch: "@@\n" + strings.Repeat("+\n", 2*maxDiffLines) + "+the end\n"}}},
		`{"query": "the end"}`: {Kind: ar.ToolMCP, Name: "sql", Input: []byte(`{"query": "the end"}`)},
	} {
		var p page
		newView(&p, &p).permission(req)
		wantText(t, "the request", p.String(), want)
	}
}

func TestApprovalSaysWhereAndWhy(t *testing.T) {
	draw := func(req ar.PermissionRequest) string {
		var p page
		v := newView(&p, &p)
		v.dir, req.Command = "/project", "make"
		v.permission(req)
		return p.String()
	}
	if got, want := draw(ar.PermissionRequest{Dir: "/project"}), "\n● $ make\n  Run this command? [y/a/n]\n"; got != want {
		t.Errorf("in the project's folder: %q, want %q", got, want)
	}
	wantText(t, "the request", draw(ar.PermissionRequest{Dir: "/other\n\u202e", LeavesSandbox: true, Rule: "Bash(make)\x1b[2K"}),
		`It runs in /other\n\u202e`, "outside the sandbox", `asks first: Bash(make)\x1b[2K`)
}
