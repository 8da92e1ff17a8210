package agentrunner_test

import (
	"context"
	"testing"

	ar "github.com/agentrunner/agentrunner"
)

// archived is a provider that has stored one prompt, and uses it as the title.
type archived struct {
	agentFunc
	prompt string
}

func (archived) Capabilities() ar.Capabilities {
	return ar.Capabilities{Resume: true, ListSessions: true, History: true}
}

func (a archived) Sessions(context.Context, *ar.Host) ([]ar.SessionInfo, error) {
	return []ar.SessionInfo{{ID: "s1", Title: a.prompt}}, nil
}

func (a archived) History(_ context.Context, _ *ar.Host, emit func(event)) error {
	emit(event{Type: ar.EventUserMessage, Text: a.prompt})
	return nil
}

func TestStoredPromptsAreWhatTheHostSent(t *testing.T) {
	for prompt, title := range map[string]string{"Count them.": "Count them.", "Review this:\n+ a line": "Review this:…"} {
		var stored archived
		_, err := ar.Run(t.Context(), prompt, ar.Options{OutputSchema: []byte(`{"type":"integer"}`), Provider: acting(func(turn *ar.Turn, sent string) {
			stored.prompt = sent
			turn.Emit(text("1"))
		})})
		if err != nil {
			t.Fatal(err)
		}
		opts := ar.Options{Provider: stored, SessionID: "s1"}
		if sessions, err := ar.ListSessions(t.Context(), opts); err != nil || sessions[0].Title != title {
			t.Errorf("got %+v, %v; want the title %q", sessions, err, title)
		}
		if events, err := ar.History(t.Context(), opts); err != nil || events[0].Text != prompt {
			t.Errorf("got %s, %v; want the prompt %q", outline(events), err, prompt)
		}
	}
}
