package redact

import "testing"

func TestRedact(t *testing.T) {
	var s Set
	s.AddEnv([]string{"API_KEY=env-secret", "PATH=/usr/local/bin", "USE_TOKEN=1"})
	s.AddServer(
		[]string{"server.js", "--token", "flag-secret", "--api-key=joined-secret", "--db=postgres://me:url-secret@db/x", "Authorization: Bearer header-argument"},
		map[string]string{"ANY": `quoted"<secret>`},
		"https://example.com/mcp?k=query-secret",
		map[string]string{"Authorization": "Bearer header-secret"})
	for text, want := range map[string]string{
		"env-secret flag-secret joined-secret url-secret":  "[redacted] [redacted] [redacted] [redacted]",
		"query-secret header-secret header-argument":       "[redacted] [redacted] [redacted]",
		`quoted\"<secret> quoted\"\u003csecret\u003e`:      "[redacted] [redacted]",
		"1 cannot find server.js in /usr/local/bin at all": "1 cannot find server.js in /usr/local/bin at all",
	} {
		if got := s.Redact(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestText(t *testing.T) {
	got := Text(`{"this":"hi","system":"x be\nbrief y"}`, "hi", "be\nbrief", "")
	if want := `{"this":"[redacted]","system":"x [redacted] y"}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTextThatHoldsAnother(t *testing.T) {
	if got := Text(`{"system":"Review for Acme"}`, "Review", "Review for Acme"); got != `{"system":"[redacted]"}` {
		t.Errorf("got %s", got)
	}
}
