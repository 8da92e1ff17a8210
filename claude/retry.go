package claude

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// maxLooks is how often a transcript is searched for one retry.
const maxLooks = 12

// A retry is a failed model call whose cause is not known yet. Claude Code reports
// only its status, and a moment later writes the API's answer to the transcript.
type retry struct {
	sessionID       string
	attempt, status int
	delayMS         int64
	looks           int
}

// retryLocked reports a retry. Claude Code would try a rejected key for three minutes;
// it gets one more try, which is what a token that has expired needs.
func (a *agent) retryLocked(t *turn, s *system) {
	cause := cmp.Or(s.Error, "unknown")
	if s.ErrorStatus != 0 {
		cause = fmt.Sprintf("HTTP %d, %s", s.ErrorStatus, cause)
	}
	delay := time.Duration(s.DelayMS) * time.Millisecond
	switch {
	case t == nil:
	case s.Error == "authentication_failed" && (s.Attempt > 1 || delay > 3*time.Second):
		a.failLocked(t, agentrunner.Errorf(agentrunner.ErrAuth, "the API rejected Claude Code's credentials (%s)", cause))
		return
	case s.SessionID == "": // a subagent's answer is in no transcript
	case s.ErrorStatus == http.StatusTooManyRequests, s.ErrorStatus >= http.StatusInternalServerError:
		t.retry = &retry{sessionID: s.SessionID, attempt: s.Attempt, status: s.ErrorStatus, delayMS: s.DelayMS}
	}
	f := a.background
	if t != nil {
		f = t.feed
	}
	failure := agentrunner.ModelError(s.ErrorStatus, fmt.Sprintf("the model call failed (%s)", cause))
	f.emit(adapter.Retry(failure,
		fmt.Sprintf("the model call failed (%s); retry %d of %d in %v", cause, s.Attempt, s.MaxRetries, delay)))
}

// subagentRetryLocked reports a subagent's retry, which comes as the progress of its call.
func (a *agent) subagentRetryLocked(m *Message) {
	r := jsonl.Decode[struct {
		Retry struct {
			system
			Category string `json:"error_category"`
		} `json:"subagent_retry"`
	}](m.Raw).Retry
	if r.Attempt == 0 {
		return
	}
	t := a.mainTurnLocked()
	if a.feedForLocked(m.ParentToolUseID) == a.background {
		t = nil
	}
	r.Error = r.Category
	a.retryLocked(t, &r.system)
}

// checkRetry fails a turn whose model call no retry can mend, as when the quota is spent.
func (a *agent) checkRetry(ctx context.Context, t *turn) {
	var r *retry
	a.ifRunning(t, func() { r = t.retry })
	if r == nil {
		return
	}
	answer := r.storedAnswer(ctx, a.host)
	a.ifRunning(t, func() {
		if t.retry != r {
			return
		}
		if r.looks++; answer != "" || r.looks == maxLooks {
			t.retry = nil
		}
		if err := agentrunner.ModelError(r.status, answer); answer != "" && !err.Retryable {
			a.failLocked(t, err)
		}
	})
}

// storedAnswer returns what the API said, or "" if that cannot be read yet.
func (r *retry) storedAnswer(ctx context.Context, h *agentrunner.Host) (answer string) {
	path, err := findTranscript(h, r.sessionID)
	if err != nil {
		return ""
	}
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	_ = scan(ctx, path, max(0, info.Size()-tailSize), func(stored *record) bool {
		// The delay has a random part, which tells this retry from an earlier turn's.
		if stored.RetryAttempt == r.attempt && stored.RetryDelayMS == r.delayMS {
			answer = stored.Error.Message
		}
		return true
	})
	return answer
}
