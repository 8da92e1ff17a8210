package agenttest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
)

func TestFailWithBodyRepeatsUntilCleared(t *testing.T) {
	const refusal = `{"error": "no credit"}`
	m := agenttest.NewModel(agenttest.FailWithBody(http.StatusPaymentRequired, refusal))
	defer m.Close()
	ask := func() (int, string) {
		resp, err := http.Post(m.URL+"/v1/chat/completions", "application/json", strings.NewReader(`{"tools":[{"function":{"name":"bash"}}]}`))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			t.Fatal(err)
		}
		return resp.StatusCode, string(body)
	}
	for range 2 {
		if status, body := ask(); status != http.StatusPaymentRequired || body != refusal {
			t.Errorf("got %d %s", status, body)
		}
	}
	m.Clear()
	if _, body := ask(); !strings.Contains(body, "no step left") {
		t.Errorf("after Clear, got %s", body)
	}
}
