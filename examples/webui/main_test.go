package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// A daemon is the example, running until its test ends.
type daemon struct {
	t             *testing.T
	origin, token string
}

func start(t *testing.T, dir string, detected []providers.Agent) daemon {
	t.Helper()
	printed, out := io.Pipe()
	done := make(chan error)
	go func() {
		err := serve(t.Context(), dir, 0, detected, out)
		out.CloseWithError(err)
		done <- err
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	line, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	origin, token, _ := strings.Cut(strings.Fields(line)[1], "/#")
	return daemon{t, origin, token}
}

// request is a GET if it has no body. It has the token unless header replaces it.
func (d daemon) request(path, body string, header map[string]string) *http.Response {
	d.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(d.t.Context(), method, d.origin+path, strings.NewReader(body))
	if err != nil {
		d.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+d.token)
	for name, value := range header {
		req.Header.Set(name, value)
	}
	req.Host = header["Host"]
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func (d daemon) post(action, body string, want int) {
	d.t.Helper()
	if resp := d.request("/api/"+action, body, nil); resp.StatusCode != want {
		text, _ := io.ReadAll(resp.Body)
		d.t.Fatalf("%s %.80s: status %d, want %d: %s", action, body, resp.StatusCode, want, text)
	}
}

// await waits for a state that is ok, and returns what a new tab then gets.
func (d daemon) await(ok func(state) bool) state {
	d.t.Helper()
	next := func(states *json.Decoder) (s state) {
		if err := states.Decode(&s); err != nil {
			d.t.Fatal(err)
		}
		return s
	}
	open := func() *json.Decoder { return json.NewDecoder(d.request("/api/states", "", nil).Body) }
	for states := open(); ; {
		if ok(next(states)) {
			return next(open())
		}
	}
}

func idle(s state) bool    { return !s.Busy }
func waiting(s state) bool { return len(s.Waiting) > 0 }

const hello = `{"agent":"scripted","access":"ask","text":"hello"}`

func TestGuards(t *testing.T) {
	d := start(t, t.TempDir(), nil)
	if !strings.HasPrefix(d.origin, "http://127.0.0.1:") {
		t.Errorf("the daemon is at %s, not on loopback", d.origin)
	}
	other := start(t, t.TempDir(), nil)
	for _, tt := range []struct {
		name, value string
		want        int
	}{
		{"Authorization", "", http.StatusUnauthorized},
		{"Authorization", "Bearer ", http.StatusUnauthorized},
		{"Authorization", "Bearer " + other.token, http.StatusUnauthorized},
		{"Origin", other.origin, http.StatusForbidden},
		{"Origin", "null", http.StatusForbidden},
		{"Host", "site.example", http.StatusForbidden},
	} {
		for path, body := range map[string]string{"states": "", "send": hello, "steer": hello, "reply": "{}", "stop": "{}", "reset": "{}"} {
			if got := d.request("/api/"+path, body, map[string]string{tt.name: tt.value}).StatusCode; got != tt.want {
				t.Errorf("%s with %s %q: status %d, want %d", path, tt.name, tt.value, got, tt.want)
			}
		}
	}
	d.post("send", `{"text":`, http.StatusBadRequest)
	d.post("send", `{"text":"`+strings.Repeat("x", maxBody)+`"}`, http.StatusBadRequest)
	d.post("send", `{"agent":"claude","text":"not on offer"}`, http.StatusConflict)
	if turns := d.await(idle).Transcript.Turns; len(turns) > 0 {
		t.Errorf("a refused request began a turn: %+v", turns)
	}
}

func TestPage(t *testing.T) {
	d := start(t, t.TempDir(), nil)
	for path, mediaType := range map[string]string{"/": "text/html", "/app.js": "javascript", "/layout.css": "text/css"} {
		resp := d.request(path, "", map[string]string{"Authorization": ""})
		body, _ := io.ReadAll(resp.Body)
		if resp.StatusCode != http.StatusOK || !strings.Contains(resp.Header.Get("Content-Type"), mediaType) {
			t.Errorf("%s: status %d, type %s", path, resp.StatusCode, resp.Header.Get("Content-Type"))
		}
		if strings.Contains(string(body), d.token) {
			t.Errorf("%s gives the token away", path)
		}
		if csp := resp.Header.Get("Content-Security-Policy"); !strings.Contains(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
			t.Errorf("%s has the policy %q", path, csp)
		}
	}
}

func TestConversation(t *testing.T) {
	d := start(t, t.TempDir(), nil)
	d.post("steer", hello, http.StatusConflict)
	d.post("send", hello, http.StatusOK)
	d.post("send", hello, http.StatusConflict)
	d.post("reset", "{}", http.StatusConflict)

	edit := d.await(waiting).Waiting[0]
	if edit.Permission.Kind != agentrunner.ToolEdit {
		t.Fatalf("the first request is %+v", edit.Permission)
	}
	allow := `{"id":"` + edit.ID + `","decision":{"allow":true}}`
	d.post("reply", allow, http.StatusOK)
	d.await(waiting)
	d.post("reply", allow, http.StatusConflict) // and so it does not allow the command
	d.post("stop", "{}", http.StatusOK)

	s := d.await(func(s state) bool { return idle(s) && !waiting(s) })
	turn := s.Transcript.Turns[0]
	edited, command := turn.Items[len(turn.Items)-2].Tool, turn.Items[len(turn.Items)-1].Tool
	if turn.StopReason != agentrunner.StopInterrupted || len(edited.Diffs) != 1 || command.ExitCode != nil {
		t.Errorf("the turn is %s, with %+v and %+v", turn.StopReason, edited, command)
	}

	d.post("send", `{"agent":"scripted","access":"full","text":"more"}`, http.StatusConflict)
	d.post("reset", "{}", http.StatusOK)
	if s := d.await(idle); s.Started || len(s.Transcript.Turns) > 0 {
		t.Errorf("after a reset: %+v", s)
	}
}

func TestFailedStartIsShown(t *testing.T) {
	d := start(t, t.TempDir(), nil)
	d.post("send", `{"agent":"scripted","access":"root","text":"hello"}`, http.StatusOK)
	s := d.await(idle)
	if err := s.Transcript.Turns[0].Error; err == nil || err.Kind != agentrunner.ErrInvalidOptions || s.Started {
		t.Errorf("got error %v, started %t", err, s.Started)
	}
	d.post("send", hello, http.StatusOK) // the daemon must also stop cleanly in mid-turn
}

func TestMissingFolder(t *testing.T) {
	err := serve(t.Context(), filepath.Join(t.TempDir(), "gone"), 0, nil, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "gone is not a folder") {
		t.Errorf("got %v", err)
	}
}
