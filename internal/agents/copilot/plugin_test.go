package copilot

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPluginPassesACallToItsConversation(t *testing.T) {
	p := &plugin{gates: map[string]*gate{}}
	amber, birch := &gate{briefing: "amber"}, &gate{briefing: "birch"}
	p.attach("a", amber)
	p.attach("b", birch)
	want := func(call, answer string) {
		t.Helper()
		reply := httptest.NewRecorder()
		p.handler((*gate).brief)(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(call)))
		if !strings.Contains(reply.Body.String(), `"`+answer+`"`) {
			t.Errorf("%s: got %s, want %s", call, reply.Body, answer)
		}
	}
	const child, grandchild = `{"sessionId":"b1","agentId":"b1","parentAgentId":"b"}`, `{"sessionId":"b2","agentId":"b2","parentAgentId":"b1"}`
	want(`{"sessionId":"a"}`, "amber")
	want(`{"sessionId":"c"}`, "deny")
	want(`{}`, "deny")
	want(grandchild, "deny")
	want(child, "birch")
	want(grandchild, "birch")
	p.detach(birch)
	want(`{"sessionId":"b"}`, "deny")
	want(grandchild, "deny")
	want(`{"sessionId":"a"}`, "amber")
}

func TestPluginStaysClosed(t *testing.T) {
	p := &plugin{folder: t.TempDir()}
	if err := p.Close(); err != nil || p.listen() == nil {
		t.Errorf("it listens after a Close that returned %v", err)
	}
}
