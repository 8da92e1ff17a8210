package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/locate"
)

// cmd.exe runs batch files, and reads their arguments as code: `&` starts
// another command and `%` expands a variable, and a script may parse them any
// number of times over. So the shims that package managers write are resolved
// to the program behind them, and any other script gets only inert arguments.

var (
	// shimTarget matches the line of an npm or pnpm shim that starts a script
	// with Node, perhaps with flags, or starts a program.
	shimTarget = regexp.MustCompile(`(?m)(?:(?:^@?|& )\s*("%_prog%"|node) +((?:--[\w=.-]+ +)*)|^@?)"%~?dp0%?\\([^"%]+)" +%\*\s*$`)
	// shimNodePath matches the search path that a pnpm shim sets.
	shimNodePath = regexp.MustCompile(`@SET "NODE_PATH=([^"%]+)"`)
)

func isBatch(path string) bool {
	// Windows ignores dots and spaces at the end of a name.
	ext := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". ")))
	return ext == ".cmd" || ext == ".bat"
}

// resolveShim returns cfg changed to start what the npm or pnpm shim at
// cfg.Path would start.
func resolveShim(cfg Config) (Config, bool) {
	data, _ := os.ReadFile(cfg.Path)
	text := string(data)
	npm := strings.Contains(text, "CALL :find_dp0")
	pnpm := strings.HasPrefix(text, "@SETLOCAL")
	match := shimTarget.FindStringSubmatch(text)
	if !npm && !pnpm || match == nil {
		return cfg, false
	}
	dir := filepath.Dir(cfg.Path)
	target := filepath.Join(dir, match[3])
	switch interpreter := match[1]; {
	case interpreter == "" && strings.EqualFold(filepath.Ext(target), ".exe"):
		cfg.Path = target
	case interpreter != "" && strings.Contains(text, `dp0%\node.exe"`), interpreter == "node":
		node, _, err := locate.Command(filepath.Join(dir, "node.exe"), cfg.Env, false)
		if err != nil {
			node, _, err = locate.Command("node.exe", cfg.Env, false)
		}
		if err != nil {
			return cfg, false
		}
		cfg.Path, cfg.Args = node, slices.Concat(strings.Fields(match[2]), []string{target}, cfg.Args)
	default:
		return cfg, false
	}
	if match := shimNodePath.FindStringSubmatch(text); match != nil {
		nodePath := match[1]
		if old, _ := environ.Get(cfg.Env, "NODE_PATH"); old != "" {
			nodePath += ";" + old
		}
		cfg.Env = append(slices.Clip(cfg.Env), "NODE_PATH="+nodePath)
	}
	return cfg, true
}

// batchLine returns the command line for cmd.exe to run a script.
func batchLine(path string, args []string) (string, error) {
	if strings.ContainsAny(path, `"%`) {
		return "", fmt.Errorf("start %s: cmd.exe would expand the script's path", path)
	}
	words := []string{`"` + path + `"`}
	for i, arg := range args {
		if at := strings.IndexAny(arg, "\"%!^&|<>\r\n"); at >= 0 {
			return "", fmt.Errorf("start %s: argument %d contains %q, which cmd.exe would interpret: name the program behind this script as the command", path, i+1, arg[at])
		}
		if arg == "" || strings.ContainsAny(arg, " \t(),;=") {
			// The program would take a backslash before the quote as an escape.
			arg = `"` + arg + arg[len(strings.TrimRight(arg, `\`)):] + `"`
		}
		words = append(words, arg)
	}
	return `cmd.exe /d /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}
