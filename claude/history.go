package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/agentrunner/agentrunner"
)

// History passes the stored conversation h.Options.SessionID to emit, without
// the steps of its subagents. It starts no process.
func (Provider) History(ctx context.Context, h *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	path, err := findTranscript(h, h.Options.SessionID)
	if err != nil {
		return err
	}
	branch, err := currentBranch(ctx, path)
	if err != nil {
		return err
	}
	var storedAt time.Time
	f := newFeed(func(e agentrunner.CodingAgentEvent) {
		e.Timestamp = storedAt
		emit(e)
	}, nil)
	seen := map[string]bool{}
	return scan(ctx, path, 0, func(r *record) bool {
		if seen[r.UUID] { // a record can be stored twice
			return true
		}
		seen[r.UUID] = true
		storedAt, _ = time.Parse(time.RFC3339, r.Timestamp)
		// Calls that one message makes side by side hang off the branch, and so do their results.
		onBranch, sharesMessage := branch[r.UUID], r.Type == "assistant" && branch[r.Message.ID]
		switch text, isPrompt := r.prompt(); {
		case r.IsSidechain, r.IsAPIError, r.Message.Model == "<synthetic>":
		case isPrompt && onBranch:
			f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUserMessage, Text: text})
		case r.Type == "assistant" && (onBranch || sharesMessage):
			f.assistant(&Message{Message: r.Message, Raw: json.RawMessage("{}")})
		case r.Type == "user":
			for i := range r.Message.Content {
				f.endCall(&r.Message.Content[i], &r.Details)
			}
		}
		return true
	})
}

// currentBranch returns the ids of the records, and of their messages, that a
// resume continues from. A rewind or a second writer leaves other branches. Claude
// Code takes the record that was last marked as the leaf, or its newest descendant
// that no rewind has dropped.
func currentBranch(ctx context.Context, path string) (map[string]bool, error) {
	type link struct{ parent, messageID string }
	var (
		links          = map[string]link{}
		order          []string
		latest, marked string
	)
	err := scan(ctx, path, 0, func(r *record) bool {
		if r.Type == "last-prompt" && r.IsCut {
			order, latest, marked = nil, r.LeafUUID, r.LeafUUID
		} else if r.Type == "last-prompt" {
			marked = cmp.Or(r.LeafUUID, marked)
		}
		_, isRepeated := links[r.UUID]
		if r.UUID == "" || r.IsSidechain || isRepeated {
			return true
		}
		parent := cmp.Or(r.ParentUUID, r.CompactedUUID)
		if _, isStored := links[parent]; parent != "" && !isStored { // its line was cut off
			parent = latest
		}
		links[r.UUID], order, latest = link{parent, r.Message.ID}, append(order, r.UUID), r.UUID
		return true
	})
	leaf, descends := latest, map[string]bool{}
	if _, isStored := links[marked]; isStored {
		leaf, descends[marked] = marked, true
	}
	for _, uuid := range order {
		if descends[links[uuid].parent] {
			leaf, descends[uuid] = uuid, true
		}
	}
	branch := map[string]bool{}
	for uuid := leaf; uuid != ""; uuid = links[uuid].parent {
		branch[uuid], branch[links[uuid].messageID] = true, true
	}
	delete(branch, "")
	return branch, err
}
