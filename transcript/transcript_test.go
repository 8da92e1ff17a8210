package transcript_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/transcript"
)

type event = agentrunner.CodingAgentEvent

// script reads events of the form "type [parent/]id words", parted by ";".
func script(text string) (events []event) {
	for step := range strings.SplitSeq(text, ";") {
		fields := append(strings.Fields(step), "", "")
		e := event{Type: agentrunner.EventType(fields[0]), ID: fields[1], Text: fields[2], Output: fields[2]}
		if parent, id, ok := strings.Cut(e.ID, "/"); ok {
			e.ParentID, e.ID = parent, id
		}
		e.Replace, e.IsError = slices.Contains(fields, "+replace"), slices.Contains(fields, "+error")
		events = append(events, e)
	}
	return events
}

func outline(s transcript.Snapshot) string {
	var turns []string
	for _, turn := range s.Turns {
		turns = append(turns, string(turn.Status)+outlineItems(turn.Items))
	}
	return strings.Join(turns, " ")
}

func outlineItems(items []transcript.Item) string {
	if len(items) == 0 {
		return ""
	}
	var parts []string
	for _, item := range items {
		if item.Tool != nil {
			item.Text = item.Tool.Output
		}
		parts = append(parts, strings.TrimSpace(fmt.Sprint(item.Type, " ", item.Status, " ", item.Text))+outlineItems(item.Items))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func TestFold(t *testing.T) {
	for _, tt := range []struct{ name, events, want string }{
		{"a live turn", "user_message - hi; thinking_start r; thinking_delta r hm; thinking_end r; text_delta m a; text_delta m b",
			"running[user done hi, thinking done hm, assistant running ab]"},
		{"a tool parts a message, a notice does not", "text_delta m a; notice - n; text_delta m b; tool_start t; text_delta m c; done",
			"done[assistant done ab, notice done n, tool unknown, assistant done c]"},
		{"a retraction takes every part", "text_delta k kept; text_delta m a; tool_start t; text_delta m b; retract m; text_delta m c",
			"running[assistant done kept, assistant retracted, tool running, assistant retracted, assistant running c]"},
		{"live output", "tool_start t; tool_update t a; tool_update t b +replace; tool_update t c", "running[tool running bc]"},
		{"the end has all the output", "tool_start t; tool_update t a; tool_end t ab", "running[tool done ab]"},
		{"an end without output", "tool_start t; tool_update t a; tool_end t", "running[tool done a]"},
		{"a command that was cut off", "tool_start t; tool_update t a; tool_end t stopped +error; error", "failed[tool failed a\nstopped]"},
		{"ids repeat", "tool_start t; tool_end t a; tool_start t; tool_end t b; text_delta m x; done; tool_start t; tool_end t c; retract m",
			"done[tool done a, tool done b, assistant done x] running[tool done c]"},
		{"subagents", "tool_start a; tool_start b; text_delta a/m x; text_delta b/m y; text_delta a/m z; tool_start a/c; text_delta c/m deep; retract b/m; tool_end a",
			"running[tool done[assistant done xz, tool running[assistant running deep]], tool running[assistant retracted]]"},
		{"an unknown parent", "text_delta gone/m x", "running[assistant running x]"},
		{"history", "user_message - a; text_delta m x; user_message - b; text_delta m y",
			"unknown[user done a, assistant done x] running[user done b, assistant running y]"},
		{"no turn", "session; plan; newer_type", ""},
	} {
		var tr transcript.Transcript
		tr.Add(script(tt.events)...)
		if got := outline(tr.Snapshot()); got != tt.want {
			t.Errorf("%s:\n got %s\nwant %s", tt.name, got, tt.want)
		}
	}
}

func TestSteerStaysInItsTurn(t *testing.T) {
	var tr transcript.Transcript
	tr.AddPrompt("go")
	tr.Add(script("tool_start t")...)
	tr.AddSteer("left")
	tr.Add(script("tool_end t ok")...)
	tr.End()
	if got, want := outline(tr.Snapshot()), "unknown[user done go, tool done ok, user done left]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUsageCountsEachTurnOnce(t *testing.T) {
	var tr transcript.Transcript
	tr.Add(
		event{Type: agentrunner.EventUsage, Usage: &agentrunner.Usage{InputTokens: 1}},
		event{Type: agentrunner.EventDone, Usage: &agentrunner.Usage{InputTokens: 10, ContextUsed: 10}},
		event{Type: agentrunner.EventUsage, Usage: &agentrunner.Usage{InputTokens: 50}},
		event{Type: agentrunner.EventUsage, Usage: &agentrunner.Usage{InputTokens: 100, ContextUsed: 70}},
	)
	if got, want := tr.Snapshot().Usage, (agentrunner.Usage{InputTokens: 110, ContextUsed: 70}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSnapshotIsACopy(t *testing.T) {
	var tr transcript.Transcript
	paths := []string{"a"}
	tr.Add(event{Type: agentrunner.EventToolStart, ID: "t", Paths: paths})
	before := tr.Snapshot().Turns[0].Items[0].Tool
	paths[0], before.Paths[0] = "b", "c"
	tr.Add(script("permission t")...)
	if after := tr.Snapshot().Turns[0].Items[0].Tool; after.Paths[0] != "a" || before.Permission != nil {
		t.Errorf("before: %+v, after: %+v", before, after)
	}
}

func TestDeepNestingIsFlattened(t *testing.T) {
	var tr transcript.Transcript
	for i := range 20000 {
		tr.Add(event{Type: agentrunner.EventToolStart, ID: strconv.Itoa(i), ParentID: strconv.Itoa(i - 1)})
	}
	depth, count := 0, 0
	for items := tr.Snapshot().Turns[0].Items; len(items) > 0; items = items[0].Items {
		depth, count = depth+1, count+len(items)
	}
	if depth != 16 || count != 20000 {
		t.Errorf("%d tools, %d deep; want 20000, 16 deep", count, depth)
	}
}

func mergeItems(have, news []transcript.Item) []transcript.Item {
	for _, item := range news {
		if i := slices.IndexFunc(have, func(h transcript.Item) bool { return h.Key == item.Key }); i >= 0 {
			item.Items = mergeItems(have[i].Items, item.Items)
			have[i] = item
		} else {
			have = append(have, item)
		}
	}
	return have
}

// merge is what a client does with the result of Since.
func merge(have, news transcript.Snapshot) transcript.Snapshot {
	for _, turn := range news.Turns {
		if i := slices.IndexFunc(have.Turns, func(old transcript.Turn) bool { return old.Key == turn.Key }); i >= 0 {
			turn.Items = mergeItems(have.Turns[i].Items, turn.Items)
			have.Turns[i] = turn
		} else {
			have.Turns = append(have.Turns, turn)
		}
	}
	news.Turns = have.Turns
	return news
}

// TestSinceCatchesUp feeds events in any order, also against the event rules.
func TestSinceCatchesUp(t *testing.T) {
	types := strings.Fields("text_delta text_delta thinking_start thinking_delta thinking_end tool_start tool_start " +
		"tool_update tool_end permission retract notice usage user_message done")
	ids := []string{"", "a", "b", "c"}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tr transcript.Transcript
		var client transcript.Snapshot
		for i := range 200 {
			tr.Add(event{
				Type: agentrunner.EventType(types[random.IntN(len(types))]), ID: ids[random.IntN(4)], ParentID: ids[random.IntN(4)],
				Text: "x", Output: "y", Usage: &agentrunner.Usage{InputTokens: int64(i)},
			})
			if random.IntN(3) == 0 || i == 199 {
				client = merge(client, tr.Since(client.Revision))
			}
		}
		if diff := cmp.Diff(tr.Snapshot(), client); diff != "" {
			t.Fatalf("seed %d (-whole +merged):\n%s", seed, diff)
		}
	}
}

func TestSinceLeavesOutTheRest(t *testing.T) {
	var tr transcript.Transcript
	tr.Add(script("text_delta m old; done; tool_start a; tool_start a/b; tool_start a/c; tool_start d")...)
	revision := tr.Snapshot().Revision
	tr.Add(script("tool_update c new")...)
	if got, want := outline(tr.Since(revision)), "running[tool running[tool running new]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestConcurrentUse(t *testing.T) {
	var tr transcript.Transcript
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 250 {
				tr.Add(event{Type: agentrunner.EventTextDelta, Text: "x"})
				outline(tr.Snapshot())
			}
		})
	}
	wg.Wait()
	if got := tr.Snapshot().Turns[0].Items[0].Text; got != strings.Repeat("x", 1000) {
		t.Errorf("got %d bytes, want 1000", len(got))
	}
}

