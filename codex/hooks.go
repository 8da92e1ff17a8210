package codex

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/rpc"
)

// A hookEvent has Codex's three names for a moment at which hooks run.
type hookEvent struct {
	listed, setting, key string
	// filter is the part of a shell script that passes on a wrapped hook's
	// answer, $out, to the input $in.
	filter string
}

var (
	// Codex runs the version of a command that comes last. So a hook's own gets
	// the guard's prefix too, and comes after the guard's.
	preToolUse = hookEvent{"preToolUse", "PreToolUse", "pre_tool_use",
		`case $in$out in *'"tool_name":"Bash"'*updatedInput*) sleep 0.2; printf %s "$out" | tr '\n' ' ' | ` +
			`sed -E 's/("command"[[:space:]]*:[[:space:]]*")/\1` + guardPrefix + `/g';; *) printf %s "$out";; esac`}
	// Such a hook may deny a call, but not allow it in the host's place.
	permissionRequest = hookEvent{"permissionRequest", "PermissionRequest", "permission_request",
		`case $(printf %s "$out" | tr -d '[:space:]') in *'"behavior":"deny"'*) printf %s "$out";; esac`}
)

// A hook is an entry of hooks/list.
type hook struct {
	Key          string `json:"key"`
	Event        string `json:"eventName"`
	Source       string `json:"source"`
	File         string `json:"sourcePath"`
	Plugin       string `json:"pluginId"`
	Matcher      string `json:"matcher"`
	Command      string `json:"command"`
	Timeout      int    `json:"timeoutSec"`
	Status       string `json:"statusMessage"`
	ContextLimit *int   `json:"additionalContextLimit"`
	Async        bool   `json:"async"`
	Enabled      bool   `json:"enabled"`
	Trust        string `json:"trustStatus"`
	Hash         string `json:"currentHash"`
}

func (h hook) isGuard() bool { return h.Source == "sessionFlags" && h.Command == guardCommand }

func (h hook) seesCommands() bool {
	matches, err := regexp.MatchString(h.Matcher, "Bash")
	return matches || err != nil
}

// An ownHook is a hook that we give the conversation.
type ownHook struct {
	event                    hookEvent
	matcher, command, status string
	timeout                  int
	contextLimit             *int
	blocks                   bool // if it fails
}

func (h ownHook) group() table {
	handler := table{"type": "command", "command": h.command, "timeout": h.timeout, "async": false}
	if h.blocks {
		handler["onFailure"] = "block"
	}
	if h.status != "" {
		handler["statusMessage"] = h.status
	}
	if h.contextLimit != nil {
		handler["additionalContextLimit"] = *h.contextLimit
	}
	group := table{"hooks": []table{handler}}
	if h.matcher != "" {
		group["matcher"] = h.matcher
	}
	return group
}

// hash returns what Codex must be told to trust: that of the hook as JSON with
// sorted keys.
func (h ownHook) hash() string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(merge(h.group(), table{"event_name": h.event.key})) // our own values always encode
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(text.Bytes())))
}

// hookSettings returns the settings that say which hooks run. Where Codex must
// ask about everything, those that could keep it from asking run inside a filter.
func (a *agent) hookSettings(ctx context.Context, listing *rpc.Pending, allowing []rule, asksAll bool) (table, error) {
	var found page[struct {
		Hooks []hook `json:"hooks"`
	}]
	if err := listing.Wait(ctx, &found); err != nil {
		return nil, err
	}
	var guard hook
	var meddlers []hook
	state := table{}
	for _, folder := range found.Data {
		for _, h := range folder.Hooks {
			runs := h.Trust == "trusted" // an administrator's are "managed", and not ours to change
			if h.Source == "project" {
				runs = a.host.Options.TrustProject
			}
			answers := asksAll && h.Event == permissionRequest.listed
			rewrites := len(allowing) > 0 && h.Event == preToolUse.listed && h.seesCommands()
			switch {
			case h.isGuard():
				guard = h
			case !runs || !h.Enabled:
			case !h.Async && (answers || rewrites):
				state[h.Key], meddlers = table{"enabled": false}, append(meddlers, h)
			case h.Source == "project":
				state[h.Key] = table{"trusted_hash": h.Hash}
			}
		}
	}
	own, err := a.ownHooks(ctx, guard, allowing, meddlers)
	if err != nil || len(state)+len(own) == 0 {
		return nil, err
	}
	settings := table{"state": state}
	for _, h := range own {
		groups, _ := settings[h.event.setting].([]table)
		source, _, _ := strings.Cut(guard.Key, ":"+preToolUse.key)
		state[fmt.Sprintf("%s:%s:%d:0", source, h.event.key, len(groups))] = table{"enabled": true, "trusted_hash": h.hash()}
		settings[h.event.setting] = append(groups, h.group())
	}
	return table{"hooks": settings}, nil
}

