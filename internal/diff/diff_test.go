package diff

import "testing"

func TestBothWaysGiveOneForm(t *testing.T) {
	const hunks = "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
	const want = "--- /p/f\n+++ /p/f\n" + hunks
	for name, got := range map[string]string{
		"texts":          Unified("/p/f", "/p/f", "a\nb\n", "a\nc\n"),
		"bare hunks":     FromHunks("/p/f", "/p/f", hunks[:len(hunks)-1]),
		"another header": FromHunks("/p/f", "/p/f", "Index: f\n===\n--- f\n+++ f\n"+hunks),
	} {
		if got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestEmptyFile(t *testing.T) {
	if got := Unified(Null, "/p/f", "", ""); got != "--- /dev/null\n+++ /p/f\n" {
		t.Errorf("created: got %q", got)
	}
	if got := Unified("/p/f", "/p/f", "", ""); got != "" {
		t.Errorf("unchanged: got %q", got)
	}
}