// BenchmarkAdd shows linear time: the cost of an event is the same at each size.
func BenchmarkAdd(b *testing.B) {
	for name, round := range map[string]string{
		"message": "text_delta m word",
		"tools":   "text_delta m word; tool_start t; tool_update t line; tool_end t line",
	} {
		for _, size := range []int{20_000, 200_000} {
			events := script(round)
			events = slices.Repeat(events, size/len(events))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					var tr transcript.Transcript
					tr.Add(events...)
					tr.Snapshot()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/event")
			})
		}
	}
}

func Example() {
	var t transcript.Transcript
	t.AddPrompt("Do the tests pass?")
	t.Add( // in a host, each event of Runner.Stream
		event{Type: agentrunner.EventToolStart, ID: "1", Title: "go test"},
		event{Type: agentrunner.EventToolEnd, ID: "1", Output: "ok"},
		event{Type: agentrunner.EventTextDelta, Text: "They "},
		event{Type: agentrunner.EventTextDelta, Text: "do."},
		event{Type: agentrunner.EventDone},
	)
	for _, item := range t.Snapshot().Turns[0].Items {
		if item.Tool != nil {
			fmt.Printf("%s: %s\n", item.Tool.Title, item.Tool.Output)
		} else {
			fmt.Printf("%s: %s\n", item.Type, item.Text)
		}
	}
	// Output:
	// user: Do the tests pass?
	// go test: ok
	// assistant: They do.
}

