package codex

import (
	"context"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// Prompts leaves out Codex's own turns, which have no message of the user's.
func (a *agent) Prompts(ctx context.Context) (prompts []agentrunner.StoredPrompt, err error) {
	turns, err := a.client.Turns(ctx, a.next.ThreadID)
	if refusalSays(err, "not materialized") { // it has had no turn
		return nil, nil
	}
	for _, turn := range turns {
		if i := slices.IndexFunc(turn.Items, func(it Item) bool { return it.Type == "userMessage" }); i >= 0 {
			prompts = append(prompts, agentrunner.StoredPrompt{ID: turn.ID, Text: promptText(&turn.Items[i])})
		} else if len(turn.Items) == 1 && turn.Items[0].Type == "contextCompaction" {
			prompts = append(prompts, agentrunner.StoredPrompt{ID: turn.ID, Text: "/" + compactCommand})
		}
	}
	return prompts, callError(err)
}

func (a *agent) Forget(ctx context.Context, turnID string) error {
	err := a.client.Call(ctx, "thread/revert", struct {
		ThreadID string `json:"threadId"`
		TurnID   string `json:"beforeTurnId"`
	}{a.next.ThreadID, turnID}, nil)
	if refusalSays(err, "paginated") {
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "codex cannot rewind a conversation that is stored in its older format")
	}
	if err != nil {
		return callError(err)
	}
	// The count of tokens has gone back too, and only a resume tells how far.
	a.mustReopen, a.rewound = true, true
	a.feed.mu.Lock()
	a.feed.main.total = nil
	a.feed.mu.Unlock()

	// Ids sort by time. On a shared process the skills went in just before their turn.
	if forgetsSkills := turnID < a.skillsTurn || turnID == a.skillsTurn && a.host.Seat() == nil; forgetsSkills {
		a.skillsTurn = ""
		_ = a.addHostSkills(ctx, a.host.Options.Skills) // the rewind is done, whatever becomes of the process
	}
	return nil
}
