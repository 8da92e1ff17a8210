package claude

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	maxCalls  = 8192 // tool calls or tasks that a feed keeps track of
	maxRecent = 64   // blocks that a feed remembers, in case of a retraction
)

// A feed turns the messages of a turn, of the background or of a stored
// conversation into events.
type feed struct {
	emit    func(agentrunner.CodingAgentEvent)
	turn    *agentrunner.Turn // decides requests; nil for a stored conversation
	servers []agentrunner.MCPServer

	calls     map[string]*call  // those that have not ended
	subagents map[string]string // their task ids, by the call that started them
	draft     draft
	recent    []sentBlock

	model    string // the main thread's
	apiError string // the code of the main thread's last failed model call
	tally
}

// A draft is the message that the main thread streams. A subagent's come whole.
type draft struct {
	apiID string
	// id is that of its text events. A message that continues one that reached
	// the token limit keeps the id, so that the answer stays in one piece.
	id        string
	thoughtID string
	// said and thought mean that there were such deltas, which the whole blocks
	// then repeat.
	said, thought bool
	index         int // of the latest block with a delta
	lastText      int // the index of the last block with text
	kept          []keptText
	tokens        Tokens
	cutOff        bool
}

// keptText is a complete block, to send again if a later one is abandoned.
type keptText struct {
	index int
	text  string
}

type sentBlock struct{ uuid, id, parentID string }

func newFeed(emit func(agentrunner.CodingAgentEvent), servers []agentrunner.MCPServer) *feed {
	return &feed{emit: emit, servers: servers, calls: map[string]*call{}, subagents: map[string]string{}}
}

func (f *feed) stream(m *Message) {
	if m.ParentToolUseID != "" {
		return
	}
	e, d := &m.Event, &f.draft
	if e.Type == "message_start" && e.Message != nil {
		f.startDraft(cmp.Or(e.Message.ID, m.APIMessageID))
		f.model, d.tokens = e.Message.Model, e.Message.Usage
	}
	switch e.Type {
	case "content_block_delta":
		if m.APIMessageID != "" && m.APIMessageID != d.apiID {
			f.startDraft(m.APIMessageID)
		}
		d.index = e.Index
		if e.Delta.Text != "" {
			d.said, d.lastText = true, e.Index
			f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, ID: d.id, Text: string(e.Delta.Text)})
		} else if e.Delta.Thinking != "" {
			if d.thought = true; d.thoughtID == "" && d.apiID != "" {
				d.thoughtID = d.apiID + "-" + strconv.Itoa(e.Index)
			}
			f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventThinkingDelta, ID: d.thoughtID, Text: string(e.Delta.Thinking)})
		} else { // such as a tool's input, which can take minutes to write
			f.turn.Alive()
		}
	case "content_block_stop":
		d.thoughtID = ""
		f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventThinkingEnd})
	case "message_delta":
		d.cutOff = e.Delta.StopReason == "max_tokens"
		if u := e.Usage; u != nil {
			f.count(Tokens{
				max(u.Input, d.tokens.Input), max(u.CacheRead, d.tokens.CacheRead),
				max(u.CacheCreation, d.tokens.CacheCreation), u.Output,
			})
		}
	}
	if m.Abandoned != nil {
		f.abandon(m.Abandoned.FromBlockIndex)
	}
}

func (f *feed) startDraft(apiID string) {
	last := f.draft
	f.draft = draft{apiID: apiID, id: apiID}
	if last.cutOff {
		f.draft.id, f.draft.kept = last.id, last.kept
		for i := range last.kept {
			last.kept[i].index = -1
		}
	}
}

// abandon takes back the text of the draft's blocks from an index on.
func (f *feed) abandon(from int) {
	d := &f.draft
	if !d.said || d.lastText < from {
		return
	}
	f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventRetract, ID: d.id})
	d.kept = slices.DeleteFunc(d.kept, func(k keptText) bool { return k.index >= from })
	d.id, d.lastText, d.cutOff = d.id+"+", -1, len(d.kept) > 0
	for _, k := range d.kept {
		f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, ID: d.id, Text: k.text})
	}
}

// envelope is what an "assistant" message has beside the model's words.
type envelope struct {
	UUID       string   `json:"uuid"`
	Supersedes []string `json:"supersedes"`
	Error      string   `json:"error"`
	IsAPIError bool     `json:"is_api_error_message"`
}

func (f *feed) assistant(m *Message) {
	about, parentID, id := jsonl.Decode[envelope](m.Raw), m.ParentToolUseID, m.Message.ID
	if about.Error != "" || about.IsAPIError { // Claude Code's words for a failure, which the result repeats
		if parentID == "" {
			f.apiError = about.Error
		}
		return
	}
	f.supersede(about.Supersedes)
	d := &draft{id: id}
	if parentID == "" {
		if f.apiError = ""; id != f.draft.apiID && f.draft.apiID != "" {
			f.startDraft(id)
		}
		d = &f.draft
		if d.apiID == "" && !d.said {
			d.id = id
		}
	}
	for i := range m.Message.Content {
		switch b := &m.Message.Content[i]; b.Type {
		case "thinking":
			if !d.thought {
				f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventThinkingDelta, ParentID: parentID, Text: b.Thinking})
				f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventThinkingEnd, ParentID: parentID})
			}
		case "text":
			if !d.said {
				f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, ID: d.id, ParentID: parentID, Text: b.Text})
			} else if len(d.kept) < maxRecent {
				d.kept = append(d.kept, keptText{d.index, b.Text})
			}
			f.recent = append(f.recent[max(0, len(f.recent)-maxRecent):], sentBlock{about.UUID, d.id, parentID})
		case "tool_use":
			f.startCall(b, parentID)
		}
	}
	if d.apiID == "" { // deltas with no id can only be matched with the next whole message
		*d = draft{}
	}
}

// supersede retracts the messages that the blocks with these uuids were part of.
func (f *feed) supersede(uuids []string) {
	for _, uuid := range uuids {
		if i := slices.IndexFunc(f.recent, func(b sentBlock) bool { return b.uuid == uuid }); i >= 0 {
			void := f.recent[i]
			f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventRetract, ID: void.id, ParentID: void.parentID})
			f.recent = slices.DeleteFunc(f.recent, func(b sentBlock) bool { return b.id == void.id })
		}
	}
}
