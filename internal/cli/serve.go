package cli

import (
	"context"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/remote"
)

func (a *app) serveACP(ctx context.Context, args []string) error {
	var r request
	_, err := a.parse(usage{
		name: "serve",
		about: `Speaks the Agent Client Protocol on stdin and stdout, for an editor or another
program. The flags are the defaults of each conversation. When stdin closes,
all its agents end.`,
		groups: r.serveFlags(),
	}, args)
	a.json = false // stdout is the protocol's
	if err != nil {
		return err
	}
	defaults, err := r.serveDefaults(ctx)
	if err != nil {
		return err
	}
	// The server may leave a write behind, so it gets the file and not the stream.
	return remote.Serve(ctx, a.stdin, a.stdout.file, defaults)
}

// serveFlags returns chat's flags, less those that are about one conversation or one turn.
func (r *request) serveFlags() []flagGroup {
	groups := r.flags("ask", "")
	for i := range groups {
		flags := slices.DeleteFunc(groups[i].flags, func(f flag) bool {
			return slices.Contains([]string{"resume", "fork", "plan", "image", "attach", "timeout", "via"}, f.name)
		})
		for j, f := range flags {
			switch f.name {
			case "provider":
				flags[j].help = `the agent, by its id in "agentrunner detect".` + "\nOnly package remote can do without"
			case "cwd":
				flags[j].help = "the folder, if the client names none"
			}
		}
		groups[i].flags = flags
	}
	return groups
}

// serveDefaults looks for no agent, since a client of package remote names its own.
func (r *request) serveDefaults(ctx context.Context) (opts agentrunner.Options, err error) {
	if r.Dir, err = resolveDir(r.Dir); err != nil {
		return opts, err
	}
	levels := []agentrunner.Access{"", agentrunner.AccessReadOnly, agentrunner.AccessAsk, agentrunner.AccessEdit, agentrunner.AccessFull}
	if !slices.Contains(levels, agentrunner.Access(r.Access)) {
		return opts, invalid("unknown access %q: use read-only, ask, edit or full", r.Access)
	}
	if _, err := r.load(ctx); err != nil {
		return opts, err
	}
	if r.Provider == "" && r.Command == "" && !r.AsksFirst {
		return r.optionsWithoutProvider(), nil
	}
	return r.options(ctx)
}
