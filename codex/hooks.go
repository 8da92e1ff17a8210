package codex

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// Codex runs a command unasked if allow rules match each of its parts, and the
// app server cannot be told to ignore them. So the guard, a hook of ours, adds a
// part that does nothing and has no rule. Rules that forbid still match the rest.
const (
	guardPrefix = ": agentrunner; "

	guardMatcher = "^Bash$"
	guardInput   = `"tool_input":[{]"command":"`
	// guardCommand leaves alone a patch, which Codex takes out of the command
	// and asks about as an edit. Input that it does not understand comes out as
	// it went in, which Codex takes as a failure. It has no two backslashes in a
	// row, so that fish reads it as other shells do.
	guardCommand = `sed -E -e '/` + guardInput + `(cd [[:alnum:]_.-]+ && )?apply_patch <</d' -e 's/.*` + guardInput + `(([^"\]|[\].)*)".*/` +
		`{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"command":"` + guardPrefix + `\1"}}}/'`
)

// guardOverride declares the guard, which stays off until [agent.hookStates]
// trusts it. Only a hook that the process was started with has a hash to trust.
func guardOverride() string {
	return fmt.Sprintf(`hooks.PreToolUse=[{matcher=%q,hooks=[{type="command",onFailure="block",command=%q}]}]`, guardMatcher, guardCommand)
}

// guarded reports whether allow rules could break the access level, and the
// guard can stop them. It needs a POSIX shell.
func guarded(access agentrunner.Access, hiddenFile string) bool {
	return access != agentrunner.AccessFull && hiddenFile == "" && runtime.GOOS != "windows"
}

type hook struct {
	Key     string `json:"key"`
	Event   string `json:"eventName"`
	Source  string `json:"source"`
	Command string `json:"command"`
	Hash    string `json:"currentHash"`
	Async   bool   `json:"async"`
}

// hookStates returns the settings that say which hooks run. configDirs are the
// folders of the configuration's layers.
func (a *agent) hookStates(ctx context.Context, listing *rpc.Pending, configDirs []string) (table, error) {
	o := &a.host.Options
	rules, err := a.findRules(ctx, configDirs)
	if err != nil {
		return nil, err
	}
	var found page[struct {
		Hooks []hook `json:"hooks"`
	}]
	if err := listing.Wait(ctx, &found); err != nil {
		return nil, err
	}
	state, held := table{}, rules == ""
	for _, folder := range found.Data {
		for _, h := range folder.Hooks {
			switch {
			case rules != "" && h.Source == "sessionFlags" && h.Command == guardCommand:
				state[h.Key], held = table{"enabled": true, "trusted_hash": h.Hash}, true
			case h.Event == "permissionRequest" && !h.Async && o.Access != agentrunner.AccessFull:
				state[h.Key] = table{"enabled": false} // it could answer in the host's place
			case h.Source == "project" && o.TrustProject:
				state[h.Key] = table{"trusted_hash": h.Hash}
			}
		}
	}
	if !held || rules != "" && displacesGuard(a.provider.Config) {
		return nil, agentrunner.Errorf(agentrunner.ErrUnsupported,
			"codex cannot hold the access level %s: the rules in %s may let it run commands unasked, and its settings turn off or replace the hook that prevents that", o.Access, rules)
	}
	if len(state) == 0 {
		return nil, nil
	}
	hooks := table{"state": state}
	if rules != "" { // again, since this table replaces that of the command line
		hooks["PreToolUse"] = []table{{"matcher": guardMatcher, "hooks": []table{{"type": "command", "onFailure": "block", "command": guardCommand}}}}
	}
	return table{"hooks": hooks}, nil
}

// displacesGuard reports whether the host's overlay, which hooks/list does not
// see, has a say in whether the guard runs.
func displacesGuard(config table) bool {
	hooks, _ := config["hooks"].(table)
	features, _ := config["features"].(table)
	return hooks["PreToolUse"] != nil || config["hooks.PreToolUse"] != nil || features["hooks"] == false || config["features.hooks"] == false
}

// findRules returns a folder of rules that calls for the guard, if there is
// one. It asks Codex, whose files a wrapper may hide from us.
func (a *agent) findRules(ctx context.Context, configDirs []string) (string, error) {
	if !guarded(a.host.Options.Access, a.hiddenFile) {
		return "", nil
	}
	for _, dir := range slices.Compact(configDirs) {
		rules := filepath.Join(dir, "rules")
		err := a.client.Call(ctx, "fs/getMetadata", struct {
			Path string `json:"path"`
		}{rules}, nil)
		if reply, refused := errors.AsType[*RPCError](err); !refused || !strings.Contains(reply.Message, "(os error 2)") {
			return rules, optional(err)
		}
	}
	return "", nil
}
