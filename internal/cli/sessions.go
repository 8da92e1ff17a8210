package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

func (a *app) sessionsUsage(r *request) usage {
	return usage{
		name: "sessions", words: "[show ID | rename ID TITLE | delete ID]",
		about: `Lists the conversations that an agent has stored for a folder, the latest first,
or shows, renames or deletes one. It spends no tokens.`,
		groups: []flagGroup{
			{"Flags", []flag{
				r.providerFlag(),
				{"cwd", "DIR", "the conversations' folder (default: this one)", nonEmpty(&r.Dir)},
				r.trustFlag(),
				a.jsonFlag("print JSON; for show, a line for each event"),
			}},
			{"Process", append(r.launchFlags(), r.asksFirstFlag(), r.viaFlag())},
		},
	}
}

func (a *app) sessions(ctx context.Context, args []string) error {
	var r request
	words, err := a.parse(a.sessionsUsage(&r), args)
	if err != nil {
		return err
	}
	var act func(context.Context, agentrunner.Options) error
	switch {
	case len(words) == 0, len(words) == 1 && words[0] == "list":
		act = a.listSessions
	case len(words) == 2 && words[0] == "show":
		act = a.showSession
	case len(words) == 2 && words[0] == "delete":
		act = a.deleteSession
	case len(words) > 2 && words[0] == "rename":
		act = func(ctx context.Context, opts agentrunner.Options) error {
			return a.renameSession(ctx, opts, strings.TrimSpace(strings.Join(words[2:], " ")))
		}
	default:
		return invalid("sessions takes list, show ID, rename ID TITLE or delete ID, not %q", strings.Join(words, " "))
	}
	if len(words) > 1 {
		r.SessionID = words[1]
	}
	opts, err := r.options(ctx)
	if err != nil {
		return err
	}
	return act(ctx, opts)
}

func (a *app) listSessions(ctx context.Context, opts agentrunner.Options) error {
	sessions, err := agentrunner.ListSessions(ctx, opts)
	if err != nil {
		return err
	}
	agent := opts.Provider.Info()
	if a.json {
		return writeJSON(a.stdout, struct {
			Version  int                       `json:"version"`
			Provider string                    `json:"provider"`
			Sessions []agentrunner.SessionInfo `json:"sessions"`
		}{formatVersion, agent.ID, append([]agentrunner.SessionInfo{}, sessions...)})
	}
	a.stderr.Print(term.Dim, fmt.Sprintf("%s has %s in %s.\n", agent.Name, count(len(sessions), "conversation"), cmp.Or(opts.Dir, "this folder")))
	for _, s := range sessions {
		updated := "-"
		if !s.UpdatedAt.IsZero() {
			updated = localTime(s.UpdatedAt)
		}
		a.stdout.Print(term.Plain, fmt.Sprintf("%s  %-16s  %s\n", oneLine(s.ID), updated, s.Title))
	}
	return nil
}

func (a *app) showSession(ctx context.Context, opts agentrunner.Options) error {
	events, err := agentrunner.History(ctx, opts)
	if err != nil {
		return err
	}
	v := newView(a.stdout, a.stdout)
	defer v.endLine()
	if v.dir = opts.Dir; !isRemote(opts) {
		v.dir, _ = resolveDir(opts.Dir) // History has checked it
	}
	show := v.show
	if a.json {
		show = a.record
	}
	for _, e := range events {
		show(e)
	}
	return nil
}

// A sessionChange is what rename and delete print with --json.
type sessionChange struct {
	Version   int    `json:"version"`
	Provider  string `json:"provider"`
	SessionID string `json:"sessionId"`
	Title     string `json:"title,omitempty"`
	Deleted   bool   `json:"deleted,omitempty"`
}

func (a *app) renameSession(ctx context.Context, opts agentrunner.Options, title string) error {
	if err := agentrunner.RenameSession(ctx, opts, title); err != nil || !a.json {
		return err
	}
	return writeJSON(a.stdout, sessionChange{Version: formatVersion, Provider: opts.Provider.Info().ID, SessionID: opts.SessionID, Title: title})
}

func (a *app) deleteSession(ctx context.Context, opts agentrunner.Options) error {
	if err := agentrunner.DeleteSession(ctx, opts); err != nil || !a.json {
		return err
	}
	return writeJSON(a.stdout, sessionChange{Version: formatVersion, Provider: opts.Provider.Info().ID, SessionID: opts.SessionID, Deleted: true})
}
