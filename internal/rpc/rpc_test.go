package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type params struct {
	N int `json:"n"`
}

type peer struct {
	net.Conn
	*bufio.Scanner
}

func (p peer) next() string {
	p.Scan()
	return p.Text()
}

func connect(t *testing.T, h Handler[params]) (*Conn, peer) {
	ours, theirs := net.Pipe()
	c := NewConn(ours, nil, h)
	t.Cleanup(func() { c.Close() })
	return c, peer{theirs, bufio.NewScanner(theirs)}
}

func TestReplyKeepsItsPlaceAmongNotifications(t *testing.T) {
	var order []string
	c, p := connect(t, Handler[params]{Notify: func(method string, p *params, _ []byte) { order = append(order, fmt.Sprint(method, p.N)) }})
	call := c.Start("ask", params{1}, func(result json.RawMessage, _ *Error) { order = append(order, string(result)) })
	p.next()
	fmt.Fprint(p, `{"method":"a","params":{"n":1}}
{"level":"info","msg":"a log line","id":1}
{"id":null,"error":{"code":-32700,"message":"not ours"}}
{"id":77,"result":{}}
{"id":1,"result":{"n":5}}
{"method":"b"}
`)
	p.Close()
	<-c.Done()
	var result params
	if err := call.Wait(t.Context(), &result); err != nil || result.N != 5 {
		t.Errorf("got %v, %v", result, err)
	}
	if diff := cmp.Diff([]string{"a1", `{"n":5}`, "b0"}, order); diff != "" {
		t.Error(diff)
	}
	if err := c.Call(t.Context(), "later", params{}, nil); !errors.Is(err, io.EOF) {
		t.Errorf("a later call got %v", err)
	}
}

func TestErrorsOfAnyShape(t *testing.T) {
	for shape, want := range map[string]string{
		`{"code":-1,"message":"no","data":{"details":"why"}}`: `no: {"details":"why"}`,
		`{"code":"E_NO","message":"no"}`:                      "no",
		`"no"`:                                                "no",
		`{"reason":"no"}`:                                     `{"reason":"no"}`,
	} {
		c, p := connect(t, Handler[params]{})
		call := c.Start("ask", params{}, nil)
		p.next()
		fmt.Fprintf(p, `{"id":1,"error":%s}`+"\n", shape)
		if err, ok := errors.AsType[*Error](call.Wait(t.Context(), nil)); !ok || err.Error() != want {
			t.Errorf("%s: got %v", shape, err)
		}
	}
}

func TestEveryRequestIsAnswered(t *testing.T) {
	_, p := connect(t, Handler[params]{Request: func(req Request) Responder {
		switch req.Method {
		case "echo":
			return func(context.Context) (any, error) { return req.Params, nil }
		case "nothing":
			return func(context.Context) (any, error) { return nil, nil }
		case "block":
			return func(ctx context.Context) (any, error) { <-ctx.Done(); return nil, ctx.Err() }
		}
		return nil
	}})
	fmt.Fprintln(p, `{"id":9,"method":"block"}`)
	for request, want := range map[string]string{
		`{"id":0,"method":"echo","params":{"n":"<"}}`: `{"jsonrpc":"2.0","id":0,"result":{"n":"<"}}`,
		`{"id":-1.5,"method":"nothing"}`:              `{"jsonrpc":"2.0","id":-1.5,"result":null}`,
		`{"id":"x","method":"new"}`:                   `{"jsonrpc":"2.0","id":"x","error":{"code":-32601,"message":"method not found: \"new\""}}`,
	} {
		fmt.Fprintln(p, request)
		if got := p.next(); got != want {
			t.Errorf("%s: got %s", request, got)
		}
	}
}
