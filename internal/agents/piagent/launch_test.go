package piagent

import (
	"slices"
	"testing"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func TestLiteral(t *testing.T) {
	for text, marked := range map[string]bool{"/x": true, "\ufeff \n/x": true, "\u200b/x": true, "\u200bx": false, "a /x": false} {
		want := text
		if marked {
			want = "\u200b" + text
		}
		if got := Literal(text); got != want {
			t.Errorf("Literal(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLiteralsEscapeCommandsAndVariables(t *testing.T) {
	if got, want := escapeValue("!id ${A} $$"), "$!id $${A} $$$$"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEfforts(t *testing.T) {
	var m Model
	if err := jsonl.Unmarshal([]byte(`{"reasoning":true,"thinkingLevelMap":{"off":null,"max":"top"}}`), &m); err != nil {
		t.Fatal(err)
	}
	if got, want := m.Efforts(), []string{"minimal", "low", "medium", "high", "max"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
