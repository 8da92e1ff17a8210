package agentrunner_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/apierrors"
)

// TestVendorErrors gives each refusal in the forms in which agents pass it on.
func TestVendorErrors(t *testing.T) {
	for _, r := range apierrors.All() {
		message := messageIn(t, r.Body)
		for form, err := range map[string]*ar.Error{
			"the body":              ar.ModelError(r.Status, r.Body),
			"the message":           ar.ModelError(r.Status, message),
			"the status in a text":  ar.ModelError(0, fmt.Sprintf("%d %s", r.Status, message)),
			"the body after a text": ar.ModelError(0, fmt.Sprintf("API Error: %d %s", r.Status, r.Body)),
		} {
			if err.Kind != r.Kind || err.Retryable != r.Retryable {
				t.Errorf("%s, as %s: got %s, retryable %v; want %s, %v", r.Name, form, err.Kind, err.Retryable, r.Kind, r.Retryable)
			}
		}
	}
}

func messageIn(t *testing.T, body string) string {
	var outer struct {
		Message string
		Error   any
	}
	if err := json.Unmarshal([]byte(body), &outer); err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	if inner, ok := outer.Error.(map[string]any); ok {
		outer.Error = inner["message"]
	}
	message, _ := outer.Error.(string)
	return cmp.Or(message, outer.Message)
}
