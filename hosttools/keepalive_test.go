package hosttools

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestSlowCallShowsSignsOfLife(t *testing.T) {
	for _, test := range []struct {
		name, meta string
		beat       time.Duration
		signs      []string // come in this order while the tool runs
	}{
		{"headers at once", `{}`, time.Hour, nil},
		{"comments", `{}`, time.Millisecond, []string{": working", ": working", ": working"}},
		{"progress", `{"progressToken":"p"}`, time.Millisecond, []string{`"progressToken":"p","progress":1`, `"progress":2`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			release := make(chan struct{})
			tool := Func("slow", "", func(ctx context.Context, _ struct{}) (string, error) {
				select {
				case <-release:
				case <-ctx.Done():
				}
				return "at last", ctx.Err()
			})
			s := &Server{name: "shop", beat: test.beat}
			server := httptest.NewServer(s.calls.track(s.protocol([]Tool{tool})))
			defer server.Close()

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow","_meta":` + test.meta + `}}`
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader(call))
			if err != nil {
				t.Fatal(err)
			}
			req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
			resp, err := server.Client().Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if got := resp.Header.Get("Content-Type"); got != "text/event-stream" {
				t.Errorf("the content type is %q", got)
			}

			lines := bufio.NewScanner(resp.Body)
			await := func(want string) {
				for lines.Scan() {
					if strings.Contains(lines.Text(), want) {
						return
					}
				}
				t.Fatalf("the response ended without %s: %v", want, lines.Err())
			}
			for _, sign := range test.signs {
				await(sign)
			}
			close(release)
			await("at last")
		})
	}
}
