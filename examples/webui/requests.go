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
	Markup     string                         `json:"markup,omitempty"` // the question's Text, as HTML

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
	r, err := c.await(ctx, &request{Question: &req, Markup: render(req.Text)})
	if err == nil {
		c.log.AddAnswer(req, r.Answer)
	}
	return r.Answer, err
}

// await shows req until the user replies or the agent withdraws it.
func (c *chat) await(ctx context.Context, req *request) (reply, error) {
	req.ID, req.replied = rand.Text(), make(chan reply, 1)
	c.locked(func() { c.waiting = append(c.waiting, req) })
	select {
	case r := <-req.replied:
		return r, nil
	case <-ctx.Done():
		c.locked(func() { c.waiting = slices.DeleteFunc(c.waiting, func(other *request) bool { return other == req }) })
		return reply{}, ctx.Err()
	}
}

// reply passes on the user's reply. Of two tabs, the first wins.
func (c *chat) reply(_ context.Context, r reply) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.waiting, func(req *request) bool { return req.ID == r.ID })
	if i < 0 {
		return errors.New("the agent no longer waits for this")
	}
	req := c.waiting[i]
	if asks := req.Question != nil && len(req.Question.Questions) > 0; asks && r.Answer.Accept && len(r.Answer.Values) == 0 {
		return errors.New("choose or type an answer, or else decline")
	}
	c.waiting = slices.Delete(c.waiting, i, i+1)
	req.replied <- r
	return nil
}
