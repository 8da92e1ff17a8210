package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	acpsdk "github.com/coder/acp-go-sdk"
	claudesdk "github.com/severity1/claude-agent-sdk-go"

	"github.com/agentrunner/agentrunner"
)

// acpPeer is github.com/coder/acp-go-sdk, on the fake agent.
type acpPeer struct {
	acpsdk.Client // the fake calls only SessionUpdate
	*child
	conn    *acpsdk.ClientSideConnection
	session acpsdk.SessionId
	pacer   *pacer
	see     func(string)
}

func openACPPeer(ctx context.Context, opts agentrunner.Options) (client, error) {
	cmd := exec.CommandContext(ctx, opts.Command)
	cmd.Env = opts.Env
	c, err := startChild(cmd)
	if err != nil {
		return nil, err
	}
	p := &acpPeer{child: c, pacer: &pacer{Reader: c.stdout, room: sync.NewCond(new(sync.Mutex))}}
	p.conn = acpsdk.NewClientSideConnection(p, c.stdin, p.pacer)
	p.conn.SetLogger(slog.New(slog.DiscardHandler))
	var session acpsdk.NewSessionResponse
	if _, err = p.conn.Initialize(ctx, acpsdk.InitializeRequest{ProtocolVersion: acpsdk.ProtocolVersionNumber}); err == nil {
		session, err = p.conn.NewSession(ctx, acpsdk.NewSessionRequest{Cwd: opts.Dir, McpServers: []acpsdk.McpServer{}})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	p.session = session.SessionId
	return p, nil
}

func (p *acpPeer) turn(ctx context.Context, prompt string, see func(string)) error {
	p.pacer.update(func(int) int { // replies are lines too, and are never handled here
		p.see = see
		return 0
	})
	_, err := p.conn.Prompt(ctx, acpsdk.PromptRequest{SessionId: p.session, Prompt: []acpsdk.ContentBlock{acpsdk.TextBlock(prompt)}})
	return err
}

func (p *acpPeer) SessionUpdate(_ context.Context, n acpsdk.SessionNotification) error {
	p.pacer.update(func(waiting int) int { return waiting - 1 })
	if chunk := n.Update.AgentMessageChunk; chunk != nil {
		p.see(chunk.Content.Text.Text)
	} else if tool := n.Update.ToolCallUpdate; tool != nil {
		content, _ := tool.Content.Value()
		p.see(content[0].Content.Content.Text.Text)
	}
	return nil
}

// maxWaiting leaves room for one more read below the 1,024 queued notifications
// at which acp-go-sdk drops its connection.
const maxWaiting = 512

// A pacer holds back a read while too many lines wait for their handler. The
// queue never runs empty for that, so it costs the peer none of its rate.
type pacer struct {
	io.Reader
	room    *sync.Cond
	waiting int
}

func (p *pacer) Read(b []byte) (int, error) {
	p.room.L.Lock()
	for p.waiting > maxWaiting {
		p.room.Wait()
	}
	p.room.L.Unlock()
	n, err := p.Reader.Read(b[:min(len(b), pipeSize)])
	p.update(func(waiting int) int { return waiting + bytes.Count(b[:n], []byte("\n")) })
	return n, err
}

func (p *pacer) update(f func(waiting int) int) {
	p.room.L.Lock()
	defer p.room.L.Unlock()
	if p.waiting = f(p.waiting); p.waiting <= maxWaiting {
		p.room.Signal()
	}
}

// claudePeer is github.com/severity1/claude-agent-sdk-go, on the fake agent.
type claudePeer struct{ claudesdk.Client }

func openClaudePeer(ctx context.Context, opts agentrunner.Options) (client, error) {
	// It starts whichever claude is on this process's PATH, whatever its options say.
	bin, err := os.MkdirTemp(opts.Dir, "bin-")
	if err == nil {
		err = os.Symlink(opts.Command, filepath.Join(bin, "claude"))
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range append([]string{"PATH=" + bin}, opts.Env...) {
		key, value, _ := strings.Cut(entry, "=")
		if old, set := os.LookupEnv(key); set {
			defer os.Setenv(key, old)
		} else {
			defer os.Unsetenv(key)
		}
		if err := os.Setenv(key, value); err != nil {
			return nil, err
		}
	}
	if _, err := exec.LookPath("claude"); err != nil { // it would go on to the usual install folders
		return nil, err
	}
	c := claudesdk.NewClient(claudesdk.WithPartialStreaming(), claudesdk.WithCwd(opts.Dir))
	return claudePeer{c}, c.Connect(ctx)
}

func (p claudePeer) turn(ctx context.Context, prompt string, see func(string)) error {
	if err := p.Query(ctx, prompt); err != nil {
		return err
	}
	for messages := p.ReceiveResponse(ctx); ; {
		message, err := messages.Next(ctx)
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *claudesdk.StreamEvent:
			delta, _ := m.Event["delta"].(map[string]any)
			text, _ := delta["text"].(string)
			see(text)
		case *claudesdk.ResultMessage:
			return nil
		}
	}
}

func (p claudePeer) Close() error { return p.Disconnect() }
