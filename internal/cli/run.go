package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

type runRequest struct {
	request
	file string
	then []string
}

func (a *app) runUsage(r *runRequest) usage {
	return usage{
		name: "run", words: "[PROMPT...]",
		about: `Gives an agent one prompt and prints its answer. The words form the prompt; with
none, piped stdin does. Flags may follow the words, and "--" ends the flags.`,
		groups: append(r.flags("read-only", "the whole run"), flagGroup{"Input and output", []flag{
			{"then", "PROMPT", "another turn in the same conversation (repeatable)", list(&r.then)},
			{"file", "FILE", "the request as JSON, or - for stdin; flags win", nonEmpty(&r.file)},
			a.jsonFlag("print each event as a line of JSON"),
		}}),
		epilogue: `Examples:
  agentrunner run "What does this project do?"
  agentrunner run --provider codex --access edit "Fix the typos in README.md"
  (echo "Review this:"; git diff) | agentrunner run --json

Exit codes:
  0 done      2 bad or unsupported option   5 rate limited   8 no such session,
  1 failed    3 not signed in               6 timed out        or it is busy
              4 not installed               7 agent crashed  130, 143 canceled`,
	}
}

func (a *app) run(ctx context.Context, args []string) error {
	r, err := a.readRequest(ctx, args)
	if err != nil {
		return err
	}
	attachments, err := r.load(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	opts, err := r.options(ctx)
	if err != nil {
		return err
	}
	var everyTurn []agentrunner.PromptOption
	if r.Plan {
		everyTurn = append(everyTurn, agentrunner.AsPlan())
	}
	with := slices.Concat(attachments, everyTurn)
	out := a.newOutput(&opts)
	if len(r.then) == 0 {
		return out.turn(agentrunner.Stream(ctx, r.Prompt, opts, with...))
	}
	runner, err := agentrunner.NewRunner(ctx, opts)
	if err != nil {
		return err
	}
	defer runner.Close()
	for _, prompt := range append([]string{r.Prompt}, r.then...) {
		if err := out.turn(runner.Stream(ctx, prompt, with...)); err != nil {
			return err
		}
		with = everyTurn
	}
	return nil
}

// readRequest gathers the request from --file, the flags, the words and stdin.
func (a *app) readRequest(ctx context.Context, args []string) (*runRequest, error) {
	r := new(runRequest)
	words, err := a.parse(a.runUsage(r), args)
	if err != nil {
		return nil, err
	}
	if r.file != "" {
		file := fileSource("--file", r.file)
		if r.file == "-" {
			file = a.stdinSource()
		}
		// Start again from the file, so that the flags go on top of it.
		r = new(runRequest)
		if err := file.json(ctx, &r.request); err != nil {
			return nil, err
		}
		if _, err := a.parse(a.runUsage(r), args); err != nil {
			return nil, err
		}
	}
	switch {
	case len(words) > 0:
		r.Prompt = strings.Join(words, " ")
	case r.Prompt != "" || r.file == "-":
	case term.IsTerminal(a.stdin):
		return nil, invalid(`there is no prompt: give it as words or pipe it in, or use "agentrunner chat" for a conversation`)
	default:
		if r.Prompt, err = a.stdinSource().text(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case isBlank(r.Prompt):
		return nil, invalid(`the prompt is empty: give it as words, pipe it in, or set "prompt" in the request of --file`)
	case slices.ContainsFunc(r.then, isBlank):
		return nil, invalid("--then: the prompt is empty")
	}
	return r, nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
