package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// A site is the example, running until it is stopped or its test ends.
type site struct {
	t             *testing.T
	origin, token string
	stop          func()
}

func start(t *testing.T, dir string, detected []providers.Agent) site {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	done := make(chan error)
	go func() {
		err := serve(ctx, dir, 0, detected, out)
		out.CloseWithError(err)
		done <- err
	}()
	stop := sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	line, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	origin, token, _ := strings.Cut(strings.Fields(line)[1], "/#")
	return site{t, origin, token, stop}
}

// request is a GET if it has no body. It has the token unless header replaces it.
func (d site) request(path, body string, header map[string]string) *http.Response {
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

func (d site) post(path, body string, want int) []byte {
	d.t.Helper()
	resp := d.request("/api/"+path, body, nil)
	text, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != want {
		d.t.Fatalf("%s %.80s: status %d, want %d: %s", path, body, resp.StatusCode, want, text)
	}
	return text
}

func (d site) state(chat string) (s state) {
	d.t.Helper()
	if err := json.Unmarshal(d.post("state", `{"chat":"`+chat+`"}`, http.StatusOK), &s); err != nil {
		d.t.Fatal(err)
	}
	return s
}

// A tab shows one conversation.
type tab struct {
	site
	id string
}

func (d site) begin(access string) tab {
	d.t.Helper()
	id := d.post("begin", `{"agent":"scripted","access":"`+access+`","text":"hello"}`, http.StatusOK)
	return tab{d, strings.Trim(string(id), "\"\n")}
}

func (t tab) act(action, body string, want int) {
	t.t.Helper()
	t.post("chats/"+t.id+"/"+action, body, want)
}

func (t tab) await(status string) *view {
	t.t.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if chat := t.state(t.id).Chat; chat.Status == status {
			return chat
		}
	}
	t.t.Fatalf("the conversation is never %s", status)
	return nil
}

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
		for path, body := range map[string]string{"state": "{}", "begin": hello, "models": hello, "chats/x/send": hello} {
			if got := d.request("/api/"+path, body, map[string]string{tt.name: tt.value}).StatusCode; got != tt.want {
				t.Errorf("%s with %s %q: status %d, want %d", path, tt.name, tt.value, got, tt.want)
			}
		}
	}
	d.post("begin", `{"text":`, http.StatusBadRequest)
	d.post("begin", `{"text":"`+strings.Repeat("x", maxBody)+`"}`, http.StatusBadRequest)
	d.post("begin", `{"agent":"claude","text":"not on offer"}`, http.StatusConflict)
	if chats := d.state("").Chats; len(chats) > 0 {
		t.Errorf("a refused request began a conversation: %+v", chats)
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
	chat := start(t, t.TempDir(), nil).begin("ask")
	chat.act("send", hello, http.StatusConflict)

	edit := chat.await("Waiting for you").Waiting[0]
	if edit.Permission.Kind != agentrunner.ToolEdit {
		t.Fatalf("the first request is %+v", edit.Permission)
	}
	allow := `{"id":"` + edit.ID + `","decision":{"allow":true}}`
	chat.act("reply", allow, http.StatusOK)
	chat.await("Waiting for you")
	chat.act("reply", allow, http.StatusConflict) // and so it does not allow the command
	chat.act("configure", `{"access":"root"}`, http.StatusConflict)
	chat.act("stop", "{}", http.StatusOK)

	v := chat.await("Ready")
	turn := v.Transcript.Turns[0]
	edited, command := turn.Items[len(turn.Items)-2].Tool, turn.Items[len(turn.Items)-1].Tool
	if turn.StopReason != agentrunner.StopInterrupted || len(edited.Diffs) != 1 || command.ExitCode != nil || v.Access != agentrunner.AccessAsk {
		t.Errorf("the turn is %s under %s, with %+v and %+v", turn.StopReason, v.Access, edited, command)
	}
}

func TestTurnsThatOverlapSaySo(t *testing.T) {
	dir := t.TempDir()
	d := start(t, dir, nil)
	first, second := d.begin("ask"), d.begin("ask")
	first.await("Waiting for you")
	second.await("Waiting for you")
	if err := os.WriteFile(filepath.Join(dir, "whose.txt"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	first.act("stop", "{}", http.StatusOK)
	r := first.await("Ready").Reviews[0]
	if !r.Overlaps || len(r.Changes) != 1 {
		t.Errorf("the review is %+v", r)
	}
	first.act("undo", fmt.Sprintf(`{"turn":%d,"undone":true}`, r.Turn), http.StatusConflict) // the daemon must also stop cleanly in mid-turn
}

func TestFailedStartIsShown(t *testing.T) {
	chat := start(t, t.TempDir(), nil).begin("root")
	if err := chat.await("Ready").Transcript.Turns[0].Error; err == nil || err.Kind != agentrunner.ErrInvalidOptions {
		t.Errorf("got error %v", err)
	}
	chat.act("configure", `{"access":"ask"}`, http.StatusOK)
	chat.act("send", hello, http.StatusOK)
	chat.await("Waiting for you")
}

func TestMarkdownRunsAndFetchesNothing(t *testing.T) {
	for source, want := range map[string]string{
		"<script>alert(1)</script>":         "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>\n",
		"a <img src=x> b":                   "<p>a &lt;img src=x&gt; b</p>\n",
		"![a *b*](http://a.example/secret)": "<p><a href=\"http://a.example/secret\">Picture: a <em>b</em></a></p>\n",
		"[a](JavaScript:alert(1))":          "<p><a href=\"\">a</a></p>\n",
		"[a](java&#115;cript:alert(1))":     "<p><a href=\"\">a</a></p>\n",
		"<javascript:alert(1)>":             "<p><a href=\"\">javascript:alert(1)</a></p>\n",
	} {
		if got := render(source); got != want {
			t.Errorf("%s gives %s", source, got)
		}
	}
}

func TestMissingFolder(t *testing.T) {
	err := serve(t.Context(), filepath.Join(t.TempDir(), "gone"), 0, nil, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "gone is not a folder") {
		t.Errorf("got %v", err)
	}
}
