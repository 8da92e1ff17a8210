package agentrunner_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestAccessLevels(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	edit := func(paths ...string) ar.PermissionRequest {
		return ar.PermissionRequest{Kind: ar.ToolEdit, Paths: paths}
	}
	read := func(path string) ar.PermissionRequest {
		return ar.PermissionRequest{Kind: ar.ToolRead, Paths: []string{path}}
	}
	readable, writable, skill := t.TempDir(), t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(skill, "SKILL.md"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	mcp := func(server string) ar.PermissionRequest {
		return ar.PermissionRequest{Kind: ar.ToolMCP, Server: server}
	}
	levels := []ar.Access{ar.AccessReadOnly, ar.AccessAsk, ar.AccessEdit, ar.AccessFull}
	for name, test := range map[string]struct {
		req  ar.PermissionRequest
		want string // by level: y runs, n is denied, ? asks
	}{
		"read":              {ar.PermissionRequest{Kind: ar.ToolRead}, "yyyy"},
		"search":            {ar.PermissionRequest{Kind: ar.ToolSearch}, "yyyy"},
		"read outside":      {read("../b.txt"), "n??y"},
		"read by a link":    {read("link/a.txt"), "n??y"},
		"read of a key":     {read("~/.ssh/id_x"), "n??y"},
		"search outside":    {ar.PermissionRequest{Kind: ar.ToolSearch, Paths: []string{".", "{a,link}/*"}}, "n??y"},
		"read in ReadDirs":  {read(filepath.Join(readable, "a.txt")), "yyyy"},
		"edit in ReadDirs":  {edit(filepath.Join(readable, "a.txt")), "n??y"},
		"read in WriteDirs": {read(filepath.Join(writable, "a.txt")), "yyyy"},
		"edit in WriteDirs": {edit(filepath.Join(writable, "a.txt")), "n?yy"},
		"read of a skill":   {read(filepath.Join(skill, "notes.md")), "yyyy"},
		"read of a secret":  {read(filepath.Join(os.TempDir(), "agentrunner-1", "mcp.json")), "nnny"},
		"edit of a secret":  {edit(filepath.Join(os.TempDir(), "agentrunner-1", "mcp.json")), "nnny"},
		"read with a rule":  {ar.PermissionRequest{Kind: ar.ToolRead, Rule: "Read(.env)"}, "????"},
		"edit with a rule":  {ar.PermissionRequest{Kind: ar.ToolEdit, Paths: []string{"a.txt"}, Rule: "Edit"}, "n???"},
		"no sandbox":        {ar.PermissionRequest{Kind: ar.ToolExecute, Command: "make", LeavesSandbox: true}, "n???"},
		"git":               {ar.PermissionRequest{Kind: ar.ToolExecute, Command: "git status | head"}, "yyyy"},
		"git elsewhere":     {ar.PermissionRequest{Kind: ar.ToolExecute, Command: "git status", Dir: "link"}, "n??y"},
		"cat":               {ar.PermissionRequest{Kind: ar.ToolExecute, Command: "cat .env"}, "n??y"},
		"search by command": {ar.PermissionRequest{Kind: ar.ToolSearch, Command: "rg key ~"}, "n??y"},
		"command":           {ar.PermissionRequest{Kind: ar.ToolExecute}, "n??y"},
		"fetch":             {ar.PermissionRequest{Kind: ar.ToolFetch}, "n??y"},
		"unknown":           {ar.PermissionRequest{}, "n??y"},
		"edit inside":       {edit("new/a.txt"), "n?yy"},
		"edit outside":      {edit("a.txt", "../b.txt"), "n??y"},
		"edit by a link":    {edit("link/a.txt"), "n??y"},
		"edit of a hook":    {edit(".git/hooks/pre-commit"), "n??y"},
		"edit of settings":  {edit("sub/.Claude/settings.json"), "n??y"},
		"edit of servers":   {edit(".mcp.json"), "n??y"},
		"edit of a gate":    {edit(".github/hooks/a.json"), "n??y"},
		"edit of the like":  {edit(".gitignore", ".github/workflows/a.yml", "claude/a.go", "CLAUDE.md"), "n?yy"},
		"edit of anything":  {edit(), "n??y"},
		"edit with a diff":  {ar.PermissionRequest{Kind: ar.ToolEdit, Paths: []string{"a.txt"}, Diffs: []ar.Diff{{Path: "../b.txt"}}}, "n??y"},
		"the host's tool":   {mcp("host"), "yyyy"},
		"one to ask for":    {mcp("careful"), "n??y"},
		"the user's server": {mcp("other"), "n??y"},
	} {
		got := ""
		for _, access := range levels {
			verdict := "n"
			_, err := ar.Run(t.Context(), "go", ar.Options{
				Dir: dir, Access: access, ReadDirs: []string{readable}, WriteDirs: []string{writable}, Skills: []ar.Skill{{Path: skill}},
				MCPServers: []ar.MCPServer{{Name: "host", Command: "x"}, {Name: "careful", Command: "x", Ask: true}},
				OnPermission: func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
					verdict = "?"
					return ar.Decision{}, nil
				},
				Provider: acting(func(turn *ar.Turn, _ string) {
					if turn.Permit(t.Context(), test.req).Allow {
						verdict = "y"
					}
				}),
			})
			if got += verdict; err != nil {
				t.Fatal(err)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestDenialsShowAndTheTurnGoesOn(t *testing.T) {
	type handler = func(context.Context, ar.PermissionRequest) (ar.Decision, error)
	for _, test := range []struct {
		access  ar.Access
		handler handler
		reason  string
	}{
		{"", nil, "access is read-only"},
		{ar.AccessAsk, nil, "access is ask, and there is nobody to ask"},
		{"", func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			return ar.Decision{Reason: "not now"}, nil
		}, "not now"},
		{"", func(context.Context, ar.PermissionRequest) (ar.Decision, error) { panic("bug") }, "the host failed to answer"},
		{"", func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			return ar.Decision{Allow: true}, errors.New("bug")
		}, "the host failed to answer"},
	} {
		agent := agenttest.NewAgent(agenttest.Shell("make"), agenttest.Say("fine"))
		result, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent, Access: test.access, OnPermission: test.handler})
		if err != nil || result.Output != "fine" || len(result.Denials) != 1 || result.Denials[0].Text != test.reason {
			t.Errorf("%s: got %+v, %v", test.reason, result, err)
		}
	}
}

