package claude

import (
	"context"
	"errors"

	"github.com/agentrunner/agentrunner"
)

// Prompts reads the transcript. What lies before a compaction cannot be gone back to.
func (a *agent) Prompts(ctx context.Context) ([]agentrunner.StoredPrompt, error) {
	a.mu.Lock()
	sessionID := a.sessionID
	a.mu.Unlock()
	path, err := findTranscript(a.host, sessionID)
	if errors.Is(err, agentrunner.ErrSessionNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	branch, err := currentBranch(ctx, path)
	if err != nil {
		return nil, err
	}
	var prompts []agentrunner.StoredPrompt
	err = scan(ctx, path, 0, func(r *record) bool {
		text, isPrompt := r.prompt()
		switch {
		case !branch[r.UUID]:
		case r.Subtype == "compact_boundary":
			prompts = nil
		case isPrompt && !r.isSteer():
			prompts = append(prompts, agentrunner.StoredPrompt{ID: r.UUID, Text: text})
		}
		delete(branch, r.UUID) // a record can be stored twice
		return true
	})
	return prompts, err
}

func (a *agent) Forget(ctx context.Context, id string) error {
	prompts, err := a.Prompts(ctx)
	if err != nil {
		return err
	}
	var reply struct {
		Rewound bool   `json:"rewound"`
		Error   string `json:"error"`
	}
	err = a.client.Call(ctx, struct {
		Subtype  string `json:"subtype"`
		Target   string `json:"target_message_uuid"`
		LastSeen string `json:"last_seen_user_message_uuid"`
	}{"rewind_conversation", id, prompts[len(prompts)-1].ID}, &reply)
	if err != nil {
		return refused(err, agentrunner.ErrProvider, "Claude Code did not rewind")
	}
	if !reply.Rewound {
		return agentrunner.Errorf(agentrunner.ErrProvider, "Claude Code did not rewind: %s", reply.Error)
	}
	a.forgetInstructions()
	return nil
}
