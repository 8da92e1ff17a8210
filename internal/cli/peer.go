package cli

import (
	"context"
	"io"

	"github.com/sourcegraph/jsonrpc2"
)

// serve answers JSON-RPC on stdin and stdout, until the input or ctx ends. A nil
// result means that the method is unknown.
func (a *app) serve(ctx context.Context, answer func(*jsonrpc2.Conn, *jsonrpc2.Request) any) error {
	handler := jsonrpc2.HandlerWithError(func(_ context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) (any, error) {
		if result := answer(conn, req); result != nil || req.Notif {
			return result, nil
		}
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "unknown method " + req.Method}
	})
	stdio := struct {
		io.Reader
		io.WriteCloser
	}{a.stdin, a.stdout.file}
	conn := jsonrpc2.NewConn(ctx, jsonrpc2.NewPlainObjectStream(stdio), jsonrpc2.AsyncHandler(handler))
	select {
	case <-conn.DisconnectNotify():
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// textBlock is text content, in both ACP and MCP.
type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}