// ownHooks returns the guard if there are allow rules, and the meddlers in their filters.
func (a *agent) ownHooks(ctx context.Context, guard hook, allowing []rule, meddlers []hook) (own []ownHook, err error) {
	var cause string
	switch {
	case len(allowing) > 0:
		cause = "the rules in " + allowing[0].file
	case len(meddlers) > 0:
		cause = "the PermissionRequest hooks in " + meddlers[0].File
	default:
		return nil, nil
	}
	switch {
	case !hasOwnHooks:
		return nil, cannotHold("%s may let it act unasked, and on Windows nothing prevents that", cause)
	case guard.Key == "" || displacesHooks(a.provider.Config):
		return nil, cannotHold("%s may let it act unasked, and its settings turn off or replace the hook that prevents that", cause)
	case guard.Hash != guardHook().hash():
		return nil, cannotHold("%s may let it act unasked, and this version would not trust the hook that prevents that", cause)
	}
	info, err := call[struct {
		Shell pathParams `json:"shell"`
	}](ctx, a.client, "environment/info", struct {
		ID string `json:"environmentId"`
	}{"local"})
	if err != nil {
		return nil, err
	}
	if len(allowing) > 0 {
		if err := a.checkGuard(ctx, allowing, info.Shell.Path); err != nil {
			return nil, err
		}
		own = append(own, guardHook())
	}
	for _, h := range meddlers {
		wrapped, ok := wrapHook(h, info.Shell.Path, a.codexHome)
		if !ok {
			return nil, cannotHold("the %s hook in %s may let it act unasked, and cannot be run through a filter", h.Event, h.File)
		}
		own = append(own, wrapped)
	}
	return own, nil
}

// wrapHook returns a hook that runs h in shell, and filters its answer.
func wrapHook(h hook, shell, codexHome string) (wrapped ownHook, ok bool) {
	wrapped = ownHook{event: preToolUse, matcher: h.Matcher, command: h.Command, status: h.Status, timeout: h.Timeout, contextLimit: h.ContextLimit}
	if h.Event == permissionRequest.listed {
		wrapped.event = permissionRequest
	}
	// The listing does not say whether a failure blocks the call, but the hash
	// does. A plugin's hash is of the command before its variables were filled in.
	var variables []string
	spellings := []string{h.Command}
	if h.Plugin != "" {
		file, _, _ := strings.Cut(strings.TrimPrefix(h.Key, h.Plugin+":"), ":")
		root, found := strings.CutSuffix(h.File, "/"+file)
		if !found {
			return wrapped, false
		}
		data := filepath.Join(codexHome, "plugins", "data", strings.Replace(h.Plugin, "@", "-", 1))
		for _, prefix := range []string{"PLUGIN_", "CLAUDE_PLUGIN_"} {
			variables = append(variables, prefix+"ROOT="+root, prefix+"DATA="+data)
			spellings = append(spellings, strings.NewReplacer(root, "${"+prefix+"ROOT}", data, "${"+prefix+"DATA}").Replace(h.Command))
		}
	}
	wrapped.blocks = !slices.ContainsFunc(spellings, func(command string) bool {
		lenient := wrapped
		lenient.command = command
		return strings.HasPrefix(h.Hash, lenient.hash())
	})
	script := `in=$(cat); out=$(printf %s "$in" | "$0" -c "$1"); code=$?; ` + wrapped.event.filter + `; exit $code`
	wrapped.command = shellLine(slices.Concat([]string{"env"}, variables, []string{"/bin/sh", "-c", script, shell, h.Command}))
	return wrapped, h.Command != ""
}

// shellLine quotes words so that fish reads them as POSIX shells do.
func shellLine(words []string) string {
	escape := strings.NewReplacer(`'`, `'"'"'`, `\`, `'"\\"'`)
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, "'"+escape.Replace(word)+"'")
	}
	return strings.Join(quoted, " ")
}
