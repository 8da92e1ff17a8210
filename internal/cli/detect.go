package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
	"github.com/agentrunner/agentrunner/providers"
)

func (a *app) detect(ctx context.Context, args []string) error {
	var r request
	if _, err := a.parse(usage{
		name: "detect",
		about: `Lists the agents that agentrunner can drive, and whether each is installed and
signed in. It changes nothing and spends no tokens.`,
		groups: []flagGroup{{"Flags", []flag{r.envFlag(), r.viaFlag(), a.jsonFlag("print one JSON object")}}},
	}, args); err != nil {
		return err
	}
	agents, err := r.detectAll(ctx)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	if a.json {
		return writeJSON(a.stdout, struct {
			Version int               `json:"version"`
			Agents  []providers.Agent `json:"agents"`
		}{formatVersion, agents})
	}

	var table, advice strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "PROVIDER\tSTATUS\tVERSION\tPATH")
	styles := []term.Style{term.Bold}
	installed := false
	for _, agent := range agents {
		s, status, todo := describeAgent(agent)
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", oneLine(agent.Provider), status, cmp.Or(oneLine(agent.Version), "-"), cmp.Or(term.Escape(strings.ReplaceAll(agent.Path, "\n", " ")), "-"))
		if todo != "" {
			fmt.Fprintf(&advice, "%-9s %s\n", oneLine(agent.Provider)+":", oneLine(todo))
		}
		styles, installed = append(styles, s), installed || agent.Installed
	}
	_ = columns.Flush() // a Builder does not fail
	for i, row := range lines(table.String()) {
		a.stdout.Print(styles[i], row+"\n")
	}
	if advice.Len() > 0 {
		a.stdout.Print(term.Plain, "\n"+advice.String())
	}
	if !installed {
		a.stdout.Print(term.Plain, "\nNo agent is installed. \"agentrunner demo\" works without one.\n")
	}
	return nil
}

// describeAgent returns an agent's status, and what to do about it.
func describeAgent(agent providers.Agent) (s term.Style, status, todo string) {
	advise := func(lead string) string {
		if agent.Fix == "" || strings.Contains(agent.Reason, agent.Fix) {
			return agent.Reason
		}
		return lead + agent.Fix
	}
	switch {
	case !agent.Installed:
		if agent.Fix == "" {
			return term.Dim, "not installed", agent.Reason
		}
		return term.Dim, "not installed", "install it with: " + agent.Fix
	case agent.Auth == providers.AuthSignedOut:
		return term.Yellow, "signed out", advise("sign in with: ")
	case !agent.Ready():
		return term.Red, "cannot run", advise(agent.Reason + "; try: ")
	case agent.Outdated:
		return term.Yellow, "outdated", "update it: the oldest tested version is " + agent.OldestTested
	case agent.Auth == providers.AuthSignedIn:
		return term.Green, "signed in", ""
	}
	return term.Plain, "installed", ""
}

// detectOne detects one agent of the catalogue.
func detectOne(ctx context.Context, p agentrunner.Provider, env []string) providers.Agent {
	for _, agent := range providers.Detect(ctx, providers.DetectOptions{Env: env, Providers: []string{p.Info().ID}}) {
		return agent
	}
	return providers.Agent{}
}

// noAgent is the error for a search that found nothing.
func noAgent(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return agentrunner.Errorf(agentrunner.ErrNotInstalled,
		`no agent is installed: "agentrunner detect" shows how to install each, and "agentrunner demo" needs none`)
}
