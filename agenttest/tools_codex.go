package agenttest

import (
	"fmt"
	"strings"
)

// translateForCodex covers what Codex does differently: it reads files with the
// shell and changes them with patches, and most of its models reach those tools
// only from JavaScript, through a tool named exec.
func (r *Request) translateForCodex(s Step) Step {
	script := func(function string, argument any) Step {
		return CallTool("exec", fmt.Sprintf("text(await tools.%s(%s))", function, jsonf("%s", argument)))
	}
	codeMode := !r.offers("exec_command")
	switch s.kind {
	case stepReadFile:
		s = Shell("cat '" + strings.ReplaceAll(s.path, "'", `'\''`) + "'")
	case stepWriteFile, stepEditFile:
		switch {
		case r.offers("apply_patch"):
			return CallTool("apply_patch", s.patch())
		case codeMode:
			return script("apply_patch", s.patch())
		}
		s = Shell("apply_patch <<'END_OF_PATCH'\n" + s.patch() + "END_OF_PATCH")
	}
	if name, offered := r.nameFor(s); codeMode && !offered {
		switch s.kind {
		case stepShell:
			return script("exec_command", args{"cmd": s.text, "yield_time_ms": shellWait})
		case stepPlan:
			item := schema{Properties: map[string]schema{"step": {}, "status": {}}}
			return script("update_plan", args{"plan": item.fitAll(s.planItems())})
		case stepMCP:
			return script(strings.ReplaceAll(name, "-", "_"), s.input)
		}
	}
	return r.call(s)
}

// patch returns a write or an edit in the format of Codex's apply_patch.
func (s Step) patch() string {
	prefixed := func(prefix, text string) (lines string) {
		for line := range strings.Lines(text) {
			lines += prefix + strings.TrimSuffix(line, "\n") + "\n"
		}
		return lines
	}
	change := "*** Add File: " + s.path + "\n"
	if s.kind == stepEditFile {
		change = "*** Update File: " + s.path + "\n@@\n" + prefixed("-", s.old)
	}
	return "*** Begin Patch\n" + change + prefixed("+", s.text) + "*** End Patch\n"
}

// shellWait is how many milliseconds Codex waits for a command, at most, before
// it goes back to the model.
const shellWait = 30000
