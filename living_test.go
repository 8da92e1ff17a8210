package agentrunner_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func TestCommands(t *testing.T) {
	agent := at.NewAgent(at.Say("Reviewed."), at.Say("Read."))
	agent.Commands = []ar.Command{{Name: "/review", Hint: "[branch]"}, {Name: "init"}, {Name: "review"}, {}}
	r := newRunner(t, ar.Options{Provider: agent})
	commands, err := r.Commands(t.Context())
	check(t, err)
	if diff := cmp.Diff([]ar.Command{{Name: "init"}, {Name: "review", Hint: "[branch]"}}, commands); diff != "" {
		t.Error(diff)
	}
	_, err = r.Run(t.Context(), "/rework main", ar.AsCommand())
	wantKind(t, err, ar.ErrInvalidOptions, "no command /rework")
	run(t, r, "/review\nmain", ar.AsCommand())
	run(t, r, "Read @notes.md", ar.AsCommand())
	if got := agent.Prompts(); len(got) != 2 {
		t.Errorf("the agent was sent %q", got)
	}
}

func TestCall(t *testing.T) {
	agent := at.NewAgent()
	agent.OnCall = func(method string, params json.RawMessage) (any, error) {
		if method != "echo" {
			return nil, errors.New("no such method")
		}
		return params, nil
	}
	r := newRunner(t, ar.Options{Provider: agent})
	var got []int
	if err := r.Call(t.Context(), "echo", []int{4, 2}, &got); err != nil || len(got) != 2 || got[0] != 4 {
		t.Errorf("got %v and %v", got, err)
	}
	check(t, r.Call(t.Context(), "echo", nil, nil))
	wantKind(t, r.Call(t.Context(), "echo", "text", &got), ar.ErrInvalidOptions, "does not fit *[]int")
	wantKind(t, r.Call(t.Context(), "echo", make(chan int), nil), ar.ErrInvalidOptions, "cannot encode")
	wantKind(t, r.Call(t.Context(), "other", nil, nil), ar.ErrProvider, "no such method")
	wantKind(t, newRunner(t, ar.Options{Provider: emitting()}).Call(t.Context(), "echo", nil, nil), ar.ErrUnsupported, "own protocol")
}

func TestWithFile(t *testing.T) {
	inbox, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	file := func(name, content string) string {
		check(t, os.WriteFile(filepath.Join(inbox, name), []byte(content), 0o600))
		return filepath.Join(inbox, name)
	}
	notes, other := file("my notes.txt", "text"), file("other.txt", "text")
	pdf, gif := file("a.bin", "%PDF-1.4"), file("b", "GIF89a")
	agent := at.NewAgent(at.ReadFile(notes), at.ReadFile(other), at.Say("Read."))
	opts := ar.Options{Provider: agent, Dir: t.TempDir()}

	result, err := ar.Run(t.Context(), "", opts, ar.WithFile(notes), ar.WithFile(pdf), ar.WithFile(gif))
	check(t, err)
	got := agent.Received()[0]
	if len(got.Files) != 1 || got.Files[0].MediaType != "application/pdf" || len(got.Images) != 1 || !strings.HasSuffix(got.Text, "\n"+strconv.Quote(notes)) {
		t.Errorf("the agent got %+v", got.Prompt)
	}
	if len(result.Denials) != 1 {
		t.Errorf("want only the other file denied, got %+v", result.Denials)
	}
	for path, words := range map[string]string{inbox: "not a regular file", filepath.Join(inbox, "gone.txt"): "gone.txt", "": "cannot attach"} {
		_, err := ar.Run(t.Context(), "Read it.", opts, ar.WithFile(path))
		wantKind(t, err, ar.ErrInvalidOptions, words)
	}
}

func TestStoredConversationIsShownAsWrittenRenamedAndDeleted(t *testing.T) {
	agent := at.NewAgent(at.Say("{}"), at.Say("{}"))
	opts := ar.Options{Provider: agent, Env: []string{"HOME=" + t.TempDir()}, OutputSchema: json.RawMessage(`{"type":"object"}`)}
	r := newRunner(t, opts)
	run(t, r, "First\n\nquestion", ar.WithFile("go.mod"), ar.AsPlan())
	run(t, r, "Second")
	check(t, r.Rewind(t.Context(), 1))
	check(t, r.Close())

	opts.SessionID = r.SessionID()
	history, err := ar.History(t.Context(), opts)
	check(t, err)
	if len(history) != 2 || history[0].Text != "First\n\nquestion" || history[1].Timestamp.IsZero() {
		t.Errorf("the history is %+v", history)
	}
	for _, title := range []string{" ", "two\nlines", "a\x1b[0m", strings.Repeat("x", 201)} {
		wantKind(t, ar.RenameSession(t.Context(), opts, title), ar.ErrInvalidOptions, "title")
	}
	check(t, ar.RenameSession(t.Context(), opts, " Tides "))
	if sessions, err := ar.ListSessions(t.Context(), opts); err != nil || len(sessions) != 1 || sessions[0].Title != "Tides" {
		t.Errorf("got %+v and %v", sessions, err)
	}

	resumed := newRunner(t, opts)
	wantKind(t, ar.DeleteSession(t.Context(), opts), ar.ErrSessionBusy, "close that first")
	check(t, resumed.Close())
	check(t, ar.DeleteSession(t.Context(), opts))
	wantKind(t, ar.DeleteSession(t.Context(), opts), ar.ErrSessionNotFound, opts.SessionID)
	_, err = ar.NewRunner(t.Context(), opts)
	wantKind(t, err, ar.ErrSessionNotFound, opts.SessionID)
}
