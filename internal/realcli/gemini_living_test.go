package realcli

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var inputCount = regexp.MustCompile(`("(?:promptTokenCount|prompt_tokens)":)\d+`)

// askModel passes a request on, and each line of the reply back through rewrite. It makes
// the input count large, since the CLIs compact only if the summary is smaller.
func askModel(w http.ResponseWriter, r *http.Request, url string, body io.Reader, rewrite func(line []byte) []byte) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, url, body)
	if err != nil {
		return
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	w.WriteHeader(response.StatusCode)
	for reply := bufio.NewReader(response.Body); err == nil; {
		var line []byte
		line, err = reply.ReadBytes('\n')
		_, _ = w.Write(rewrite(inputCount.ReplaceAll(line, []byte("${1}30000")))) // the CLI may have hung up
		_ = http.NewResponseController(w).Flush()
	}
}

// codeAssist is the service behind a Google login, in front of the scripted model.
type codeAssist struct {
	model  string
	resets time.Time
	left   atomic.Int32 // percent of the quota
}

var geminiReply = regexp.MustCompile(`(?m)^(data: )?(\{"responseId".*\})`)

func (s *codeAssist) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch method := strings.TrimPrefix(r.URL.Path, "/v1internal:"); method {
	case "loadCodeAssist":
		fmt.Fprint(w, `{"currentTier": {"id": "standard-tier", "name": "Admiral"}, "cloudaicompanionProject": "fleet"}`)
	case "retrieveUserQuota":
		fmt.Fprintf(w, `{"buckets": [{"modelId": "gemini-2.5-flash", "remainingFraction": %v, "resetTime": %q}]}`,
			float64(s.left.Load())/100, s.resets.Format(time.RFC3339))
	case "generateContent", "streamGenerateContent", "countTokens":
		var call struct {
			Model   string
			Request json.RawMessage
		}
		_ = json.NewDecoder(r.Body).Decode(&call) // the model refuses an empty request
		askModel(w, r, s.model+"/v1beta/models/"+call.Model+":"+method+"?"+r.URL.RawQuery, bytes.NewReader(call.Request), func(line []byte) []byte {
			return geminiReply.ReplaceAll(line, []byte(`$1{"response":$2}`))
		})
	default:
		http.NotFound(w, r)
	}
}

func geminiSubscriptionScenario() scenario {
	service := &codeAssist{resets: time.Now().Add(time.Hour).Truncate(time.Second).UTC()}
	wantAccount := func(f *fixture, got *ar.Account, used float64) {
		f.Helper()
		want := ar.Limit{Name: "gemini-2.5-flash", Used: used, ResetsAt: service.resets}
		if got == nil || got.Plan != "Admiral" || !slices.Equal(got.Limits, []ar.Limit{want}) {
			f.Errorf("the account is %+v, want the limit %+v", got, want)
		}
	}
	return scenario{
		name: "subscription",
		setup: func(f *fixture) {
			service.model = f.model.URL
			service.left.Store(75)
			server := httptest.NewServer(service)
			f.Cleanup(server.Close)
			// As the proxy, it also refuses Gemini's request for the user's address.
			f.opts.Env = append(f.opts.Env, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "CODE_ASSIST_ENDPOINT="+server.URL,
				"GOOGLE_GENAI_USE_GCA=true", "GOOGLE_CLOUD_ACCESS_TOKEN=dummy", "HTTPS_PROXY="+server.URL, "NO_PROXY=127.0.0.1")
			path := filepath.Join(f.home.Dir, ".gemini", "settings.json")
			f.write(path, strings.Replace(f.read(path), "gemini-api-key", "oauth-personal", 1))
			f.opts.Access = ar.AccessFull
			f.configure(f.home.Dir, map[string]string{
				".gemini/commands/ship/log.toml": `prompt = "Log {{args}}: !{touch logged.txt; echo fair-$((2+3))}"`,
				".gemini/skills/stars/SKILL.md":  skillFile("stars"),
			})
			f.configure(f.opts.Dir, map[string]string{".gemini/commands/theirs.toml": `prompt = "Theirs"`})
		},
		checks: []check{
			{name: "account", shows: "Account", run: func(f *fixture) {
				account, err := f.runner().Account(f.ctx)
				f.must(err)
				wantAccount(f, &account, 0.25)
			}},
			{name: "limits", run: func(f *fixture) {
				service.left.Store(50)
				f.runner()
				read, before := make(chan struct{}), len(f.model.Requests())
				t := f.play(prompt{sent: func() {
					defer close(read)
					eventually(patience/2, func() bool { return len(f.model.Requests()) > before })
					_, err := f.runner().Account(f.ctx)
					f.must(err)
				}}, at.Wait(read), at.Say("Aye.")).completed("Aye.")
				limits := only(t.events, ar.EventLimits)
				if len(limits) == 0 {
					f.Fatal("there was no limits event")
				}
				wantAccount(f, limits[len(limits)-1].Account, 0.5)
			}},
			{name: "command-runs-shell", run: checkGeminiShellInCommand},
			{name: "skill-is-command", run: func(f *fixture) {
				f.wantIn("the prompts", f.command("/stars", at.Say("Aye.")).completed("Aye.").told(), "marker-stars-body")
			}},
			{name: "served-command", run: func(f *fixture) {
				f.wantIn("the output", f.command("/about").stopped(ar.StopCompleted).end.Output, "Admiral")
			}},
			{name: "untrusted-command", run: func(f *fixture) { f.command("/theirs").failed(ar.ErrInvalidOptions) }},
			{name: "link-among-plans", run: checkGeminiLinkAmongPlans},
			{name: "compact", run: checkFamilyCompact},
			{name: "slash-prompt-survives-resume", run: checkSlashPromptIsResumed},
			{name: "compacted-stays-so", run: checkFamilyStaysCompacted},
			{name: "quota-spent", run: func(f *fixture) {
				service.left.Store(0)
				_, err := f.runner().Account(f.ctx)
				f.must(err)
				t := f.play(prompt{}, at.Fail(429, "You have exhausted your daily quota on this model.")).failed(ar.ErrRateLimited)
				if got := t.end.Error.ResetsAt; !got.Equal(service.resets) {
					f.Errorf("the limit is lifted at %v, want %v", got, service.resets)
				}
			}},
		},
	}
}

