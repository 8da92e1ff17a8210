package claude

import (
	"fmt"
	"testing"

	"go.uber.org/goleak"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// greeted returns options for a script that starts after the handshake.
func greeted(tb testing.TB, greeting string, script func(*fake.Peer)) ar.Options {
	return ar.Options{Dir: tb.TempDir(), Env: []string{"CLAUDE_CONFIG_DIR=" + tb.TempDir()}, Provider: fake.Behind(tb, Provider{}, func(p *fake.Peer) {
		initialize, status, rules := p.Read(), p.Read(), p.Read()
		p.Reply(initialize, greeting)
		p.Reply(status, `{}`)
		p.Reply(rules, `{}`)
		script(p)
	})}
}

func scripted(tb testing.TB, script func(*fake.Peer)) ar.Options {
	return greeted(tb, `{"settings_applied":true}`, script)
}

// replies returns a script that answers each prompt with the next lines.
func replies(turns ...[]string) func(*fake.Peer) {
	return func(p *fake.Peer) {
		for m := range p.Messages() {
			if m.Kind == fake.Prompt && len(turns) > 0 {
				p.Send(turns[0]...)
				turns = turns[1:]
			}
		}
	}
}

const (
	started = `{"type":"command_lifecycle","command_uuid":"$ID","state":"started"}`
	success = `{"type":"result","subtype":"success","user_message_uuids":["$ID"]}`
)

func delta(id string, index int, text string) string {
	return fmt.Sprintf(`{"type":"stream_event","event":{"type":"content_block_delta","index":%d,"delta":{"type":"text_delta","text":%s}},`+
		`"session_id":"6cea64d0-6a82-48bb-85c3-60fd6f74d9dd","parent_tool_use_id":null,"uuid":%q,"api_message_id":%q}`, index, fake.Quote(text), newUUID(), id)
}

func whole(id, text string) string {
	return fmt.Sprintf(`{"type":"assistant","uuid":"u-%s","message":{"id":%q,"content":[{"type":"text","text":%s}]}}`, id, id, fake.Quote(text))
}

func toolUse(name, input string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":%q,"input":%s}]}}`, name, input)
}

func toolResult(fields, details string) string {
	return fmt.Sprintf(`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t",%s}]},"tool_use_result":%s}`, fields, details)
}
