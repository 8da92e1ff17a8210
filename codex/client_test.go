package codex

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner/internal/fake"
)

func connect(t *testing.T, opts ClientOptions, script func(*fake.Peer)) *Client {
	c := NewClient(fake.Dial(t, fake.Codex, script), opts)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestClientKeepsThreadsApart(t *testing.T) {
	texts := map[string]string{}
	c := connect(t, ClientOptions{OnNotification: func(n *Notification) { texts[n.ThreadID] += string(n.Delta) }}, func(s *fake.Peer) {
		s.Reply(s.Await("initialize"), `{"userAgent":"my/app/0.177.4 (Debian 12; x86_64) xterm/1"}`)
		s.Await("initialized")
		s.Send(say("a", "t", "1"), say("b", "t", "x"), say("a", "t", "2"), started("a", "t"))
	})
	info, err := c.Initialize(t.Context(), InitializeParams{})
	if err != nil || info.Version() != "0.177.4" {
		t.Fatalf("got the version %q and the error %v", info.Version(), err)
	}
	<-c.Done()
	if diff := cmp.Diff(map[string]string{"a": "12", "b": "x"}, texts); diff != "" || !errors.Is(c.Err(), io.EOF) {
		t.Error(diff, c.Err())
	}
}

func TestClientReadsEveryPage(t *testing.T) {
	c := connect(t, ClientOptions{}, func(s *fake.Peer) {
		s.Reply(s.Await("thread/list"), `{"data":[{"id":"a"}],"nextCursor":"more"}`)
		if next := s.Await("thread/list"); strings.Contains(string(next.Params), `"cursor":"more"`) {
			s.Reply(next, `{"data":[{"id":"b"}],"nextCursor":null}`)
		}
	})
	threads, err := c.Threads(t.Context(), "/project")
	if diff := cmp.Diff([]Thread{{ID: "a"}, {ID: "b"}}, threads); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestClientCall(t *testing.T) {
	c := connect(t, ClientOptions{}, func(s *fake.Peer) {
		call := s.Await("account/read")
		s.Send(`{"id":` + call.ID + `,"error":{"code":-32600,"message":"got ` + string(call.Params) + `"}}`)
		s.Await("thread/start")
	})
	if reply, ok := errors.AsType[*RPCError](c.Call(t.Context(), "account/read", nil, nil)); !ok || reply.Message != "got {}" {
		t.Errorf("the error is %v", reply)
	}
	if _, err := c.StartThread(t.Context(), ThreadParams{}); !errors.Is(err, io.EOF) {
		t.Errorf("a call that the server left unanswered gave %v", err)
	}
}
