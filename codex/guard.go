package codex

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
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

// guardOverride declares the guard, which stays off until [agent.hookSettings]
// trusts it. Its listing shows whether hooks run, and how Codex names and hashes them.
func guardOverride() string {
	return fmt.Sprintf(`hooks.PreToolUse=[{matcher=%q,hooks=[{type="command",onFailure="block",command=%q}]}]`, guardMatcher, guardCommand)
}

func guardHook() ownHook {
	return ownHook{event: preToolUse, matcher: guardMatcher, command: guardCommand, timeout: 600, blocks: true}
}

// defeatsGuard reports whether an allow rule matches a command in spite of its
// prefix. Codex matches a script that it cannot take apart as one call of the shell.
func defeatsGuard(r rule) bool {
	if len(r.pattern) == 0 {
		return false
	}
	for _, program := range r.pattern[0] {
		isShell := slices.Contains([]string{"sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh"}, path.Base(program))
		if isShell && (r.matches([]string{program, "-lc"}) || r.matches([]string{program, "-c"})) {
			return true
		}
	}
	return r.matches([]string{":", "agentrunner"})
}

// checkGuard refuses the set-ups in which the guard would not stop the allow rules.
func (a *agent) checkGuard(ctx context.Context, allowing []rule, shell string) error {
	if i := slices.IndexFunc(allowing, defeatsGuard); i >= 0 {
		return cannotHold("the allow rule for %q in %s lets it run any command unasked", allowing[i].pattern[0], allowing[i].file)
	}
	// The shell that runs the guard must add nothing to its answer.
	type params struct {
		Command []string      `json:"command"`
		Sandbox SandboxPolicy `json:"sandboxPolicy"`
	}
	ran, err := call[struct {
		Stdout string `json:"stdout"`
	}](ctx, a.client, "command/exec", params{[]string{shell, "-c", ":"}, noSandbox})
	if strings.TrimSpace(ran.Stdout) != "" {
		return cannotHold("the rules in %s let it run commands unasked, and the hook that prevents that fails because %s prints text when it starts (see BASH_ENV or .zshenv)", allowing[0].file, shell)
	}
	return optional(err) // an administrator may forbid a command with no sandbox
}

// hasOwnHooks says whether hooks of ours can run here. They need a POSIX shell.
const hasOwnHooks = runtime.GOOS != "windows"

// displacesHooks reports whether the host's overlay, which hooks/list does not
// see, has a say in whether hooks of ours run.
func displacesHooks(config table) bool {
	for _, event := range []hookEvent{preToolUse, permissionRequest} {
		if subtable(config, "hooks")[event.setting] != nil || config["hooks."+event.setting] != nil {
			return true
		}
	}
	return subtable(config, "features")["hooks"] == false || config["features.hooks"] == false
}
