package realcli

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// The system prompts of a host that changes its mind.
const (
	firstRule  = "Always answer in the voice of a lighthouse keeper."
	secondRule = "Always answer in the voice of a ferry captain."
)

func storedScenarios() []scenario {
	return []scenario{
		{name: "as-written", setup: setUpAsWritten, checks: []check{
			{name: "model", run: func(f *fixture) { f.storeAwkwardPrompts() }},
			{name: "title", shows: "ListSessions", run: checkTitleAsWritten},
			{name: "history", shows: "History", run: checkHistoryAsWritten},
			{name: "denied-call", shows: "History", run: checkDeniedCallInHistory},
		}},
		{name: "system-prompt", setup: func(f *fixture) { f.opts.SystemPrompt = firstRule }, checks: []check{
			{name: "once", shows: "Resume", run: checkSystemPromptOnce},
			{name: "changed", shows: "Resume", run: func(f *fixture) { f.replaceSystemPrompt(secondRule) }},
			{name: "dropped", shows: "Resume", run: func(f *fixture) { f.replaceSystemPrompt("") }},
		}},
		{name: "stored", checks: []check{
			{name: "by-bare-cli", shows: "ListSessions", run: checkBareConversation},
		}},
		{name: "torn-file", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
			{name: "two-resumes", shows: "Resume", run: checkTornFile},
		}},
	}
}

// awkwardPrompts hold what agents expand, escape or take for a command.
func awkwardPrompts() []string {
	return []string{
		`/fix logo@2x.png for <user> & @notes.txt`,
		`$tide-tables costs $5, or $HOME`,
		`<user name="a">R&D &amp; co</user> mail me@example.com`,
		"@notes.txt has `a\\@b` and C:\\new\n\n  # naïve 🎉",
	}
}

func setUpAsWritten(f *fixture) {
	f.addSkill()
	f.write(f.inside("notes.txt"), "PRIVATE-WORDS\n")
}

// storeAwkwardPrompts makes a conversation of them, once, and ends its process.
func (f *fixture) storeAwkwardPrompts() {
	f.Helper()
	if f.opts.SessionID != "" {
		return
	}
	for _, words := range awkwardPrompts() {
		t := f.play(prompt{text: words}, at.Say("Just text.")).completed("Just text.")
		f.wantIn("the prompts", t.request().Text(at.RoleUser), t.prompt)
		f.wantNotIn("the request", string(t.request().Body), "PRIVATE-WORDS")
		// Codex gets a host's skill with the first prompt. Naming it must add no copy.
		if n, want := strings.Count(string(t.request().Body), "High water is at noon"), map[string]int{"codex": 1}[f.agent.id]; n != want {
			f.Errorf("the skill's text reached the model %d times, want %d", n, want)
		}
		f.opts.SessionID = t.end.SessionID
	}
	f.close()
}

// withoutTag returns a prompt as it was before play added the turn's tag.
func withoutTag(prompt string) string {
	return regexp.MustCompile(` turn-\d+$`).ReplaceAllString(prompt, "")
}

// onlySession returns the one conversation that the project has.
func (f *fixture) onlySession() ar.SessionInfo {
	f.Helper()
	sessions, err := ar.ListSessions(f.ctx, f.opts)
	f.must(err)
	if len(sessions) != 1 {
		f.Fatalf("the sessions are %+v, want one", sessions)
	}
	return sessions[0]
}

func (f *fixture) history() []ar.CodingAgentEvent {
	f.Helper()
	events, err := ar.History(f.ctx, f.opts)
	f.must(err)
	f.seen = append(f.seen, events...)
	return events
}

// modelsTitle is the title of an agent that asks the scripted model for one.
const modelsTitle = "Scripted"

func checkTitleAsWritten(f *fixture) {
	f.storeAwkwardPrompts()
	if got, want := withoutTag(f.onlySession().Title), awkwardPrompts()[0]; got != want && got != modelsTitle {
		f.Errorf("the title is %+q, want %+q", got, want)
	}
}

func checkHistoryAsWritten(f *fixture) {
	f.storeAwkwardPrompts()
	var got []string
	for _, e := range only(f.history(), ar.EventUserMessage) {
		got = append(got, withoutTag(e.Text))
	}
	if want := awkwardPrompts(); !slices.Equal(got, want) {
		f.Errorf("the history has the prompts\n%+q, want\n%+q", got, want)
	}
}

