package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
	"github.com/agentrunner/agentrunner/providers"
)

func (a *app) doctor(ctx context.Context, args []string) error {
	r := request{timeout: duration(2 * time.Minute)}
	ids, err := a.parse(usage{
		name: "doctor", words: "[PROVIDER...]",
		about: `Checks your own agents for real, with your account and your model: streaming,
system prompt, skill, MCP, cancel and resume. With no PROVIDER it checks all
that are installed. Each gets seven short prompts, which spends tokens. It works
in a scratch folder, and is allowed to change nothing.

"doctor acp --command PATH" checks any ACP agent. Two more prompts then show
whether it really asks before it writes a file.`,
		groups: []flagGroup{{"Flags", append(r.launchFlags(), r.asksFirstFlag(), r.modelFlag(),
			flag{"timeout", "DURATION", "a limit for each check (default: 2m)", r.timeout.set})}},
	}, args)
	if err != nil {
		return err
	}
	hasOneAgentFlag := r.Command != "" || r.Model != "" || r.Args != nil || r.AsksFirst
	if hasOneAgentFlag && len(ids) != 1 {
		return invalid("--command, --arg, --asks-first and --model are for one agent: name exactly one PROVIDER")
	}
	var agents []agentrunner.Options
	for _, r.Provider = range ids {
		opts, err := r.options(ctx)
		if err != nil {
			return err
		}
		agents = append(agents, opts)
	}

	a.stdout.Print(term.Yellow, "This spends tokens: each agent gets up to nine short prompts, with your own account.\n")
	if len(ids) == 0 {
		for _, agent := range providers.Detect(ctx, providers.DetectOptions{Env: r.Env}) {
			r.Provider = agent.Provider
			if opts, err := r.options(ctx); err == nil && agent.Installed {
				agents = append(agents, opts)
			}
		}
	}
	if len(agents) == 0 {
		return noAgent(ctx)
	}

	var (
		first  error
		failed []string
	)
	for _, opts := range agents {
		if err := a.checkAgent(ctx, &r, opts); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			first, failed = cmp.Or(first, err), append(failed, opts.Provider.Info().ID)
		}
	}
	if first != nil {
		return agentrunner.Errorf(asError(first).Kind, "%s did not pass: %s", strings.Join(failed, ", "), oneLine(asError(first).Message))
	}
	a.stdout.Print(term.Green, "\nNo check failed.\n")
	return nil
}

// checkAgent runs the checks on one agent, and returns the first failure.
func (a *app) checkAgent(ctx context.Context, r *request, opts agentrunner.Options) (first error) {
	scratch, err := scratchFolder("doctor")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	opts.Provider = admit(opts.Provider)
	x, err := newExam(opts, scratch)
	if err != nil {
		return err
	}
	defer x.close()
	x.saidToAsk = r.AsksFirst

	a.stdout.Print(term.Bold, "\n"+opts.Provider.Info().ID+"\n")
	for _, c := range x.checks() {
		began := time.Now()
		limited, cancel := r.withTimeout(ctx)
		err := c.run(limited)
		cancel()
		name := fmt.Sprintf("  %-14s ", c.name)
		_, isFinding := errors.AsType[finding](err)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case isFinding:
			a.stdout.Print(term.Yellow, "  note")
			a.stdout.Print(term.Plain, name+err.Error()+"\n")
		case err == nil:
			a.stdout.Print(term.Green, "  ok  ")
			a.stdout.Print(term.Plain, name+elapsed(began)+"\n")
		case errors.Is(err, errNotOffered):
			a.stdout.Print(term.Dim, "  skip"+name+err.Error()+"\n")
		default:
			a.stdout.Print(term.Red, "  FAIL")
			a.stdout.Print(term.Plain, name+strings.ReplaceAll(explain(asError(err)), "\n", "\n        ")+"\n")
			first = cmp.Or(first, err)
			// A wrong answer leaves the other checks worth their tokens. An agent
			// that cannot finish a plain turn does not.
			if _, wrong := errors.AsType[wrongAnswer](err); c.required && !wrong {
				a.stdout.Print(term.Dim, "  The other checks were not run.\n")
				return first
			}
		}
	}
	return first
}