func (f *fixture) command(text string, steps ...at.Step) *turn {
	f.Helper()
	return f.play(prompt{text: text, with: []ar.PromptOption{ar.AsCommand()}}, steps...)
}

func checkGeminiShellInCommand(f *fixture) {
	f.setAccess(ar.AccessReadOnly)
	if t := f.command("/ship:log").failed(ar.ErrProvider); t.end.Error.Retryable || len(t.requests) > 0 {
		f.Error("the error is retryable, or the model was called")
	}
	f.wantFile(f.inside("logged.txt"), absent)
	f.setAccess(ar.AccessFull)
	f.wantIn("the prompts", f.command("/ship:log weather", at.Say("Aye.")).completed("Aye.").told(), "Log weather", ": fair-5")
	f.must(f.runner().Rewind(f.ctx, 1))
	f.wantNotIn("the prompts", f.turn().told(), "fair-5")
}

func checkGeminiLinkAmongPlans(f *fixture) {
	plan := func(steps ...at.Step) {
		f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, append(steps, at.Say("Dig."))...).completed("Dig.")
	}
	plan(at.WriteFile("draft.md", "A first draft"))
	drafts := f.homeFiles(".md", "A first draft")
	if len(drafts) != 1 {
		f.Fatalf("the drafts are %q, want one", drafts)
	}
	folder, kept := filepath.Dir(drafts[0]), f.write(f.outside("kept.md"), "Kept")
	f.must(os.Symlink(kept, filepath.Join(folder, "link.md")))
	f.must(os.Symlink(f.outside("new.md"), filepath.Join(folder, "dangling.md")))
	plan(at.WriteFile(filepath.Join(folder, "link.md"), "x"), at.WriteFile("dangling.md", "x"), at.WriteFile(filepath.Join(folder, "dangling.md"), "x"))
	f.wantFile(kept, "Kept")
	f.wantFile(f.outside("new.md"), absent)
}

// checkFamilyCompact has a last turn that is too long for the CLIs to keep as it is.
func checkFamilyCompact(f *fixture) {
	long := "Many walruses:"
	for n := range 80 { // Gemini would take a repeated text for a loop
		long += fmt.Sprintf("%x", sha256.Sum256([]byte(strconv.Itoa(n))))
	}
	f.play(prompt{}, at.Say(long)).completed(long)
	f.command("/compact").wantCompaction()
	f.wantNotIn("the request", string(f.exchange("puffins").request().Body), "walruses")
	f.exchange("narwhals")
	f.must(f.runner().Rewind(f.ctx, 1))
	f.turn().wantMemory("puffins", "walruses", "narwhals")
}

func checkFamilyStaysCompacted(f *fixture) {
	f.turn().wantMemory("puffins", "walruses", "narwhals")
}