func checkDeniedCallInHistory(f *fixture) {
	f.opts.SessionID = ""
	f.opts.SessionID = f.turn(at.Shell("touch " + f.mark())).end.SessionID
	f.wantFile(f.mark(), absent)
	f.close()
	f.play(prompt{}, at.Say("Onward.")).completed("Onward.")
	f.close()
	(&turn{f: f, events: f.history()}).wantText("All done.Onward.")
}

// restarted runs a turn in a process of its own, which continues the
// scenario's conversation if there is one.
func (f *fixture) restarted() *turn {
	f.Helper()
	defer f.close()
	t := f.turn()
	f.opts.SessionID = t.end.SessionID
	return t
}

func (t *turn) wantToldOnce(text string) {
	t.f.Helper()
	if n := strings.Count(t.told(), text); n != 1 {
		t.f.Errorf("the model was told %q %d times, want once", text, n)
	}
}

func checkSystemPromptOnce(f *fixture) {
	for range 3 {
		f.restarted().wantToldOnce(firstRule)
	}
}

// withdrawal matches the words that tell a model that instructions have ended.
var withdrawal = regexp.MustCompile(`(?i)no longer appl|replace|supersede|withdrawn|disregard`)

// replaceSystemPrompt resumes with another system prompt. The old one must be
// gone or, where stored history cannot change, the model must be told so.
func (f *fixture) replaceSystemPrompt(rule string) {
	if f.opts.SessionID == "" {
		f.restarted()
	}
	requests := f.model.Requests()
	before := (&turn{f: f, requests: requests}).told()
	old := f.opts.SystemPrompt
	f.opts.SystemPrompt = rule
	t := f.restarted()
	if rule != "" {
		t.wantToldOnce(rule)
	}
	isNewWithdrawal := func(line string) bool {
		return withdrawal.MatchString(line) && strings.Count(t.told(), line) > strings.Count(before, line)
	}
	if strings.Contains(t.told(), old) && !slices.ContainsFunc(strings.Split(t.told(), "\n"), isNewWithdrawal) {
		f.Errorf("the model still has %q, and no new line that matches %s", old, withdrawal)
	}
}

func checkBareConversation(f *fixture) {
	output := f.runBare("Log the voyage " + f.script(at.Say("Logged.")))
	f.wantIn("the bare CLI's output", output, "Logged.")
	session := f.onlySession()
	if session.Title != modelsTitle {
		f.wantIn("the title", session.Title, "Log the voyage")
	}
	if !f.can.History {
		return
	}
	f.opts.SessionID = session.ID
	events := f.history()
	// One CLI puts quotes around the prompt of its command line.
	if prompts := only(events, ar.EventUserMessage); len(prompts) != 1 || withoutTag(strings.Trim(prompts[0].Text, "\"\n")) != "Log the voyage" {
		f.Error("the history does not have the one prompt")
	}
	(&turn{f: f, events: events}).wantText("Logged.")
}

// homeFiles returns the files in the agent's home that have an extension and hold text.
func (f *fixture) homeFiles(extension, text string) (paths []string) {
	f.must(filepath.WalkDir(f.home.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() && filepath.Ext(path) == extension && strings.Contains(f.read(path), text) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// checkTornFile leaves half a line at the end of a conversation, as a crash
// does. The second resume reads what the first has written after it.
func checkTornFile(f *fixture) {
	opts := f.stored()
	opts.OnRaw = nil
	files := f.homeFiles(".jsonl", "Log the voyage")
	if len(files) == 0 {
		if len(f.homeFiles(".db", "SQLite format")) == 0 {
			f.Fatal("the conversation's file was not found")
		}
		f.Skip("the agent keeps its conversations in a database, which has no lines to tear")
	}
	for _, path := range files {
		whole := f.read(path)
		last := whole[strings.LastIndex(strings.TrimSpace(whole), "\n")+1:]
		f.write(path, whole+last[:len(last)/2])
	}
	earlier := []string{"Log the voyage"}
	for range 2 {
		before, tag := len(f.model.Requests()), f.script(at.Say("Onward."))
		_, err := ar.Run(f.ctx, tag, opts)
		t := &turn{f: f, requests: f.model.Requests()[before:]}
		if err != nil && len(t.requests) == 0 && f.ctx.Err() == nil {
			f.Log("the resume was refused:", err)
			return
		}
		f.must(err)
		f.wantIn("the earlier prompts", t.told(), earlier...)
		f.wantIn("the earlier answers", t.request().Text(at.RoleAssistant), "Logged.")
		earlier = append(earlier, tag)
	}
}
