package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// A protocol is the least that a client must say and understand.
type protocol struct {
	// handshake names the messages before the first prompt. Their replies are
	// waited for unless the protocol lets a prompt follow at once.
	handshake []string
	pipelined bool
	prompt    string
	// fill makes a recorded prompt into a new one.
	fill func(message object, session, text string)
	// read returns the text in a line, and whether the line ends the turn.
	read func(l *line) (text string, end bool)
}

// shimHello gives some agents' shims the settings of a conversation. Others are not sent it.
const shimHello = "_agentrunner/hello"

// An object is a recorded message, whose fields stay as they are unless set.
type object = map[string]any

func textBlocks(text string) []object { return []object{{"type": "text", "text": text}} }

// protocolOf takes a provider's id.
func protocolOf(id string) protocol {
	switch id {
	case fake.Claude:
		return protocol{
			handshake: []string{"initialize"}, pipelined: true, prompt: "user",
			fill: func(m object, _, text string) {
				m["uuid"] = fmt.Sprintf("%s%012x", fake.SessionID[:24], rand.Uint64N(1<<48))
				m["message"].(object)["content"] = text
			},
			read: func(l *line) (string, bool) { return l.Event.Delta.Text, l.Type == "result" },
		}
	case fake.Codex:
		return protocol{
			handshake: []string{"initialize", "thread/start"}, prompt: "turn/start",
			fill: func(m object, session, text string) {
				params := m["params"].(object)
				params["threadId"], params["input"] = session, textBlocks(text)
				delete(params, "clientUserMessageId")
			},
			read: func(l *line) (string, bool) { return l.Params.Delta, l.Method == "turn/completed" },
		}
	case fake.Pi:
		return protocol{
			prompt: "prompt",
			fill:   func(m object, _, text string) { m["message"] = text },
			read:   func(l *line) (string, bool) { return l.Update.Delta, l.Type == "agent_settled" },
		}
	}
	return protocol{
		handshake: []string{"initialize", shimHello, "session/new"}, prompt: "session/prompt",
		fill: func(m object, session, text string) {
			params := m["params"].(object)
			params["sessionId"], params["prompt"] = session, textBlocks(text)
		},
		read: func(l *line) (string, bool) {
			if u := &l.Params.Update; u.Type == "agent_message_chunk" && u.Meta.Pi == nil {
				return u.Content.Text, false
			}
			return "", l.Result != nil
		},
	}
}

// A line has the fields that any of the protocols needs.
type line struct {
	ID     json.RawMessage `json:"id"`
	Type   string          `json:"type"`
	Method string          `json:"method"`
	Params struct {
		Delta  string `json:"delta"`
		Update struct {
			Type    string   `json:"sessionUpdate"`
			Content textPart `json:"content"`
			Meta    meta     `json:"_meta"`
		} `json:"update"`
	} `json:"params"`
	Result *struct {
		SessionID string `json:"sessionId"`
		Thread    struct {
			ID string `json:"id"`
		} `json:"thread"`
		Meta meta `json:"_meta"`
	} `json:"result"`
	Error json.RawMessage `json:"error"`
	Event struct {
		Delta textPart `json:"delta"`
	} `json:"event"`
	Update struct {
		Delta string `json:"delta"`
	} `json:"assistantMessageEvent"`
}

type textPart struct {
	Text string `json:"text"`
}

// meta marks the text of pi-acp that is not the model's.
type meta struct {
	Pi *struct {
		Banner string `json:"startupInfo"`
	} `json:"piAcp"`
}

// bare is a client that starts the agent as agentrunner does, sends the fewest
// messages, and reads the pipe on the caller's goroutine.
type bare struct {
	protocol
	files io.Closer // holds the launch's private files
	cmd   *exec.Cmd
	lines map[string]string // the recorded messages, by method

	child           *child
	out             *bufio.Scanner
	arrived         time.Time // when the latest line was read, before it was decoded
	lastID          int
	session, banner string
}

// start closes b if it fails.
func (b *bare) start() (err error) {
	if b.child, err = startChild(b.cmd); err != nil {
		return errors.Join(err, b.files.Close())
	}
	b.out = bufio.NewScanner(b.child.stdout)
	b.out.Buffer(make([]byte, pipeSize), jsonl.MaxLine)
	for _, method := range b.handshake {
		if method == shimHello && b.lines[method] == "" {
			continue
		}
		if err = b.send(method, func(object) {}); err == nil && !b.pipelined {
			err = b.awaitReply()
		}
		if err != nil {
			return errors.Join(fmt.Errorf("the bare client's %s: %w", method, err), b.Close())
		}
	}
	return nil
}

func (b *bare) awaitReply() error {
	for {
		l, err := b.next()
		if err != nil {
			return err
		}
		if r := l.Result; r != nil {
			if b.session = cmp.Or(r.SessionID, r.Thread.ID); r.Meta.Pi != nil {
				b.banner = r.Meta.Pi.Banner
			}
			return nil
		}
	}
}

func (b *bare) send(method string, fill func(object)) error {
	var m object
	if err := json.Unmarshal([]byte(b.lines[method]), &m); err != nil {
		return fmt.Errorf("no %s was recorded: %w", method, err)
	}
	if _, numbered := m["id"].(float64); numbered {
		b.lastID++
		m["id"] = b.lastID
	}
	fill(m)
	return json.NewEncoder(b.child.stdin).Encode(m)
}

func (b *bare) ask(prompt string) error {
	return b.send(b.prompt, func(m object) { b.fill(m, b.session, prompt) })
}

func (b *bare) next() (*line, error) {
	if !b.out.Scan() {
		return nil, cmp.Or(b.out.Err(), io.ErrUnexpectedEOF)
	}
	b.arrived = time.Now()
	var l line
	if jsonl.Unmarshal(b.out.Bytes(), &l) == nil && l.Error != nil {
		return nil, fmt.Errorf("the agent answered %s", b.out.Bytes())
	}
	if l.ID != nil && strings.HasPrefix(l.Method, shim.Prefix) { // a shim asks if it may call the model
		return &l, json.NewEncoder(b.child.stdin).Encode(object{"jsonrpc": "2.0", "id": l.ID, "result": object{}})
	}
	return &l, nil
}

func (b *bare) turn(_ context.Context, prompt string, see func(string)) error {
	err := b.ask(prompt)
	for end := false; err == nil && !end; {
		var l *line
		if l, err = b.next(); err == nil {
			var text string
			if text, end = b.read(l); text != "" && text != b.banner {
				see(text)
			}
		}
	}
	return err
}

// split takes a turn of deltas whose text is want, but decodes only the first
// and the last of them. Those between are split into lines and counted.
func (b *bare) split(ctx context.Context, prompt, want string) error {
	var seen string
	err := b.turn(ctx, prompt, func(text string) {
		if seen += text; len(seen) == deltaWidth {
			for n := len(want)/deltaWidth - 2; n > 0 && b.out.Scan(); n-- {
			}
		}
	})
	if ends := want[:deltaWidth] + want[len(want)-deltaWidth:]; err == nil && seen != ends {
		return fmt.Errorf("the text is not whole: its first and last deltas are %q, want %q", seen, ends)
	}
	return err
}

func (b *bare) Close() error { return errors.Join(b.child.Close(), b.files.Close()) }
