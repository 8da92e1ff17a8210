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
)

// maxLooks is how often a transcript is searched for one retry. A subagent's is not in it.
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
	case s.ErrorStatus == http.StatusTooManyRequests, s.ErrorStatus >= http.StatusInternalServerError:
		t.retry = &retry{sessionID: s.SessionID, attempt: s.Attempt, status: s.ErrorStatus, delayMS: s.DelayMS}
	}
	a.feedForLocked("").emit(adapter.Notice(agentrunner.NoticeRetry,
		fmt.Sprintf("the model call failed (%s); retry %d of %d in %v", cause, s.Attempt, s.MaxRetries, delay)))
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