func TestRememberCoversOnlyTheSameCommand(t *testing.T) {
	var asked atomic.Int32
	r := newRunner(t, ar.Options{
		Provider: agenttest.NewAgent(agenttest.Shell("make"), agenttest.Say("a"), agenttest.EndTurn(), agenttest.Shell("make"), agenttest.Shell("make; rm x"), agenttest.Say("b")),
		OnPermission: func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
			asked.Add(1)
			return ar.Decision{Allow: req.Command == "make", Remember: true}, nil
		},
	})
	for denials := range 2 {
		if result, err := r.Run(t.Context(), "go"); err != nil || len(result.Denials) != denials {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	if asked.Load() != 2 {
		t.Errorf("asked %d times", asked.Load())
	}
}

func TestRememberCoversOneFolderSandboxAndRule(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var asked []string
	_, err = ar.Run(t.Context(), "go", ar.Options{
		Dir: dir,
		OnPermission: func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
			asked = append(asked, fmt.Sprint(req.Dir, " ", req.LeavesSandbox, " ", req.Rule))
			return ar.Decision{Allow: true, Remember: true}, nil
		},
		Provider: acting(func(turn *ar.Turn, _ string) {
			for _, req := range []ar.PermissionRequest{{}, {Dir: dir}, {Dir: "sub"}, {Dir: "sub"}, {LeavesSandbox: true}, {Rule: "ask"}, {Rule: "ask"}} {
				req.Kind, req.Command = ar.ToolExecute, "rm -r data"
				if !turn.Permit(t.Context(), req).Allow {
					t.Errorf("%+v was denied", req)
				}
			}
		}),
	})
	want := []string{dir + " false ", filepath.Join(dir, "sub") + " false ", dir + " true ", dir + " false ask"}
	if err != nil || !slices.Equal(asked, want) {
		t.Errorf("asked %q, want %q; error %v", asked, want, err)
	}
}

func TestReadOnlyNamesReadDirs(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.ReadFile("../a.txt"), agenttest.Say("fine"))
	result, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent, Dir: t.TempDir()})
	if err != nil || len(result.Denials) != 1 || !strings.Contains(result.Denials[0].Text, "ReadDirs") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestBadExtraDirs(t *testing.T) {
	for want, opts := range map[string]ar.Options{
		"entry 2 of ReadDirs is empty":      {ReadDirs: []string{".", ""}},
		`the folder "missing" in WriteDirs`: {WriteDirs: []string{"missing"}},
		`"go.mod" in ReadDirs is not a`:     {ReadDirs: []string{"go.mod"}},
		`only a shell expands "~"`:          {ReadDirs: []string{"~/notes"}},
	} {
		opts.Provider = agenttest.NewAgent()
		if _, err := ar.Run(t.Context(), "go", opts); !errors.Is(err, ar.ErrInvalidOptions) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAllowAfterAnInterruptRunsNothing(t *testing.T) {
	var r *ar.Runner
	withdrawn := make(chan error)
	r = newRunner(t, ar.Options{
		Provider: agenttest.NewAgent(agenttest.Shell("make"), agenttest.Say("never")),
		OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
			err := r.Interrupt(t.Context())
			withdrawn <- errors.Join(err, ctx.Err())
			return ar.Decision{Allow: true}, nil
		},
	})
	result, err := r.Run(t.Context(), "go")
	if err != nil || result.StopReason != ar.StopInterrupted || len(result.Denials) != 1 || !errors.Is(<-withdrawn, context.Canceled) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestQuestions(t *testing.T) {
	pick := func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		q := req.Questions[0]
		return ar.Answer{Values: map[string][]string{q.ID: {q.Choices[1].Label}}}, nil
	}
	for want, opts := range map[string]ar.Options{
		"tool_end(blue)":                    {OnQuestion: pick},
		"tool_end(there is nobody to ask)!": {},
	} {
		opts.Provider = agenttest.NewAgent(agenttest.Question("Which?", "red", "blue"))
		events := agenttest.Collect(t, stream(t, t.Context(), newRunner(t, opts)))
		if got := outline(events[2:3]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
