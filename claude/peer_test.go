package claude

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"go.uber.org/goleak"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A peer plays Claude Code at the other end of a pipe.
type peer struct {
	conn  net.Conn
	lines *bufio.Reader
	uuid  string // of the latest prompt
}

// sent is a line from the client.
type sent struct {
	Type      string `json:"type"`
	UUID      string `json:"uuid"`
	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string `json:"subtype"`
	} `json:"request"`
	line string
}

func newPeer() (*peer, net.Conn) {
	ours, theirs := net.Pipe()
	return &peer{conn: ours, lines: bufio.NewReader(ours)}, theirs
}

// read returns the next line, or one without a type once the pipe has closed.
func (p *peer) read() sent {
	line, _ := p.lines.ReadString('\n')
	s := decode[sent]([]byte(line))
	if s.line = strings.TrimSpace(line); s.Type == "user" {
		p.uuid = s.UUID
	}
	return s
}

// say sends lines, in which $ID stands for the prompt's uuid.
func (p *peer) say(lines ...string) {
	_, _ = io.WriteString(p.conn, strings.ReplaceAll(strings.Join(lines, "\n"), "$ID", p.uuid)+"\n")
}

func (p *peer) answer(request sent, body string) {
	p.say(fmt.Sprintf(`{"type":"control_response","response":{"subtype":"success","request_id":%q,"response":%s}}`, request.RequestID, body))
}

// piped is the provider with a script in place of a process. The script starts
// after the handshake, and the pipe closes when it returns.
type piped struct {
	Provider
	greeting string
	script   func(*peer)
}

func (p piped) Launch(h *ar.Host) (ar.Launch, error) {
	launch, err := p.Provider.Launch(h)
	connect := launch.Connect
	launch.InProcess = true
	launch.Connect = func(ctx context.Context, _ io.ReadWriteCloser) (ar.Agent, error) {
		peer, conn := newPeer()
		go func() {
			defer peer.conn.Close()
			initialize, status := peer.read(), peer.read()
			peer.answer(initialize, p.greeting)
			peer.answer(status, `{}`)
			p.script(peer)
		}()
		return connect(ctx, conn)
	}
	return launch, err
}

func scripted(tb testing.TB, script func(*peer)) ar.Options {
	return ar.Options{Provider: piped{greeting: `{"settings_applied":true}`, script: script}, Dir: tb.TempDir()}
}

// replies returns a script that answers each prompt with the next lines.
func replies(turns ...[]string) func(*peer) {
	return func(p *peer) {
		for s := p.read(); s.Type != ""; s = p.read() {
			if s.Type == "user" && len(turns) > 0 {
				p.say(turns[0]...)
				turns = turns[1:]
			}
		}
	}
}

const (
	started = `{"type":"command_lifecycle","command_uuid":"$ID","state":"started"}`
	success = `{"type":"result","subtype":"success","user_message_uuids":["$ID"]}`
)

func quote(text string) json.RawMessage {
	data, _ := jsonl.Marshal(text)
	return data
}

func delta(id string, index int, text string) string {
	return fmt.Sprintf(`{"type":"stream_event","event":{"type":"content_block_delta","index":%d,"delta":{"type":"text_delta","text":%s}},`+
		`"session_id":"6cea64d0-6a82-48bb-85c3-60fd6f74d9dd","parent_tool_use_id":null,"uuid":%q,"api_message_id":%q}`, index, quote(text), newUUID(), id)
}

func whole(id, text string) string {
	return fmt.Sprintf(`{"type":"assistant","uuid":"u-%s","message":{"id":%q,"content":[{"type":"text","text":%s}]}}`, id, id, quote(text))
}

func toolUse(name, input string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":%q,"input":%s}]}}`, name, input)
}

func toolResult(fields, details string) string {
	return fmt.Sprintf(`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t",%s}]},"tool_use_result":%s}`, fields, details)
}
