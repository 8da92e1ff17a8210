package fake

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

const sharingScript = "sharing"

// Sharing returns what starts this program, by way of [Main], as an ACP agent that
// holds any number of conversations. With nil, a pool does not let them share it.
//
// A prompt is a list of words, which the agent acts on in order:
//
//	hang    waits until the turn is cancelled
//	ask     asks to run a command, and says "allowed" or "denied"
//	flood:N thinks N MiB
//	refuse  fails the turn for want of a login
//	stick   makes the conversation one that cannot be closed
//	exit    ends the process
//
// It says any other word. A conversation in a folder named "slow" never opens.
func Sharing(sharing *agentrunner.Sharing) agentrunner.Options {
	return Options(acp.Provider{AsksFirst: true, Dialect: func(*agentrunner.Host) (acp.Dialect, error) {
		return acp.Dialect{Sharing: sharing, Orderly: true}, nil
	}}, sharingScript)
}

type sessionParams struct {
	ID     string `json:"sessionId"`
	Dir    string `json:"cwd"`
	Prompt []struct {
		Text string `json:"text"`
	} `json:"prompt"`
}

// sessions are the open conversations of one process.
type sessions struct {
	mu   sync.Mutex // guards open, and the fields of each
	open map[string]*session
}

type session struct {
	cancels chan struct{}
	sticks  bool
}

func serveSessions(p *Peer) {
	s := &sessions{open: map[string]*session{}}
	<-NewServer(Script{
		"initialize":  Result(`{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{},"close":{},"list":{}}}}`),
		"session/new": s.start, "session/resume": s.start, "session/close": s.close,
		"session/prompt": s.prompt, "session/cancel": s.cancel,
		"session/list": Result(`{"sessions":[]}`),
	}).Serve(p)
}

func (s *sessions) start(c *Call) {
	params := Decode[sessionParams](c.Params)
	if params.ID == "" {
		params.ID = rand.Text()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case strings.HasSuffix(params.Dir, "slow"):
	case s.open[params.ID] != nil:
		c.Fail(-32603, "the conversation is already open")
	default:
		s.open[params.ID] = &session{cancels: make(chan struct{}, 1)}
		c.Reply(`{"sessionId":` + Quote(params.ID) + `}`)
	}
}

func (s *sessions) close(c *Call) {
	id := Decode[sessionParams](c.Params).ID
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.open[id]; open == nil || open.sticks {
		c.Fail(-32603, "the conversation cannot be closed")
		return
	}
	close(s.open[id].cancels)
	delete(s.open, id)
	c.Reply(`{}`)
}

func (s *sessions) cancel(c *Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.open[Decode[sessionParams](c.Params).ID]; open != nil && len(open.cancels) == 0 {
		open.cancels <- struct{}{}
	}
}

func (s *sessions) prompt(c *Call) {
	params := Decode[sessionParams](c.Params)
	s.mu.Lock()
	open := s.open[params.ID]
	s.mu.Unlock()
	if open == nil {
		c.Fail(-32603, "the conversation is not open")
		return
	}
	speaker := *c.Server
	speaker.Session = params.ID
	for word := range strings.FieldsSeq(params.Prompt[0].Text) {
		switch verb, number, _ := strings.Cut(word, ":"); verb {
		case "hang":
			<-open.cancels
			c.Reply(`{"stopReason":"cancelled"}`)
			return
		case "ask":
			speaker.Say(speaker.askToRun())
		case "flood":
			n, _ := strconv.Atoi(number)
			speaker.flood(n)
		case "refuse":
			c.Fail(-32000, "Authentication required")
			return
		case "stick":
			s.mu.Lock()
			open.sticks = true
			s.mu.Unlock()
		case "exit":
			os.Exit(3)
		default:
			speaker.Say(word)
		}
	}
	c.Reply(EndTurn)
}

func (s *Server) askToRun() (verdict string) {
	answer := s.Ask("session/request_permission", fmt.Sprintf(`{"sessionId":%q,
		"toolCall":{"toolCallId":%q,"kind":"execute","rawInput":{"command":"make"}},
		"options":[{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]}`, s.Session, rand.Text()))
	if strings.Contains(answer, `"yes"`) {
		return "allowed"
	}
	return "denied"
}

// flood comes as a thought, since the output of a turn has a limit.
func (s *Server) flood(mebibytes int) {
	text := Quote(strings.Repeat("x", 1<<20))
	for range mebibytes {
		s.Update(`"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":` + text + `}`)
	}
}