func TestLimitsAreKeptAndBeginNoTurn(t *testing.T) {
	var tr transcript.Transcript
	account := agentrunner.Account{Plan: "pro", Limits: []agentrunner.Limit{{Name: "five_hour", Used: 0.5}}}
	tr.Add(agentrunner.CodingAgentEvent{Type: agentrunner.EventLimits, Account: &account})
	account.Limits[0].Used = 1
	if s := tr.Snapshot(); len(s.Turns) > 0 || s.Account.Plan != "pro" || s.Account.Limits[0].Used != 0.5 {
		t.Errorf("got %+v", s)
	}
}

func TestOwnTurnIsKeptApartFromTheHosts(t *testing.T) {
	type event = agentrunner.CodingAgentEvent
	said := func(text string) event { return event{Type: agentrunner.EventTextDelta, Text: text} }
	done := event{Type: agentrunner.EventDone, Usage: &agentrunner.Usage{OutputTokens: 1}}
	var tr transcript.Transcript
	tr.AddBackground(said("stray"))
	tr.AddPrompt("go")
	tr.AddBackground(event{Type: agentrunner.EventNotice, Code: agentrunner.NoticeOwnTurn, Text: "own"})
	client := tr.Snapshot()
	tr.Add(said("mine"), done)
	tr.AddBackground(said("its"))
	client = merge(client, tr.Since(client.Revision))
	tr.AddBackground(done)

	var got []string
	for _, turn := range client.Turns {
		got = append(got, fmt.Sprint(turn.Status, " ", turn.Items[len(turn.Items)-1].Text))
	}
	if want := []string{"unknown stray", "done mine", "running its"}; !slices.Equal(got, want) || tr.Snapshot().Usage.OutputTokens != 2 {
		t.Errorf("got %q and %+v", got, tr.Snapshot().Usage)
	}
}

func TestAnswersStayWithTheirCallAndHideSecrets(t *testing.T) {
	var tr transcript.Transcript
	tr.Add(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolStart, ID: "1"})
	tr.AddAnswer(
		agentrunner.QuestionRequest{ID: "1", Questions: []agentrunner.Question{{ID: "a", Text: "Colour?"}, {ID: "b", Text: "Key?", Secret: true}, {ID: "c", Text: "Size?"}}},
		agentrunner.Answer{Values: map[string][]string{"a": {"red"}, "b": {"hunter2"}}})
	tr.AddAnswer(agentrunner.QuestionRequest{Text: "The plan"}, agentrunner.Answer{Accept: true})
	items := tr.Snapshot().Turns[0].Items
	if got := fmt.Sprint(items[0].Tool.Answers, items[1].Tool.Answers); got != "[{Colour? [red] true} {Key? [] true} {Size? [] false}] [{The plan [] true}]" {
		t.Errorf("got %s", got)
	}
}
