package main

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// A request is an approval or a question that waits for the user. It is part of
// the daemon's state, so a tab that reloads finds it again.
type request struct {
	// ID is never used twice, so a late click cannot answer a newer request.
	ID         string                         `json:"id"`
	Permission *agentrunner.PermissionRequest `json:"permission,omitempty"`
	Question   *agentrunner.QuestionRequest   `json:"question,omitempty"`

	replied chan reply
}

type reply struct {
	ID       string               `json:"id"`
	Decision agentrunner.Decision `json:"decision"`
	Answer   agentrunner.Answer   `json:"answer"`
}

func (c *chat) onPermission(ctx context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error) {
	r, err := c.await(ctx, &request{Permission: &req})
	return r.Decision, err
}

func (c *chat) onQuestion(ctx context.Context, req agentrunner.QuestionRequest) (agentrunner.Answer, error) {
	r, err := c.await(ctx, &request{Question: &req})
	return r.Answer, err
}

// await shows req until the user replies or the agent withdraws it.
func (c *chat) await(ctx context.Context, req *request) (reply, error) {
	req.ID, req.replied = rand.Text(), make(chan reply, 1)
	c.update(func() { c.waiting = append(c.waiting, req) })
	select {
	case r := <-req.replied:
		return r, nil
	case <-ctx.Done():
		c.take(req.ID)
		return reply{}, ctx.Err()
	}
}

// reply passes on the user's reply. Of two tabs, the first wins.
func (c *chat) reply(_ context.Context, r reply) error {
	req := c.take(r.ID)
	if req == nil {
		return errors.New("the agent no longer waits for this")
	}
	req.replied <- r
	return nil
}

func (c *chat) take(id string) (req *request) {
	c.update(func() {
		if i := slices.IndexFunc(c.waiting, func(r *request) bool { return r.ID == id }); i >= 0 {
			req = c.waiting[i]
			c.waiting = slices.Delete(c.waiting, i, i+1)
		}
	})
	return req
}
